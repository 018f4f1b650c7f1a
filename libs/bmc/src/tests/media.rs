//! Virtual media, and with it tasks.

use std::time::Duration;

use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Busy, Refused, Unsupported};
use crate::Settings;

const URL: &str = "https://images.invalid/boot/0123456789abcdef/host.iso";

fn accepted() -> Answer {
    with_header(answer(202, Value::Null), "location", "/task")
}

#[tokio::test]
async fn the_old_image_is_ejected_first_even_if_it_is_the_same() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    system.eject_media().await.unwrap();
    for _ in 0..2 {
        system.insert_media(URL).await.unwrap();
    }
    assert_eq!(bmc.bodies("POST", INSERT), [json!({"Image": URL}), json!({"Image": URL})]);
    assert_eq!(bmc.bodies("POST", EJECT), [json!({})]);
    system.eject_media().await.unwrap();
    assert_eq!(bmc.document(CD)["Inserted"], false);
    assert_eq!(bmc.document("/media/floppy")["Inserted"], true);
}

#[tokio::test]
async fn a_system_with_slots_of_its_own_leaves_the_managers_alone() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"VirtualMedia": link("/own")}));
    bmc.edit("/own", collection(&["/own/console", "/own/dvd"]));
    bmc.edit("/own/console", cd_slot("/own/console"));
    bmc.edit("/own/dvd", cd_slot("/own/dvd"));
    bmc.edit("/own/dvd", json!({"MediaTypes": ["DVD"]}));
    bmc.edit(CD, json!({"Inserted": true}));
    bmc.script("POST", "/own/console/insert", [answer(405, Value::Null)]);
    bmc.system().insert_media(URL).await.unwrap();
    assert_eq!(bmc.document("/own/dvd")["Image"], URL);
    assert!(bmc.calls("POST", EJECT).is_empty());
}

#[tokio::test]
async fn slots_without_actions_are_patched() {
    let bmc = Bmc::start().await;
    bmc.edit("/media", collection(&["/media/Remote1", "/media/EXT1"]));
    for slot in ["/media/Remote1", "/media/EXT1"] {
        bmc.edit(slot, json!({"MediaTypes": ["CD"], "Inserted": false}));
    }
    bmc.system().insert_media(URL).await.unwrap();
    bmc.system().eject_media().await.unwrap();
    assert_eq!(
        bmc.bodies("PATCH", "/media/EXT1"),
        [
            json!({"Image": URL, "Inserted": true, "WriteProtected": true}),
            json!({"Image": null, "Inserted": false})
        ]
    );
}

#[tokio::test]
async fn a_slot_without_types_goes_by_its_name() {
    let bmc = Bmc::start().await;
    bmc.edit(CD, json!({"Id": "CD1", "MediaTypes": null, "Inserted": null, "Image": "None"}));
    bmc.system().insert_media(URL).await.unwrap();
    assert_eq!((bmc.calls("POST", EJECT).len(), bmc.calls("POST", INSERT).len()), (0, 1));
}

#[tokio::test]
async fn supermicro_slots_are_free_when_not_connected() {
    let bmc = Bmc::made_by("Supermicro").await;
    bmc.edit(CD, json!({"Inserted": true, "Image": URL, "ConnectedVia": "NotConnected"}));
    bmc.system().insert_media(URL).await.unwrap();
    assert!(bmc.calls("POST", EJECT).is_empty());
}

#[tokio::test]
async fn parameters_are_added_as_errors_name_them() {
    let bmc = Bmc::start().await;
    let names = ["TransferProtocolType", "UserName", "TransferMethod"];
    bmc.script(
        "POST",
        INSERT,
        names.map(|name| fault(400, "ActionParameterMissing", &["InsertMedia", name])),
    );
    bmc.system().insert_media(URL).await.unwrap();
    let expected = json!({"Image": URL, "TransferProtocolType": "HTTPS", "UserName": "none", "Password": "none", "TransferMethod": "Stream"});
    assert_eq!(bmc.bodies("POST", INSERT)[3], expected);
}

