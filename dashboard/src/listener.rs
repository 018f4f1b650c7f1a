//! Accepting browsers' connections, with TLS or on loopback.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::{Options, Scheme};

/// Under `up`, the descriptors are shared with the connections to BMCs.
const MOST_CONNECTIONS: usize = 512;
/// For a handshake, and for the head of each request.
const PATIENCE: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    tls_dir: Option<PathBuf>,
}

impl Listener {
    pub async fn bind(options: &Options, port_file: &Path) -> Result<Self> {
        let (address, tls_dir) = (options.dashboard_listen, options.dashboard_tls_dir.clone());
        match &tls_dir {
            Some(directory) => drop(acceptor(directory)?),
            None => ensure!(
                address.ip().is_loopback(),
                "the dashboard serves plain HTTP on loopback only, and {address} is not a \
                 loopback address; set --dashboard-tls-dir"
            ),
        }
        let socket = rackwright_mesh::listen(address, port_file).await?;
        Ok(Self { address: socket.local_addr()?, socket, tls_dir })
    }

    pub fn scheme(&self) -> Scheme {
        if self.tls_dir.is_some() { Scheme::Https } else { Scheme::Http }
    }

    pub async fn serve(self, routes: Router) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MOST_CONNECTIONS => {
                    match accepted {
                        Ok((stream, peer)) => {
                            connections.spawn(greet(stream, peer, self.tls_dir.clone(), routes.clone()));
                        }
                        Err(error) => {
                            tracing::warn!(%error, "cannot accept a browser's connection");
                            tokio::time::sleep(ACCEPT_PAUSE).await;
                        }
                    }
                }
            }
        }
    }
}

async fn greet(stream: TcpStream, peer: SocketAddr, tls_dir: Option<PathBuf>, routes: Router) {
    let Some(directory) = tls_dir else { return converse(stream, peer, routes).await };
    // Read for each connection, so that a renewed certificate needs no restart.
    match acceptor(&directory) {
        Err(error) => tracing::warn!("{error:#}"),
        Ok(tls) => match tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
            Ok(Ok(stream)) => converse(stream, peer, routes).await,
            _ => tracing::debug!("a browser's TLS handshake failed"),
        },
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr, routes: Router) {
    let service = hyper::service::service_fn(move |mut request: http::Request<_>| {
        request.extensions_mut().insert(peer);
        routes.clone().oneshot(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "a browser's connection ended early");
    }
}

fn acceptor(directory: &Path) -> Result<TlsAcceptor> {
    let (chain, key) = (directory.join("tls.crt"), directory.join("tls.key"));
    let certificates = CertificateDer::pem_file_iter(&chain)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {}", chain.display()))?;
    let key = PrivateKeyDer::from_pem_file(&key)
        .with_context(|| format!("cannot read {}", key.display()))?;
    #[allow(deprecated, reason = "the successor, aws-lc, needs a large C build")]
    let crypto = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates, key)
        .context("the dashboard's certificate cannot be used")?;
    Ok(Arc::new(config).into())
}
