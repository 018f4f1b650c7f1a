//! Questions and answers over UDP, which loses, repeats and reorders them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use tokio::net::{UdpSocket, lookup_host};
use tokio::time::timeout;

use crate::{Error, ErrorKind, Fence};

/// How long each copy of a question is waited for.
pub type Patience = &'static [Duration];

pub const REPEATEDLY: Patience = &[
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
    Duration::from_secs(8),
];
/// For a command that would take effect twice.
pub const ONCE: Patience = &[Duration::from_secs(15)];
/// Where the answer hardly matters.
pub const BRIEFLY: Patience = &[Duration::from_secs(1), Duration::from_secs(1)];

const LARGEST_DATAGRAM: usize = 1024;

pub struct Link {
    socket: UdpSocket,
    peer: String,
}

impl Link {
    pub async fn connect(host: &str, port: u16) -> Result<Self, Error> {
        let peer = format!("{host} port {port}");
        let connect = async {
            // IPv4 first: few BMCs serve IPMI over IPv6, whatever their names resolve to.
            let address = lookup_host((host, port)).await?.min().ok_or(io::ErrorKind::NotFound)?;
            let any: IpAddr = match address.ip() {
                IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
                IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
            };
            let socket = UdpSocket::bind((any, 0)).await?;
            socket.connect(address).await?;
            Ok(socket)
        };
        let socket = connect.await.map_err(|error| unreachable(&peer, &error))?;
        Ok(Self { socket, peer })
    }

    pub async fn tell(&self, datagram: &[u8]) -> Result<(), Error> {
        self.socket.send(datagram).await.map(drop).map_err(|error| unreachable(&self.peer, &error))
    }

    /// Sends what `question` makes until `answer` accepts a datagram.
    pub async fn ask<T>(
        &self,
        patience: Patience,
        question: impl Fn() -> Vec<u8>,
        answer: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        self.ask_behind(None, patience, question, answer).await
    }

    /// The same, asking `fence` before each copy.
    pub async fn ask_behind<T>(
        &self,
        fence: Option<&Fence>,
        patience: Patience,
        question: impl Fn() -> Vec<u8>,
        answer: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, Error> {
        for (sent, wait) in patience.iter().enumerate() {
            fence
                .map_or(Ok(()), Fence::check)
                .map_err(|error| error.with_unknown_outcome(sent > 0))?;
            self.tell(&question()).await?;
            if let Ok(heard) = timeout(*wait, self.listen(&answer)).await {
                return heard
                    .map_err(|error| unreachable(&self.peer, &error).with_unknown_outcome(true));
            }
        }
        let message = format!("no IPMI answer from {}; is IPMI over LAN switched on?", self.peer);
        Err(Error::new(ErrorKind::Unreachable, message).with_unknown_outcome(true))
    }

    async fn listen<T>(&self, answer: impl Fn(&[u8]) -> Option<T>) -> io::Result<T> {
        let mut buffer = vec![0; LARGEST_DATAGRAM];
        loop {
            let length = self.socket.recv(&mut buffer).await?;
            if let Some(accepted) = answer(&buffer[..length]) {
                return Ok(accepted);
            }
        }
    }
}

fn unreachable(peer: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Unreachable, format!("cannot reach {peer} over IPMI: {error}"))
}
