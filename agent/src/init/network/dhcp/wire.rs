//! Asks DHCP servers a question, and repeats it until one answers.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;
use tokio::time::timeout;

const WAITS_IN_SECONDS: [u64; 4] = [1, 2, 4, 8];

pub struct Wire {
    pub socket: UdpSocket,
    /// The broadcast or multicast address of all servers.
    pub servers: SocketAddr,
}

impl Wire {
    pub fn on_link(link: &str, local: SocketAddr, servers: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        socket.bind_device(Some(link.as_bytes()))?;
        socket.set_broadcast(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&local.into())?;
        Ok(Self { socket: UdpSocket::from_std(socket.into())?, servers })
    }

    /// Returns the first answer that `accept` takes.
    pub async fn ask<T>(
        &self,
        to: SocketAddr,
        question: &[u8],
        accept: impl Fn(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let mut buffer = vec![0; 4096];
        for wait in WAITS_IN_SECONDS {
            // This fails while the link or its link-local address is not ready: a lost packet.
            let _ = self.socket.send_to(question, to).await;
            let answer = async {
                loop {
                    let Ok(length) = self.socket.recv(&mut buffer).await else { continue };
                    if let Some(answer) = accept(&buffer[..length]) {
                        return answer;
                    }
                }
            };
            if let Ok(answer) = timeout(Duration::from_secs(wait), answer).await {
                return Some(answer);
            }
        }
        None
    }
}
