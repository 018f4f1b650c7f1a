//! `ipmitool` shows that the simulator speaks IPMI, and the simulator that our client has suite 17.

use std::process::Output;
use std::time::Duration;

use rackwright_bmc::{
    Bmc, BootMode, BootSource, Connector, Credentials, ErrorKind, Persistence, Reset, Trust,
};
use tokio::process::Command;

use crate::{Power, Rack, RackOptions, Server};

const PATIENCE: Duration = Duration::from_secs(120);

async fn rack() -> Rack {
    Rack::start(RackOptions { ipmi: true, ..RackOptions::default() }).await.unwrap()
}

async fn ipmitool(server: &Server, password: &str, line: &str) -> Output {
    let address = server.ipmi_address().unwrap();
    let port = address.rsplit_once(':').unwrap().1;
    let mut command = Command::new("ipmitool");
    command.args(["-I", "lanplus", "-N", "30", "-E", "-H", "127.0.0.1", "-p", port]);
    command.args(["-U", &server.username()]).env("IPMI_PASSWORD", password);
    command.args(line.split(' ')).output().await.expect("ipmitool is on PATH")
}

#[tokio::test]
async fn ipmitool_works_with_both_suites() {
    let rack = rack().await;
    let server = rack.host(0);
    let says = async |line: &str| {
        let output = ipmitool(server, &server.password(), line).await;
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for suite in [3, 17] {
        assert_eq!(says(&format!("-C {suite} power status")).await, "Chassis Power is off\n");
    }
    says("-C 17 chassis bootdev pxe options=persistent,efiboot").await;
    let boot = server.state().boot;
    assert_eq!([boot.target, boot.enabled, boot.mode], ["Pxe", "Continuous", "UEFI"]);
    says("-C 17 power on").await;
    assert_eq!(server.status().power, Power::On);
    assert!(says("-C 17 mc guid").await.contains(&server.uuid()));
    says("-C 17 user set password 2 Twenty-bytes-of-text 20").await;
    assert_eq!(server.password(), "Twenty-bytes-of-text");
    assert!(!ipmitool(server, "wrong", "-C 17 power off").await.status.success());
    assert_eq!(server.status().power, Power::On);
}

#[tokio::test]
async fn our_client_does_all_that_it_can() {
    let rack = rack().await;
    let server = rack.host(0);
    let connector = Connector::new(rackwright_bmc::Settings::default()).unwrap();
    let connect = || {
        let login = Credentials { username: server.username(), password: server.password().into() };
        Bmc::new(&connector, &server.ipmi_address().unwrap().parse().unwrap(), login, Trust::Verify)
    };
    let bmc = connect();
    assert_eq!(bmc.system_uuid().await.unwrap(), Some(server.uuid()));
    bmc.set_boot(&BootSource::Pxe, Persistence::Once, BootMode::Legacy).await.unwrap();
    let boot = server.state().boot;
    assert_eq!([boot.target, boot.enabled, boot.mode], ["Pxe", "Once", "Legacy"]);
    for reset in [Reset::On, Reset::On, Reset::HardRestart, Reset::SoftOff] {
        bmc.reset(reset).await.unwrap();
    }
    let status = server.wait_until(PATIENCE, |it| it.power == Power::Off).await.unwrap();
    assert_eq!(status.counts.boots, 2);
    assert_eq!(bmc.redfish().err().unwrap().kind(), ErrorKind::Unsupported);

    bmc.change_password(&"Seventeen-bytes-1".into()).await.unwrap();
    assert_eq!(bmc.read().await.unwrap_err().kind(), ErrorKind::Unauthorized);
    connect().restart_bmc().await.unwrap();
    server.wait_until(PATIENCE, |it| it.counts.bmc_restarts == 1).await.unwrap();
}
