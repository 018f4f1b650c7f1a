//! A data directory, and `rackwright up` in a network of its own: the addresses in stored records
//! lead nowhere there.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::{Process, Run, rackwright, tool};

const BINARY: &str = env!("CARGO_BIN_EXE_rackwright");

pub struct Installation {
    directory: TempDir,
    database_url: Option<String>,
}

pub struct Running(pub Process);

impl Installation {
    pub fn new(database_url: Option<String>) -> Self {
        Self { directory: TempDir::new().unwrap(), database_url }
    }

    /// Another, with the same key.
    pub fn neighbour(&self, database_url: Option<String>) -> Self {
        let other = Self::new(database_url);
        std::fs::copy(self.key_file(), other.key_file()).unwrap();
        other
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn key_file(&self) -> PathBuf {
        self.path().join("store.key")
    }

    pub fn store(&self, command: &str) -> Run {
        self.locate(rackwright(["store", command]))
    }

    /// `prelude` is a shell command, which has mounts of its own too.
    pub fn up_after(&self, prelude: &str) -> Run {
        let script = format!(r#"ip link set lo up && {prelude} && exec "$@""#);
        let run = tool("unshare", ["--user", "--map-root-user", "--net", "--mount", "sh", "-c"]);
        let up = ["sh", BINARY, "up", "--insecure", "--replica-lease=2m"];
        self.locate(run.arg(script).args(up))
    }

    pub fn up(&self) -> Run {
        self.up_after("true")
    }

    pub async fn start(&self) -> Running {
        Running::start(self.up()).await
    }

    fn locate(&self, run: Run) -> Run {
        let run = run.env("RACKWRIGHT_DATA_DIR", self.path());
        self.database_url.iter().fold(run, |run, url| run.env("RACKWRIGHT_DATABASE_URL", url))
    }
}

impl Running {
    pub async fn start(up: Run) -> Self {
        let mut process = up.spawn();
        process.line_after("metrics: ").await;
        Self(process)
    }

    pub fn cli(&self, line: &str) -> Run {
        let run = tool("nsenter", ["--target", &self.0.id().to_string(), "--user", "--net"]);
        run.args(["--preserve-credentials", BINARY, "--insecure"]).args(line.split(' '))
    }

    pub async fn stop(mut self) {
        assert!(self.0.terminate().await.success());
    }
}
