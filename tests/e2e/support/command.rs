//! Running a program to its end.

use std::env;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Process, in_time};

/// The built binary, with none of the developer's own settings.
pub fn rackwright(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
    tool(env!("CARGO_BIN_EXE_rackwright"), arguments)
}

/// A program on the PATH.
pub fn tool(program: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
    Run { program: program.into(), ..Run::default() }.args(arguments)
}

/// A path in the corpus.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(env::var_os("RACKWRIGHT_CORPUS").expect("RACKWRIGHT_CORPUS is set")).join(path)
}

/// The names of the recorded machines in the corpus.
pub fn recordings() -> Vec<String> {
    let files =
        std::fs::read_dir(corpus("redfish")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.to_str()?.strip_suffix(".expected.json")?.to_owned()))
        .collect();
    names.sort();
    assert!(names.len() >= 6, "the corpus lacks recordings");
    names
}

/// A command line that has not been run yet.
#[derive(Clone, Default)]
#[must_use]
pub struct Run {
    program: String,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    input: Vec<u8>,
}

impl Run {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Has `program` start it, with `arguments` ahead of its own line.
    pub(super) fn through(
        self,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        let outer = tool(program, arguments).arg(self.program).args(self.arguments);
        Self { variables: self.variables, input: self.input, ..outer }
    }

    /// The loopback addresses that its arguments and variables name.
    pub(super) fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        let values = self.arguments.iter().chain(self.variables.iter().map(|(_, value)| value));
        let is_separator = |it: char| !it.is_ascii_digit() && !".:".contains(it);
        let words = values.filter_map(|it| it.to_str()).flat_map(move |it| it.split(is_separator));
        words.filter_map(|word| word.parse().ok()).filter(|it: &SocketAddr| it.port() != 0)
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub async fn output(self) -> Output {
        let mut command = Command::from(self.command());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap_or_else(|e| self.missing(e));
        let (mut stdin, input) = (child.stdin.take().unwrap(), &self.input);
        // A program may well end without reading its input.
        let feeding = async move { stdin.write_all(input).await.ok() };
        let running = async { tokio::join!(feeding, child.wait_with_output()).1.unwrap() };
        let output = in_time(&self.line(), running).await;
        Output {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Expects exit code 0, and returns standard output.
    pub async fn succeeds(self) -> String {
        self.exits_with(0).await.stdout
    }

    /// Expects exit code 1, and returns standard error.
    pub async fn fails(self) -> String {
        self.exits_with(1).await.stderr
    }

    pub async fn json(self) -> Value {
        serde_json::from_str(&self.succeeds().await).unwrap()
    }

    pub async fn exits_with(self, code: i32) -> Output {
        let (line, output) = (self.line(), self.output().await);
        assert_eq!(output.code, Some(code), "{line}\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Runs it in the background.
    pub fn spawn(self) -> Process {
        Process::spawn(self)
    }

    pub fn command(&self) -> std::process::Command {
        self.complete(std::process::Command::new(&self.program))
    }

    /// The same, but the program is killed when the thread that starts it ends.
    pub(super) fn tethered(&self) -> std::process::Command {
        // Otherwise only setpriv would know that it is missing.
        let path = env::var_os("PATH").unwrap_or_default();
        if !env::split_paths(&path).any(|folder| folder.join(&self.program).is_file()) {
            self.missing(std::io::ErrorKind::NotFound.into());
        }
        let mut command = std::process::Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", &self.program]);
        self.complete(command)
    }

    fn complete(&self, mut command: std::process::Command) -> std::process::Command {
        for (name, _) in env::vars_os() {
            if name == "KUBECONFIG" || name.to_string_lossy().starts_with("RACKWRIGHT_") {
                command.env_remove(name);
            }
        }
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        command
    }

    pub(super) fn line(&self) -> String {
        format!("{} {}", self.program, self.arguments.join(" ".as_ref()).display())
    }

    pub(super) fn missing(&self, error: std::io::Error) -> ! {
        panic!("cannot run {} ({error}); scripts/test installs what the tests need", self.program)
    }
}

#[derive(Debug, PartialEq)]
pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}
