//! The HTTP server to which BMCs post their events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tonic::transport::Uri;

use super::options::{Options, host_of, is_https};
use super::prompts::Events;
use crate::{State, metrics};

/// A token follows it.
pub const PATH: &str = "/events/";

/// Together these bound what the open port can cost.
const MOST_CONNECTIONS: usize = 256;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);
const LARGEST_HEAD: usize = 16 << 10;
const LARGEST_BODY: usize = 1 << 20;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(options: &Options, url: &Uri) -> Result<Self> {
        let tls = is_https(url).then(|| acceptor(options, url)).transpose()?;
        let address = options.listen_address(url);
        let socket = TcpListener::bind(address).await;
        let socket = socket.with_context(|| format!("cannot listen for events on {address}"))?;
        tracing::info!(%address, %url, "listening for BMC events");
        Ok(Self { socket, tls })
    }

    pub async fn serve(self, state: Arc<State>) {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MOST_CONNECTIONS {
                connections.join_next().await;
            }
            let stream = match self.socket.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a BMC's connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let (state, tls) = (state.clone(), self.tls.clone());
            connections.spawn(tokio::time::timeout(LONGEST_CONNECTION, async move {
                let Some(tls) = tls else { return converse(stream, &state.events).await };
                match tls.accept(stream).await {
                    Ok(stream) => converse(stream, &state.events).await,
                    Err(error) => tracing::debug!(%error, "a BMC's TLS handshake failed"),
                }
            }));
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, events: &Events) {
    let service = hyper::service::service_fn(|request| async move {
        let status = receive(request, events).await;
        metrics::BMC_EVENTS.with_label_values(&[status.as_str()]).inc();
        let mut response = Response::new(String::new());
        *response.status_mut() = status;
        Ok::<_, Infallible>(response)
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "a BMC's connection ended early");
    }
}

async fn receive(request: Request<Incoming>, events: &Events) -> StatusCode {
    let sender = request.uri().path().strip_prefix(PATH).and_then(|token| events.sender(token));
    let Some(source) = sender else { return StatusCode::NOT_FOUND };
    if request.method() != Method::POST {
        return StatusCode::METHOD_NOT_ALLOWED;
    }
    events.note_event(source);
    // A BMC that is cut off while it sends counts a failure, and drops the subscription after a few.
    let mut body = Limited::new(request.into_body(), LARGEST_BODY);
    loop {
        match body.frame().await {
            None => return StatusCode::OK,
            Some(Ok(_)) => {}
            Some(Err(error)) if error.is::<LengthLimitError>() => {
                return StatusCode::PAYLOAD_TOO_LARGE;
            }
            Some(Err(_)) => return StatusCode::BAD_REQUEST,
        }
    }
}

fn acceptor(options: &Options, url: &Uri) -> Result<TlsAcceptor> {
    let (chain, key) = match &options.event_tls_dir {
        Some(dir) => {
            let (chain, key) = (dir.join("tls.crt"), dir.join("tls.key"));
            let certificates = CertificateDer::pem_file_iter(&chain).and_then(Iterator::collect);
            (
                certificates.with_context(|| format!("cannot read {}", chain.display()))?,
                PrivateKeyDer::from_pem_file(&key)
                    .with_context(|| format!("cannot read {}", key.display()))?,
            )
        }
        None => {
            let made = rcgen::generate_simple_self_signed([host_of(url).to_owned()])?;
            let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
            (vec![made.cert.der().clone()], key.into())
        }
    };
    #[allow(deprecated, reason = "the successor, aws-lc, needs a large C build")]
    let crypto = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("the certificate for BMC events cannot be used")?;
    Ok(Arc::new(config).into())
}
