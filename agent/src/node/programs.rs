//! Running other programs: by argument list, never through a shell, and never without a time limit.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Result, anyhow};
use tokio::runtime::Handle;

const USUAL_TIMEOUT: Duration = Duration::from_mins(1);
const SEARCH_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The exit status for a program that does not exist, as shells have it.
pub const NOT_INSTALLED: u8 = 127;

pub trait Programs: Send + Sync {
    /// Blocks until the program has ended. `None` if it is not installed. Running out of time is
    /// an error; an exit status other than 0 is not.
    fn run(&self, call: &Call) -> Result<Option<Output>>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The program, then its arguments.
    pub words: Vec<String>,
    pub timeout: Duration,
    /// The program is the host's and runs in the host's root, rather than beside the agent.
    pub on_host: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Call {
    pub fn on_host<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        let words = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
        Self { words, timeout: USUAL_TIMEOUT, on_host: true }
    }

    /// For a program that comes with the agent's own image.
    pub fn beside_agent<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        Self { on_host: false, ..Self::on_host(words) }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.words.join(" "))
    }
}

/// Real processes. Each starts as `rackwright-agent enter ROOT`, which calls [`enter`]: changing
/// the root between fork and exec would take unsafe code.
pub struct Processes {
    pub host_root: PathBuf,
    pub runtime: Handle,
}

impl Programs for Processes {
    fn run(&self, call: &Call) -> Result<Option<Output>> {
        let root = if call.on_host { &self.host_root } else { Path::new("/") };
        let mut command = tokio::process::Command::new("/proc/self/exe");
        command.arg("enter").arg(root).arg("--").args(&call.words);
        command.env_clear().env("PATH", SEARCH_PATH).stdin(Stdio::null()).kill_on_drop(true);
        let output = self
            .runtime
            .block_on(async { tokio::time::timeout(call.timeout, command.output()).await })
            .map_err(|_| anyhow!("`{call}` took more than {:?}", call.timeout))?
            .with_context(|| format!("cannot run `{call}`"))?;
        let status = output.status.code().with_context(|| format!("`{call}` was killed"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok((status != i32::from(NOT_INSTALLED)).then(|| Output {
            status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }))
    }
}

/// Becomes the program, in another root.
pub fn enter(root: &Path, program: &str, arguments: &[String]) -> io::Result<Infallible> {
    if root != Path::new("/") {
        std::os::unix::fs::chroot(root).map_err(io::Error::other)?;
    }
    Err(std::process::Command::new(program).args(arguments).current_dir("/").exec())
}
