use super::*;
use crate::Vendor;

const MEDIA: &str = "/redfish/v1/Managers/BMC.0/VirtualMedia";

async fn rack_of(vendor: Vendor) -> (Rack, Bmc) {
    rack(RackOptions { vendor, session_slots: 1, ..RackOptions::default() }).await
}

async fn act(bmc: &Bmc, slot: &str, action: &str, body: Value) -> Answer {
    bmc.post(&format!("{MEDIA}/{slot}/Actions/VirtualMedia.{action}"), body).await
}

#[tokio::test]
async fn dell_is_not_ready_after_an_eject() {
    let (_rack, bmc) = rack_of(Vendor::Dell).await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    bmc.log_in().await;
    assert_eq!(bmc.log_in().await.refusal(), (503, "RAC0218"));
    assert_eq!(bmc.reset("ForceOff").await.status, 409);

    let insert = async || act(&bmc, "1", "InsertMedia", json!({"Image": url})).await;
    assert_eq!(insert().await.status, 204);
    assert_eq!(bmc.get("/VirtualMedia/1").await.body["Inserted"], true);
    act(&bmc, "1", "EjectMedia", json!({})).await;
    assert_eq!(insert().await.refusal(), (500, "SYS518"));
    assert_eq!(insert().await.status, 204);
}

#[tokio::test]
async fn idrac_10_takes_boot_settings_only_in_the_settings_object() {
    let (_rack, bmc) = rack_of(Vendor::DellIdrac10).await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    assert_eq!(bmc.get(MEDIA).await.status, 404);
    bmc.post("/VirtualMedia/1/Actions/VirtualMedia.InsertMedia", json!({"Image": url})).await;
    assert_eq!(bmc.set_boot("Cd", "Once").await.refusal(), (400, "PropertyNotWritable"));
    assert_eq!(bmc.patch("/Settings", boot("Cd", "Once")).await.status, 204);
    assert_eq!(bmc.get("").await.body["Boot"]["BootSourceOverrideTarget"], "None");
    assert_eq!(bmc.boot("On").await.running, Running::LiveIso);

    bmc.reset("ForceOff").await;
    assert_eq!(bmc.reset("On").await.status, 409);
    assert_eq!(bmc.boot("On").await.running, Running::Halted);
}

#[tokio::test]
async fn hpe_refuses_boot_settings_during_post_and_ejects_without_a_body() {
    let boot_time = Duration::from_secs(3600);
    let options = RackOptions { vendor: Vendor::Hpe, boot_time, ..RackOptions::default() };
    let (_rack, bmc) = rack(options).await;
    bmc.reset("On").await;
    assert_eq!(bmc.set_boot("Cd", "Once").await.refusal(), (400, "UnableToModifyDuringSystemPOST"));
    assert_eq!(bmc.reset("On").await.refusal(), (400, "InvalidOperationForSystemState"));
    bmc.reset("ForceOff").await;
    assert_eq!(bmc.set_boot("Cd", "Once").await.status, 204);

    let slot = bmc.get(&format!("{MEDIA}/2/")).await.body;
    let eject = slot["Actions"]["#VirtualMedia.EjectMedia"]["target"].as_str().unwrap();
    assert!(eject.ends_with('/'));
    assert_eq!(Answer::of(bmc.request(Method::POST, eject)).await.status, 415);
    assert_eq!(bmc.post(eject, json!({})).await.status, 204);
}

#[tokio::test]
async fn lenovo_takes_media_by_patch_and_overrides_only_once() {
    let (_rack, bmc) = rack_of(Vendor::Lenovo).await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    let patch = async |slot, body| bmc.patch(&format!("{MEDIA}/{slot}"), body).await.status;
    assert_eq!(act(&bmc, "EXT1", "InsertMedia", json!({"Image": url})).await.status, 404);
    assert_eq!(patch("RDOC1", json!({"Image": url, "Inserted": true})).await, 405);
    assert_eq!(patch("EXT1", json!({"Image": url})).await, 400);
    assert_eq!(patch("EXT1", json!({"Image": url, "Inserted": true})).await, 204);
    assert_eq!(bmc.set_boot("Cd", "Continuous").await.status, 400);
    bmc.set_boot("Cd", "Once").await;
    assert_eq!(bmc.boot("On").await.running, Running::LiveIso);
    assert_eq!(patch("EXT1", json!({"Image": null, "Inserted": false})).await, 204);
    assert_eq!(bmc.server.media_url(), None);
    assert_eq!(bmc.get("/EthernetInterfaces/ToManager").await.status, 200);
}

#[tokio::test]
async fn supermicro_boots_media_as_usb_cd() {
    let (_rack, bmc) = rack_of(Vendor::Supermicro).await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    assert_eq!(act(&bmc, "CD1", "EjectMedia", json!({})).await.status, 404);
    let verbose = act(&bmc, "CD1", "InsertMedia", json!({"Image": url, "Inserted": true})).await;
    assert_eq!(verbose.refusal(), (400, "ActionParameterUnknown"));
    act(&bmc, "CD1", "InsertMedia", json!({"Image": url})).await;

    let partial = bmc.patch("", json!({"Boot": {"BootSourceOverrideTarget": "UsbCd"}})).await;
    assert_eq!(partial.refusal(), (400, "PropertyMissing"));
    for (target, running) in [("Cd", Running::Halted), ("UsbCd", Running::LiveIso)] {
        bmc.set_boot(target, "Once").await;
        assert_eq!(bmc.boot("ForceRestart").await.running, running);
    }
    act(&bmc, "CD1", "EjectMedia", json!({})).await;
    let slot = bmc.get(&format!("{MEDIA}/CD1")).await.body;
    assert_eq!((&slot["Image"], &slot["ConnectedVia"]), (&json!(url), &json!("NotConnected")));
}
