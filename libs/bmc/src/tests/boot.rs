use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::BootMode::{Legacy, Uefi};
use crate::BootSource::{Cd, Disk, Http, Pxe};
use crate::ErrorKind::{Busy, Refused, Unsupported};
use crate::Persistence::{Continuous, Once};

const TARGET: &str = "BootSourceOverrideTarget";
const ENABLED: &str = "BootSourceOverrideEnabled";
const MODE: &str = "BootSourceOverrideMode";
const TARGETS: &str = "BootSourceOverrideTarget@Redfish.AllowableValues";

#[tokio::test]
async fn each_vendor_gets_the_form_it_needs() {
    for (vendor, expected) in [
        ("Acme", json!({TARGET: "Cd"})),
        ("Supermicro", json!({TARGET: "UsbCd", ENABLED: "Once"})),
        ("AMI", json!({TARGET: "Cd", ENABLED: "Once", MODE: "UEFI"})),
    ] {
        let bmc = Bmc::made_by(vendor).await;
        bmc.edit(SYSTEM, json!({"Boot": {ENABLED: "Once", TARGETS: ["Cd", "UsbCd"]}}));
        for _ in 0..2 {
            assert_eq!(bmc.system().set_boot(&Cd, Once, Uefi).await.unwrap(), Once);
        }
        assert_eq!(bmc.bodies("PATCH", SYSTEM), [json!({"Boot": expected})]);
        assert_fails(
            bmc.system().set_boot(&Disk, Once, Uefi).await,
            Unsupported,
            "cannot boot from Hdd",
        );
    }
}

#[tokio::test]
async fn legacy_mode_becomes_uefi() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Boot": {TARGET: "Hdd", ENABLED: "Once", MODE: "Legacy"}}));
    bmc.system().set_boot(&Disk, Once, Uefi).await.unwrap();
    assert_eq!(bmc.document(SYSTEM)["Boot"][MODE], "UEFI");
}

#[tokio::test]
async fn other_forms_are_tried_after_a_refusal() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |call, _| {
        let boot = &call.body["Boot"];
        (boot[MODE].is_null() || boot[ENABLED] == "Continuous").then(|| answer(400, Value::Null))
    });
    assert_eq!(bmc.system().set_boot(&Cd, Continuous, Uefi).await.unwrap(), Once);
}

#[tokio::test]
async fn an_override_that_does_not_show_is_an_error() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |_, _| Some(answer(200, json!({}))));
    assert_fails(bmc.system().set_boot(&Cd, Once, Uefi).await, Refused, "but shows \"None\"");
}

#[tokio::test]
async fn a_read_only_boot_is_set_through_the_settings_object() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Boot": {TARGET: "Hdd", ENABLED: "Once"}, "@Redfish.Settings": {"SettingsObject": link("/pending")}}));
    bmc.edit("/pending", json!({"@odata.etag": "\"p\""}));
    bmc.on("PATCH", SYSTEM, |_, _| Some(fault(400, "PropertyNotWritable", &[])));
    // The second must replace the first, although the system shows it already.
    for (source, target) in [(Cd, "Cd"), (Disk, "Hdd")] {
        bmc.system().set_boot(&source, Once, Uefi).await.unwrap();
        assert_eq!(bmc.document("/pending")["Boot"][TARGET], target);
    }
    assert_eq!(bmc.calls("PATCH", "/pending")[0].header("if-match"), Some("\"p\""));
}

#[tokio::test]
async fn the_power_on_self_test_is_waited_out_for_a_while() {
    let bmc = Bmc::start().await;
    bmc.script("PATCH", SYSTEM, (0..8).map(|_| fault(400, "UnableToModifyDuringSystemPOST", &[])));
    assert_fails(
        bmc.system().set_boot(&Cd, Once, Uefi).await,
        Busy,
        "UnableToModifyDuringSystemPOST",
    );
    bmc.system().set_boot(&Cd, Once, Uefi).await.unwrap();
}

#[tokio::test]
async fn a_patch_that_arrived_is_not_repeated() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |call, state| {
        state.behave(call);
        Some(hang_up())
    });
    bmc.system().set_boot(&Cd, Once, Uefi).await.unwrap();
    assert_eq!(bmc.calls("PATCH", SYSTEM).len(), 1);
}

