//! BIOS settings.

use super::*;
use crate::{BIOS_PASSWORD_HASH, Fault, HoldPoint, Vendor};

async fn rack_of(vendor: Vendor) -> (Rack, Bmc) {
    rack(RackOptions { vendor, flash_time: Duration::ZERO, ..RackOptions::default() }).await
}

fn on_reset(attributes: Value) -> Value {
    json!({"Attributes": attributes, "@Redfish.SettingsApplyTime": {"ApplyTime": "OnReset"}})
}

async fn registry_path(bmc: &Bmc) -> String {
    let index = bmc.get("/redfish/v1/Registries").await.body;
    let file = bmc.get(index["Members"][0]["@odata.id"].as_str().unwrap()).await.body;
    file["Location"][0]["Uri"].as_str().unwrap().into()
}

#[tokio::test]
async fn settings_take_effect_at_the_end_of_the_next_self_test() {
    let (_rack, bmc) = rack_of(Vendor::Generic).await;
    let patch = json!({"Attributes": {"NetworkBootRetryCount": 20}});
    assert_eq!(bmc.patch("/Bios/Settings", patch.clone()).await.status, 204);
    assert_eq!(bmc.get("/Bios/Settings").await.body["Attributes"], patch["Attributes"]);

    let hold = bmc.server.hold(HoldPoint::SelfTest);
    bmc.reset("On").await;
    hold.reached(LIMIT).await.unwrap();
    assert_eq!(bmc.get("").await.body["BootProgress"]["LastState"], "MemoryInitializationStarted");
    bmc.reset("ForceOff").await;
    assert_eq!(bmc.server.bios_setting("NetworkBootRetryCount"), 3);

    bmc.boot("On").await;
    assert_eq!(bmc.get("/Bios").await.body["Attributes"]["NetworkBootRetryCount"], 20);
    assert_eq!(bmc.get("/Bios/Settings").await.body["Attributes"], json!({}));
    assert_eq!(bmc.server.bios_patches(), [patch]);
}

#[tokio::test]
async fn one_bad_value_refuses_the_whole_patch() {
    let (_rack, bmc) = rack_of(Vendor::Generic).await;
    for (name, value, why) in [
        ("Turbo", json!("On"), "PropertyUnknown"),
        ("L2Cache", json!("none"), "PropertyNotWritable"),
        ("NetworkBootRetryCount", json!(21), "PropertyValueNotInList"),
        ("NetworkBootRetryCount", json!("2"), "PropertyValueNotInList"),
        ("QuietBoot", json!("true"), "PropertyValueNotInList"),
    ] {
        let patch = json!({"Attributes": {"AssetTag": "a", name: value}});
        assert_eq!(bmc.patch("/Bios/Settings", patch).await.refusal(), (400, why));
    }
    assert_eq!(bmc.get("/Bios/Settings").await.body["Attributes"], json!({}));
}

#[tokio::test]
async fn the_registry_describes_every_attribute() {
    let (_rack, bmc) = rack(RackOptions { bios_attributes: 500, ..RackOptions::default() }).await;
    let values = bmc.get("/Bios").await.body["Attributes"].take();
    assert_eq!(values["SHA256SetupPassword"], BIOS_PASSWORD_HASH);
    let registry = bmc.get(&registry_path(&bmc).await).await.body;
    let entries = registry["RegistryEntries"]["Attributes"].as_array().unwrap();
    assert_eq!((entries.len(), values.as_object().unwrap().len()), (500, 500));
    assert!(entries.iter().all(|e| values.get(e["AttributeName"].as_str().unwrap()).is_some()));
    assert_eq!(bmc.server.counts().registry_fetches, 1);
}

#[tokio::test]
async fn a_rejected_setting_leaves_a_message() {
    let (_rack, bmc) = rack_of(Vendor::Lenovo).await;
    bmc.server.inject(Fault::RejectsSettings);
    bmc.patch("/Bios/Pending", on_reset(json!({"AssetTag": "a"}))).await;
    let pending = bmc.get("/Bios/Pending").await.body["Attributes"].take();
    assert_eq!((&pending["AssetTag"], &pending["BootMode"]), (&json!("a"), &json!("Uefi")));
    bmc.boot("On").await;
    let bios = bmc.get("/Bios").await.body;
    assert_eq!(bios["Attributes"]["AssetTag"], "");
    assert_eq!(bios["@Redfish.Settings"]["Messages"][0]["MessageArgs"][0], "AssetTag");
}

#[tokio::test]
async fn dell_applies_settings_only_through_one_job() {
    let (_rack, bmc) = rack_of(Vendor::Dell).await;
    bmc.patch("/Bios/Settings", json!({"Attributes": {"AssetTag": "a"}})).await;
    bmc.boot("On").await;
    assert_eq!(bmc.server.bios_setting("AssetTag"), "");

    let patch = on_reset(json!({"AssetTag": "b"}));
    let accepted = bmc.patch("/Bios/Settings", patch.clone()).await;
    assert_eq!(bmc.patch("/Bios/Settings", patch).await.refusal(), (400, "SYS011"));
    let job = "/redfish/v1/Managers/BMC.0/Oem/Dell/Jobs/JID_000000000001";
    assert_eq!(bmc.get(job).await.body["JobState"], "Scheduled");

    let hold = bmc.server.hold(HoldPoint::SelfTest);
    bmc.reset("ForceRestart").await;
    hold.reached(LIMIT).await.unwrap();
    assert_eq!(bmc.get("/Bios").await.body["Attributes"]["AssetTag"], "b");
    assert_eq!(bmc.server.bios_setting("AssetTag"), "");
    assert_eq!(bmc.get(accepted.header("location")).await.body["TaskState"], "Running");
    hold.release();
    bmc.until(|status| status.running != Running::Firmware).await;
    assert_eq!(bmc.server.bios_setting("AssetTag"), "b");
    assert_eq!(bmc.get(accepted.header("location")).await.status, 404);
    assert_eq!(bmc.get(job).await.body["JobState"], "Completed");
}

#[tokio::test]
async fn hpe_refuses_an_apply_time_an_encoding_and_anything_during_post() {
    let (_rack, bmc) = rack_of(Vendor::Hpe).await;
    let path = registry_path(&bmc).await;
    let plain = bmc.request(Method::GET, &path).header("accept-encoding", "identity");
    assert_eq!((Answer::of(plain).await.status, bmc.get(&path).await.status), (406, 200));
    let timed = bmc.patch("/bios/settings/", on_reset(json!({}))).await;
    assert_eq!(timed.refusal(), (400, "PropertyUnknown"));

    let hold = bmc.server.hold(HoldPoint::SelfTest);
    bmc.reset("On").await;
    let refused = bmc.patch("/bios/settings/", json!({"Attributes": {"AssetTag": "a"}})).await;
    assert_eq!(refused.refusal(), (400, "UnableToModifyDuringSystemPOST"));
    let adapters = "/redfish/v1/Chassis/Enclosure.0/NetworkAdapters";
    assert_eq!(bmc.get(adapters).await.status, 400);
    hold.release();
    bmc.until(|status| status.running != Running::Firmware).await;
    assert_eq!(bmc.get(adapters).await.status, 200);
}
