//! Software RAID, a spared disk and real erasing, on a real kernel.

use std::fs;

use rackwright_proto::hardware::v1::EraseMethod;
use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{Drive, FileServer, Rack, RackOptions, Server, Shape};
use serde_json::{Value, json};

use super::machine::{Disk, Machine};
use super::{USER_DATA, boot_image, disks, reach, secret, start_mesh};
use crate::support::tool;

const MIB: u64 = 1 << 20;
const MEMBERS: [usize; 2] = [0, 1];
const SCRATCH: usize = 2;
const SPARED: usize = 3;

#[tokio::test]
async fn a_guest_boots_from_a_mirror_and_is_erased_but_for_its_data_disk() {
    let os_image = disks::operating_system_for_raid(&boot_image()).await;
    let digest = tool("sha256sum", ["-"]).stdin(os_image.clone()).succeeds().await;
    let efi_partition = os_image[MIB as usize..][..22 * MIB as usize].to_vec();
    let files = FileServer::start().await.unwrap();
    let image = json!({"url": files.put("os.raw", os_image), "checksum": digest[..64]});

    let drives = [140, 144, 16, 16].map(|mebibytes| Drive::ssd(mebibytes * MIB)).into();
    let shape = Shape { nics: 2, drives, ..Shape::default() };
    let options = RackOptions { shape, tls: true, ..RackOptions::default() };
    let rack = Rack::start(options).await.unwrap();
    let (server, name) = (rack.host(0), rack.host(0).name());
    let content = |bay| fs::read(server.disk(bay).file().unwrap()).unwrap();
    for bay in [SCRATCH, SPARED] {
        disks::fill_with_data(&server.disk(bay)).await;
    }
    let data = content(SPARED);

    let (mesh, forwards) = start_mesh().await;
    let machine = Machine::behind(server, forwards).with_disks([
        Disk::Virtio("LEFT"),
        Disk::Nvme("RIGHT"),
        Disk::Sata("SCRATCH"),
        Disk::Sata("DATA"),
    ]);
    let scenario = async {
        mesh.apply(&manifests(server, &image)).await;
        reach(&mesh, &name, |status| status.powered_on).await;
        machine.wait_for_console("rackwright-agent: INFO checking in").await;
        reach(&mesh, &name, |status| status.state() == HostState::Provisioned).await;
        machine.wait_for_console(disks::LAST_WORDS).await;
        let console = machine.console();
        assert!(console.contains("[raid1 of 2 disks, 0 missing]"));
        assert_eq!(disks::printed_file(&console, "user_data"), USER_DATA);
        for bay in MEMBERS {
            let disk = server.disk(bay);
            let table = tool("sgdisk", ["--verify"]).arg(disk.file().unwrap()).succeeds().await;
            assert!(table.contains("No problems found"), "{table}");
            let is_copy = disk.read(MIB, efi_partition.len()).unwrap() == efi_partition;
            assert!(is_copy, "disk {bay} could not boot by itself");
        }
        assert!(content(SPARED) == data, "provisioning changed the spared disk");

        mesh.apply(&manifests(server, &Value::Null)).await;
        machine.wait_for_console("rackwright-agent: INFO erasing").await;
        let status = reach(&mesh, &name, |status| status.state() == HostState::Available).await;
        let erasures = status.last_cleaning.unwrap().erasures;
        let mut record: Vec<_> = (erasures.iter())
            .map(|it| (&*it.disk.as_ref().unwrap().serial_number, it.method(), &*it.skip_reason))
            .collect();
        record.sort();
        let expected = [
            ("DATA", EraseMethod::Unspecified, "spared"),
            ("LEFT", EraseMethod::Overwrite, ""),
            ("RIGHT", EraseMethod::NvmeFormat, ""),
            ("SCRATCH", EraseMethod::Overwrite, ""),
        ];
        assert_eq!(record, expected);
        // The SATA disk has answered an ATA command.
        assert!(machine.console().contains("cannot erase itself: it lacks the security commands"));
    };
    machine.run_during(scenario).await;

    assert!(content(SPARED) == data, "deprovisioning changed the spared disk");
    for bay in MEMBERS.into_iter().chain([SCRATCH]) {
        let left = content(bay);
        assert!(left == vec![0; left.len()], "disk {bay} is not blank");
    }
}

fn manifests(server: &Server, image: &Value) -> String {
    let annotations = json!({
        "rackwright.io/spare-disks": json!([{"serialNumber": "DATA"}]).to_string(),
        "rackwright.io/erase": "auto",
    });
    let members = json!([{"serialNumber": "LEFT"}, {"serialNumber": "RIGHT"}]);
    let raid = json!({"softwareRAIDVolumes": [{"level": "1", "physicalDisks": members}]});
    let host = "kind: BareMetalHost\nmetadata:\n";
    let annotated = format!("{host}  annotations: {annotations}\n");
    let spec = format!("  image: {image}\n  raid: {raid}\n  userData:\n    name: user-data\n");
    [secret("user-data", "userData", USER_DATA), server.manifests().replace(host, &annotated), spec]
        .concat()
}
