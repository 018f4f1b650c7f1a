//! The HTTPS listener.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::Endpoint;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it is the one to close it.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

/// Dropping this closes every connection.
pub async fn serve(
    mut listener: TcpListener,
    endpoint: Arc<Endpoint>,
    routes: Router,
) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        let (stream, peer) = Listener::accept(&mut listener).await;
        while connections.try_join_next().is_some() {}
        let (endpoint, routes) = (endpoint.clone(), routes.clone());
        connections.spawn(async move {
            if let Err(error) = converse(stream, &endpoint, routes).await {
                tracing::debug!(%peer, "a connection to the webhook ended early: {error:#}");
            }
        });
    }
}

async fn converse(stream: TcpStream, endpoint: &Endpoint, routes: Router) -> Result<()> {
    stream.set_nodelay(true)?;
    let handshake = async { anyhow::Ok(acceptor(endpoint).await?.accept(stream).await?) };
    let stream = timeout(HANDSHAKE_LIMIT, handshake).await??;
    let service = service_fn(|request| routes.clone().oneshot(request));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
    Ok(builder.serve_connection(TokioIo::new(stream), service).await?)
}

async fn acceptor(endpoint: &Endpoint) -> Result<TlsAcceptor> {
    let certificate = endpoint.certificate().await?.context("no webhook is registered")?;
    let chain = CertificateDer::pem_slice_iter(&certificate.pem).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(&certificate.key_pem)
        .ok()
        .context("the key is unreadable")?;
    #[allow(deprecated, reason = "ring is the one provider of the workspace")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config).into())
}
