//! BIOS settings and their registry.

use std::io::Write;

use flate2::write::GzEncoder;
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute, BiosChange, BiosReading};
use serde_json::{Value, json};

use super::assert_fails;
use super::fake::{Answer, Bmc, answer, collection, fault, hang_up, with_header};
use super::firmware::{BIOS, HASH, PENDING, host, with_jobs};
use crate::ErrorKind;

fn change(name: &str, value: &str) -> BiosChange {
    BiosChange { name: name.into(), value: value.into(), r#type: AttributeType::Integer.into() }
}

async fn reading(bmc: &Bmc) -> BiosReading {
    bmc.system().firmware(true).await.unwrap().bios.unwrap()
}

#[tokio::test]
async fn changes_are_typed_and_written_once() {
    let bmc = host().await;
    let changes =
        [change("Cores", "8"), change("Quiet", "true"), change("Tag", "8"), change("Delay", "3")];
    for _ in 0..2 {
        bmc.system().stage_bios(&changes).await.unwrap();
    }
    let [patch] = &bmc.calls("PATCH", PENDING)[..] else { panic!("not one write") };
    assert_eq!(
        patch.body,
        json!({"Attributes": {"Cores": 8, "Quiet": true, "Tag": "8", "Delay": 3}})
    );
    assert_eq!(patch.header("if-match"), Some("\"1\""));
    assert_eq!(reading(&bmc).await.pending, ["Cores", "Delay", "Quiet", "Tag"]);
}

#[tokio::test]
async fn a_bad_change_sends_nothing() {
    let bmc = host().await;
    for (name, words) in [
        ("Cores", "takes a number"),
        ("Nope", "does not exist"),
        ("SHA256SetupPassword", "is a password"),
    ] {
        let staged = bmc.system().stage_bios(&[change("Tag", "x"), change(name, "many")]).await;
        assert_fails(staged, ErrorKind::Refused, &format!("{name} {words}"));
    }
    assert!(bmc.calls("PATCH", PENDING).is_empty());
}

#[tokio::test]
async fn a_full_copy_is_pending_only_where_it_differs() {
    let bmc = host().await;
    bmc.edit(PENDING, json!({"Attributes": bmc.document(BIOS)["Attributes"]}));
    bmc.edit(PENDING, json!({"Attributes": {"Turbo": "Off", "SHA256SetupPassword": ""}}));
    assert_eq!(reading(&bmc).await.pending, ["Turbo"]);
}

#[tokio::test]
async fn an_idrac_gets_a_job_which_is_not_waited_for() {
    let bmc = host().await;
    with_jobs(&bmc, &[]);
    bmc.edit(BIOS, json!({"@Redfish.Settings": {"SupportedApplyTimes": ["OnReset"]}}));
    bmc.edit(PENDING, json!({"Attributes": {"Turbo": "Off"}}));
    let scheduled = with_header(answer(202, json!({})), "location", "/service/Tasks/JID_1");
    bmc.script("PATCH", PENDING, [scheduled, fault(400, "SYS011", &[])]);
    bmc.system().stage_bios(&[change("Turbo", "Off")]).await.unwrap();
    assert_eq!(
        bmc.bodies("PATCH", PENDING)[0]["@Redfish.SettingsApplyTime"]["ApplyTime"],
        "OnReset"
    );
    assert!(bmc.calls("GET", "/service/Tasks/JID_1").is_empty());

    with_jobs(&bmc, &[("JID_1", "BIOSConfiguration", "Scheduled")]);
    bmc.system().stage_bios(&[change("Turbo", "Off")]).await.unwrap();
    assert_fails(
        bmc.system().stage_bios(&[change("Cores", "2")]).await,
        ErrorKind::AwaitsBoot,
        "SYS011",
    );
    assert_eq!(bmc.calls("PATCH", PENDING).len(), 2);
}

#[tokio::test]
async fn only_the_latest_job_complains() {
    let bmc = host().await;
    for (state, running, complaints) in [
        ("Scheduled", false, 0),
        ("Running", true, 0),
        ("Completed", false, 0),
        ("Failed", false, 1),
    ] {
        let kind = "BIOSConfiguration";
        with_jobs(
            &bmc,
            &[("JID_2", kind, state), ("JID_1", kind, "Failed"), ("JID_3", "Export", "Running")],
        );
        let bios = reading(&bmc).await;
        assert_eq!(
            (bios.job_running, bios.complaints),
            (running, vec!["JID_2 is Failed".to_owned(); complaints])
        );
    }
}

#[tokio::test]
async fn complaints_hold_neither_successes_nor_passwords() {
    let bmc = host().await;
    bmc.edit(
        BIOS,
        json!({"@Redfish.Settings": {"Messages": [
        {"MessageId": "Base.1.0.Success"},
        {"MessageId": "Base.1.0.PropertyValueNotInList", "MessageArgs": ["Fast", "Turbo"]},
        {"MessageId": "Base.1.0.Bad", "MessageArgs": ["hunter2", "AdminPassword"]},
        {"Message": format!("{HASH} is stale")}]}}),
    );
    assert_eq!(
        reading(&bmc).await.complaints,
        [
            "PropertyValueNotInList: Fast Turbo",
            "Bad: a message about a password, not shown",
            "[hidden] is stale"
        ]
    );
}

#[tokio::test]
async fn a_write_is_judged_by_reading_back() {
    let bmc = host().await;
    let locked =
        json!({"@Message.ExtendedInfo": [{"Message": "Turbo is locked", "Severity": "Warning"}]});
    bmc.script(
        "PATCH",
        PENDING,
        [answer(200, locked), fault(400, "UnableToModifyDuringSystemPOST", &[]), hang_up()],
    );
    let stage = async || bmc.system().stage_bios(&[change("Turbo", "Off")]).await;
    assert_fails(stage().await, ErrorKind::Refused, "did not take Turbo: Turbo is locked");
    assert_fails(stage().await, ErrorKind::Busy, "POST");
    assert!(stage().await.unwrap_err().outcome_unknown());
    bmc.on("PATCH", PENDING, |call, state| {
        state.behave(call);
        Some(hang_up())
    });
    stage().await.unwrap();
    assert_eq!(bmc.calls("PATCH", PENDING).len(), 4);
}

#[tokio::test]
async fn an_unnamed_settings_object_is_sought_at_sd() {
    let bmc = host().await;
    bmc.edit(BIOS, json!({"@Redfish.Settings": null}));
    bmc.script("PATCH", "/bios/SD", [answer(404, Value::Null)]);
    bmc.on("PATCH", "/bios/SD", |call, _| {
        call.header("if-match").is_none().then(|| answer(428, Value::Null))
    });
    let stage = async || bmc.system().stage_bios(&[change("Turbo", "Off")]).await;
    assert_fails(stage().await, ErrorKind::Unsupported, "no place for new BIOS settings");
    stage().await.unwrap();
    assert_eq!(reading(&bmc).await.pending, ["Turbo"]);
}

#[tokio::test]
async fn a_compressed_registry_is_found_under_another_version() {
    let bmc = host().await;
    assert!(bmc.system().bios_registry().await.unwrap().is_empty());
    let file = "/registries/BiosAttributeRegistry.v1_0_0";
    bmc.edit("/registries", collection(&["/registries/Base", file]));
    bmc.edit(
        file,
        json!({"Location": [{"Language": "ja", "Uri": "/ja"}, {"Language": "en", "Uri": "/en"}]}),
    );
    let registry = json!({"RegistryEntries": {"Attributes": [
        {"AttributeName": "Turbo", "Type": "Enumeration", "ReadOnly": false,
            "Value": [{"ValueName": "On", "ValueDisplayName": "Turned on"}, {"ValueDisplayName": "Off"}]},
        {"AttributeName": "Cores", "Type": "Integer", "LowerBound": 0, "UpperBound": u64::MAX}]}});
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(registry.to_string().as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    bmc.script("GET", "/en", [answer(403, Value::Null)]);
    bmc.on("GET", "/en", move |call, _| {
        Some(match call.header("accept-encoding") {
            Some(_) => answer(406, Value::Null),
            None => Answer::new(packed.clone().into()),
        })
    });
    assert_fails(bmc.system().bios_registry().await, ErrorKind::Unauthorized, "/en");
    let found = bmc.system().bios_registry().await.unwrap();
    let turbo = BiosAttribute {
        r#type: AttributeType::Enumeration.into(),
        allowable_values: vec!["On".into(), "Off".into()],
        read_only: Some(false),
        ..BiosAttribute::default()
    };
    assert_eq!(found["Turbo"], turbo);
    assert_eq!((found["Cores"].lower_bound, found["Cores"].upper_bound), (Some(0), Some(i64::MAX)));
}
