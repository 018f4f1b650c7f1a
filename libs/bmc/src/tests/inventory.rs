//! Inspection, and with it paging and `$expand`.

use rackwright_proto::hardware::v1::DiskType;
use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Busy, Protocol, Refused, Unreachable};
use crate::{Power, Reset};

fn expand_requests(bmc: &Bmc) -> usize {
    bmc.state().calls.iter().filter(|call| call.query.contains("$expand=.($levels=1)")).count()
}

#[tokio::test]
async fn a_small_host_takes_few_requests() {
    for (expands, requests, expanded) in [(true, 11, 3), (false, 15, 1)] {
        let bmc = Bmc::start().await;
        bmc.state().expands = expands;
        let system = bmc.system_with(settings(), None);
        system.read().await.unwrap();
        let hardware = system.inventory().await.unwrap();
        system.reset(Reset::On).await.unwrap();
        assert_eq!(system.read().await.unwrap().power, Power::On);
        assert_eq!((bmc.requests(), expand_requests(&bmc)), (requests, expanded));

        let (cpu, disk) = (hardware.cpu.unwrap(), &hardware.disks[0]);
        assert_eq!((cpu.arch.as_str(), cpu.sockets, cpu.cores, cpu.count), ("x86_64", 2, 8, 16));
        assert_eq!(
            (hardware.ram_mebibytes, hardware.nics[0].mac.as_str()),
            (16384, "52:54:00:aa:00:01")
        );
        assert_eq!((disk.size_bytes, disk.rotational, disk.r#type()), (1000, true, DiskType::Hdd));
    }
}

#[tokio::test]
async fn expand_is_used_only_where_it_is_offered_and_works() {
    let bmc = Bmc::start().await;
    bmc.rule(|call, _| call.query.contains("$expand").then(|| answer(501, Value::Null)));
    assert_eq!(bmc.system().inventory().await.unwrap().cpu.unwrap().sockets, 2);
    bmc.edit(ROOT, json!({"ProtocolFeaturesSupported": null}));
    bmc.system().inventory().await.unwrap();
    assert_eq!(expand_requests(&bmc), 1);
}

#[tokio::test]
async fn pages_are_followed_without_loops_or_duplicates() {
    let bmc = Bmc::start().await;
    bmc.edit("/cpus", json!({"Members": [link("/cpus/1")], "Members@odata.count": 9, "Members@odata.nextLink": "/more?$skip=1"}));
    bmc.edit("/more", json!({"Members": [link("/cpus/1/"), link("/cpus/2")], "Members@odata.nextLink": "/more?$skip=1"}));
    assert_eq!(bmc.system().inventory().await.unwrap().cpu.unwrap().sockets, 2);

    bmc.on("GET", "/systems", |_, state| {
        Some(answer(
            200,
            json!({"Members@odata.nextLink": format!("/systems?page={}", state.calls.len())}),
        ))
    });
    assert_fails(bmc.system_with(settings(), None).read().await, Protocol, "1000 pages");
}

#[tokio::test]
async fn one_bad_resource_is_left_out() {
    let html = || Answer::new("<html>".into());
    let failures: [fn() -> Answer; 5] = [
        html,
        || answer(400, Value::Null),
        || answer(403, Value::Null),
        || answer(500, Value::Null),
        || answer(501, Value::Null),
    ];
    for failure in failures {
        let bmc = Bmc::start().await;
        bmc.on("GET", "/nics", move |_, _| Some(failure()));
        let hardware = bmc.system().inventory().await.unwrap();
        assert_eq!((hardware.nics.len(), hardware.disks.len()), (0, 1));
    }
}

#[tokio::test]
async fn a_bmc_that_drops_out_fails_the_inspection() {
    let failures: [(fn() -> Answer, _); 3] = [
        (hang_up, Unreachable),
        (|| answer(503, Value::Null), Busy),
        (|| Answer::new("<html>".into()), Protocol),
    ];
    for (failure, kind) in failures {
        let bmc = Bmc::start().await;
        let mut gone = false;
        bmc.rule(move |call, _| {
            gone |= call.path == "/drives/1";
            gone.then(failure)
        });
        assert_fails(bmc.system().inventory().await, kind, "BMC");
    }
}

#[tokio::test]
async fn an_outage_that_ends_loses_no_part() {
    let bmc = Bmc::start().await;
    bmc.script("GET", "/drives/1", (0..5).map(|_| answer(503, Value::Null)));
    assert_eq!(bmc.system().inventory().await.unwrap().disks.len(), 1);
}

#[tokio::test]
async fn gaps_are_filled_from_other_resources() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Model": " ", "MemorySummary": null, "Processors": 3, "Storage": null,
        "EthernetInterfaces": null, "SimpleStorage": link("/simple"), "Links": {"Chassis": [link("/chassis")]},
        "ProcessorSummary": {"Count": "2", "CoreCount": 144.0, "Model": "ARMv9"}}));
    bmc.edit(
        "/chassis",
        json!({"Manufacturer": "Other", "Model": "Tray", "NetworkAdapters": link("/adapters")}),
    );
    bmc.edit("/adapters", json!({"Members": [{"NetworkDeviceFunctions": link("/functions")}]}));
    bmc.edit("/functions", json!({"Members": [{"Ethernet": {"MACAddress": "52-54-00-AA-00-02"}}]}));
    bmc.edit("/dimms", json!({"Members": [{"CapacityMiB": 512}, {"CapacityMiB": 512, "Status": {"State": "Absent"}}]}));
    bmc.edit(
        "/simple",
        json!({"Members": [{"Devices": [{"Name": "bay"}, {"Name": "disk", "CapacityBytes": 5}]}]}),
    );
    let hardware = bmc.system().inventory().await.unwrap();
    let (vendor, cpu) = (hardware.system_vendor.unwrap(), hardware.cpu.unwrap());
    assert_eq!((vendor.manufacturer.as_str(), vendor.product_name.as_str()), ("Acme", "Tray"));
    assert_eq!((cpu.arch.as_str(), cpu.sockets, cpu.count), ("aarch64", 2, 144));
    assert_eq!((hardware.ram_mebibytes, hardware.disks.len()), (512, 1));
    assert_eq!(hardware.nics[0].mac, "52:54:00:aa:00:02");
}