#[tokio::test]
async fn preconditions_are_loosened_step_by_step() {
    let ladder = [Some("W/\"1\""), Some("W/\"2\""), Some("\"2\""), None, Some("*")];
    for (steps, accepted) in (1..).zip(ladder) {
        let bmc = Bmc::start().await;
        bmc.edit(SYSTEM, json!({"@odata.etag": "W/\"2\""}));
        bmc.script(
            "GET",
            SYSTEM,
            [with_header(answer(200, bmc.document(SYSTEM)), "etag", "W/\"1\"")],
        );
        bmc.on("PATCH", SYSTEM, move |call, _| match call.header("if-match") {
            sent if sent == accepted => None,
            sent => Some(answer(if sent.is_some() { 412 } else { 428 }, Value::Null)),
        });
        bmc.system().set_boot(&Cd, Once, Uefi).await.unwrap();
        let calls = bmc.calls("PATCH", SYSTEM);
        assert_eq!(
            Vec::from_iter(calls.iter().map(|call| call.header("if-match"))),
            ladder[..steps]
        );
    }
}

#[tokio::test]
async fn only_an_old_idrac_boots_its_cd_by_an_import() {
    for (version, imports, granted) in [("5.10.50.00", 1, Once), ("7.00.00.00", 0, Continuous)] {
        let bmc = Bmc::made_by("Dell").await;
        let actions =
            json!({"Oem": {"#OemManager.ImportSystemConfiguration": {"target": "/import"}}});
        bmc.edit("/manager", json!({"FirmwareVersion": version, "Actions": actions}));
        bmc.edit("/job", json!({"TaskState": "Completed", "TaskStatus": "OK"}));
        bmc.script("POST", "/import", [with_header(answer(202, Value::Null), "location", "/job")]);
        assert_eq!(bmc.system().set_boot(&Cd, Continuous, Uefi).await.unwrap(), granted);
        assert_eq!(
            (bmc.calls("POST", "/import").len(), bmc.calls("PATCH", SYSTEM).len()),
            (imports, 1 - imports)
        );
    }
}

#[tokio::test]
async fn legacy_network_boot_is_set_once() {
    let bmc = Bmc::start().await;
    for _ in 0..2 {
        bmc.system().set_boot(&Pxe, Once, Legacy).await.unwrap();
    }
    let expected = json!({"Boot": {TARGET: "Pxe", ENABLED: "Once", MODE: "Legacy"}});
    assert_eq!(bmc.bodies("PATCH", SYSTEM), [expected]);
    bmc.edit(SYSTEM, json!({"Boot": {format!("{MODE}@Redfish.AllowableValues"): ["UEFI"]}}));
    assert_fails(bmc.system().set_boot(&Disk, Once, Legacy).await, Unsupported, "no Legacy");
}

#[tokio::test]
async fn http_boot_follows_its_url_and_never_shows_it() {
    let bmc = Bmc::start().await;
    let from = |name| Http(format!("http://images.invalid/{name}.iso"));
    for name in ["first", "first", "second"] {
        bmc.system().set_boot(&from(name), Once, Uefi).await.unwrap();
    }
    assert_eq!(bmc.calls("PATCH", SYSTEM).len(), 2);
    let boot = &bmc.document(SYSTEM)["Boot"];
    assert!(
        boot[TARGET] == "UefiHttp" && boot["HttpBootUri"] == "http://images.invalid/second.iso"
    );
    assert_fails(bmc.system().set_boot(&from("x"), Once, Legacy).await, Unsupported, "needs UEFI");

    bmc.on("PATCH", SYSTEM, |_, _| Some(fault(400, "PropertyValueFormatError", &["unguessable"])));
    let source = from("unguessable");
    let error = assert_fails(bmc.system().set_boot(&source, Once, Uefi).await, Refused, "Format");
    assert!(!format!("{error:?} {source:?}").contains("unguessable"));
}

#[tokio::test]
async fn secure_boot_is_written_only_to_change_it() {
    let bmc = Bmc::start().await;
    assert!(!bmc.system().set_secure_boot(false).await.unwrap());
    assert_fails(bmc.system().set_secure_boot(true).await, Unsupported, "secure boot");

    bmc.edit(SYSTEM, json!({"SecureBoot": link("/secure")}));
    bmc.edit("/secure", json!({"SecureBootEnable": false}));
    for (enable, changed) in [(false, false), (true, true), (true, false)] {
        assert_eq!(bmc.system().set_secure_boot(enable).await.unwrap(), changed);
    }
    assert_eq!(bmc.bodies("PATCH", "/secure"), [json!({"SecureBootEnable": true})]);

    // The first shows only after a boot. The second says success, and means no.
    let refusal = fault(200, "PropertyNotWritable", &["SecureBootEnable"]);
    bmc.script("PATCH", "/secure", [answer(200, json!({})), refusal]);
    assert!(bmc.system().set_secure_boot(false).await.unwrap());
    assert_fails(bmc.system().set_secure_boot(false).await, Refused, "PropertyNotWritable");

    bmc.on("GET", "/secure", |_, _| Some(fault(403, "OemLicenseNotPassed", &[])));
    assert!(!bmc.system().set_secure_boot(false).await.unwrap());
    assert_fails(bmc.system().set_secure_boot(true).await, Unsupported, "licence");
}
