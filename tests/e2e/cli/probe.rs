//! `probe`.

use rackwright_sim::{RackOptions, Server};

use super::assert_mentions;
use crate::support::{Lab, Run, rackwright};

fn probe(server: &Server) -> Run {
    rackwright(["probe", &server.bmc_address(), "--username", &server.username()])
}

#[tokio::test]
async fn probe_reads_a_bmc_and_logs_out() {
    let lab = Lab::start(1).await;
    let server = lab.rack.host(0);
    let table = probe(server).env("RACKWRIGHT_BMC_PASSWORD", server.password()).succeeds().await;
    assert_mentions(&table, &["ForceOff", "Virtual media:", &server.mac()]);

    let piped = probe(server).args(["--password-file", "-", "-o", "json"]);
    let found = piped.stdin(server.password() + "\r\n").json().await;
    assert_eq!(found["capabilities"]["power"], "Off");
    assert_eq!(found["hardware"]["nics"][0]["mac"], server.mac());

    let status = server.status();
    assert_eq!((status.counts.logins, status.open_sessions, status.counts.boots), (2, 0, 0));
}

#[tokio::test]
async fn probe_names_what_keeps_it_out() {
    let lab = Lab::with(RackOptions { tls: true, ..RackOptions::default() }).await;
    let server = lab.rack.host(0);
    let with = |password: &str| probe(server).env("RACKWRIGHT_BMC_PASSWORD", password);
    assert_mentions(&probe(server).fails().await, &["RACKWRIGHT_BMC_PASSWORD"]);
    assert_mentions(&with(&server.password()).fails().await, &["certificate"]);

    let refusal = with("not-the-one").arg("--disable-certificate-verification").fails().await;
    assert!(refusal.contains("401") && !refusal.contains("not-the-one"), "{refusal}");

    let pinned = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pinned, lab.rack.certificate_pem().unwrap()).unwrap();
    with(&server.password()).arg("--bmc-ca-file").arg(pinned.path()).succeeds().await;
}

#[tokio::test]
async fn probe_shows_the_systems_to_choose_from() {
    let lab = Lab::start(1).await;
    let server = lab.rack.host(0);
    let address = server.bmc_address().replace(&server.system_path(), "/redfish/v1/Systems/Nope");
    let probe = rackwright(["probe", &address, "--username", &server.username()]);
    let printed = probe.env("RACKWRIGHT_BMC_PASSWORD", server.password()).exits_with(1).await;
    assert_mentions(&printed.stdout, &["BMC:", "Redfish version:", &server.system_path()]);
    assert_mentions(&printed.stderr, &["no system"]);
}
