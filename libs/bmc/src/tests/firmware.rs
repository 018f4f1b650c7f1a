//! Versions, and a host with firmware for the other tests.

use serde_json::{Value, json};

use super::assert_fails;
use super::fake::{Bmc, ROOT, SYSTEM, answer, collection, fault, link};
use crate::ErrorKind;

pub const BIOS: &str = "/bios";
pub const PENDING: &str = "/bios/pending";
pub const UPDATES: &str = "/updates";
pub const PULL: &str = "/updates/pull";
pub const PUSH: &str = "/updates/push";
pub const TASKS: &str = "/service/Tasks";
pub const HASH: &str = "5e884898da28047151d0";

pub async fn host() -> Bmc {
    let bmc = Bmc::start().await;
    let adapter = |id| json!({"@odata.type": "#NetworkAdapter", "Id": id, "Controllers": [{"FirmwarePackageVersion": "3.0"}]});
    let documents = json!({
        ROOT: {"UpdateService": link(UPDATES), "Tasks": link("/service"), "Registries": link("/registries")},
        SYSTEM: {"BiosVersion": "1.0", "Bios": link(BIOS), "Links": {"Chassis": [link("/chassis")]}},
        BIOS: {"AttributeRegistry": "BiosAttributeRegistry.v1_0_3",
            "@Redfish.Settings": {"SettingsObject": link(PENDING)},
            "Attributes": {"Turbo": "On", "Cores": 4, "Quiet": false, "Tag": "7", "Delay": null, "SHA256SetupPassword": HASH}},
        PENDING: {"@odata.etag": "\"1\"", "Attributes": {}},
        "/chassis": {"Model": "Case", "NetworkAdapters": link("/adapters")},
        "/adapters": collection(&["/adapters/b", "/adapters/a"]),
        "/adapters/a": adapter("a"), "/adapters/b": adapter("b"),
        UPDATES: {"Actions": {"#UpdateService.SimpleUpdate": {"target": PULL}}, "MultipartHttpPushUri": PUSH},
        "/service": {"Tasks": link(TASKS)}, TASKS: collection(&[]),
    });
    for (path, document) in documents.as_object().unwrap() {
        bmc.edit(path, document.clone());
    }
    bmc
}

/// Makes the BMC an iDRAC with these jobs.
pub fn with_jobs(bmc: &Bmc, jobs: &[(&str, &str, &str)]) {
    let job = |(id, kind, state): &(&str, &str, &str)| {
        json!({"@odata.id": format!("/jobs/{id}"), "@odata.type": "#DellJob",
        "Id": id, "JobType": kind, "JobState": state, "Message": format!("{id} is {state}")})
    };
    bmc.edit("/manager", json!({"Links": {"Oem": {"Dell": {"Jobs": link("/jobs")}}}}));
    bmc.edit("/jobs", json!({"Members": jobs.iter().map(job).collect::<Vec<_>>()}));
}

async fn versions(bmc: &Bmc) -> Vec<String> {
    let components = bmc.system().firmware(false).await.unwrap().components;
    components.iter().map(|it| format!("{}={}", it.component, it.version)).collect()
}

#[tokio::test]
async fn a_refresh_takes_five_requests_and_shows_no_password() {
    let bmc = host().await;
    assert_eq!(versions(&bmc).await, ["bios=1.0", "bmc=7.0", "nic:a=3.0", "nic:b=3.0"]);
    let system = bmc.system();
    system.firmware(false).await.unwrap();
    let before = bmc.requests();
    let reading = system.firmware(false).await.unwrap();
    let reads = bmc.state().calls[before..].iter().filter(|call| call.method == "GET").count();
    assert_eq!(reads, 5);
    assert!(reading.can_update && !format!("{reading:?}").contains(HASH));
    assert_eq!(
        json!(reading.bios.unwrap().values),
        json!({"Turbo": "On", "Cores": "4", "Quiet": "false", "Tag": "7", "Delay": "", "SHA256SetupPassword": ""})
    );
}

#[tokio::test]
async fn only_adapters_are_left_out_when_they_cannot_be_read() {
    let bmc = host().await;
    bmc.on("GET", "/adapters", |_, _| Some(fault(400, "ResourceNotReadyRetry", &[])));
    assert_eq!(versions(&bmc).await, ["bios=1.0", "bmc=7.0"]);
    for path in [BIOS, "/manager", UPDATES] {
        bmc.forget_rules();
        bmc.on("GET", path, |_, _| Some(answer(503, Value::Null)));
        assert_fails(bmc.system().firmware(false).await, ErrorKind::Busy, path);
    }
}

#[tokio::test]
async fn the_inventory_and_the_chassis_fill_in() {
    let bmc = host().await;
    bmc.edit(SYSTEM, json!({"BiosVersion": null, "Model": null}));
    bmc.edit(UPDATES, json!({"FirmwareInventory": link("/images")}));
    bmc.edit("/images", collection(&["/images/UEFI-Pending", "/images/UEFI"]));
    bmc.edit("/images/UEFI", json!({"Version": "u1"}));
    assert_eq!(versions(&bmc).await[0], "bios=u1");
    assert_eq!(bmc.system().firmware(false).await.unwrap().model, "Case");
}

#[tokio::test]
async fn the_end_of_the_self_test_is_told() {
    let bmc = host().await;
    for (change, finished) in [
        (json!({"BootProgress": {"LastState": "OSRunning"}}), None),
        (json!({"PowerState": "On"}), Some(true)),
        (json!({"BootProgress": {"LastState": "MemoryInitializationStarted"}}), Some(false)),
        (json!({"BootProgress": {"LastState": "None"}}), None),
        (json!({"Oem": {"Hpe": {"PostState": "InPost"}}}), Some(false)),
        (json!({"Oem": {"Hpe": {"PostState": "FinishedPost"}}}), Some(true)),
    ] {
        bmc.edit(SYSTEM, change);
        assert_eq!(bmc.system().firmware(false).await.unwrap().boot_finished, finished);
    }
}
