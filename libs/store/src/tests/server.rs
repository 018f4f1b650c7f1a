//! A real PostgreSQL server on loopback. The tests of other crates include this file too.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::net::TcpSocket;

const DEADLINE: Duration = Duration::from_secs(120);

pub struct PostgresServer {
    child: Option<Child>,
    /// Bound and never listening, it keeps the port from others.
    port: TcpSocket,
    directory: TempDir,
}

impl PostgresServer {
    pub async fn start() -> Self {
        let port = TcpSocket::new_v4().unwrap();
        port.set_reuseaddr(true).unwrap();
        port.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let mut server = Self { child: None, port, directory: TempDir::new().unwrap() };
        let mut initdb = tokio::process::Command::from(server.program("initdb"));
        initdb.args(["--no-sync", "--auth=trust", "--username=rackwright", "--locale=C"]);
        let status = initdb.status().await.expect("initdb is on the PATH");
        assert!(status.success(), "{}", server.log());
        server.start_again().await;
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.local_addr().unwrap()
    }

    pub fn url(&self) -> String {
        format!("postgres://rackwright@{}/postgres", self.address())
    }

    /// As if it had crashed.
    pub fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            kill_process(Pid::from_child(&child), Signal::QUIT).unwrap();
            child.wait().unwrap();
        }
    }

    pub async fn start_again(&mut self) {
        self.stop();
        let port = self.address().port().to_string();
        let mut postgres = self.program("postgres");
        postgres.args(["-h", "127.0.0.1", "-p", &port, "-c", "shared_buffers=16MB"]);
        postgres.arg("-k").arg(self.directory());
        self.child = Some(postgres.spawn().unwrap());
        let mut probe = tokio::process::Command::new("pg_isready");
        probe.args(["--quiet", "--dbname", &self.url()]);
        let ready = async {
            while !probe.status().await.unwrap().success() {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        };
        tokio::time::timeout(DEADLINE, ready).await.unwrap_or_else(|_| panic!("{}", self.log()));
    }

    /// Holds its Unix socket, and its files in `data`.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_file()).unwrap()
    }

    fn log_file(&self) -> PathBuf {
        self.directory.path().join("log")
    }

    /// PostgreSQL refuses to run as root, so root runs it as another user of a namespace of its own.
    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(if geteuid().is_root() { "unshare" } else { name });
        if geteuid().is_root() {
            command.args(["--user", "--map-user=1000", "--map-group=1000", name]);
        }
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        command.env("PGDATA", self.directory.path().join("data"));
        command.stdout(log.try_clone().unwrap()).stderr(log);
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}
