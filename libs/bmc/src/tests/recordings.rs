//! Recorded answers of six real BMCs.

use rackwright_proto::hardware::v1::{AttributeType, HardwareRaid};
use serde_json::{Value, json};

use super::fake::{Bmc, answer, link, settings};
use super::raid::layout;
use super::{assert_fails, corpus};
use crate::ErrorKind::Refused;
use crate::{BootMode, BootSource, Persistence, Power, RaidProgress};

const MACHINES: [(&str, &str, Persistence); 6] = [
    ("dell-poweredge-r750", "x86_64", Persistence::Continuous),
    ("gigabyte-h262-z63", "x86_64", Persistence::Continuous),
    ("hpe-proliant-dl385-gen10plus-v2", "x86_64", Persistence::Continuous),
    ("lenovo-thinksystem-sr670-v2", "x86_64", Persistence::Once),
    ("nvidia-gb200-nvl", "aarch64", Persistence::Continuous),
    ("supermicro-sys-821ge-tnhr", "x86_64", Persistence::Continuous),
];

async fn replay(machine: &str) -> (Bmc, Value) {
    let bmc = Bmc::serve(corpus(&format!("redfish/{machine}.json"))).await;
    (bmc, corpus(&format!("redfish/{machine}.expected.json")))
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn inventories_are_as_expected() {
    for (machine, arch, _) in MACHINES {
        for expands in [true, false] {
            let (bmc, expected) = replay(machine).await;
            bmc.state().expands = expands;
            let system = bmc.system_with(settings(), None);
            let reading = system.read().await.unwrap();
            let hardware = system.inventory().await.unwrap();
            println!("{machine}: {} requests, $expand {expands}", bmc.requests());

            assert_eq!(
                (json!(reading.path), reading.power),
                (expected["system_path"].clone(), Power::On)
            );
            let (vendor, cpu) = (hardware.system_vendor.unwrap(), hardware.cpu.unwrap());
            for (key, got) in [
                ("manufacturer", vendor.manufacturer),
                ("model", vendor.product_name),
                ("serial", vendor.serial_number),
            ] {
                let wanted = expected[key].as_str().or(expected["chassis_identity"][key].as_str());
                assert_eq!(Some(got.as_str()), wanted, "{key} of {machine}");
            }
            assert_eq!(
                hardware.bios.unwrap().version,
                expected["bios_version"].as_str().unwrap_or_default()
            );
            assert_eq!(cpu.arch, arch, "{machine}");
            let mut macs = sorted(hardware.nics.iter().map(|nic| &nic.mac));
            macs.dedup();
            let got = json!({"ram_summary_mib": hardware.ram_mebibytes, "nic_macs": macs,
                "cpu_sockets": cpu.sockets, "cpu_cores": cpu.cores, "cpu_threads": cpu.count});
            for (key, value) in got.as_object().unwrap() {
                assert_eq!(*value, expected[key], "{key} of {machine}");
            }
            let drives = expected["drives"].as_array().unwrap().iter();
            assert_eq!(
                sorted(hardware.disks.iter().map(|disk| (disk.name.as_str(), disk.size_bytes))),
                sorted(
                    drives
                        .map(|d| (d["name"].as_str().unwrap(), d["size_bytes"].as_u64().unwrap()))
                ),
                "{machine}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn capabilities_are_as_expected() {
    for (machine, ..) in MACHINES {
        let (bmc, expected) = replay(machine).await;
        let found = bmc.system_with(settings(), None).probe().await.unwrap();
        let (manager, slot) = (found.bmc.manager.unwrap(), &found.media_slots[0]);
        let got = json!({"all_system_paths": found.bmc.systems, "reset_types": sorted(found.reset_types),
            "manager_path": manager.path, "bmc_version": manager.firmware_version,
            "virtual_cd_path": slot.path, "virtual_cd_insert_target": slot.insert_target,
            "bios_settings_target": found.bios_settings_object});
        for (key, value) in got.as_object().unwrap() {
            assert_eq!(
                value.to_string().replace("/\"", "\""),
                expected[key].to_string().replace("/\"", "\""),
                "{key} of {machine}"
            );
        }
        assert!(!found.update_methods.is_empty() && found.bmc.expand.is_some(), "{machine}");
        let writes = bmc.state().calls.iter().filter(|call| call.method != "GET").count();
        assert_eq!(writes, 1, "only the login writes");
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn each_machine_is_set_to_boot_a_cd() {
    for (machine, _, granted) in MACHINES {
        let (bmc, expected) = replay(machine).await;
        let system = bmc.system_with(settings(), None);
        system.insert_media("http://images.invalid/boot.iso").await.unwrap();
        assert_eq!(
            bmc.document(expected["virtual_cd_path"].as_str().unwrap())["Inserted"],
            true,
            "{machine}"
        );
        assert_eq!(
            system
                .set_boot(&BootSource::Cd, Persistence::Continuous, BootMode::Uefi)
                .await
                .unwrap(),
            granted,
            "{machine}"
        );
        let boot = &bmc.document(expected["system_path"].as_str().unwrap())["Boot"];
        let target = if machine.starts_with("supermicro") { "UsbCd" } else { "Cd" };
        assert_eq!(boot["BootSourceOverrideTarget"], target, "{machine}");
        assert_ne!(boot["BootSourceOverrideMode"], "Legacy", "{machine}");
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn each_machine_gives_its_firmware_settings_and_registry() {
    let nics_and_entries = [(4, 682), (0, 549), (3, 402), (2, 348), (0, 403), (10, 495)];
    for ((machine, ..), (nics, entries)) in MACHINES.into_iter().zip(nics_and_entries) {
        let (bmc, expected) = replay(machine).await;
        let path = expected["system_path"].as_str();
        let system = bmc.system_with(settings(), path);
        system.firmware(false).await.unwrap();
        let before = bmc.requests();
        system.firmware(false).await.unwrap();
        println!("{machine}: {} requests for a refresh", bmc.requests() - before);
        let reading = system.firmware(true).await.unwrap();

        let model = expected["model"].as_str().or(expected["chassis_identity"]["model"].as_str());
        assert_eq!(Some(reading.model.as_str()), model);
        assert!(reading.can_update && !reading.vendor.is_empty(), "{machine}");
        assert_ne!(reading.boot_finished, Some(false), "{machine}");
        let [bios, manager, adapters @ ..] = &reading.components[..] else { panic!("{machine}") };
        let uefi = bmc.document("/redfish/v1/UpdateService/FirmwareInventory/UEFI");
        let version = expected["bios_version"].as_str().or(uefi["Version"].as_str());
        assert_eq!((&*bios.component, Some(&*bios.version)), ("bios", version));
        assert_eq!(
            (&*manager.component, Some(&*manager.version)),
            ("bmc", expected["bmc_version"].as_str())
        );
        assert_eq!(adapters.len(), nics, "{machine}");

        let bios = reading.bios.unwrap();
        assert_eq!(bios.values.len(), expected["bios_attribute_count"], "{machine}");
        assert!(bios.pending.is_empty() && !bios.job_running, "{machine}");
        assert_eq!(bios.complaints.is_empty(), !machine.starts_with("gigabyte"), "{machine}");

        let registry = system.bios_registry().await.unwrap();
        assert_eq!(registry.len(), entries, "{machine}");
        let is_unlisted = |(name, value): &(&String, &String)| {
            let choice = registry.get(*name).filter(|it| it.r#type() == AttributeType::Enumeration);
            !value.is_empty() && choice.is_some_and(|it| !it.allowable_values.contains(value))
        };
        // Two of the GB200's own values are not in its registry.
        let unlisted = if machine.starts_with("nvidia") { 2 } else { 0 };
        assert_eq!(bios.values.iter().filter(is_unlisted).count(), unlisted, "{machine}");
    }
}

fn writes(bmc: &Bmc) -> Vec<(String, Value)> {
    let calls = bmc.state().calls.clone().into_iter();
    let writes = calls.filter(|call| call.method != "GET" && !call.path.contains("essions"));
    writes.map(|call| (format!("{} {}", call.method, call.path), call.body)).collect()
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn machines_without_a_raid_controller_have_nothing_deleted() {
    for machine in [0, 1, 4, 5].map(|index| MACHINES[index].0) {
        let (bmc, _) = replay(machine).await;
        let system = bmc.system_with(settings(), None);
        let none = system.advance_raid(&HardwareRaid::default(), true).await;
        assert_eq!(none.unwrap(), RaidProgress::Done, "{machine}");
        assert_fails(system.advance_raid(&layout("1"), true).await, Refused, "no RAID controller");
        assert_eq!(writes(&bmc), [], "{machine}");
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_mirror_of_the_hpe_is_kept_until_another_layout_is_wanted() {
    let (bmc, _) = replay(MACHINES[2].0).await;
    let system = bmc.system_with(settings(), None);
    let mut exact = layout("1");
    exact.volumes[0].controller = "DE081000".into();
    exact.volumes[0].physical_disks = vec!["1".into(), "0".into()];
    exact.volumes[0].size_gibibytes = Some(447);
    for same in [layout("1"), exact] {
        assert_eq!(system.advance_raid(&same, false).await.unwrap(), RaidProgress::Done);
    }
    assert_fails(system.advance_raid(&layout("5"), true).await, Refused, "at least 3 drives");
    assert_fails(system.advance_raid(&layout("0"), false).await, Refused, "have to be deleted");
    assert_eq!(writes(&bmc), []);
    system.advance_raid(&HardwareRaid::default(), true).await.unwrap();
    let delete = "DELETE /redfish/v1/Systems/1/Storage/DE081000/Volumes/1";
    assert_eq!(writes(&bmc), [(delete.to_owned(), Value::Null)]);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_lenovo_gets_its_mirror_on_the_one_controller_that_can() {
    const VOLUMES: &str = "/redfish/v1/Systems/1/Storage/M.2/Volumes";
    let (bmc, _) = replay(MACHINES[3].0).await;
    bmc.script("POST", VOLUMES, [answer(201, json!({}))]);
    let system = bmc.system_with(settings(), None);
    assert_fails(system.advance_raid(&layout("0"), true).await, Refused, "not offered by M.2");
    assert_fails(system.advance_raid(&layout("1"), false).await, Refused, "name unused");
    system.advance_raid(&layout("1"), true).await.unwrap();
    let drive = |bay| link(&VOLUMES.replace("Volumes", &format!("Drives/Drive.M.2_Bay_{bay}")));
    let body = json!({"RAIDType": "RAID1", "Links": {"Drives": [drive(0), drive(1)]}});
    assert_eq!(writes(&bmc), [(format!("POST {VOLUMES}"), body)]);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn each_machine_shows_its_gpus_and_takes_secure_network_boot() {
    for ((machine, ..), gpus) in MACHINES.into_iter().zip([1, 0, 0, 8, 0, 0]) {
        let (bmc, _) = replay(machine).await;
        let system = bmc.system_with(settings(), None);
        let found = system.inventory().await.unwrap().gpus;
        assert_eq!(found.len(), gpus, "{machine}");
        assert!(found.iter().all(|gpu| gpu.vendor.starts_with("NVIDIA") && !gpu.model.is_empty()));
        system.set_boot(&BootSource::Pxe, Persistence::Once, BootMode::Uefi).await.unwrap();
        assert!(system.set_secure_boot(true).await.unwrap(), "{machine}");
        assert!(!system.set_secure_boot(true).await.unwrap(), "{machine}");
    }
}
