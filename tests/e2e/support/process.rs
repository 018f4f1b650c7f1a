//! Programs that run in the background, and ports for them.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};
use std::{fmt, io};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::{Run, eventually, http_client};

const LOG_LINES_SHOWN: usize = 150;

/// A loopback port that stays ours across restarts of the program that listens on it.
///
/// It is bound but not listening. Linux gives such a port to nobody who asks for a free one, yet
/// lets a server that names it, with SO_REUSEADDR, listen there.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

/// As `127.0.0.1:PORT`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}

/// A running program. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    run: Run,
    child: Child,
    log: NamedTempFile,
    metrics: Option<Port>,
    is_quiet: bool,
}

impl Process {
    pub(super) fn spawn(run: Run) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self { child: child(&run, &log), run, log, metrics: None, is_quiet: false }
    }

    /// Its log would tell nothing about a failure.
    pub(super) fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// Starts one of the binary's launchers, and waits until it is ready.
    pub async fn launch(run: Run) -> Self {
        Self::launch_with(run, Port::reserve()).await
    }

    pub(super) async fn launch_with(run: Run, metrics: Port) -> Self {
        let mut process = Self::spawn(run.args(["--metrics-listen", &metrics.to_string()]));
        process.metrics = Some(metrics);
        process.ready().await;
        process
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Like `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Kills it if it still runs, and starts it again with the same arguments.
    pub async fn restart(&mut self) {
        self.kill();
        self.child = child(&self.run, &self.log);
        self.ready().await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id().cast_signed()).unwrap(), signal).unwrap();
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exit().await
    }

    pub async fn exit(&mut self) -> ExitStatus {
        let what = format!("the end of {}", self.run.line());
        eventually(&what, async || self.child.try_wait().unwrap()).await
    }

    /// All that it has written to standard output and standard error, in every run.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Waits for a line that holds `marker`, and returns the rest of it.
    pub async fn line_after(&mut self, marker: &str) -> String {
        eventually(&format!("{marker:?} in the log"), async || {
            let (ended, log) = (self.child.try_wait().unwrap(), self.log());
            let rest = log.split_once(marker).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || ended.is_none(), "it ended without writing {marker:?}");
            rest.map(|(line, _)| line.to_owned())
        })
        .await
    }

    /// What a launcher serves at `/metrics`.
    pub async fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.metrics.as_ref().unwrap());
        http_client().get(url).send().await.unwrap().text().await.unwrap()
    }

    /// A launcher opens its metrics port last.
    async fn ready(&mut self) {
        let Some(port) = &self.metrics else { return };
        let line = self.run.line();
        eventually(&format!("the start of {line}"), async || {
            assert_eq!(self.child.try_wait().unwrap(), None, "{line} ended");
            // A relay in front of it accepts connections before then.
            let mut stream = TcpStream::connect(port.address()).await.ok()?;
            stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.ok()?;
            stream.read_u8().await.ok()
        })
        .await;
    }
}

fn child(run: &Run, log: &NamedTempFile) -> Child {
    let log = || File::options().append(true).open(log.path()).unwrap();
    let mut command = run.tethered();
    command.stdin(Stdio::null()).stdout(log()).stderr(log());
    spawn_from_lasting_thread(command).expect("setpriv, of util-linux, is installed")
}

/// A tethered program dies with its parent thread, so that must be one which ends only with us.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Order = (Command, Sender<io::Result<Child>>);
    static PARENT: LazyLock<Sender<Order>> = LazyLock::new(|| {
        let (orders, queue) = channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, reply) in queue {
                reply.send(command.spawn()).unwrap();
            }
        });
        orders
    });
    let (reply, spawned) = channel();
    PARENT.send((command, reply)).unwrap();
    spawned.recv().unwrap()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() && !self.is_quiet {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..];
            eprintln!("--- {}\n{}", self.run.line(), last.join("\n"));
        }
    }
}
