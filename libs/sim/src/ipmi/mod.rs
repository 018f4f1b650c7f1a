//! IPMI 2.0 over LAN, on a UDP port for each server.

mod commands;
mod sessions;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;

use tokio::net::UdpSocket;

use self::sessions::Sessions;
use crate::{Error, Server};

/// Has the server's BMC answer IPMI on a free port, for as long as the rack stands.
pub(crate) async fn listen(server: &Server) -> Result<(), Error> {
    let address = SocketAddr::new(server.site().address.ip(), 0);
    let failure = |source| Error::Listen { address, source };
    let socket = UdpSocket::bind(address).await.map_err(failure)?;
    server.state().ipmi = Some(socket.local_addr().map_err(failure)?);
    server.site().spawn(serve(socket, server.clone()));
    Ok(())
}

async fn serve(socket: UdpSocket, server: Server) -> io::Result<()> {
    let (mut sessions, mut buffer) = (Sessions::default(), [0; 512]);
    loop {
        let (length, console) = socket.recv_from(&mut buffer).await?;
        if server.state().bmc.away {
            sessions = Sessions::default();
        } else if let Some(reply) = sessions.answer(&server, &buffer[..length]) {
            // One that cannot be sent is lost, like any datagram.
            let _ = socket.send_to(&reply, console).await;
        }
    }
}
