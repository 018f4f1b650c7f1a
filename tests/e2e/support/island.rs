//! A network namespace whose only ways in and out are the test's relays, over Unix sockets.
//!
//! Each relayed port has the same number on both sides, so a program takes the same arguments there.

use std::net::SocketAddr;
use std::path::PathBuf;

use futures::future::join_all;
use tempfile::TempDir;
use tokio::io::{self, AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Process, Run, tool};

const WIRING: &str = "ip link set lo up; echo wired; exec sleep infinity";

pub struct Island {
    is_cut_off: watch::Sender<bool>,
    relays: JoinSet<()>,
    inner_ends: Vec<Process>,
    keeper: Process,
    directory: TempDir,
}

impl Island {
    /// What runs there may listen at `inward`, and may dial `outward`.
    pub(super) async fn new(inward: &[SocketAddr], outward: &[SocketAddr]) -> Self {
        let mut keeper = tool("unshare", ["--map-root-user", "--net", "sh", "-ec", WIRING]).spawn();
        keeper.line_after("wired").await;
        let mut island = Self {
            is_cut_off: watch::Sender::new(false),
            relays: JoinSet::new(),
            inner_ends: Vec::new(),
            keeper,
            directory: TempDir::new().unwrap(),
        };
        for address in inward {
            island.let_in(*address).await;
        }
        for address in outward {
            island.let_out(*address);
        }
        join_all(island.inner_ends.iter_mut().map(|it| it.line_after("listening on"))).await;
        island
    }

    /// Has `run` run there.
    pub(super) fn confine(&self, run: Run) -> Run {
        let target = format!("--target={}", self.keeper.id());
        run.through("nsenter", [&target, "--user", "--net", "--preserve-credentials"])
    }

    /// Nothing passes any more, and neither side is told: no connection is refused or closed.
    pub fn cut_off(&self) {
        self.is_cut_off.send_replace(true);
    }

    /// The connections that were silenced are closed, and what was sent on them is lost.
    pub fn reconnect(&self) {
        self.is_cut_off.send_replace(false);
    }

    async fn let_in(&mut self, address: SocketAddr) {
        let (path, is_cut_off) = (self.socket(address), self.is_cut_off.subscribe());
        self.socat(
            format!("UNIX-LISTEN:{},fork", path.display()),
            format!("TCP4:{address},nodelay"),
        );
        let listener = TcpListener::bind(address).await.unwrap();
        self.relays.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = listener.accept().await.unwrap();
                let _ = client.set_nodelay(true);
                connections.spawn(pass(
                    client,
                    UnixStream::connect(path.clone()),
                    is_cut_off.clone(),
                ));
                while connections.try_join_next().is_some() {}
            }
        });
    }

    fn let_out(&mut self, address: SocketAddr) {
        let (path, is_cut_off) = (self.socket(address), self.is_cut_off.subscribe());
        let listener = UnixListener::bind(&path).unwrap();
        let (port, ip) = (address.port(), address.ip());
        let inside = format!("TCP4-LISTEN:{port},bind={ip},fork,nodelay,backlog=128");
        self.socat(inside, format!("UNIX-CONNECT:{}", path.display()));
        let dial = move || async move {
            let server = TcpStream::connect(address).await?;
            server.set_nodelay(true).map(|()| server)
        };
        self.relays.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = listener.accept().await.unwrap();
                connections.spawn(pass(client, dial(), is_cut_off.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
    }

    fn socat(&mut self, from: String, to: String) {
        self.inner_ends.push(self.confine(tool("socat", ["-d", "-d", &from, &to])).spawn().quiet());
    }

    fn socket(&self, address: SocketAddr) -> PathBuf {
        self.directory.path().join(address.port().to_string())
    }
}

async fn pass<S: AsyncRead + AsyncWrite + Unpin>(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    dial: impl Future<Output = io::Result<S>>,
    mut is_cut_off: watch::Receiver<bool>,
) {
    let mut server = None;
    let passing = async { copy_bidirectional(&mut client, server.insert(dial.await?)).await };
    tokio::select! {
        biased;
        _ = is_cut_off.wait_for(|it| *it) => {}
        _ = passing => return,
    }
    let _ = is_cut_off.wait_for(|it| !it).await;
}
