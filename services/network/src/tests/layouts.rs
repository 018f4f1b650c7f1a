//! Layouts, what explains them, and when they are left alone.

use rackwright_proto::network::v1::{Membership, NicSelector};

use super::{World, policy};
use crate::record::PolicyRecord;

#[test]
fn an_overridden_policy_is_told_by_whom() {
    let mut world = World::new([
        policy("weak", 50, "ens1f0#0-5", 8),
        policy("apart", 40, "ens1f0#6-7", 8),
        policy("strong", 10, "ens1f0#0-3", 4),
    ]);
    assert_eq!(world.layout().unwrap(), ["ens1f0 8: strong 0-3, apart 6-7"]);
    assert_eq!(
        world.findings(),
        ["weak: ens1f0#0-5 is overridden by policy strong, whose range 0-3 overlaps"]
    );
}

#[test]
fn a_bystander_changes_a_nic_as_it_does_upstream_and_is_named() {
    let mut world = World::new([policy("low", 50, "ens1f0", 16), policy("top-b", 10, "ens1f0", 4)]);
    assert_eq!(world.layout().unwrap(), ["ens1f0 4: top-b 0-3"]);
    world.policies.push(policy("top-a", 10, "ens1f1", 2));
    assert_eq!(world.layout().unwrap(), ["ens1f0 16: top-b 0-3", "ens1f1 2: top-a 0-1"]);
    assert!(
        world.findings()[1].starts_with("top-a: ens1f0 keeps the numVfs 16"),
        "{:?}",
        world.findings()
    );
}

#[test]
fn the_selector_field_that_matches_no_nic_is_named_with_what_there_is() {
    let mut lost = policy("lost", 0, "ens1f0", 4);
    let selector = lost.spec.nic_selector.take().unwrap();
    lost.spec.nic_selector = Some(NicSelector { device_id: "1572".into(), ..selector });
    let mut world = World::new([lost]);
    assert_eq!(world.layout().unwrap(), [""; 0]);
    let expected = "lost: nicSelector.pfNames (ens1f0) matches no NIC; those that match nicSelector.deviceID (1572) have ens1f1";
    assert_eq!(world.findings(), [expected]);
}

#[test]
fn a_bad_range_fails_its_policy_alone_and_the_last_good_spec_stays() {
    let last_good = Some(policy("a", 0, "ens1f0", 4).spec);
    let mut world = World::new([
        PolicyRecord { last_good, ..policy("a", 0, "ens1f0#3", 8) },
        policy("b", 1, "ens1f1", 2),
        policy("new", 0, "ens1f1#x", 8),
    ]);
    assert_eq!(world.layout().unwrap(), ["ens1f1 2: b 0-1", "ens1f0 4: a 0-3"]);
}

#[test]
fn a_store_that_was_lost_resets_nothing() {
    let mut before = World::new([policy("a", 0, "ens1f0", 4)]);
    let layout = before.layout();
    let lost = |policies: &[PolicyRecord]| {
        let mut world = World::new(policies);
        world.node.spec.recorded = before.node.status.layout.clone();
        world
    };

    let mut unsynced = lost(&[]);
    unsynced.synced = false;
    assert_eq!(
        (unsynced.layout(), unsynced.node.status.membership()),
        (None, Membership::Unspecified)
    );
    let mut without_config = lost(&[]);
    without_config.config = None;
    assert_eq!(without_config.layout(), None);
    let mut unreported = lost(&[]);
    unreported.node.spec.reported = None;
    assert_eq!(unreported.layout(), layout);
    let mut mistyped = lost(&[policy("a", 0, "ens1f0#3", 4), policy("b", 0, "ens1f1", 2)]);
    assert_eq!(
        (mistyped.layout(), mistyped.node.status.device_plugin_config.as_str()),
        (layout, "")
    );
    assert_eq!(mistyped.findings()[0], "b: the node keeps its layout until policy a is corrected");
}

#[test]
fn a_node_follows_its_labels() {
    let mut world = World::new([policy("a", 0, "ens1f0", 4)]);
    world.policies[0].spec.node_selector = [("fast".into(), "yes".into())].into();
    assert_eq!(
        (world.layout().unwrap().len(), world.node.status.device_plugin_config.as_str()),
        (0, r#"{"resourceList":null}"#)
    );
    world.node.metadata.labels.insert("fast".into(), "yes".into());
    assert_eq!(world.layout().unwrap().len(), 1);
    world.node.metadata.labels.clear();
    assert_eq!((world.layout(), world.node.status.membership()), (None, Membership::Unmanaged));
}
