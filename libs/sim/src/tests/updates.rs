//! Firmware updates, and BMCs that go away.

use super::*;
use crate::{Component, HoldPoint, Vendor};

const MANAGER: &str = "/redfish/v1/Managers/BMC.0";

async fn rack_of(vendor: Vendor) -> (Rack, Bmc, FileServer) {
    let (flash_time, bmc_restart_time) = (Duration::ZERO, Duration::from_millis(30));
    let options = RackOptions { vendor, flash_time, bmc_restart_time, ..RackOptions::default() };
    let (rack, bmc) = rack(options).await;
    (rack, bmc, FileServer::start().await.unwrap())
}

async fn pull(bmc: &Bmc, url: String) -> Answer {
    let target = "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate";
    bmc.post(target, json!({"ImageURI": url})).await
}

fn form(target: &str, content: &str) -> String {
    let head = "--edge\r\nContent-Disposition: form-data; name=";
    format!(
        "{head}\"UpdateParameters\"\r\n\r\n{}\r\n\
         {head}\"UpdateFile\"; filename=\"a.bin\"\r\n\r\n{content}\r\n--edge--\r\n",
        json!({"Targets": [target]})
    )
}

async fn push(bmc: &Bmc, body: impl Into<reqwest::Body>) -> Answer {
    let request = bmc.request(Method::POST, "/redfish/v1/UpdateService/upload");
    Answer::of(request.header("content-type", "multipart/form-data; boundary=edge").body(body))
        .await
}

#[tokio::test]
async fn any_file_is_an_image_and_runs_after_the_next_boot() {
    let (_rack, bmc, files) = rack_of(Vendor::Generic).await;
    for (name, content, component, version) in [
        ("a-9.9.bin", "version=2.4.1\n\0", Component::Bios, "2.4.1"),
        ("a.bin", "component=nic version=7", Component::Nic, "7"),
        ("Network_X710_22.0.9.exe", "\0", Component::Nic, "22.0.9"),
        ("a.bin", "abc", Component::Bios, "ba7816bf"),
    ] {
        assert_eq!(bmc.outcome(&pull(&bmc, files.put(name, content)).await).await.status, 204);
        assert_ne!(bmc.server.firmware_version(component), version);
        bmc.boot("ForceRestart").await;
        let entry =
            format!("/redfish/v1/UpdateService/FirmwareInventory/{}", component.inventory_id());
        assert_eq!(bmc.get(&entry).await.body["Version"], version);
    }
    let counts = bmc.server.counts();
    assert_eq!((counts.flashes, counts.bios_flashes, counts.nic_flashes), (4, 2, 2));
}

#[tokio::test]
async fn a_bad_image_fails_its_task() {
    let (_rack, bmc, files) = rack_of(Vendor::Generic).await;
    for (url, why) in [
        (files.put("empty", ""), "VerificationFailed"),
        (files.put("marked", "version=2 corrupt"), "VerificationFailed"),
        (files.url("missing"), "CouldNotEstablishConnection"),
    ] {
        assert_eq!(bmc.outcome(&pull(&bmc, url).await).await.refusal(), (400, why));
    }
    let misdirected = push(&bmc, form(MANAGER, "component=bios")).await;
    assert_eq!(bmc.outcome(&misdirected).await.refusal(), (400, "VerificationFailed"));
    assert_eq!((bmc.server.counts().update_requests, bmc.server.counts().flashes), (4, 0));
}

#[tokio::test]
async fn dell_takes_an_upload_only_with_a_length_and_keeps_its_job_across_the_restart() {
    let (_rack, bmc, _) = rack_of(Vendor::Dell).await;
    let body = form(MANAGER, &format!("version=7.0\n{}", "x".repeat(2 << 20)));
    let chunks = futures::stream::iter([Ok::<_, std::io::Error>(body.clone())]);
    assert_eq!(push(&bmc, reqwest::Body::wrap_stream(chunks)).await.status, 411);
    assert_eq!(push(&bmc, body[..200].to_owned()).await.refusal(), (400, "MissingOrMalformedPart"));
    assert_eq!(push(&bmc, body).await.status, 202);
    bmc.until(|status| status.counts.bmc_restarts == 1).await;
    assert_eq!(bmc.get(MANAGER).await.body["FirmwareVersion"], "7.0");
    let job = bmc.get(&format!("{MANAGER}/Oem/Dell/Jobs/JID_000000000001")).await;
    assert_eq!(job.body["JobState"], "Completed");
}

#[tokio::test]
async fn a_bmc_update_loses_sessions_and_the_monitor() {
    let (_rack, bmc, files) = rack_of(Vendor::Hpe).await;
    let (login, hold) = (bmc.log_in().await, bmc.server.hold(HoldPoint::BmcRestart));
    let accepted = pull(&bmc, files.put("ilo5_3.01.bin", "x")).await;
    hold.reached(LIMIT).await.unwrap();
    assert!(bmc.request(Method::GET, "").send().await.is_err());
    hold.release();
    bmc.until(|status| status.counts.bmc_restarts == 1).await;
    assert_eq!(bmc.get(accepted.header("location")).await.status, 404);
    assert_eq!(bmc.in_session(&login, Method::GET, MANAGER).await.status, 401);
    assert_eq!(bmc.server.firmware_version(Component::Bmc), "3.01");
}

#[tokio::test]
async fn lenovo_runs_a_new_bmc_image_only_after_a_reset() {
    let (_rack, bmc, files) = rack_of(Vendor::Lenovo).await;
    bmc.outcome(&pull(&bmc, files.put("bmc", "version=3")).await).await;
    assert_eq!(bmc.get(MANAGER).await.body["FirmwareVersion"], "2.10.0");
    let reset = json!({"ResetType": "GracefulRestart"});
    assert_eq!(bmc.post(&format!("{MANAGER}/Actions/Manager.Reset"), reset).await.status, 204);
    bmc.until(|status| status.counts.bmc_restarts == 1).await;
    assert_eq!(bmc.get(MANAGER).await.body["FirmwareVersion"], "3");
}

#[tokio::test]
async fn a_killed_bmc_loses_only_an_image_that_is_not_written() {
    for (point, version, flashes) in [(HoldPoint::Flash, "1.0.0", 0), (HoldPoint::Flashed, "2", 1)]
    {
        let (_rack, bmc, files) = rack_of(Vendor::Generic).await;
        let hold = bmc.server.hold(point);
        let accepted = pull(&bmc, files.put("bios", "version=2")).await;
        hold.reached(LIMIT).await.unwrap();
        assert_eq!(pull(&bmc, files.url("bios")).await.refusal(), (409, "ResourceInUse"));
        bmc.server.kill_bmc();
        hold.release();
        bmc.server.revive_bmc();
        assert_eq!(bmc.get(accepted.header("location")).await.status, 404);
        assert_eq!(bmc.boot("On").await.counts.flashes, flashes);
        assert_eq!(bmc.server.firmware_version(Component::Bios), version);
    }
}
