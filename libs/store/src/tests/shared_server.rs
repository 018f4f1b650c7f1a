//! One PostgreSQL server for all the tests of a process, with a database for each. Other crates
//! include this file too.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::OnceCell;

use super::PostgresServer;

/// A static is never dropped. So a shell waits for the end of its input, which comes with ours.
const UNDERTAKER: &str = r#"read -r _; pid=$(head -n 1 "$1/data/postmaster.pid"); kill -QUIT "$pid"
    for _ in $(seq 100); do [ -e "$1/data/postmaster.pid" ] && sleep 0.1; done; rm -rf "$1""#;

static SERVER: OnceCell<(PostgresServer, Child)> = OnceCell::const_new();

pub struct TestDatabase {
    pub name: String,
    server: &'static PostgresServer,
}

impl TestDatabase {
    pub async fn create() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (server, _) = SERVER.get_or_init(start).await;
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        psql(&server.url(), &format!("CREATE DATABASE {name}")).await;
        Self { name, server }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    pub fn url(&self) -> String {
        format!("postgres://rackwright@{}/{}", self.address(), self.name)
    }

    /// For a client in another network namespace.
    pub fn socket_url(&self) -> String {
        let (directory, port) = (self.server.directory().display(), self.address().port());
        format!("postgres:///{}?user=rackwright&host={directory}&port={port}", self.name)
    }

    /// Returns the rows, as text.
    pub async fn sql(&self, statements: &str) -> String {
        psql(&self.url(), statements).await
    }
}

async fn start() -> (PostgresServer, Child) {
    let server = PostgresServer::start().await;
    let directory: &Path = server.directory();
    let mut undertaker = Command::new("sh");
    undertaker.args(["-c", UNDERTAKER, "sh"]).arg(directory).stdin(Stdio::piped());
    let undertaker = undertaker.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // Every user but the tests' own needs a password.
    let rules = "local all all trust\nhost all rackwright 127.0.0.1/32 trust\n\
        host all all 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(directory.join("data/pg_hba.conf"), rules).unwrap();
    psql(&server.url(), "ALTER SYSTEM SET fsync = off").await;
    psql(&server.url(), "SELECT pg_reload_conf()").await;
    (server, undertaker)
}

async fn psql(url: &str, statements: &str) -> String {
    let mut psql = tokio::process::Command::new("psql");
    psql.args([
        "--no-psqlrc",
        "--quiet",
        "--no-align",
        "--tuples-only",
        "--command",
        statements,
        url,
    ]);
    let output = psql.output().await.expect("psql is on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
