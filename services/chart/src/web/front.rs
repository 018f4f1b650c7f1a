//! TLS in front of a test's plain server.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

pub struct Front {
    pub port: u16,
    _task: AbortOnDropHandle<()>,
}

impl Front {
    pub async fn start(config: rustls::ServerConfig, behind: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                if let Ok(mut stream) = acceptor.accept(stream).await {
                    let mut plain = TcpStream::connect(behind).await.unwrap();
                    tokio::spawn(async move { copy_bidirectional(&mut stream, &mut plain).await });
                }
            }
        });
        Self { port, _task: AbortOnDropHandle::new(task) }
    }
}
