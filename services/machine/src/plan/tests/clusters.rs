use rackwright_proto::machine::v1::*;

use super::*;
use crate::plan::cluster::{Surroundings, plan};
use crate::record::{ClusterRecord, phase};

pub fn cluster(name: &str) -> ClusterRecord {
    let spec = ClusterSpec {
        resource_group: "group".into(),
        location: "west".into(),
        vnet_name: "net".into(),
        ..ClusterSpec::default()
    };
    ClusterRecord { metadata: metadata(name), spec: Proto(spec), ..ClusterRecord::default() }
}

impl World {
    fn tend_among(&mut self, record: &mut ClusterRecord, others: &[&ClusterRecord]) -> Phase {
        let around = Surroundings { others: others.to_vec(), members: Vec::new() };
        self.run(record, usize::MAX, |record, memory, moment| {
            plan(record, &around, memory, moment)
        });
        phase(&record.status.progress)
    }

    fn delete_among(&mut self, record: &mut ClusterRecord, others: &[&ClusterRecord]) {
        record.metadata.delete_time = Some(self.now.into());
        assert_eq!(self.tend_among(record, others), Phase::Gone);
    }
}

#[test]
fn the_kubeconfig_is_kept_fresh() {
    let (mut world, mut record) = (World::new(), cluster("a"));
    for value in ["first", "second"] {
        record.spec.kubeconfig = value.into();
        world.tend_among(&mut record, &[]);
        let held = &world.held[&(Part::Kubeconf, "kubeconf".into())];
        assert!(matches!(held, Item::Kubeconf(it) if it.value == value && it.vault == "a"));
        assert!(record.status.kubeconfig_stored);
    }
}

#[test]
fn a_group_and_network_that_were_there_stay_even_if_adopted() {
    let (mut world, mut record) = (World::new(), cluster("a"));
    let (place, given) = (record.place(), [Part::Group, Part::Network]);
    world.held = given.map(|it| ((it, place.name_of(it)), place.probe(it))).into();
    record.spec.handling = Some(Handling { adopt: true, ..Handling::default() });
    world.tend_among(&mut record, &[]);
    world.delete_among(&mut record, &[]);
    assert_eq!(world.parts(), given);
    assert_eq!(record.status.left[1], "group group was not made for this cluster");
}

#[test]
fn a_group_with_somebody_elses_machine_stays() {
    let (mut world, mut record) = (World::new(), cluster("a"));
    world.tend_among(&mut record, &[]);
    world.held.insert((Part::Vm, "theirs".into()), record.place().probe(Part::Vm));
    world.delete_among(&mut record, &[]);
    assert_eq!(world.parts(), [Part::Group, Part::Vm]);
}

#[test]
fn the_last_cluster_to_go_removes_what_they_shared() {
    let (mut world, mut first, mut second) = (World::new(), cluster("a"), cluster("b"));
    world.tend_among(&mut first, &[]);
    world.tend_among(&mut second, &[&first]);
    world.delete_among(&mut first, &[&second]);
    assert_eq!(world.parts(), [Part::Group, Part::Network, Part::Vault]);
    world.delete_among(&mut second, &[]);
    assert_eq!(world.parts(), []);
}

#[test]
fn a_name_that_is_mended_in_time_leaves_nothing_behind() {
    let (mut world, mut record) = (World::new(), cluster("a"));
    let around = Surroundings { others: Vec::new(), members: Vec::new() };
    world.run(&mut record, 2, |record, memory, moment| plan(record, &around, memory, moment));
    record.spec.vnet_name = "mended".into();
    assert_eq!(world.tend_among(&mut record, &[]), Phase::Provisioned);
    let names: Vec<_> = world.held.keys().map(|key| key.1.as_str()).collect();
    assert_eq!(names, ["group", "mended", "a"]);
}

#[test]
fn a_network_that_fails_later_is_not_cleared_away() {
    let (mut world, mut record) = (World::new(), cluster("a"));
    world.tend_among(&mut record, &[]);
    let Some(Item::Network(held)) = world.held.get_mut(&(Part::Network, "net".into())) else {
        panic!()
    };
    let current = ProvisionState::ProvisionFailed.into();
    held.status_mut().provisioning = Some(Provisioning { current });
    assert_eq!(world.tend_among(&mut record, &[]), Phase::Failed);
    assert_eq!(world.writes, ["create Network", "create Group", "create Vault"]);
}

#[test]
fn a_namesake_of_the_network_in_another_group_is_no_sharer() {
    let (mut world, mut record, mut other) = (World::new(), cluster("a"), cluster("b"));
    other.spec.resource_group = "elsewhere".into();
    world.tend_among(&mut record, &[&other]);
    world.delete_among(&mut record, &[&other]);
    assert_eq!(world.parts(), []);
}
