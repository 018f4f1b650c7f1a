//! Following updates.

use rackwright_proto::hardware::v1::UpdateTaskState::{self, *};
use serde_json::{Value, json};

use super::assert_fails;
use super::fake::{Answer, Bmc, answer, collection, fault};
use super::firmware::{PULL, TASKS, host, with_jobs};
use crate::ErrorKind;

const TASK: &str = "/service/Tasks/JID_1";
const MONITOR: &str = "/monitors/1";

async fn read(bmc: &Bmc, task: &str) -> (UpdateTaskState, String) {
    let task = bmc.system().update_task(task).await.unwrap();
    (task.state(), task.message)
}

#[tokio::test]
async fn a_task_is_judged_by_state_status_and_last_word() {
    let bmc = host().await;
    let saying = |state, text| json!({"TaskState": state, "Messages": [{"Message": text}]});
    for (task, state) in [
        (json!({"TaskState": "Completed", "TaskStatus": "Warning"}), Completed),
        (json!({"TaskState": "Completed", "TaskStatus": "Critical"}), Failed),
        (json!({"TaskState": "Killed"}), Failed),
        (saying("Running", "The BMC will restart"), Running),
        (saying("Pending", "Queued"), Running),
        (saying("Pending", "Waiting for a reboot"), AwaitsBoot),
        (
            json!({"TaskState": "Running", "Messages": [{"MessageId": "Update.1.0.AwaitToUpdate"}]}),
            AwaitsBoot,
        ),
        (json!({"TaskState": "Starting", "Oem": {"Dell": {"JobState": "Scheduled"}}}), AwaitsBoot),
        (json!({}), Running),
    ] {
        bmc.state().documents[TASK] = task.clone();
        assert_eq!(read(&bmc, TASK).await.0, state, "{task}");
    }
}

#[tokio::test]
async fn a_failure_gives_its_reason_without_the_url() {
    let bmc = host().await;
    let reason = "No signature in http://images.invalid/a or /images/0123456789abcdef0123/bios.bin";
    bmc.edit(TASK, json!({"TaskState": "Exception", "Messages": [{"Message": "Started", "Severity": "OK"},
        {"MessageId": "Update.1.0.VerificationFailed", "Message": reason, "Severity": "Critical"}]}));
    assert_eq!(
        read(&bmc, TASK).await,
        (Failed, "VerificationFailed: No signature in [hidden] or [hidden]".into())
    );
}

#[tokio::test]
async fn a_monitor_ends_with_the_answer_to_the_update() {
    let bmc = host().await;
    for (reply, state) in [
        (answer(202, Value::Null), Running),
        (answer(200, json!({})), Completed),
        (fault(400, "BadImage", &[]), Failed),
        (answer(404, Value::Null), Gone),
    ] {
        bmc.script("GET", MONITOR, [reply]);
        assert_eq!(read(&bmc, MONITOR).await.0, state);
    }
    bmc.script("GET", MONITOR, [Answer::new("<html>".into())]);
    assert_fails(bmc.system().update_task(MONITOR).await, ErrorKind::Protocol, "HTML");
    bmc.on("GET", MONITOR, |_, _| Some(answer(503, Value::Null)));
    assert_fails(bmc.system().update_task(MONITOR).await, ErrorKind::Busy, "restarting");
}

#[tokio::test]
async fn a_purged_task_lives_on_as_its_job() {
    let bmc = host().await;
    let other = "/service/Tasks/2";
    bmc.edit(TASKS, collection(&[TASK, other]));
    bmc.edit(TASK, json!({"TaskState": "Running", "Payload": {"TargetUri": PULL}}));
    bmc.edit(other, json!({"TaskState": "Running", "Name": "Reset"}));
    with_jobs(
        &bmc,
        &[("JID_1", "FirmwareUpdate", "Failed"), ("JID_2", "BIOSConfiguration", "Running")],
    );
    assert_eq!(bmc.system().update_tasks().await.unwrap(), [TASK]);

    bmc.state().documents[TASK] = Value::Null;
    assert_eq!(bmc.system().update_tasks().await.unwrap(), [TASK]);
    assert_eq!(read(&bmc, TASK).await, (Failed, "JID_1 is Failed".into()));
    assert_eq!(read(&bmc, "/service/Tasks/JID_9").await.0, Gone);
}

#[tokio::test]
async fn a_final_slash_makes_no_other_task() {
    let bmc = host().await;
    bmc.edit(TASKS, collection(&[&format!("{TASK}/")]));
    bmc.edit(TASK, json!({"TaskState": "Running", "Name": "Firmware Update"}));
    bmc.on("GET", TASK, |call, _| (!call.slash).then(|| answer(404, Value::Null)));
    assert_eq!(bmc.system().update_tasks().await.unwrap(), [TASK]);
    assert_eq!(read(&bmc, TASK).await.0, Running);
}
