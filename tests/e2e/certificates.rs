//! A service's certificates, from a refused start to a new authority.

use std::time::{Duration, SystemTime};

use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use tempfile::TempDir;

use crate::support::{Port, Process, rackwright};

#[tokio::test]
async fn a_service_refuses_a_bad_certificate_and_follows_a_new_one() {
    let (directory, port, closed) = (TempDir::new().unwrap(), Port::reserve(), Port::reserve());
    let (pki, data) = (directory.path().join("pki"), directory.path().join("data"));
    let serve = |folder: &str| {
        rackwright(["serve", "maintenance", "--listen", &port.to_string(), "--data-dir"])
            .arg(&data)
            .arg("--tls-dir")
            .arg(pki.join(folder))
    };
    let list = || {
        rackwright(["get", "claims", "--server", &format!("{closed},{port}"), "--tls-dir"])
            .arg(pki.join("admin"))
    };
    rackwright(["pki", "init"]).arg(&pki).succeeds().await;
    let long_ago = SystemTime::now() - Duration::from_hours(900 * 24);
    let expired = Authority::open(&pki).unwrap().issue_at(Role::Maintenance, long_ago).unwrap();
    expired.save(&pki.join("maintenance")).unwrap();

    for (folder, cause) in [("maintenance", "expired at"), ("image", "is for the role image")] {
        let refusal = serve(folder).fails().await;
        assert!(refusal.contains(cause) && refusal.lines().count() == 1, "{refusal}");
        assert!(!data.exists());
    }
    let outcomes = rackwright(["pki", "renew"]).arg(&pki).succeeds().await;
    let renewed: Vec<_> = outcomes.lines().filter(|line| line.ends_with("renewed")).collect();
    assert_eq!(renewed, ["maintenance: renewed"]);
    let service = Process::launch(serve("maintenance")).await;
    let series = r#"rackwright_certificate_expiry_timestamp_seconds{certificate="identity""#;
    assert!(service.metrics().await.contains(series));

    std::fs::write(pki.join("maintenance/tls.crt"), "-----BEGIN CERTIFICATE-----\n").unwrap();
    list().succeeds().await;
    assert!(service.log().contains("keeping the old TLS identity"));

    std::fs::remove_file(pki.join("authority.pem")).unwrap();
    rackwright(["pki", "init"]).arg(&pki).succeeds().await;
    list().succeeds().await;
}
