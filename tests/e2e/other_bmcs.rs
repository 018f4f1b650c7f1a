//! BMCs that were not written here: recordings of real ones, and sushy-tools.

use std::fs;

use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{FileServer, Replay};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::support::{Mesh, Port, corpus, eventually, http_client, recordings, tool};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn every_recorded_machine_becomes_available_with_its_inventory() {
    let mesh = Mesh::builder().start().await;
    for name in recordings() {
        let expected = fs::read(corpus(&format!("redfish/{name}.expected.json"))).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        let bmc = Replay::start(corpus(&format!("redfish/{name}.json"))).await.unwrap();
        mesh.apply(&bmc.manifests(&name, None)).await;
        let status = mesh.wait_for_state(&name, HostState::Available).await;
        assert!(status.powered_on && bmc.resets().is_empty(), "{name}");

        let hardware = status.hardware.unwrap();
        let (vendor, cpu) = (hardware.system_vendor.unwrap(), hardware.cpu.unwrap());
        for (field, found) in [
            ("manufacturer", vendor.manufacturer),
            ("model", vendor.product_name),
            ("serial", vendor.serial_number),
        ] {
            assert_eq!(
                Some(found.as_str()),
                expected[field].as_str().or(expected["chassis_identity"][field].as_str()),
                "{name}"
            );
        }
        assert_eq!(
            hardware.bios.unwrap_or_default().version,
            expected["bios_version"].as_str().unwrap_or(""),
            "{name}"
        );
        assert_eq!(
            json!([cpu.sockets, cpu.cores, cpu.count]),
            json!([expected["cpu_sockets"], expected["cpu_cores"], expected["cpu_threads"]]),
            "{name}"
        );
        assert!(
            ["ram_mib", "ram_summary_mib"]
                .iter()
                .any(|field| expected[field] == hardware.ram_mebibytes),
            "{name}"
        );

        let mut macs: Vec<_> = hardware.nics.iter().map(|nic| nic.mac.as_str()).collect();
        macs.sort_unstable();
        assert_eq!(json!(macs), expected["nic_macs"], "{name}");
        let mut sizes: Vec<_> = hardware.disks.iter().map(|disk| disk.size_bytes).collect();
        let mut expected_sizes: Vec<_> = expected["drives"]
            .as_array()
            .unwrap()
            .iter()
            .map(|drive| drive["size_bytes"].as_u64().unwrap())
            .collect();
        sizes.sort_unstable();
        expected_sizes.sort_unstable();
        assert_eq!(sizes, expected_sizes, "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sushy_tools_is_inspected_and_boots_a_live_iso() {
    const SYSTEM: &str = "00000000-0000-4000-8000-000000000001";
    let (folder, port, files) =
        (TempDir::new().unwrap(), Port::reserve(), FileServer::start().await.unwrap());
    let settings = [
        ("LISTEN_IP", json!("127.0.0.1")),
        ("LISTEN_PORT", json!(port.address().port())),
        ("FAKE_DRIVER", json!(1)),
        ("STATE_DIR", json!(folder.path().join("state"))),
        (
            "FAKE_SYSTEMS",
            json!([{"uuid": SYSTEM, "name": "one", "power_state": "Off", "nics": [{"mac": "52:54:00:00:00:01"}]}]),
        ),
    ];
    let config = folder.path().join("emulator.conf");
    fs::write(
        &config,
        settings.map(|(name, value)| format!("SUSHY_EMULATOR_{name} = {value}\n")).concat(),
    )
    .unwrap();
    let _emulator =
        tool("sushy-emulator", ["--config"]).arg(&config).env("TMPDIR", folder.path()).spawn();
    eventually("sushy-emulator", async || TcpStream::connect(port.address()).await.ok()).await;

    let (mesh, iso) = (Mesh::builder().start().await, files.put("live.iso", vec![1; 4096]));
    let address = format!("{port}/redfish/v1/Systems/{SYSTEM}");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bmc"}, "stringData": {"username": "u", "password": "p"}});
    let mut host = json!({"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "metadata": {"name": "one"}, "spec": {
        "online": true,
        "automatedCleaningMode": "disabled",
        "bmc": {"address": format!("redfish-virtualmedia+http://{address}"), "credentialsName": "bmc"},
        "image": {"url": iso, "format": "live-iso"},
    }});
    mesh.apply(&format!("{secret}\n{host}")).await;
    let status = mesh.wait_for_state("one", HostState::Provisioned).await;
    assert_eq!(status.hardware.unwrap().nics[0].mac, "52:54:00:00:00:01");

    let client = http_client();
    let read = async |path| {
        client
            .get(format!("http://{address}{path}"))
            .send()
            .await
            .unwrap()
            .json::<Value>()
            .await
            .unwrap()
    };
    let observed = async || {
        let (system, cd) = (read("").await, read("/VirtualMedia/Cd").await);
        json!([system["PowerState"], system["Boot"]["BootSourceOverrideTarget"], cd["Inserted"]])
    };
    assert_eq!((observed().await, files.downloads("live.iso")), (json!(["On", "Cd", true]), 1));

    host["spec"]["image"] = Value::Null;
    host["spec"]["online"] = false.into();
    mesh.apply(&host.to_string()).await;
    mesh.wait_for_state("one", HostState::Available).await;
    assert_eq!(observed().await, json!(["Off", "Hdd", false]));
}
