use rackwright_moc::wire::compute::Power;
use rackwright_proto::machine::v1::*;

use super::*;
use crate::ledger::Place;
use crate::plan::vm::plan;
use crate::record::VmRecord;

pub fn machine(name: &str) -> VmRecord {
    let spec = VirtualMachineSpec {
        resource_group: "group".into(),
        vnet_name: "net".into(),
        size: "Default".into(),
        image: Some(Image { name: "linux".into(), ..Image::default() }),
        bootstrap_data: b"#cloud-config".into(),
        ..VirtualMachineSpec::default()
    };
    VmRecord { metadata: metadata(name), spec: Proto(spec), ..VmRecord::default() }
}

fn place() -> Place {
    Place { name: "a".into(), group: "group".into(), ..Place::default() }
}

impl World {
    fn tend_until(&mut self, record: &mut VmRecord, most_calls: usize) {
        self.run(record, most_calls, |record, memory, moment| plan(record, None, memory, moment));
    }

    fn tend(&mut self, record: &mut VmRecord) -> (Phase, Reason) {
        self.tend_until(record, usize::MAX);
        let progress = record.status.progress.as_ref().unwrap();
        (progress.phase(), progress.reason())
    }

    fn delete(&mut self, record: &mut VmRecord) {
        record.metadata.delete_time = Some(self.now.into());
        assert_eq!(self.tend(record).0, Phase::Gone);
    }

    pub fn with_unmarked(parts: &[Part]) -> Self {
        let held = parts.iter().map(|it| ((*it, place().name_of(*it)), place().probe(*it)));
        Self { held: held.collect(), ..Self::new() }
    }
}

const WELL: (Phase, Reason) = (Phase::Provisioned, Reason::Unspecified);
pub const ALL: [Part; 3] = [Part::Nic, Part::Vm, Part::Disk];

#[test]
fn what_others_made_is_neither_used_nor_removed() {
    for parts in [&ALL[..], &[Part::Nic], &[Part::Vm], &[Part::Disk]] {
        let (mut world, mut record) = (World::with_unmarked(parts), machine("a"));
        assert_eq!(world.tend(&mut record), (Phase::Failed, Reason::Conflict), "{parts:?}");
        world.delete(&mut record);
        assert_eq!((world.parts().as_slice(), world.writes.len()), (parts, 0));
    }
}

#[test]
fn an_adopted_machine_is_only_read_until_it_is_deleted() {
    let (mut world, mut record) = (World::with_unmarked(&ALL), machine("a"));
    record.spec.handling = Some(Handling { adopt: true, ..Handling::default() });
    record.spec.size = "from another age".into();
    assert_eq!((world.tend(&mut record), world.writes.len()), (WELL, 0));
    world.delete(&mut record);
    assert_eq!(world.parts(), []);
}

#[test]
fn a_machine_that_ran_is_never_made_again() {
    let (mut world, mut record) = (World::new(), machine("a"));
    world.tend(&mut record);
    world.held.remove(&(Part::Vm, "a".into()));
    assert_eq!(world.tend(&mut record), (Phase::Failed, Reason::Vanished));
    assert_eq!(world.writes, ["create Nic", "create Vm"]);
}

#[test]
fn a_namesake_in_place_of_ours_is_not_removed() {
    let (mut world, mut record) = (World::new(), machine("a"));
    world.tend(&mut record);
    world.held = World::with_unmarked(&ALL).held;
    world.delete(&mut record);
    assert_eq!(world.parts(), ALL);
}

#[test]
fn the_state_follows_the_power() {
    let (mut world, mut record) = (World::new(), machine("a"));
    world.tend(&mut record);
    let states = [Power::Off, Power::Critical, Power::Running].map(|power| {
        let Some(Item::Vm(held)) = world.held.get_mut(&(Part::Vm, "a".into())) else { panic!() };
        held.set_power(power);
        world.tend(&mut record);
        record.status.state()
    });
    assert_eq!(states, [VmState::Updating, VmState::Failed, VmState::Succeeded]);
}

#[test]
fn a_failed_attempt_is_cleared_away_and_repeated_ever_more_slowly() {
    let (mut world, mut record) = (World { is_full: true, ..World::new() }, machine("a"));
    assert_eq!(world.tend(&mut record), (Phase::Failed, Reason::OutOfMemory));
    assert_eq!(record.status.state(), VmState::Failed);
    let attempts = world.writes.iter().filter(|it| *it == "create Vm").count();
    assert!((2..15).contains(&attempts), "{attempts}");
    world.is_full = false;
    assert_eq!((world.tend(&mut record), world.parts()), (WELL, ALL.into()));
}

#[test]
fn a_paused_machine_is_left_alone_even_when_deleted() {
    let (mut world, mut record) = (World::new(), machine("a"));
    world.tend(&mut record);
    record.spec.handling = Some(Handling { paused: true, ..Handling::default() });
    record.metadata.delete_time = Some(world.now.into());
    assert_eq!((world.tend(&mut record).1, world.parts()), (Reason::Paused, ALL.into()));
}

#[test]
fn the_disk_that_a_namesake_left_behind_is_not_removed() {
    let (mut world, mut record) = (World::new(), machine("a"));
    world.tend(&mut record);
    world.held = World::with_unmarked(&ALL).held;
    assert_eq!(world.tend(&mut record).1, Reason::Conflict);
    world.held = World::with_unmarked(&[Part::Disk]).held;
    world.delete(&mut record);
    assert_eq!(world.parts(), [Part::Disk]);
}

#[test]
fn a_failed_attempt_heals_after_the_loss_of_the_store() {
    let mut world = World { is_full: true, ..World::new() };
    world.tend_until(&mut machine("a"), 6);
    assert_eq!(world.parts(), ALL);
    (world.memory, world.is_full) = (Memory::default(), false);
    assert_eq!(world.tend(&mut machine("a")), WELL);
}
