use rackwright_proto::machine::v1::*;

use super::machines::machine;
use super::metadata;
use crate::ledger::Place;
use crate::plan::replicas::{Change, Roster};
use crate::record::{BalancerRecord, VmRecord};

fn replica(name: &str, version: &str, state: VmState) -> VmRecord {
    let mut record = machine(name);
    record.spec.image.get_or_insert_default().version = version.into();
    record.status.set_state(state);
    record.status.provisioned = state == VmState::Succeeded;
    record
}

/// Of a load balancer that asks for version 2.
fn change(desired: u32, replicas: &[VmRecord], serving: usize) -> Change {
    let mut balancer = BalancerRecord { metadata: metadata("lb"), ..BalancerRecord::default() };
    let like = replica("", "2", VmState::Succeeded).spec;
    (balancer.spec.size, balancer.spec.image) = (like.size.clone(), like.image.clone());
    balancer.spec.replicas = Some(desired);
    Roster::new(&balancer, &Place::default(), &Vec::from_iter(replicas)).change(serving)
}

fn added(change: Change) -> Vec<String> {
    let Change::Add(replicas, _) = change else { panic!("{change:?}") };
    replicas.into_iter().map(|it| it.name).collect()
}

#[test]
fn an_order_that_is_repeated_names_the_same_replicas() {
    let names = added(change(2, &[], 0));
    assert!(names.iter().all(|it| it.len() == "lb-12345".len()) && names[0] != names[1]);
    assert_eq!(added(change(2, &[replica(&names[0], "2", VmState::Creating)], 0)), names[1..]);
}

#[test]
fn an_old_replica_goes_only_once_a_spare_serves() {
    let old = replica("old", "1", VmState::Succeeded);
    assert_eq!(added(change(1, std::slice::from_ref(&old), 1)).len(), 1);
    let with_spare =
        |state, serving| change(1, &[replica("new", "2", state), old.clone()], serving);
    for state in [VmState::Unspecified, VmState::Creating, VmState::Failed, VmState::Succeeded] {
        assert_eq!(with_spare(state, 1), Change::Wait(Reason::Upgrading), "{state:?}");
    }
    let retired = Change::Retire { name: "old".into(), is_outdated: true };
    assert_eq!(with_spare(VmState::Succeeded, 2), retired);
}

#[test]
fn scaling_down_takes_one_that_does_not_serve_first() {
    let replicas = [replica("a", "2", VmState::Succeeded), replica("b", "2", VmState::Creating)];
    assert_eq!(change(1, &replicas, 1), Change::Remove(vec!["b".into()], Reason::ScalingDown));
}

#[test]
fn one_that_has_not_been_looked_at_is_not_taken_for_dead() {
    let replicas = [replica("a", "1", VmState::Unspecified), replica("b", "2", VmState::Succeeded)];
    assert_eq!(change(1, &replicas, 1), Change::Wait(Reason::Upgrading));
}

#[test]
fn a_failed_replica_is_replaced_once_the_spec_is_mended() {
    let mut failed = [replica("a", "2", VmState::Failed)];
    assert_eq!(change(1, &failed, 0), Change::None);
    failed[0].spec.size = "Standard_NC96_H100".into();
    assert_eq!(change(1, &failed, 0), Change::Remove(vec!["a".into()], Reason::ScalingDown));
}

#[test]
fn one_that_has_run_and_is_said_to_have_failed_may_still_serve() {
    let mut replicas = [replica("a", "1", VmState::Failed), replica("b", "2", VmState::Creating)];
    replicas[0].status.provisioned = true;
    assert_eq!(change(1, &replicas, 0), Change::Wait(Reason::Upgrading));
}
