//! Booting from the network, with the real dnsmasq and iPXE.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{Drive, FileServer, Rack, RackOptions, Shape};
use serde_json::json;
use tempfile::TempDir;

use super::machine::{Disk, Machine};
use super::provisioning_network::{PROBE, ProvisioningNetwork};
use super::{IMAGE_ADDRESS, boot_image, reach, start_mesh};
use crate::support::{eventually, tool};

const LEASES: &str = "10.0.2.150,10.0.2.159,1h";
const GREETING: &str = "This system came from a qcow2";

#[tokio::test]
async fn a_legacy_bios_boots_the_agent_by_ipxe_and_then_the_qcow2_that_it_wrote() {
    let qcow2 = operating_system().await;
    let digest = tool("sha256sum", ["-"]).stdin(qcow2.clone()).succeeds().await;
    let files = FileServer::start().await.unwrap();
    let url = files.put("os.qcow2", qcow2);
    let image = json!({"url": url, "checksum": digest[..64], "format": "qcow2"});

    let shape = Shape { nics: 2, drives: vec![Drive::ssd(128 << 20)], ..Shape::default() };
    let rack = Rack::start(RackOptions { shape, ..RackOptions::default() }).await.unwrap();
    let (server, name) = (rack.host(0), rack.host(0).name());
    let (mesh, forwards) = start_mesh().await;
    let mut network = ProvisioningNetwork::start("dhcp", LEASES).await;
    for forward in forwards {
        network.forward(forward).await;
    }
    let machine = Machine::on(&network, server).with_disks([Disk::Virtio("ROOT")]);

    let host = server.manifests().replace("redfish-virtualmedia", "redfish");
    let spec = format!(
        "  image: {image}\n  bootMode: legacy\n  rootDeviceHints: {{serialNumber: ROOT}}\n"
    );
    let scenario = async {
        mesh.apply(&[host, spec].concat()).await;
        reach(&mesh, &name, |status| status.powered_on).await;
        machine.wait_for_console("rackwright-agent: INFO checking in").await;
        let status = reach(&mesh, &name, |status| status.state() == HostState::Provisioned).await;
        let nics = status.hardware.unwrap().nics;
        let leased =
            nics.iter().any(|nic| nic.mac == server.mac() && nic.ip.starts_with("10.0.2.15"));
        assert!(leased, "{nics:?}");
        machine.wait_for_console(GREETING).await;
    };
    machine.run_during(scenario).await;

    assert!(network.log().contains("user class: iPXE"));
    assert_eq!((server.counts().boots, server.counts().media_writes), (2, 0));
}

/// A disk whose SYSLINUX greets on the serial port. A kernel would only cost time.
async fn operating_system() -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    let [raw, qcow2] = ["os.raw", "os.qcow2"].map(|name| directory.path().join(name));
    let disk = File::create(&raw).unwrap();
    disk.set_len(32 << 20).unwrap();
    tool("sfdisk", [&raw]).stdin("start=2048, type=e, bootable").succeeds().await;
    disk.write_all_at(&fs::read("/usr/lib/syslinux/mbr/mbr.bin").unwrap(), 0).unwrap();
    tool("mkfs.vfat", ["-F16", "-h2048", "--offset=2048"]).arg(&raw).succeeds().await;
    tool("syslinux", ["--install", "--offset=1048576"]).arg(&raw).succeeds().await;
    // Many times, because the BIOS writes to the same port, and may break into a line.
    let greetings = format!("say {GREETING}\n").repeat(20);
    let config = format!("serial 0 115200\nconsole 0\n{greetings}prompt 1\n");
    let partition = format!("{}@@1M", raw.display());
    tool("mcopy", ["-i", &partition, "-", "::syslinux.cfg"]).stdin(config).succeeds().await;
    tool("qemu-img", ["convert", "-c", "-fraw", "-Oqcow2"]).args([&raw, &qcow2]).succeeds().await;
    fs::read(qcow2).unwrap()
}

#[tokio::test]
async fn dnsmasq_tells_each_kind_of_firmware_what_to_boot() {
    for (mode, range) in [("dhcp", LEASES), ("proxy", "10.0.2.0,proxy")] {
        let network = ProvisioningNetwork::start(mode, range).await;
        let at_image_service = |path| format!("http://{IMAGE_ADDRESS}/{path}");
        let mut clients = vec![
            ("PXEClient", 0, "", "undionly.kpxe".into()),
            ("PXEClient", 7, "iPXE", at_image_service("boot.ipxe")),
            ("HTTPClient", 16, "", at_image_service("ipxe/x86_64.efi")),
            ("HTTPClient", 19, "", at_image_service("ipxe/aarch64.efi")),
        ];
        // A proxy tells these in a second exchange, which udhcpc does not make.
        if mode == "dhcp" {
            clients.push(("PXEClient", 7, "", "x86_64.efi".into()));
            clients.push(("PXEClient", 11, "", "aarch64.efi".into()));
        }
        for (vendor, architecture, user_class, file) in clients {
            let answer = format!("bootfile name: {file}\n");
            assert!(!network.log().contains(&answer), "{file} went to another kind of client");
            let mut client = (network.enter().args(["busybox", "udhcpc", "-f", "-i", PROBE]))
                .args(["-s", "/bin/true", "-t", "0", "-V", vendor])
                .args(["-x", &format!("93:{architecture:04x}")]);
            if !user_class.is_empty() {
                client = client.args(["-x", &format!("77:\"{user_class}\"")]);
            }
            let _client = client.spawn();
            eventually(&answer, async || network.log().contains(&answer).then_some(())).await;
        }
        assert!(network.log().contains("option: 60 vendor-class  48:54:54:50"), "no HTTPClient");
        assert_eq!(network.log().contains("DHCPOFFER"), mode == "dhcp");

        let copy = TempDir::new().unwrap();
        for name in ["undionly.kpxe", "x86_64.efi"] {
            let file = copy.path().join(name);
            let tftp = network.enter().args(["busybox", "tftp", "-g", "-r", name, "-l"]).arg(&file);
            tftp.arg("10.0.2.101").succeeds().await;
            assert!(
                fs::read(file).unwrap() == fs::read(boot_image().join("ipxe").join(name)).unwrap()
            );
        }
    }
}
