//! Judging, reloading and renewing identities.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
    PublicKeyData, SanType,
};
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::EncodePrivateKey;
use rsa::rand_core::UnwrapErr;
use tempfile::{TempDir, tempdir};
use tokio::net::TcpListener;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::{authority, serve};
use crate::pki::{Authority, Identity, Validity, inspect};
use crate::{Api, Role, Security, SecurityOptions, Tasks, connect};

const DAY: Duration = Duration::from_hours(24);

/// A Secret as the kubelet mounts it: links through `..data`, which is swapped in one step.
struct Mounted(TempDir);

impl Mounted {
    fn new(identity: &Identity) -> Self {
        let mounted = Self(tempdir().unwrap());
        mounted.swap(identity);
        for (name, _) in identity.files() {
            symlink(Path::new("..data").join(name), mounted.0.path().join(name)).unwrap();
        }
        mounted
    }

    fn swap(&self, identity: &Identity) {
        let root = self.0.path();
        let version = TempDir::new_in(root).unwrap().keep();
        identity.files().iter().for_each(|(name, it)| fs::write(version.join(name), it).unwrap());
        symlink(version, root.join("..next")).unwrap();
        fs::rename(root.join("..next"), root.join("..data")).unwrap();
    }

    fn load(&self, role: Role) -> anyhow::Result<Security> {
        SecurityOptions { tls_dir: None, insecure: false }.load_as(role, self.0.path())
    }
}

/// Over a new connection.
async fn reaches(address: SocketAddr, client: &Security) -> bool {
    let channel = connect(&address.to_string(), Role::Inventory, client).unwrap();
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.is_ok()
}

fn trusting(bundle: &str, identity: Identity) -> Identity {
    Identity { ca_pem: bundle.into(), ..identity }
}

#[tokio::test]
async fn an_authority_is_replaced_through_a_bundle_without_a_restart() {
    let (old, new, tasks) = (authority(), authority(), Tasks::default());
    let issue = |authority: &Authority, role| authority.issue(role).unwrap();
    let [old_only, new_only] = [&old, &new].map(|it| issue(it, Role::Admin).ca_pem);
    let both = format!("{old_only}{new_only}");
    let [server_files, client_files] =
        [Role::Inventory, Role::Admin].map(|role| Mounted::new(&issue(&old, role)));
    let server = server_files.load(Role::Inventory).unwrap();
    let client = client_files.load(Role::Admin).unwrap();
    let address = serve(server.clone(), &tasks).await;
    let for_agents = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let agents_address = for_agents.local_addr().unwrap();
    Api::default().serve(for_agents, &server, &tasks).await.unwrap();

    for (signer, bundle) in [(&old, &both), (&new, &both), (&new, &new_only)] {
        server_files.swap(&trusting(bundle, issue(signer, Role::Inventory)));
        assert!(reaches(address, &client).await);
        assert_eq!(server.ca_pem(), *bundle);
        client_files.swap(&trusting(bundle, issue(signer, Role::Admin)));
        assert!(reaches(address, &client).await);
    }
    assert!(reaches(agents_address, &client).await);
    assert!(!reaches(address, &trusting(&both, issue(&old, Role::Admin)).into()).await);
}

#[test]
fn a_bad_identity_stops_a_start_and_never_replaces_a_good_one() {
    let (ours, now) = (authority(), SystemTime::now());
    let [good, next] = [(); 2].map(|()| ours.issue(Role::Chart).unwrap());
    let issued = |at| ours.issue_at(Role::Chart, at).unwrap();
    let half = |pem: &str| pem[..pem.len() / 2].to_owned();
    let with_certificate = |certificate_pem| Identity { certificate_pem, ..next.clone() };
    let with_key = |key_pem| Identity { key_pem, ..next.clone() };
    let cases = [
        (issued(now - 900 * DAY), "the certificate expired at 2"),
        (issued(now + 3 * DAY), "the certificate is not valid before 2"),
        (with_key(good.key_pem.clone()), "tls.key is not the key of tls.crt"),
        (with_key(half(&next.key_pem)), "tls.key holds no whole"),
        (with_certificate(half(&next.certificate_pem)), "tls.crt: its PEM is cut short"),
        (with_certificate(next.key_pem.clone()), "tls.crt: it holds no certificate"),
        (trusting("", next.clone()), "ca.crt: it holds no certificate"),
        (trusting(&(next.ca_pem.clone() + &half(&next.ca_pem)), next.clone()), "ca.crt: its PEM"),
        (trusting(&good.ca_pem, authority().issue(Role::Chart).unwrap()), "no authority in ca.crt"),
        (ours.issue(Role::Image).unwrap(), "is for the role image, and this is chart"),
        (ours.issue_for_all_services().unwrap(), "lacks the URI spiffe://rackwright/chart"),
    ];
    let files = Mounted::new(&good);
    let running = files.load(Role::Chart).unwrap();
    for (bad, cause) in cases {
        files.swap(&bad);
        let refusal = format!("{:#}", files.load(Role::Chart).err().expect(cause));
        assert!(refusal.contains(cause) && !refusal.contains('\n'), "{refusal}");
        assert!(*running.identity().unwrap() == good, "{cause}");
    }
    files.swap(&next);
    assert!(*running.identity().unwrap() == next);
}

