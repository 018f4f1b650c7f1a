//! OpenStack's Redfish emulator: a BMC that we did not write.

use std::process::Stdio;

use tokio::net::TcpListener;
use tokio::process::Command;

use super::fake::{Bmc, ROOT, system_at};
use super::{assert_fails, eventually, fake};
use crate::{
    AuthMethod, BootMode, BootSource, Connector, ErrorKind, Persistence, Power, Reset, Trust,
};

#[tokio::test]
async fn power_boot_and_media_work_against_sushy_tools() {
    let folder = tempfile::tempdir().unwrap();
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
    let config = folder.path().join("emulator.conf");
    let text = format!(
        "SUSHY_EMULATOR_LISTEN_IP = '127.0.0.1'\n\
         SUSHY_EMULATOR_LISTEN_PORT = {port}\n\
         SUSHY_EMULATOR_FAKE_DRIVER = True\n\
         SUSHY_EMULATOR_STATE_DIR = {:?}\n\
         SUSHY_EMULATOR_FAKE_SYSTEMS = [{{'uuid': '00000000-0000-4000-8000-000000000001', \
         'name': 'one', 'power_state': 'Off', 'nics': [{{'mac': '52:54:00:00:00:01'}}]}}]\n",
        folder.path().join("state")
    );
    std::fs::write(&config, text).unwrap();
    let _emulator = Command::new("sushy-emulator")
        .arg("--config")
        .arg(&config)
        .env("TMPDIR", folder.path())
        .env("no_proxy", "127.0.0.1")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("sushy-emulator must be on PATH: pip install sushy-tools");

    let connector = Connector::new(fake::settings()).unwrap();
    let system =
        system_at(&connector, &format!("http://127.0.0.1:{port}"), None, "unused", Trust::Verify);
    eventually(async || system.read().await.is_ok()).await;
    assert_eq!(system.inventory().await.unwrap().nics[0].mac, "52:54:00:00:00:01");

    let firmware = system.firmware(true).await.unwrap();
    assert!(firmware.bios.is_none() && !firmware.can_update, "{firmware:?}");
    assert!(system.bios_registry().await.unwrap().is_empty());

    // The emulator downloads what is inserted; any loopback document will do as an image.
    let images = Bmc::start().await;
    let image = format!("{}{ROOT}", images.endpoint);
    for _ in 0..2 {
        system.insert_media(&image).await.unwrap();
    }
    assert_eq!(images.calls("GET", ROOT).len(), 2);
    let found = system.probe().await.unwrap();
    assert!(found.media_slots[0].inserted && found.bmc.auth_method == AuthMethod::Basic);
    system.eject_media().await.unwrap();
    assert!(!system.probe().await.unwrap().media_slots[0].inserted);
    let missing = system.insert_media(&format!("{}/unguessable-name", images.endpoint)).await;
    assert!(
        !assert_fails(missing, ErrorKind::Refused, "InsertMedia")
            .to_string()
            .contains("unguessable")
    );

    for (source, persistence) in
        [(BootSource::Cd, Persistence::Once), (BootSource::Disk, Persistence::Continuous)]
    {
        assert_eq!(
            system.set_boot(&source, persistence, BootMode::Uefi).await.unwrap(),
            Persistence::Continuous
        );
    }
    system.set_boot(&BootSource::Pxe, Persistence::Once, BootMode::Legacy).await.unwrap();
    assert_eq!(system.probe().await.unwrap().boot_mode, "Legacy");
    system.set_boot(&BootSource::Disk, Persistence::Once, BootMode::Uefi).await.unwrap();
    for (enable, changed) in [(true, true), (true, false), (false, true)] {
        assert_eq!(system.set_secure_boot(enable).await.unwrap(), changed);
    }
    for _ in 0..2 {
        system.attach_data_image(&image).await.unwrap();
    }
    assert_eq!(images.calls("GET", ROOT).len(), 3);
    system.detach_data_image(&image).await.unwrap();
    assert!(!system.probe().await.unwrap().media_slots[0].inserted);
    assert!(system.subscriptions().await.unwrap().is_empty());

    for (reset, power) in
        [(Reset::On, Power::On), (Reset::On, Power::On), (Reset::HardOff, Power::Off)]
    {
        system.reset(reset).await.unwrap();
        eventually(async || system.read().await.unwrap().power == power).await;
    }
}
