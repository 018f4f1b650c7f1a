use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Refused, Unreachable, Unsupported};
use crate::{Power, Reset, Settings};

#[tokio::test]
async fn only_listed_types_are_sent() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    assert_fails(
        system.reset(Reset::SoftRestart).await,
        Unsupported,
        "no reset type GracefulRestart",
    );
    system.reset(Reset::HardRestart).await.unwrap();
    assert_eq!(bmc.calls("GET", "/reset-info").len(), 1);

    bmc.edit(SYSTEM, json!({"Actions": {"#ComputerSystem.Reset": {"ResetType@Redfish.AllowableValues": ["ForceOn"]}}}));
    bmc.system().reset(Reset::On).await.unwrap();
    assert_eq!(
        bmc.bodies("POST", RESET),
        [json!({"ResetType": "ForceRestart"}), json!({"ResetType": "ForceOn"})]
    );
}

#[tokio::test]
async fn a_broken_action_info_does_not_block_power_control() {
    let bmc = Bmc::start().await;
    bmc.on("GET", "/reset-info", |_, _| Some(answer(500, Value::Null)));
    bmc.system().reset(Reset::On).await.unwrap();
    assert_eq!(bmc.document(SYSTEM)["PowerState"], "On");
}

#[tokio::test]
async fn a_system_without_power_control_can_be_read() {
    let bmc = Bmc::start().await;
    bmc.edit(SYSTEM, json!({"Actions": null, "PowerState": 7, "Status": "fine"}));
    let reading = bmc.system().read().await.unwrap();
    assert_eq!((reading.power, reading.health), (Power::Unknown, None));
    assert_fails(bmc.system().reset(Reset::On).await, Unsupported, "no Reset action");
}

#[tokio::test]
async fn asking_for_the_present_state_is_fine() {
    let bmc = Bmc::start().await;
    bmc.on("POST", RESET, |_, _| Some(answer(409, Value::Null)));
    bmc.system().reset(Reset::HardOff).await.unwrap();
    assert_fails(bmc.system().reset(Reset::On).await, Refused, "HTTP 409");
    assert_eq!(bmc.calls("POST", RESET).len(), 2);
}

#[tokio::test]
async fn dell_is_powered_on_through_its_conflicts() {
    let bmc = Bmc::made_by("Dell").await;
    bmc.script("POST", RESET, (0..5).map(|_| answer(409, Value::Null)));
    bmc.system().reset(Reset::On).await.unwrap();
    assert_eq!(bmc.document(SYSTEM)["PowerState"], "On");
}

#[tokio::test]
async fn a_lost_power_on_is_repeated_only_if_it_had_no_effect() {
    let bmc = Bmc::start().await;
    bmc.script("POST", RESET, [hang_up()]);
    bmc.on("POST", RESET, |call, state| {
        state.behave(call);
        Some(hang_up())
    });
    bmc.system().reset(Reset::On).await.unwrap();
    assert_eq!(bmc.calls("POST", RESET).len(), 2);
}

#[tokio::test]
async fn a_restart_that_may_have_happened_is_not_repeated() {
    for (lost, kind) in [(hang_up(), Unreachable), (answer(500, Value::Null), Refused)] {
        let bmc = Bmc::start().await;
        bmc.script("POST", RESET, [lost]);
        assert!(
            assert_fails(bmc.system().reset(Reset::HardRestart).await, kind, "BMC")
                .outcome_unknown()
        );
        assert_eq!(bmc.calls("POST", RESET).len(), 1);
    }
}

#[tokio::test]
async fn a_reset_task_is_checked_but_not_awaited() {
    let bmc = Bmc::start().await;
    bmc.on("POST", RESET, |_, _| Some(with_header(answer(202, Value::Null), "location", "/task")));
    bmc.edit("/task", json!({"TaskState": "Running"}));
    bmc.system().reset(Reset::On).await.unwrap();
    bmc.edit("/task", json!({"TaskState": "Exception", "Messages": [{"Message": "No supply."}]}));
    let patient = Settings { poll_interval: std::time::Duration::from_secs(60), ..settings() };
    assert_fails(bmc.system_with(patient, None).reset(Reset::On).await, Refused, "No supply.");
}
