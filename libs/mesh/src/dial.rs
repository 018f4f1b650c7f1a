//! Making a connection to whichever replica answers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{future, io};

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tonic::transport::{self, Endpoint};

use crate::addresses::{Addresses, Target};
use crate::pulse::{Monitored, Pulse, Wire};
use crate::{Role, Security, tls};

/// How long an address has to itself before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// Then all are tried again: behind a load balancer, the next connection may find a live replica.
const ROUND_PAUSE: Duration = Duration::from_secs(1);
const DIAL_LIMIT: Duration = Duration::from_secs(30);
/// Of silence, so a busy connection has no pings.
pub(crate) const PING_AFTER: Duration = Duration::from_secs(2);
/// For a server that may be merely slow, because no other connection answers either.
const PING_LIMIT: Duration = Duration::from_secs(40);

/// One HTTP/2 connection. Once lost it stays lost.
#[derive(Clone)]
pub(crate) struct Link {
    pub address: SocketAddr,
    pub calls: transport::Channel,
    pub pulse: Arc<Pulse>,
}

#[derive(Clone)]
pub(crate) struct Unreachable {
    pub cause: String,
    /// Somebody took the connection and closed it without a word, as a standby does between the
    /// death of its leader and the end of that one's lease.
    pub hung_up: bool,
}

impl From<anyhow::Error> for Unreachable {
    fn from(error: anyhow::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        let mut kinds = error.chain().filter_map(|it| it.downcast_ref().map(io::Error::kind));
        let hung_up = kinds.any(|it| matches!(it, BrokenPipe | ConnectionReset | UnexpectedEof));
        Self { cause: format!("{error:#}"), hung_up }
    }
}

pub(crate) struct Dialer {
    pub addresses: Addresses,
    pub service: Role,
    pub security: Security,
}

impl Dialer {
    /// Tries the addresses in random order, which spreads the clients, and `shunned` ones last.
    pub async fn dial(&self, shunned: &[SocketAddr]) -> Result<Link, Unreachable> {
        timeout(DIAL_LIMIT, self.race(shunned)).await.unwrap_or_else(|_| {
            Err(Unreachable { cause: "connecting timed out".into(), hung_up: false })
        })
    }

    async fn race(&self, shunned: &[SocketAddr]) -> Result<Link, Unreachable> {
        let mut attempts = FuturesUnordered::new();
        let mut failures: Vec<Unreachable> = Vec::new();
        loop {
            let mut targets = self.addresses.resolve().await?;
            fastrand::shuffle(&mut targets);
            targets.sort_by_key(|target| shunned.contains(&target.address));
            let last = targets.len() - 1;
            for (index, target) in targets.into_iter().enumerate() {
                attempts.push(self.open(target));
                let next = Instant::now() + if index == last { ROUND_PAUSE } else { HEAD_START };
                while let Ok(Some(outcome)) = timeout_at(next, attempts.next()).await {
                    match outcome {
                        Ok(link) => return Ok(link),
                        Err(error) => failures.push(error.into()),
                    }
                }
            }
            if attempts.is_empty() {
                let mut causes: Vec<_> = failures.iter().map(|it| it.cause.as_str()).collect();
                causes.sort_unstable();
                causes.dedup();
                let hung_up = failures.iter().any(|it| it.hung_up);
                return Err(Unreachable { cause: causes.join("; "), hung_up });
            }
        }
    }

    async fn open(&self, target: Target) -> Result<Link> {
        let Target { name, address } = target;
        let open = async {
            let socket = TcpStream::connect(address).await.context("tcp connect error")?;
            socket.set_nodelay(true)?;
            let wire: Box<dyn Wire> = match self.security.identity() {
                Some(identity) => Box::new(tls::connect(&identity, self.service, socket).await?),
                None => Box::new(socket),
            };
            let pulse = Arc::<Pulse>::default();
            let mut only = Some(TokioIo::new(Monitored { wire, pulse: pulse.clone() }));
            let connector = tower::service_fn(move |_| {
                future::ready(only.take().ok_or_else(|| io::Error::other("the connection closed")))
            });
            // The scheme https would have tonic add TLS of its own.
            let calls = Endpoint::from_shared(format!("http://{name}"))?
                .origin(format!("{}://{name}", self.security.scheme()).parse()?)
                .http2_keep_alive_interval(PING_AFTER)
                .keep_alive_timeout(PING_LIMIT)
                .keep_alive_while_idle(true)
                .connect_with_connector(connector)
                .await?;
            pulse.greeting().await?;
            anyhow::Ok(Link { address, calls, pulse })
        };
        open.await.with_context(|| format!("at {address}"))
    }
}