#[tokio::test]
async fn a_slow_eject_and_a_busy_insert_are_waited_out() {
    let bmc = Bmc::start().await;
    bmc.edit(CD, json!({"Inserted": true, "Image": "http://images.invalid/old.iso"}));
    bmc.script("GET", CD, (0..3).map(|_| answer(200, bmc.document(CD))));
    bmc.script("POST", INSERT, [fault(500, "SYS518", &[]), answer(500, Value::Null)]);
    bmc.system().insert_media(URL).await.unwrap();
    assert_eq!((bmc.calls("POST", EJECT).len(), bmc.calls("POST", INSERT).len()), (1, 3));
}

#[tokio::test]
async fn an_insert_that_arrived_is_not_repeated() {
    let bmc = Bmc::start().await;
    bmc.on("POST", INSERT, |call, state| {
        state.behave(call);
        Some(hang_up())
    });
    bmc.system().insert_media(URL).await.unwrap();
    assert_eq!(bmc.calls("POST", INSERT).len(), 1);
}

#[tokio::test]
async fn a_lying_or_endless_insert_is_an_error() {
    let bmc = Bmc::start().await;
    let short = Duration::from_millis(20);
    let system = bmc
        .system_with(Settings { settle_timeout: short, task_timeout: short, ..settings() }, None);
    bmc.script("POST", INSERT, [answer(200, json!({}))]);
    assert_fails(system.insert_media(URL).await, Refused, "does not show it");
    bmc.on("POST", INSERT, |_, _| Some(accepted()));
    bmc.on("GET", "/task", |_, _| Some(accepted()));
    assert_fails(system.insert_media(URL).await, Busy, "still running");
    assert_eq!(bmc.calls("POST", INSERT).len(), 2, "a task that still runs is not started again");
}

#[tokio::test]
async fn no_slots_is_not_the_same_as_unreadable_slots() {
    let bmc = Bmc::start().await;
    bmc.on("GET", "/media", |_, _| Some(answer(503, Value::Null)));
    assert_fails(bmc.system().eject_media().await, Busy, "/media");
    bmc.forget_rules();
    bmc.edit("/media", Value::Null);
    bmc.system().eject_media().await.unwrap();
    assert_fails(bmc.system().insert_media(URL).await, Unsupported, "no virtual media slot");
}

#[tokio::test]
async fn tasks_are_followed_to_their_end() {
    let task =
        |state: &str, status: &str| answer(200, json!({"TaskState": state, "TaskStatus": status}));
    for (end, succeeds) in [
        (answer(200, json!({})), true),
        (task("Completed", "OK"), true),
        (answer(404, Value::Null), true),
        (task("Completed", "Critical"), false),
        (task("Killed", "OK"), false),
        (fault(400, "ResourceMissingAtURI", &[]), false),
    ] {
        let bmc = Bmc::start().await;
        bmc.on("POST", INSERT, |call, state| {
            state.behave(call);
            Some(accepted())
        });
        bmc.script("GET", "/task", [accepted(), task("Running", "OK"), end]);
        assert_eq!(bmc.system().insert_media(URL).await.is_ok(), succeeds);
        assert_eq!(bmc.calls("GET", "/task").len(), 3);
    }
}

#[tokio::test]
async fn errors_never_quote_the_url() {
    for quoted in [
        URL,
        "/boot/0123456789abcdef/host.iso",
        "https%3A%2F%2Fimages.invalid%2Fboot%2F0123456789abcdef",
        "https://images.invalid/boot/01234567",
    ] {
        let bmc = Bmc::start().await;
        let failed = json!({"TaskState": "Exception", "Messages": [{"Message": format!("Cannot get '{quoted}'.")}]});
        bmc.script(
            "POST",
            INSERT,
            [fault(400, "ResourceMissingAtURI", &[quoted]), answer(202, failed)]
                .map(|answer| with_header(answer, "location", "/task")),
        );
        for _ in 0..2 {
            let error = assert_fails(bmc.system().insert_media(URL).await, Refused, "[hidden]");
            assert!(!format!("{error:?}").contains("01234567"), "{error:?}");
        }
    }
}
