//! Handing over an image, and restarting the BMC.

use std::time::Duration;

use axum::body::{Body, Bytes};
use serde_json::{Value, json};

use super::fake::{
    Answer, Bmc, ROOT, SYSTEM, answer, collection, fault, hang, hang_up, settings, with_header,
};
use super::firmware::{BIOS, PULL, PUSH, UPDATES, host, with_jobs};
use super::{assert_fails, eventually};
use crate::{ErrorKind, FirmwareImage, Reset, Settings};

const FILE: &str = "/images/0123456789abcdef0123456789abcdef/bios.bin";
const CONTENT: &str = "new firmware";
const TASK: &str = "/service/Tasks/1";

async fn image() -> (Bmc, FirmwareImage) {
    let server = Bmc::start().await;
    server.on("GET", FILE, |_, _| Some(Answer::new(CONTENT.into())));
    let url = format!("{}{FILE}", server.endpoint);
    (server, FirmwareImage { url, size_bytes: CONTENT.len() as u64 })
}

fn accepted() -> Answer {
    answer(202, json!({"@odata.id": TASK, "TaskState": "New"}))
}

async fn push_only_host() -> Bmc {
    let bmc = host().await;
    bmc.edit(UPDATES, json!({"Actions": null}));
    bmc
}

#[tokio::test]
async fn a_pull_gives_the_task_behind_its_monitor() {
    let (bmc, (_server, image)) = (host().await, image().await);
    bmc.script(
        "POST",
        PULL,
        [with_header(answer(202, Value::Null), "location", "https://bmc.invalid/monitors/1")],
    );
    bmc.script("GET", "/monitors/1", [accepted()]);
    assert_eq!(bmc.system().start_update("bios", &image).await.unwrap().as_deref(), Some(TASK));
    assert_eq!(
        bmc.bodies("POST", PULL),
        [json!({"ImageURI": image.url, "TransferProtocol": "HTTP"})]
    );
}

#[tokio::test]
async fn targets_are_named_where_needed() {
    let (bmc, (_server, image)) = (host().await, image().await);
    bmc.script("POST", PULL, [fault(400, "ActionParameterMissing", &["SimpleUpdate", "Targets"])]);
    bmc.on("POST", PULL, |_, _| Some(accepted()));
    let targets = async |component| {
        bmc.system().start_update(component, &image).await.unwrap();
        bmc.bodies("POST", PULL).pop().unwrap()["Targets"].clone()
    };
    assert_eq!(targets("nic:a").await, json!(["/adapters/a"]));
    let allowed =
        json!({"Targets@Redfish.AllowableValues": ["/images/BMC-Backup", "/images/BIOS"]});
    bmc.edit(UPDATES, json!({"Actions": {"#UpdateService.SimpleUpdate": allowed}}));
    assert_eq!(
        (targets("bios").await, targets("bmc").await),
        (json!(["/images/BIOS"]), Value::Null)
    );
    bmc.edit("/systems", collection(&[SYSTEM, "/systems/2"]));
    assert_eq!(targets("bios").await, json!([SYSTEM]));
}

#[tokio::test]
async fn nothing_is_sent_again_when_the_outcome_is_unknown() {
    let (_server, image) = image().await;
    for path in [PULL, PUSH] {
        for failure in [
            hang_up(),
            fault(500, "InternalError", &[]),
            answer(503, Value::Null),
            answer(504, Value::Null),
        ] {
            let bmc = if path == PULL { host().await } else { push_only_host().await };
            bmc.script("POST", path, [failure]);
            let error = bmc.system().start_update("bios", &image).await.unwrap_err();
            assert!(error.outcome_unknown(), "{error}");
            assert_eq!(bmc.calls("POST", PULL).len() + bmc.calls("POST", PUSH).len(), 1);
        }
    }
}

#[tokio::test]
async fn a_refusal_is_sure_and_shows_no_url() {
    let (bmc, (_server, image)) = (host().await, image().await);
    for (refusal, kind) in [
        (fault(400, "BadImage", &[&image.url, FILE]), ErrorKind::Refused),
        (fault(400, "RED014", &[]), ErrorKind::AwaitsBoot),
        (fault(400, "UpdateInProgress", &[]), ErrorKind::Busy),
        (fault(503, "ServiceTemporarilyUnavailable", &[]), ErrorKind::Busy),
    ] {
        bmc.script("POST", PULL, [refusal]);
        let error = assert_fails(bmc.system().start_update("bios", &image).await, kind, PULL);
        assert!(
            !error.outcome_unknown() && !format!("{error:?} {image:?}").contains("abcdef"),
            "{error:?}"
        );
    }
    assert_fails(
        bmc.system().start_update("nic:c", &image).await,
        ErrorKind::Refused,
        "it has bios, bmc, nic:a, nic:b",
    );
    bmc.edit(UPDATES, json!({"MaxImageSizeBytes": 5}));
    assert_fails(
        bmc.system().start_update("bios", &image).await,
        ErrorKind::Refused,
        "takes 5 at most",
    );
    assert_eq!((bmc.calls("POST", PULL).len(), bmc.calls("POST", PUSH).len()), (4, 0));
}

