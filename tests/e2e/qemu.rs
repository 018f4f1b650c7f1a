//! The real boot image on real firmware and a real kernel: a QEMU guest behind a simulated BMC.
//!
//! A boot takes about half a minute of CPU, so one run carries every hardship at once.

mod disks;
mod kernel;
mod machine;
mod network_boot;
mod provisioning_network;
mod raid;
mod sriov;

use std::path::PathBuf;
use std::{env, fs};

use rackwright_proto::hardware::v1::{DiskType, Hardware};
use rackwright_proto::inventory::v1::{HostState, HostStatus};
use rackwright_sim::{Drive, FileServer, Rack, RackOptions, Server, Shape};
use serde_json::{Value, json};

use self::machine::{Forward, Machine, NVME_SERIAL, SATA_SERIAL};
use crate::support::{Mesh, Part, tool};

/// Either disk could hold the image, so only the hints keep it off the first.
const DISK_BYTES: u64 = 128 << 20;
/// Not one that QEMU's DHCP server would hand out.
const STATIC_IP: &str = "10.0.2.77";
const AGENT_ADDRESS: &str = "10.0.2.101:7701";
const IMAGE_ADDRESS: &str = "10.0.2.102:7702";
const USER_DATA: &str = "#cloud-config\nfqdn: zürich.example\nruncmd:\n- echo \"$HOME\"\n";

#[tokio::test]
async fn a_guest_is_inspected_and_provisioned_and_then_reads_its_config_drive() {
    let os_image = disks::operating_system(&boot_image()).await;
    let digest = tool("sha256sum", ["-"]).stdin(os_image.clone()).succeeds().await;
    let files = FileServer::start().await.unwrap();
    let image = json!({"url": files.put("os.raw", os_image), "checksum": digest[..64]});

    let shape = Shape { nics: 2, drives: vec![Drive::ssd(DISK_BYTES); 2], ..Shape::default() };
    let options = RackOptions { shape, tls: true, ..RackOptions::default() };
    let rack = Rack::start(options).await.unwrap();
    let (server, name) = (rack.host(0), rack.host(0).name());
    let data_disk = server.disk(0);
    disks::fill_with_data(&data_disk).await;
    let data_before = fs::read(data_disk.file().unwrap()).unwrap();

    let (mesh, forwards) = start_mesh().await;
    let machine = Machine::behind(server, forwards);

    let scenario = async {
        mesh.apply(&manifests(server, &image)).await;
        reach(&mesh, &name, |status| status.powered_on).await;
        machine.wait_for_console("rackwright-agent: INFO checking in").await;
        let status = reach(&mesh, &name, |status| status.state() == HostState::Provisioned).await;
        check_inventory(&status.hardware.unwrap(), server);
        machine.wait_for_console(disks::LAST_WORDS).await;
    };
    machine.run_during(scenario).await;

    let console = machine.console();
    assert!(console.contains("s ahead of the boot medium"), "the agent did not set the clock");
    let printed = |file| disks::printed_file(&console, file);
    let printed_json = |file| serde_json::from_str::<Value>(printed(file)).unwrap();
    let uid = mesh.host(&name).await.unwrap().metadata.unwrap().uid;
    assert_eq!(printed_json("meta_data.json")["uuid"], uid);
    assert_eq!(printed_json("meta_data.json")["local-hostname"], name);
    assert_eq!(printed_json("network_data.json"), network_data(server));
    assert_eq!(printed("user_data"), USER_DATA);

    assert!(fs::read(data_disk.file().unwrap()).unwrap() == data_before, "the first disk changed");
    let table = tool("sgdisk", ["--verify"]).arg(server.disk(1).file().unwrap()).succeeds().await;
    assert!(table.contains("No problems found"), "{table}");
    assert_eq!(server.counts().boots, 2, "one boot of the agent should inspect and provision");
    assert!(!server.status().media_inserted);
}

/// The services with the real boot image, and the addresses at which a guest must find them.
async fn start_mesh() -> (Mesh, Vec<Forward>) {
    let mesh = Mesh::builder()
        .separate()
        .tls()
        .flags(Part::Inventory, ["--agent-url", &format!("https://{AGENT_ADDRESS}")])
        .flags(Part::Image, ["--image-agent-url", &format!("http://{IMAGE_ADDRESS}")])
        .flags(Part::Image, ["--boot-image".into(), boot_image()])
        .flags(Part::Image, ["--network-boot"])
        .start()
        .await;
    let forwards = vec![
        Forward { from: AGENT_ADDRESS, to: mesh.agent_port.address() },
        Forward { from: IMAGE_ADDRESS, to: mesh.http_port.address() },
    ];
    (mesh, forwards)
}

