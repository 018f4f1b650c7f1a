//! The HTTP/1.1 listener under racks, replays and file servers.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::crypto::ring::kx_group::{SECP256R1, X25519};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::Error;

/// Idle connections are closed, as BMCs do, so that a large rack stays within its descriptors.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// A whole rack's clients may connect at once.
const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) type Request = hyper::Request<Bytes>;

pub(crate) trait Handler: Send + Sync + 'static {
    /// `None` closes the connection without an answer.
    fn handle(&self, request: Request) -> impl Future<Output = Option<Response>> + Send;

    /// The largest body that it takes at `path`.
    fn body_limit(&self, _path: &str) -> usize {
        MAX_REQUEST_BYTES
    }
}

pub(crate) struct Listener {
    socket: TcpListener,
    /// Where a client on this machine reaches it.
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        Self::try_bind(address, None).map_err(|source| Error::Listen { address, source })
    }

    /// Answers at all of 127.0.0.0/8, and to this machine only.
    pub fn bind_all_of_loopback(port: u16) -> Result<Self, Error> {
        let address = (Ipv4Addr::UNSPECIFIED, port).into();
        Self::try_bind(address, Some(b"lo")).map_err(|source| Error::Listen { address, source })
    }

    fn try_bind(address: SocketAddr, device: Option<&[u8]>) -> io::Result<Self> {
        let (socket, loopback) = match address {
            SocketAddr::V4(_) => (TcpSocket::new_v4()?, IpAddr::from(Ipv4Addr::LOCALHOST)),
            SocketAddr::V6(_) => (TcpSocket::new_v6()?, IpAddr::from(Ipv6Addr::LOCALHOST)),
        };
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        if device.is_some() {
            socket.bind_device(device)?;
        }
        socket.bind(address)?;
        let mut address = socket.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(loopback);
        }
        Ok(Self { socket: socket.listen(BACKLOG)?, address })
    }

    /// Serves in the background. `stop` closes the listener and every connection.
    pub fn serve(
        self,
        handler: Arc<impl Handler>,
        tls: Option<TlsAcceptor>,
        stop: CancellationToken,
    ) {
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                let stream = match self.socket.accept().await {
                    Ok((stream, _)) => stream,
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                        continue;
                    }
                };
                let (handler, tls) = (handler.clone(), tls.clone());
                tokio::spawn(stop.child_token().run_until_cancelled_owned(async move {
                    let Some(tls) = tls else { return converse(stream, handler).await };
                    let handshake = Box::pin(tokio::time::timeout(IDLE_LIMIT, tls.accept(stream)));
                    if let Ok(Ok(stream)) = handshake.await {
                        converse(Box::new(stream), handler).await;
                    }
                }));
            }
        }));
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, handler: Arc<impl Handler>) {
    let service = hyper::service::service_fn(|request: hyper::Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let limit = handler.body_limit(head.uri.path());
            let Ok(body) = axum::body::to_bytes(Body::new(body), limit).await else {
                return Ok(StatusCode::PAYLOAD_TOO_LARGE.into_response());
            };
            handler.handle(Request::from_parts(head, body)).await.ok_or("left unanswered")
        }
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::trace!(%error, "a connection ended early");
    }
}

#[allow(deprecated, reason = "the successor, aws-lc, needs a large C build")]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// An acceptor with a new self-signed certificate for `ip` and `localhost`, and that certificate.
pub(crate) fn self_signed(ip: IpAddr) -> Result<(TlsAcceptor, String), Error> {
    let made = rcgen::generate_simple_self_signed([ip.to_string(), "localhost".into()])?;
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    // OpenSSL takes the exchange that the client offers first. rustls would insist on P-384.
    let provider =
        rustls::crypto::CryptoProvider { kx_groups: vec![X25519, SECP256R1], ..crypto() };
    let mut config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key.into())?;
    // Tickets, as OpenSSL hands out by default. One cache for a whole rack would forget its clients.
    config.ticketer = rustls::crypto::ring::Ticketer::new()?;
    Ok((TlsAcceptor::from(Arc::new(config)), made.cert.pem()))
}

pub(crate) fn header(request: &Request, name: impl hyper::header::AsHeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}