#[tokio::test]
async fn keys_and_chains_as_cert_manager_writes_them_work() {
    let named = |name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
    };
    let key = || KeyPair::generate().unwrap();
    let root = CertifiedIssuer::self_signed(named("root"), key()).unwrap();
    let issuer = CertifiedIssuer::signed_by(named("intermediate"), key(), &root).unwrap();
    let certify = |key: &KeyPair, key_pem: String, server_name: &str| {
        let mut params = CertificateParams::new([server_name.to_owned()]).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.subject_alt_names.push(SanType::URI(Role::Inventory.uri().try_into().unwrap()));
        let certificate_pem = params.signed_by(key, &issuer).unwrap().pem() + &issuer.pem();
        Mounted::new(&Identity { ca_pem: root.pem(), certificate_pem, key_pem })
    };
    let pem = |label: &str, der: &[u8]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    };

    let rsa = rsa::PrivateKey::new(&mut UnwrapErr(getrandom::SysRng), 2048).unwrap();
    let rsa_pair = KeyPair::try_from(rsa.to_pkcs8_der().unwrap().as_bytes()).unwrap();
    let ec = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let ed = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    // RFC 5915 with the curve's name, around the secret from the PKCS#8.
    let sec1 = [
        b"\x30\x77\x02\x01\x01\x04\x20".as_slice(),
        &ec.serialized_der()[36..68],
        b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\xa1\x44\x03\x42\x00",
        ec.der_bytes(),
    ];
    let tasks = Tasks::default();
    for (key, key_pem) in [
        (&rsa_pair, pem("RSA PRIVATE KEY", rsa.to_pkcs1_der().unwrap().as_bytes())),
        (&rsa_pair, rsa_pair.serialize_pem()),
        (&ec, pem("EC PRIVATE KEY", &sec1.concat())),
        (&ed, ed.serialize_pem()),
    ] {
        let files = certify(key, key_pem, "inventory.rackwright.internal");
        let security = files.load(Role::Inventory).unwrap();
        assert!(reaches(serve(security.clone(), &tasks).await, &security).await);
    }

    let misnamed = certify(&ec, ec.serialize_pem(), "inventory.svc").load(Role::Inventory);
    let refusal = format!("{:#}", misnamed.err().unwrap());
    assert!(refusal.contains("will not do for the server inventory.rackwright.internal"));
}

#[test]
fn renewal_comes_after_two_thirds_and_keeps_a_bundle() {
    let (ours, folder, now) = (authority(), tempdir().unwrap(), SystemTime::now());
    let other = authority().issue(Role::Admin).unwrap().ca_pem;
    let renews = |days: u32| {
        let mut aged = ours.issue_at(Role::Admin, now - days * DAY).unwrap();
        aged.ca_pem += &other;
        aged.save(folder.path()).unwrap();
        let renewed = ours.renew(Role::Admin, folder.path()).unwrap();
        assert!(!inspect(folder.path(), None, SystemTime::now()).unwrap().certificate.is_due(now));
        assert_eq!(Identity::load(folder.path()).unwrap().ca_pem, aged.ca_pem);
        renewed
    };
    assert_eq!([548, 551, 900].map(renews), [false, true, true]);

    // An authority that the bundle does not know starts afresh.
    let fresh = authority();
    assert!(fresh.renew(Role::Admin, folder.path()).unwrap());
    assert!(!ours.is_in(&Identity::load(folder.path()).unwrap().ca_pem));
}

#[tokio::test]
async fn the_authority_is_prolonged_and_stays_trusted() {
    let (directory, tasks) = (tempdir().unwrap(), Tasks::default());
    let key = KeyPair::generate().unwrap();
    let aged = Authority::self_signed(&key, SystemTime::now() - 3000 * DAY).unwrap();
    fs::write(directory.path().join("authority.pem"), &aged).unwrap();
    let before = Authority::from_pem(&aged).unwrap().issue(Role::Admin).unwrap();

    let prolonged = Authority::open(directory.path()).unwrap();
    let after = prolonged.issue(Role::Inventory).unwrap();
    assert!(!Validity::of_pem(&after.ca_pem).unwrap().is_due(SystemTime::now()));
    assert!(!prolonged.is_content_with(&before, Role::Admin, SystemTime::now()));
    assert_eq!(prolonged.reissue(Role::Admin, &before.ca_pem).unwrap().ca_pem, after.ca_pem);
    assert!(reaches(serve(after.into(), &tasks).await, &before.into()).await);
}

#[test]
fn an_issued_identity_renews_itself_and_its_metric() {
    let (ours, now, age) = (authority(), SystemTime::now(), AtomicU32::new(600));
    let issue = move || ours.issue_at(Role::Rollout, now - age.swap(0, Ordering::Relaxed) * DAY);
    let security = Security::issued_by(issue).unwrap();
    let days_left = || {
        let metrics = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
        let series = r#"expiry_timestamp_seconds{certificate="identity",role="rollout"} "#;
        let metrics = metrics.unwrap();
        let seconds = metrics.split_once(series).unwrap().1.lines().next().unwrap();
        let until = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.parse().unwrap());
        until.duration_since(now).unwrap().div_duration_f64(DAY).round()
    };
    assert_eq!(days_left(), 225.0);
    let renewed = security.identity();
    assert_eq!(days_left(), 825.0);
    assert!(security.identity() == renewed);
}
