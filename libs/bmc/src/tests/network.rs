//! TLS, and the ways in which a request gets no answer.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use ring::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Tls, Unreachable};
use crate::{Connector, Error, Reading, Settings, Trust};

async fn read(endpoint: &str, trust: Trust, pem: &str) -> Result<Reading, Error> {
    let connector = Connector::new(Settings { extra_roots_pem: pem.into(), ..settings() })?;
    system_at(&connector, endpoint, Some(SYSTEM), PASSWORD, trust).read().await
}

/// Puts TLS in front of `bmc`. Returns the endpoint, its certificate and its authority's.
async fn behind_tls(bmc: &Bmc, name: &str) -> (String, String, String) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf =
        CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    #[allow(deprecated, reason = "the provider that the client uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into().unwrap())
        .unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("https://{}", listener.local_addr().unwrap());
    let plain = bmc.endpoint.replace("http://", "");
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (acceptor, plain) = (acceptor.clone(), plain.clone());
            tokio::spawn(async move {
                let mut outer = acceptor.accept(stream).await?;
                tokio::io::copy_bidirectional(&mut outer, &mut TcpStream::connect(plain).await?)
                    .await
            });
        }
    });
    (endpoint, leaf.pem(), authority.pem())
}

#[tokio::test]
async fn a_certificate_needs_an_authority_a_pin_or_an_opt_out() {
    let bmc = Bmc::start().await;
    let (named, _, authority) = behind_tls(&bmc, "127.0.0.1").await;
    let (misnamed, pin, its_authority) = behind_tls(&bmc, "factory.invalid").await;
    assert_fails(read(&named, Trust::Verify, "").await, Tls, "certificate");
    assert_fails(read(&named, Trust::Verify, &pin).await, Tls, "certificate");
    assert_fails(read(&misnamed, Trust::Verify, &its_authority).await, Tls, "not valid for name");
    assert_eq!(bmc.requests(), 0);
    read(&named, Trust::Verify, &authority).await.unwrap();
    read(&misnamed, Trust::Verify, &pin).await.unwrap();
    read(&misnamed, Trust::Any, "").await.unwrap();
    assert_fails(read(&named, Trust::Verify, "junk").await, Tls, "no PEM certificate");
}

#[tokio::test]
async fn a_host_trusts_only_its_own_authorities_or_pin() {
    let bmc = Bmc::start().await;
    let (endpoint, leaf, authority) = behind_tls(&bmc, "127.0.0.1").await;
    let (other, _, other_authority) = behind_tls(&bmc, "factory.invalid").await;
    let extra_roots_pem = authority.clone().into();
    let connector = Connector::new(Settings { extra_roots_pem, ..settings() }).unwrap();
    let open = |endpoint, trust| system_at(&connector, endpoint, Some(SYSTEM), PASSWORD, trust);
    let bundle = |pem: &str| Trust::Authorities(pem.as_bytes().into());

    // Its connection stays open, and must serve none of the others.
    let verified = open(&endpoint, Trust::Verify);
    let shown = verified.overview().await.unwrap().certificate_sha256.unwrap();
    let der = CertificateDer::from_pem_slice(leaf.as_bytes()).unwrap();
    let pin: [u8; 32] = digest(&SHA256, &der).as_ref().try_into().unwrap();
    assert_eq!(shown, hex::encode(pin));
    let requests = bmc.requests();
    for (endpoint, trust, cause) in [
        (
            &endpoint,
            Trust::Pinned([0; 32]),
            &*format!("not the pinned one; its SHA-256 is {shown}"),
        ),
        (&endpoint, bundle(&other_authority), "not trusted"),
        (&endpoint, bundle(""), "not trusted"),
        (&endpoint, bundle("junk"), "no PEM certificate"),
        (&other, Trust::Pinned(pin), "not the pinned one"),
        (&other, bundle(&other_authority), "not valid for name"),
        (&bmc.endpoint, Trust::Pinned(pin), "+http"),
    ] {
        assert_fails(open(endpoint, trust).read().await, Tls, cause);
    }
    assert_eq!(bmc.requests(), requests);
    for trust in [Trust::Pinned(pin), bundle(&authority), bundle(&leaf)] {
        open(&endpoint, trust).read().await.unwrap();
    }
}

#[tokio::test]
async fn old_tls_and_no_tls_are_told_apart() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        const TLS_1_0_PROTOCOL_VERSION_ALERT: [u8; 7] = [21, 3, 1, 0, 2, 2, 70];
        let (mut stream, _) = listener.accept().await?;
        stream.write_all(&TLS_1_0_PROTOCOL_VERSION_ALERT).await?;
        stream.read_to_end(&mut Vec::new()).await
    });
    assert_fails(read(&endpoint, Trust::Any, "").await, Tls, "too old");
    let plain = Bmc::start().await.endpoint.replace("http", "https");
    assert_fails(read(&plain, Trust::Any, "").await, Tls, "+http");
}

#[tokio::test]
async fn a_closed_port_is_named() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    assert_fails(read(&endpoint, Trust::Any, "").await, Unreachable, "connection refused");
}

#[tokio::test]
async fn a_silent_bmc_times_out_once_for_all_who_wait() {
    let bmc = Bmc::start().await;
    bmc.rule(|_, _| Some(hang()));
    let system = bmc.system_with(
        Settings { request_timeout: Duration::from_millis(100), ..settings() },
        Some(SYSTEM),
    );
    for result in join_all((0..20).map(|_| system.read())).await {
        assert_fails(result, Unreachable, "timed out");
    }
    assert!(bmc.requests() <= 2);
    bmc.forget_rules();
    super::eventually(async || system.read().await.is_ok()).await;
}
