//! A TCP relay in front of the database, which misbehaves on request.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

/// What PostgreSQL sends last, once a statement's transaction has ended.
const READY_FOR_QUERY: &[u8] = b"Z\0\0\0\x05I";

pub struct Relay {
    pub address: SocketAddr,
    trap: Arc<Mutex<Option<Trap>>>,
    silence: watch::Sender<()>,
    _serving: AbortOnDropHandle<()>,
}

struct Trap {
    words: [&'static str; 2],
    caught: oneshot::Sender<Caught>,
}

/// A request that has not reached the server yet.
pub struct Caught {
    request: Vec<u8>,
    client: Option<TcpStream>,
    server: TcpStream,
}

impl Relay {
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, trap) = (listener.local_addr().unwrap(), Arc::<Mutex<_>>::default());
        let silence = watch::Sender::new(());
        let (shared, silencer) = (trap.clone(), silence.clone());
        let serving = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server, shared.clone(), silencer.subscribe()));
            }
        });
        Self { address, trap, silence, _serving: AbortOnDropHandle::new(serving) }
    }

    /// Catches the next request that has both words.
    pub fn catch(&self, words: [&'static str; 2]) -> oneshot::Receiver<Caught> {
        let (caught, catching) = oneshot::channel();
        *self.trap.lock() = Some(Trap { words, caught });
        catching
    }

    /// The present connections stay open and pass nothing more, as when a server's host vanishes.
    pub fn silence(&self) {
        self.silence.send_replace(());
    }
}

impl Caught {
    pub fn hang_up(&mut self) {
        self.client = None;
    }

    /// Has the server carry it out, and loses the reply.
    pub async fn deliver(mut self) {
        self.server.write_all(&self.request).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(READY_FOR_QUERY) {
            assert_ne!(self.server.read_buf(&mut reply).await.unwrap(), 0);
        }
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    trap: Arc<Mutex<Option<Trap>>>,
    mut silence: watch::Receiver<()>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    loop {
        let (mut request, mut reply) = (Vec::with_capacity(1 << 16), Vec::with_capacity(1 << 16));
        let length = tokio::select! {
            biased;
            _ = silence.changed() => return io::copy(&mut client, &mut io::sink()).await.map(drop),
            length = client.read_buf(&mut request) => length?,
            length = server.read_buf(&mut reply) => length?,
        };
        if length == 0 {
            return Ok(());
        }
        let has = |word: &&str| request.windows(word.len()).any(|it| it == word.as_bytes());
        let sprung = trap.lock().take_if(|trap| trap.words.iter().all(has));
        if let Some(trap) = sprung {
            let _ = trap.caught.send(Caught { request, client: Some(client), server });
            return Ok(());
        }
        server.write_all(&request).await?;
        client.write_all(&reply).await?;
    }
}
