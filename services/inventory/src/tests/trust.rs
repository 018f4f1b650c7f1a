use rackwright_proto::inventory::v1::{Bmc, HostSpec};
use rackwright_sim::{Rack, RackOptions};
use ring::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::rig::*;

#[tokio::test]
async fn a_bmc_is_trusted_by_its_authority_or_its_pin() {
    let tls = || Rack::start(RackOptions { tls: true, ..RackOptions::default() });
    let (rack, other) = (tls().await.unwrap(), tls().await.unwrap());
    let (server, rig) = (rack.host(0), Rig::start("").await);
    let trusting = |ca_secret_name: &str, pinned: Option<&Rack>| {
        let der = pinned
            .map(|it| CertificateDer::from_pem_slice(it.certificate_pem().unwrap().as_bytes()));
        let bmc = Bmc {
            ca_secret_name: ca_secret_name.into(),
            pinned_certificate_sha256: der
                .map(|der| hex::encode(digest(&SHA256, &der.unwrap())))
                .unwrap_or_default(),
            ..spec_of(server).bmc.unwrap()
        };
        HostSpec { bmc: Some(bmc), ..spec_of(server) }
    };
    let fails = async |words: &str| {
        drop(rig.host_where("host", |it| it.error_message.contains(words)).await)
    };
    rig.apply_login("login", server).await;
    rig.apply_host("host", trusting("ca", None)).await;
    fails("does not exist").await;
    rig.apply_secret("ca", &[("ca.crt", "no PEM")]).await;
    fails("holds no PEM certificate").await;
    assert_eq!(server.counts().requests, 0);
    rig.apply_secret("ca", &[("ca.crt", rack.certificate_pem().unwrap())]).await;
    rig.settled("host").await;

    rig.apply_host("host", trusting("", Some(&other))).await;
    fails("certificate").await;
    rig.apply_host("host", trusting("", Some(&rack))).await;
    rig.settled("host").await;
}