#[tokio::test]
async fn a_refused_pull_becomes_a_push() {
    let (bmc, (server, image)) = (host().await, image().await);
    bmc.edit(ROOT, json!({"Vendor": "Supermicro"}));
    bmc.script("POST", PULL, [fault(403, "OemLicenseNotPassed", &[])]);
    bmc.script("POST", PUSH, [accepted()]);
    assert_eq!(bmc.system().start_update("bios", &image).await.unwrap().as_deref(), Some(TASK));

    let push = &bmc.calls("POST", PUSH)[0];
    let boundary = push
        .header("content-type")
        .unwrap()
        .strip_prefix("multipart/form-data; boundary=")
        .unwrap();
    let body = String::from_utf8(push.raw.to_vec()).unwrap();
    assert_eq!(push.header("content-length"), Some(&*body.len().to_string()));
    let parts: Vec<_> = body.split(&format!("--{boundary}")).collect();
    let ["", parameters, file, "--\r\n"] = parts[..] else { panic!("{body}") };
    let parameters: Value =
        serde_json::from_str(parameters.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(parameters, json!({"Targets": [BIOS], "@Redfish.OperationApplyTime": "Immediate"}));
    assert!(file.contains("filename=\"bios.bin\"") && file.ends_with("\r\n\r\nnew firmware\r\n"));
    let download = &server.calls("GET", FILE)[0];
    assert_eq!((download.header("x-auth-token"), download.header("authorization")), (None, None));
}

#[tokio::test]
async fn a_push_does_not_make_an_idrac_reboot_its_host() {
    let (bmc, (_server, image)) = (push_only_host().await, image().await);
    with_jobs(&bmc, &[]);
    bmc.script("POST", PUSH, [accepted()]);
    bmc.system().start_update("bios", &image).await.unwrap();
    assert!(String::from_utf8_lossy(&bmc.calls("POST", PUSH)[0].raw).contains("\"OnReset\""));
}

#[tokio::test]
async fn an_image_that_cannot_be_had_whole_is_surely_not_taken() {
    let (bmc, (server, image)) = (push_only_host().await, image().await);
    let unmeasured = |text| {
        Answer::new(Body::from_stream(futures::stream::iter([Ok::<_, String>(Bytes::from(text))])))
    };
    for download in [
        answer(404, Value::Null),
        Answer::new("short".into()),
        unmeasured("short"),
        unmeasured("far too long a file"),
        hang_up(),
    ] {
        server.forget_rules();
        server.script("GET", FILE, [download]);
        let sent = bmc.system().start_update("bios", &image).await;
        let error = assert_fails(sent, ErrorKind::Unreachable, "cannot download the image");
        assert!(!error.outcome_unknown(), "{error}");
    }
    assert!(bmc.calls("POST", PUSH).is_empty());
}

#[tokio::test]
async fn uploads_do_not_hold_up_a_power_off() {
    let (bmc, (_server, image)) = (push_only_host().await, image().await);
    bmc.edit(SYSTEM, json!({"PowerState": "On"}));
    bmc.on("POST", PUSH, |_, _| Some(hang()));
    let system = bmc.system();
    let uploads = futures::future::join(
        system.start_update("bios", &image),
        system.start_update("nic:a", &image),
    );
    let power_off = async {
        eventually(async || bmc.calls("POST", PUSH).len() == 2).await;
        system.reset(Reset::HardOff).await.unwrap();
    };
    tokio::select! {
        ended = uploads => panic!("{ended:?}"),
        () = power_off => assert_eq!(bmc.document(SYSTEM)["PowerState"], "Off"),
    }
}

#[tokio::test]
async fn the_client_recovers_from_a_restart_of_the_bmc() {
    let bmc = host().await;
    let reset =
        json!({"target": "/manager/reset", "ResetType@Redfish.AllowableValues": ["ForceRestart"]});
    bmc.edit("/manager", json!({"Actions": {"#Manager.Reset": reset}}));
    let system = bmc.system_with(
        Settings { login_backoff: Duration::from_millis(1), ..settings() },
        Some(SYSTEM),
    );
    system.restart_bmc().await.unwrap();
    assert_eq!(bmc.bodies("POST", "/manager/reset"), [json!({"ResetType": "ForceRestart"})]);

    bmc.state().sessions.clear();
    let mut statuses = [503; 4].into_iter().chain([401; 6]);
    bmc.rule(move |_, _| statuses.next().map(|status| answer(status, Value::Null)));
    assert!(system.firmware(false).await.is_err());
    eventually(async || system.firmware(false).await.is_ok()).await;
}

#[tokio::test]
async fn an_adapter_is_updated_while_the_bmc_hides_it() {
    let (bmc, (_server, image)) = (host().await, image().await);
    bmc.on("GET", "/adapters", |_, _| Some(fault(400, "ResourceNotReadyRetry", &[])));
    bmc.script("POST", PULL, [accepted()]);
    assert_eq!(bmc.system().start_update("nic:a", &image).await.unwrap().as_deref(), Some(TASK));
}
