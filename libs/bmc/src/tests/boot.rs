use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::BootSource::{Cd, Disk};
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
            assert_eq!(bmc.system().set_boot(Cd, Once).await.unwrap(), Once);
        }
        assert_eq!(bmc.bodies("PATCH", SYSTEM), [json!({"Boot": expected})]);
        assert_fails(bmc.system().set_boot(Disk, Once).await, Unsupported, "cannot boot from Hdd");
    }
}

#[tokio::test]
async fn legacy_mode_becomes_uefi() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Boot": {TARGET: "Hdd", ENABLED: "Once", MODE: "Legacy"}}));
    bmc.system().set_boot(Disk, Once).await.unwrap();
    assert_eq!(bmc.document(SYSTEM)["Boot"][MODE], "UEFI");
}

#[tokio::test]
async fn other_forms_are_tried_after_a_refusal() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |call, _| {
        let boot = &call.body["Boot"];
        (boot[MODE].is_null() || boot[ENABLED] == "Continuous").then(|| answer(400, Value::Null))
    });
    assert_eq!(bmc.system().set_boot(Cd, Continuous).await.unwrap(), Once);
}

#[tokio::test]
async fn an_override_that_does_not_show_is_an_error() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |_, _| Some(answer(200, json!({}))));
    assert_fails(bmc.system().set_boot(Cd, Once).await, Refused, "but shows \"None\"");
}

#[tokio::test]
async fn a_read_only_boot_is_set_through_the_settings_object() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Boot": {TARGET: "Hdd", ENABLED: "Once"}, "@Redfish.Settings": {"SettingsObject": link("/pending")}}));
    bmc.edit("/pending", json!({"@odata.etag": "\"p\""}));
    bmc.on("PATCH", SYSTEM, |_, _| Some(fault(400, "PropertyNotWritable", &[])));
    // The second must replace the first, although the system shows it already.
    for (source, target) in [(Cd, "Cd"), (Disk, "Hdd")] {
        bmc.system().set_boot(source, Once).await.unwrap();
        assert_eq!(bmc.document("/pending")["Boot"][TARGET], target);
    }
    assert_eq!(bmc.calls("PATCH", "/pending")[0].header("if-match"), Some("\"p\""));
}

#[tokio::test]
async fn the_power_on_self_test_is_waited_out_for_a_while() {
    let bmc = Bmc::start().await;
    bmc.script("PATCH", SYSTEM, (0..8).map(|_| fault(400, "UnableToModifyDuringSystemPOST", &[])));
    assert_fails(bmc.system().set_boot(Cd, Once).await, Busy, "UnableToModifyDuringSystemPOST");
    bmc.system().set_boot(Cd, Once).await.unwrap();
}

#[tokio::test]
async fn a_patch_that_arrived_is_not_repeated() {
    let bmc = Bmc::start().await;
    bmc.on("PATCH", SYSTEM, |call, state| {
        state.behave(call);
        Some(hang_up())
    });
    bmc.system().set_boot(Cd, Once).await.unwrap();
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
        bmc.system().set_boot(Cd, Once).await.unwrap();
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
        assert_eq!(bmc.system().set_boot(Cd, Continuous).await.unwrap(), granted);
        assert_eq!(
            (bmc.calls("POST", "/import").len(), bmc.calls("PATCH", SYSTEM).len()),
            (imports, 1 - imports)
        );
    }
}