pub fn boot_image() -> PathBuf {
    let directory = env::var_os("RACKWRIGHT_TEST_BOOT_IMAGE").expect(
        "RACKWRIGHT_TEST_BOOT_IMAGE must name what scripts/build-boot-image wrote; \
         scripts/test builds it and sets the variable",
    );
    directory.into()
}

/// Waits until the host's status satisfies `is_met`, with no error on the way.
async fn reach(mesh: &Mesh, name: &str, is_met: impl Fn(&HostStatus) -> bool) -> HostStatus {
    let status = mesh.wait_for(name, |status| is_met(status) || status.error_count > 0).await;
    assert_eq!(status.error_count, 0, "{}", status.error_message);
    status
}

fn manifests(server: &Server, image: &Value) -> String {
    let spec = format!(
        "  image: {image}
  userData:
    name: user-data
  preprovisioningNetworkDataName: bond
  automatedCleaningMode: disabled
  rootDeviceHints:
    serialNumber: {NVME_SERIAL}
"
    );
    let network = secret("bond", "networkData", &network_data(server).to_string());
    [network, secret("user-data", "userData", USER_DATA), server.manifests(), spec].concat()
}

fn secret(name: &str, key: &str, value: &str) -> String {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "stringData": {key: value},
    });
    format!("---\n{secret}\n")
}

fn network_data(server: &Server) -> Value {
    let nics = server.hardware().nics;
    json!({
        "links": [
            {"id": "left", "type": "phy", "ethernet_mac_address": nics[0].mac},
            {"id": "right", "type": "phy", "ethernet_mac_address": nics[1].mac},
            {
                "id": "bond0",
                "type": "bond",
                "bond_links": ["left", "right"],
                "bond_mode": "active-backup",
            },
        ],
        "networks": [
            {"type": "ipv4", "link": "bond0", "ip_address": STATIC_IP, "netmask": "255.255.255.0"},
        ],
    })
}

/// The values are those of the machine's command line, and not the simulator's.
fn check_inventory(hardware: &Hardware, server: &Server) {
    let system = hardware.system_vendor.as_ref().unwrap();
    assert_eq!((&*system.manufacturer, &*system.serial_number), ("QEMU", machine::SERIAL));
    assert_eq!(hardware.ram_mebibytes, machine::RAM_MEBIBYTES);
    let cpu = hardware.cpu.as_ref().unwrap();
    assert_eq!((&*cpu.arch, cpu.sockets, cpu.cores, cpu.count), ("x86_64", 1, 1, 1));
    assert!(cpu.model.starts_with("QEMU") && cpu.flags.contains(&"sse2".into()), "{cpu:?}");

    // Both ports have the bond's IP address, and each its own MAC.
    let macs: Vec<_> = server.hardware().nics.into_iter().map(|nic| nic.mac).collect();
    let mut nics: Vec<_> = (hardware.nics.iter())
        .map(|nic| (&*nic.pci_address, &*nic.model, &*nic.mac, &*nic.ip, nic.pxe))
        .collect();
    nics.sort();
    let expected = [
        ("0000:00:02.0", "0x8086 0x10d3", &*macs[0], STATIC_IP, true),
        ("0000:00:03.0", "0x8086 0x10c9", &*macs[1], STATIC_IP, false),
    ];
    assert_eq!(nics, expected);

    let mut disks: Vec<_> = (hardware.disks.iter())
        .map(|disk| (&*disk.name, &*disk.serial_number, disk.r#type(), disk.size_bytes))
        .collect();
    disks.sort();
    let expected = [
        ("/dev/disk/by-path/pci-0000:00:05.0-nvme-1", NVME_SERIAL, DiskType::Nvme, DISK_BYTES),
        ("/dev/disk/by-path/pci-0000:00:1f.2-ata-1.0", SATA_SERIAL, DiskType::Hdd, DISK_BYTES),
    ];
    assert_eq!(disks, expected);
    let sata = hardware.disks.iter().find(|disk| disk.serial_number == SATA_SERIAL).unwrap();
    assert_eq!(
        (&*sata.model, &*sata.wwn),
        (machine::SATA_MODEL, &*format!("{:#x}", machine::FIRST_WWN))
    );
}
