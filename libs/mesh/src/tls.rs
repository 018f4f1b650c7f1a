//! TLS handshakes, each under the identity of its moment.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::Stream;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::Role;
use crate::pki::Identity;
use crate::reload::Reloading;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
const HTTP2: &[u8] = b"h2";

#[allow(deprecated, reason = "ring is the one provider of the workspace")]
pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// There is at least one.
pub(crate) fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's errors quote the text, which may be a key in the wrong file.
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("its PEM is cut short or damaged"))?;
    ensure!(!found.is_empty(), "it holds no certificate");
    Ok(found)
}

impl Identity {
    pub(crate) fn certified_key(&self) -> Result<CertifiedKey> {
        let chain = certificates(&self.certificate_pem).context("tls.crt")?;
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes())
            .map_err(|_| anyhow!("tls.key holds no whole, unencrypted private key"))?;
        let key = PROVIDER.key_provider.load_private_key(key).map_err(|_| {
            anyhow!("tls.key is none of RSA (2048 to 4096 bits), P-256, P-384 and Ed25519")
        })?;
        let pair = CertifiedKey::new(chain, key);
        match pair.keys_match() {
            Err(rustls::Error::InconsistentKeys(_)) => {
                Err(anyhow!("tls.key is not the key of tls.crt"))
            }
            outcome => outcome.context("tls.crt").map(|()| pair),
        }
    }

    pub(crate) fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(&self.ca_pem).context("ca.crt")? {
            roots.add(certificate).context("ca.crt")?;
        }
        Ok(Arc::new(roots))
    }

    pub(crate) fn client_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>> {
        Ok(WebPkiClientVerifier::builder_with_provider(self.roots()?, PROVIDER.clone()).build()?)
    }

    fn acceptor(&self, client_certificates: bool) -> Result<TlsAcceptor> {
        let verifier = if client_certificates {
            self.client_verifier()?
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.certified_key()?)));
        config.alpn_protocols = vec![HTTP2.into()];
        // A resumed session would outlive the certificate that began it.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}

pub(crate) async fn connect(
    identity: &Identity,
    service: Role,
    socket: TcpStream,
) -> Result<client::TlsStream<TcpStream>> {
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(identity.roots()?)
        .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.certified_key()?)));
    config.alpn_protocols = vec![HTTP2.into()];
    let name = service.server_name().try_into()?;
    Ok(TlsConnector::from(Arc::new(config)).connect(name, socket).await?)
}

/// The connections whose handshake succeeds.
pub(crate) fn incoming(
    listener: TcpListener,
    source: Arc<Reloading>,
    client_certificates: bool,
) -> Result<impl Stream<Item = Result<server::TlsStream<TcpStream>, Infallible>>> {
    let identity = source.current();
    let acceptor = identity.acceptor(client_certificates)?;
    let handshakes = JoinSet::new();
    let door = Door { listener, source, client_certificates, identity, acceptor, handshakes };
    Ok(futures::stream::unfold(door, |mut door| async { Some((Ok(door.next().await), door)) }))
}

struct Door {
    listener: TcpListener,
    source: Arc<Reloading>,
    client_certificates: bool,
    /// What `acceptor` was made from.
    identity: Arc<Identity>,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Result<server::TlsStream<TcpStream>>>,
}

impl Door {
    async fn next(&mut self) -> server::TlsStream<TcpStream> {
        loop {
            tokio::select! {
                // axum's way to accept waits out a lack of descriptors.
                (socket, _) = axum::serve::Listener::accept(&mut self.listener) => self.greet(socket),
                Some(Ok(outcome)) = self.handshakes.join_next() => match outcome {
                    Ok(stream) => return stream,
                    Err(error) => tracing::debug!("a TLS handshake failed: {error:#}"),
                },
            }
        }
    }

    fn greet(&mut self, socket: TcpStream) {
        let identity = self.source.current();
        if !Arc::ptr_eq(&identity, &self.identity)
            && let Ok(acceptor) = identity.acceptor(self.client_certificates)
        {
            (self.identity, self.acceptor) = (identity, acceptor);
        }
        let acceptor = self.acceptor.clone();
        self.handshakes.spawn(async move {
            socket.set_nodelay(true)?;
            Ok(timeout(HANDSHAKE_LIMIT, acceptor.accept(socket)).await??)
        });
    }
}