#[tokio::test]
async fn only_real_host_ports_count() {
    let bmc = Bmc::start().await;
    bmc.edit("/nics", json!({"Members": [
        {"Id": "ToManager", "MACAddress": "52:54:00:00:00:09"},
        {"MACAddress": "00:00:00:00:00:00"}, {"MACAddress": "Not Available"}, {"MACAddress": 5},
        {"MACAddress": "", "PermanentMACAddress": "52:54:00:00:00:0A",
            "IPv4Addresses": [{"Address": "0.0.0.0"}, {"Address": "192.0.2.1"}], "IPv6Addresses": [{"Address": "2001:db8::1"}]},
        {"MACAddress": "52:54:00:00:00:0a"}]}));
    let nics = bmc.system().inventory().await.unwrap().nics;
    let found = Vec::from_iter(nics.iter().map(|nic| format!("{} {}", nic.mac, nic.ip)));
    assert_eq!(found, ["52:54:00:00:00:0a 192.0.2.1", "52:54:00:00:00:0a 2001:db8::1"]);
}

#[tokio::test]
async fn any_property_may_have_any_type() {
    let bmc = Bmc::start().await;
    let (system, sound) = (bmc.system(), bmc.state().documents.clone());
    for path in [SYSTEM, "/cpus", "/cpus/1", "/nics/1", "/storage/1", "/drives/1", "/manager", CD] {
        for key in sound[path].as_object().unwrap().keys().filter(|key| *key != "@odata.type") {
            for junk in
                [json!(null), json!(-1e300), json!("é"), json!([[], 1]), json!({"@odata.id": 1})]
            {
                bmc.state().documents = sound.clone();
                bmc.state().documents[path][key] = junk;
                system.probe().await.unwrap();
                system.inventory().await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn a_busy_part_fails_the_inspection_unless_it_is_a_gpu_baseboards() {
    for path in ["/nics", "/nics/1", "/cpus", "/cpus/2", "/storage", "/storage/1", "/drives/1"] {
        for status in [429, 503] {
            let bmc = Bmc::start().await;
            bmc.state().expands = false;
            bmc.on("GET", path, move |_, _| Some(answer(status, Value::Null)));
            assert_fails(bmc.system().inventory().await, Busy, path);
        }
    }
    let (bmc, gpu) = (Bmc::start().await, "/systems/HGX_Baseboard_0/gpus/0");
    bmc.edit("/cpus", collection(&["/cpus/1", gpu]));
    bmc.on("GET", gpu, |_, _| Some(answer(503, Value::Null)));
    assert_eq!(bmc.system().inventory().await.unwrap().cpu.unwrap().sockets, 1);
}

#[tokio::test]
async fn a_next_link_may_be_relative_but_must_not_lose_members() {
    for next in ["?$skip=1", "cpus?$skip=1"] {
        let bmc = Bmc::start().await;
        bmc.edit(SYSTEM, json!({"Processors": link("/systems/1/cpus")}));
        bmc.on("GET", "/systems/1/cpus", move |call, _| {
            let first = json!({"Members": [link("/cpus/1")], "Members@odata.nextLink": next});
            Some(answer(
                200,
                if call.query == "$skip=1" { collection(&["/cpus/2"]) } else { first },
            ))
        });
        assert_eq!(bmc.system().inventory().await.unwrap().cpu.unwrap().sockets, 2);
    }
    let bmc = Bmc::start().await;
    bmc.edit("/cpus", json!({"Members@odata.count": 3, "Members@odata.nextLink": "/lost"}));
    assert_fails(bmc.system().inventory().await, Refused, "only part of a list");
    bmc.edit("/cpus", json!({"Members@odata.count": 2}));
    assert_eq!(bmc.system().inventory().await.unwrap().cpu.unwrap().sockets, 2);
}

#[tokio::test]
async fn a_summary_beside_a_link_is_not_taken_for_the_member() {
    for mut member in [
        json!({"Description": "nic"}),
        json!({"InterfaceEnabled": true}),
        json!({"@odata.type": "#EthernetInterface.EthernetInterface", "Status": {"Health": "OK"}}),
    ] {
        let bmc = Bmc::start().await;
        bmc.state().expands = false;
        member["@odata.id"] = "/nics/1".into();
        bmc.edit("/nics", json!({"Members": [member]}));
        assert_eq!(bmc.system().inventory().await.unwrap().nics.len(), 1);
    }
}

#[tokio::test]
async fn any_list_may_be_an_array_or_a_collection() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"EthernetInterfaces": [link("/nics/1")]}));
    bmc.edit("/storage/1", json!({"Drives": link("/drives")}));
    bmc.edit("/drives", collection(&["/drives/1"]));
    let hardware = bmc.system().inventory().await.unwrap();
    assert_eq!((hardware.nics.len(), hardware.disks.len()), (1, 1));
}

#[tokio::test]
async fn a_drive_is_named_as_linux_would() {
    let bmc = Bmc::start().await;
    let long = "0x6d0946606d2a1b002a5c3f1e0c9d8e7f";
    for (format, name, expected) in [
        ("NAA", "5000C500A0000001", ["0x5000c500a0000001", "", "0x5000c500a0000001"]),
        ("NAA", long, ["0x6d0946606d2a1b00", "0x2a5c3f1e0c9d8e7f", long]),
        ("EUI", "00:25:38:00:00:00:00:0A", ["eui.002538000000000a", "", ""]),
        ("NAA", "0000000000000000", [""; 3]),
        ("NAA", "not yet reported", [""; 3]),
    ] {
        let identifier = json!({"DurableNameFormat": format, "DurableName": name});
        bmc.edit("/drives/1", json!({"Identifiers": [null, identifier]}));
        let disk = bmc.system().inventory().await.unwrap().disks.remove(0);
        assert_eq!([disk.wwn, disk.wwn_vendor_extension, disk.wwn_with_extension], expected);
    }
}
