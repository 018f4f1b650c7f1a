//! What goes wrong with RAID. The simulator's tests build whole layouts.

use std::time::Duration;

use rackwright_proto::hardware::v1::{HardwareRaid, HardwareRaidVolume};
use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{NotFound, Refused};
use crate::RaidProgress::{Done, NeedsBoot, Working};
use crate::Settings;

const VOLUMES: &str = "/volumes";

pub fn layout(level: &str) -> HardwareRaid {
    let volume = HardwareRaidVolume { level: level.into(), ..HardwareRaidVolume::default() };
    HardwareRaid { volumes: vec![volume] }
}

async fn with_controller() -> Bmc {
    with_controller_in(Bmc::start().await)
}

fn with_controller_in(bmc: Bmc) -> Bmc {
    let controllers = json!([{"SupportedRAIDTypes": ["RAID0"]}]);
    bmc.edit("/storage/1", json!({"StorageControllers": controllers, "Volumes": link(VOLUMES)}));
    bmc.edit(VOLUMES, collection(&[]));
    bmc
}

#[tokio::test]
async fn a_volume_that_cannot_be_read_is_not_free_space() {
    let bmc = with_controller().await;
    bmc.edit(VOLUMES, collection(&["/volumes/1"]));
    assert_fails(bmc.system().advance_raid(&layout("0"), true).await, NotFound, "/volumes/1");
    assert!(bmc.calls("POST", VOLUMES).is_empty());
}

#[tokio::test]
async fn a_plain_disk_is_never_deleted_and_taken_only_if_allowed() {
    let bmc = with_controller().await;
    bmc.edit(VOLUMES, collection(&["/volumes/1"]));
    bmc.edit(
        "/volumes/1",
        json!({"VolumeType": "RawDevice", "Links": {"Drives": [link("/drives/1")]}}),
    );
    assert_eq!(bmc.system().advance_raid(&HardwareRaid::default(), true).await.unwrap(), Done);
    assert_fails(bmc.system().advance_raid(&layout("0"), false).await, Refused, "0 are free");
    bmc.script("POST", VOLUMES, [answer(201, json!({}))]);
    assert_eq!(bmc.system().advance_raid(&layout("0"), true).await.unwrap(), Working);
    let expected = json!({"RAIDType": "RAID0", "Links": {"Drives": [link("/drives/1")]}});
    assert_eq!(bmc.bodies("POST", VOLUMES), [expected]);
    assert!(bmc.calls("DELETE", "/volumes/1").is_empty());
}

#[tokio::test]
async fn a_drive_that_may_be_a_plain_disk_is_taken_only_by_name() {
    let unplaced = with_controller_in(Bmc::made_by("Dell").await);
    unplaced.edit(VOLUMES, collection(&["/volumes/1"]));
    unplaced.edit("/volumes/1", json!({"VolumeType": "RawDevice"}));
    let mut named = layout("0");
    named.volumes[0].physical_disks = vec!["1".into()];
    for bmc in [with_controller().await, unplaced] {
        assert_fails(bmc.system().advance_raid(&layout("0"), false).await, Refused, "name unused");
        assert!(bmc.calls("POST", VOLUMES).is_empty());
        bmc.script("POST", VOLUMES, [answer(201, json!({}))]);
        assert_eq!(bmc.system().advance_raid(&named, false).await.unwrap(), Working);
    }
    let candid = with_controller_in(Bmc::made_by("Dell").await);
    candid.script("POST", VOLUMES, [answer(201, json!({}))]);
    assert_eq!(candid.system().advance_raid(&layout("0"), false).await.unwrap(), Working);
}

#[tokio::test]
async fn each_write_that_awaits_a_boot_is_sent_once_and_asks_for_its_own() {
    let bmc = with_controller().await;
    let old = "/volumes/1";
    bmc.edit(old, json!({"RAIDType": "RAID1", "Links": {"Drives": [link("/drives/1")]}}));
    bmc.edit(VOLUMES, collection(&[old]));
    let support = json!({"SupportedValues": ["OnReset"]});
    bmc.edit(VOLUMES, json!({"@Redfish.OperationApplyTimeSupport": support}));
    bmc.script("DELETE", old, [answer(200, json!({}))]);
    bmc.script("POST", VOLUMES, [answer(200, json!({}))]);
    let system =
        bmc.system_with(Settings { settle_timeout: Duration::ZERO, ..settings() }, Some(SYSTEM));
    let advance = async || system.advance_raid(&layout("0"), true).await.unwrap();
    assert_eq!([advance().await, advance().await], [NeedsBoot; 2]);
    bmc.edit(VOLUMES, collection(&[]));
    assert_eq!(
        [advance().await, advance().await, advance().await],
        [Working, NeedsBoot, NeedsBoot]
    );
    assert_eq!((bmc.calls("DELETE", old).len(), bmc.calls("POST", VOLUMES).len()), (1, 1));
}

#[tokio::test]
async fn a_write_that_does_not_show_is_waited_for_and_then_an_error() {
    let bmc = with_controller().await;
    bmc.script("POST", VOLUMES, [hang_up(), answer(201, json!({}))]);
    let waiting =
        |settle_timeout| bmc.system_with(Settings { settle_timeout, ..settings() }, Some(SYSTEM));
    let patient = waiting(Duration::MAX);
    assert!(patient.advance_raid(&layout("0"), true).await.unwrap_err().outcome_unknown());
    assert_eq!(patient.advance_raid(&layout("0"), true).await.unwrap(), Working);
    assert_eq!(bmc.calls("POST", VOLUMES).len(), 1);

    let hasty = waiting(Duration::ZERO);
    assert_eq!(hasty.advance_raid(&layout("0"), true).await.unwrap(), Working);
    assert_fails(hasty.advance_raid(&layout("0"), true).await, Refused, "does not show it");
}

#[tokio::test]
async fn a_task_is_followed_through_a_boot_to_its_failure() {
    let bmc = with_controller().await;
    let support = json!({"SupportedValues": ["OnReset"]});
    bmc.edit(VOLUMES, json!({"@Redfish.OperationApplyTimeSupport": support}));
    bmc.script("POST", VOLUMES, [with_header(answer(202, Value::Null), "location", "/Tasks/1")]);
    bmc.edit("/Tasks/1", json!({"TaskState": "Pending"}));
    let system = bmc.system();
    for _ in 0..2 {
        assert_eq!(system.advance_raid(&layout("0"), true).await.unwrap(), NeedsBoot);
    }
    bmc.edit(SYSTEM, json!({"PowerState": "On"}));
    assert_eq!(system.advance_raid(&layout("0"), true).await.unwrap(), Working);
    bmc.edit(VOLUMES, collection(&["/volumes/just-deleted"]));
    assert_eq!(system.advance_raid(&layout("0"), true).await.unwrap(), Working);
    bmc.edit(
        "/Tasks/1",
        json!({"TaskState": "Exception", "Messages": [{"Message": "Foreign drive."}]}),
    );
    assert_fails(system.advance_raid(&layout("0"), true).await, Refused, "Foreign drive");
    let [body] = &bmc.bodies("POST", VOLUMES)[..] else { panic!("not one write") };
    assert_eq!(body["@Redfish.OperationApplyTime"], "OnReset");
}
