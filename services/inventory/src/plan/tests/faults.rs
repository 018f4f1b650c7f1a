//! Every workflow of a host, with faults at each of its steps.

use std::fmt::Debug;

use rackwright_bmc::Reset;
use rackwright_faults::{self as faults, Cached, Effect, Fault, Point, Trial, Workflow};
use rackwright_proto::hardware::v1::{HardwareRaidVolume, Raid};
use rackwright_proto::inventory::v1::HostState::{self, *};
use rackwright_proto::inventory::v1::{
    BootMode, GateState, HostSpec, Image, Occasion, OperationalStatus, Reboot,
};
use rackwright_proto::maintenance::v1::RebootStep;
use rackwright_store::Key;

use super::gates::{self, gate};
use super::machine::MEDIUM;
use super::peers::{OUTAGE, RESTORE};
use super::raid::{hardware_raid, mirror};
use super::windows::{done, order, told};
use super::world::{EVERY_PATH, IPMI, IPXE, MINUTE, VIRTUAL_MEDIA, World, image, live_iso};
use crate::maintenance::Order;
use crate::record::{Stage, Turn};
use crate::turns::Turns;

/// A world after its story, and what of it must be as in an undisturbed run.
struct Told<E> {
    world: World,
    end: fn(&World) -> E,
}

impl<E: PartialEq + Debug> faults::World for Told<E> {
    type End = E;

    fn rest(&mut self) {
        self.world.rest();
    }

    fn end(&self) -> E {
        (self.end)(&self.world)
    }
}

#[derive(Debug, PartialEq)]
struct End {
    state: HostState,
    error: String,
    image: Option<Image>,
    raid: Option<Raid>,
    volumes: Vec<HardwareRaidVolume>,
    is_on: bool,
    is_shown_on: bool,
    booted: Option<String>,
    media: Option<String>,
    on_network: Option<String>,
    data_images: Vec<String>,
    system_boots: u32,
    disk_tasks: u32,
}

impl End {
    fn of(World { host, machine, .. }: &World) -> Self {
        let without_token = |url: &Option<String>| {
            url.as_deref().map(|url| if url.starts_with(MEDIUM) { MEDIUM } else { url }.into())
        };
        Self {
            state: host.status.state(),
            error: host.status.error_message.clone(),
            image: host.status.image.clone(),
            raid: host.status.raid.clone(),
            volumes: machine.raid.volumes.clone(),
            is_on: machine.on,
            is_shown_on: host.status.powered_on,
            booted: without_token(&machine.booted),
            media: without_token(&machine.media),
            on_network: without_token(&machine.on_network),
            data_images: machine.data_images.clone(),
            system_boots: machine.system_boots,
            disk_tasks: machine.disk_tasks,
        }
    }

    /// For a reboot that is done at most once. Its effect is counted all the same.
    fn but_for_boots(world: &World) -> Self {
        Self { system_boots: 0, ..Self::of(world) }
    }
}

impl World {
    fn in_trial(&self, trial: &Trial) -> Self {
        let mut world = self.clone();
        world.machine.trial = trial.clone();
        world
    }

    #[track_caller]
    fn reach(&mut self, is_met: impl Fn(&Self) -> bool) {
        let state = self.run_until(48 * 60 * MINUTE, &is_met);
        assert!(is_met(self), "it is stuck in {state:?}: {} {}", self.activity(), self.error());
    }

    #[track_caller]
    fn reach_state(&mut self, state: HostState) {
        self.reach(|world| world.host.status.state() == state);
    }

    /// Past the longest back-off, poll and renewal.
    fn rest(&mut self) {
        // A failure that the story left behind must begin its back-off before the leap.
        self.plan_once();
        self.facts.now += 15 * MINUTE;
        self.run(MINUTE / 2);
    }

    fn awaits_retry(&self) -> bool {
        self.activity() == "waiting for rackwright retry"
    }
}

/// Each schedule plays with a copy of `setting`, which is made only once.
fn workflow<E: PartialEq + Debug>(
    name: &str,
    setting: World,
    end: fn(&World) -> E,
    play: impl Fn(&mut World),
) -> Workflow<impl Fn(&Trial) -> Told<E>> {
    let scheme = setting.host.address().split(':').next().unwrap();
    Workflow::new(format!("inventory: {name}, by {scheme}"), move |trial: &Trial| {
        let mut world = setting.in_trial(trial);
        trial.begin();
        play(&mut world);
        Told { world, end }
    })
}

fn reboot(id: &str) -> Vec<Reboot> {
    vec![Reboot { id: id.into(), ..Reboot::default() }]
}

fn running(mut world: World) -> World {
    world.machine.on = true;
    world
}

fn available(mut world: World) -> World {
    assert_eq!(world.run(MINUTE), Available);
    world
}

fn without_power_offs(world: World) -> World {
    running(world).with(|spec| spec.disable_power_off = true)
}

#[test]
fn enrolment_without_an_agent() {
    let mut setting = World::new();
    setting.boot_image = false;
    workflow("enrol, inspect and power on", setting, End::of, |world| {
        world.reach(|world| world.host.status.state() == Available && world.machine.on);
        assert_eq!(world.hostname(), "from the BMC");
    })
    .check();
}

#[test]
fn provisioning() {
    for address in EVERY_PATH {
        let mut setting = running(World::at(address)).with(|spec| spec.image = image("one"));
        if address != IPMI {
            setting.change(|spec| spec.set_boot_mode(BootMode::UefiSecureBoot));
        }
        workflow("enrol, inspect and provision", setting, End::of, |world| {
            world.reach_state(Provisioned);
            let machine = &world.machine;
            assert_eq!((machine.writes, machine.boots, machine.system_boots), (1, 2, 1));
            assert_eq!(machine.booted_securely, address != IPMI);
        })
        .check();
    }
}

#[test]
fn reprovisioning() {
    let setting = World::provisioned().with(|spec| spec.image = image("two"));
    workflow("reprovision", setting, End::of, |world| {
        world.reach(|world| world.host.status.image == image("two"));
        assert_eq!((world.machine.cleans, world.machine.writes), (1, 2));
    })
    .also(Point::Wait, OUTAGE)
    .also(Point::Call, OUTAGE)
    .check();
}

#[test]
fn provisioning_without_power_offs() {
    for address in EVERY_PATH {
        let mut setting = without_power_offs(World::at(address));
        setting.change(|spec| spec.image = image("one"));
        workflow("provision without a power-off", setting, End::of, |world| {
            world.reach_state(Provisioned);
            let machine = &world.machine;
            assert!(machine.resets.iter().all(|reset| *reset == Reset::HardRestart));
            assert_eq!((machine.writes, machine.boots_since_write, &machine.booted), (1, 1, &None));
        })
        // No BMC shows whether a restart has happened. The one that boots the agent is
        // sent again, since to find out would take the whole boot timeout.
        .tolerate(Effect::Reboot, &[Fault::LostReply])
        .check();
    }
}

#[test]
fn a_live_iso() {
    for address in EVERY_PATH {
        let setting = available(World::at(address)).with(|spec| spec.image = live_iso());
        workflow("boot a live ISO", setting, End::of, |world| {
            world.reach_state(Provisioned);
            assert_eq!(world.machine.booted, live_iso().map(|iso| iso.url));
        })
        .check();
    }
}

#[test]
fn deletion() {
    for address in EVERY_PATH {
        workflow("clean and delete", World::at(address).installed(), End::of, |world| {
            world.delete();
            world.reach(|world| world.host.status.released);
            let machine = &world.machine;
            assert_eq!((machine.cleans, machine.on), (1, false));
            assert_eq!([&machine.media, &machine.on_network], [&None; 2]);
        })
        .check();
    }
}

#[test]
fn raid() {
    for (name, at_boot) in [("build RAID volumes", false), ("build RAID volumes at boots", true)] {
        let mut setting = World::new();
        (setting.machine.raid.volumes, setting.machine.raid.waits_for_boot) =
            (vec![mirror("old")], at_boot);
        let setting = available(setting).with(|spec| spec.raid = hardware_raid([mirror("new")]));
        workflow(name, setting, End::of, |world| {
            world.reach_state(Preparing);
            world.reach_state(Available);
            let (raid, status) = (&world.machine.raid, &world.host.status);
            assert_eq!((&raid.volumes, raid.writes), (&vec![mirror("new")], 2));
            assert_eq!(status.raid, world.host.spec.raid);
            assert_eq!(status.hardware.as_ref().unwrap().disks[0].name, "new");
        })
        .check();
    }
}

#[test]
fn a_failing_disk() {
    let mut setting = available(World::new()).with(|spec| spec.image = image("one"));
    (setting.machine.fails_writes, setting.facts.deploy_limit) = (true, 2.try_into().ok());
    workflow("give up on a failing disk", setting, End::of, |world| {
        world.reach(|world| world.error().starts_with("gave up"));
        world.trial().uses("the limit of failed deploys", world.machine.disk_tasks as usize, 2);
    })
    .check();
}

#[test]
fn a_data_image() {
    let swap = |url: &'static str| {
        move |spec: &mut HostSpec| (spec.data_image_url, spec.reboots) = (url.into(), reboot(url))
    };
    let mut setting = World::provisioned().with(swap("http://192.0.2.2/old.iso"));
    setting.run(MINUTE);
    workflow("swap the data image", setting, End::of, |world| {
        world.change(swap("http://192.0.2.2/new.iso"));
        world.reach(|world| world.machine.boots == 4);
        assert_eq!(world.machine.data_at_boot, ["http://192.0.2.2/new.iso"]);
    })
    .check();
}

fn reboot_once(world: &mut World) {
    world.change(|spec| spec.reboots = reboot("once"));
    world.reach(|world| world.host.status.completed_reboots == ["once"]);
    world.reach(|world| world.machine.on && world.host.status.powered_on);
}

#[test]
fn a_reboot() {
    for address in [VIRTUAL_MEDIA, IPMI] {
        workflow("reboot", World::at(address).installed(), End::of, reboot_once).check();
    }
}

#[test]
fn a_reboot_that_cannot_be_traced_is_done_at_most_once() {
    let setting = without_power_offs(World::new()).installed();
    workflow("restart", setting, End::but_for_boots, reboot_once).check();
    workflow("reboot, and lose the store", World::provisioned(), End::but_for_boots, reboot_once)
        .also(Point::Call, Fault::LostStore)
        .also(Point::Read, Fault::LostStore)
        .check();
}

#[test]
fn a_windows_reboot() {
    workflow("reboot for a window", World::provisioned(), End::of, |world| {
        for step in [RebootStep::PowerOff, RebootStep::PowerOn] {
            world.order = order(step);
            world.reach(|world| done(world) == Some(step));
            assert_eq!(world.machine.on, step == RebootStep::PowerOn);
        }
        world.order = Order::Nothing;
        world.run(MINUTE);
        assert_eq!((world.machine.boots, told(world).disruption), (3, None));
    })
    .also(Point::Call, Fault::LostStore)
    .also(Point::Read, Fault::LostStore)
    .check();
}

#[test]
fn fencing() {
    let fence = Reboot { id: "fence".into(), hold: true, hard: true, force: false };
    workflow("fence", World::provisioned(), End::of, |world| {
        world.change(|spec| spec.reboots = vec![fence.clone()]);
        world.reach(|world| !world.host.status.powered_on);
        world.run_until(2 * MINUTE, |world| world.machine.on);
        assert!(!world.machine.on, "it runs, and was said to be off");
        world.change(|spec| spec.reboots.clear());
        world.reach(|world| world.machine.on);
    })
    .also(Point::Call, Fault::LostStore)
    .also(Point::Wait, Fault::LostStore)
    .check();
}

#[test]
fn a_power_cut_that_the_bmc_tells_of() {
    let mut setting = World::provisioned();
    setting.facts.listening = true;
    workflow("undo a power cut", setting, End::of, |world| {
        world.machine.cut_power();
        if world.trial().at(Point::Event, "the BMC's event").is_none() {
            world.facts.prompted = Some(world.facts.now);
        }
        world.reach(|world| world.machine.on);
    })
    .check();
}

#[test]
fn a_hold_before_a_power_on() {
    let mut setting = gates::kept(World::provisioned());
    gates::reboot(&mut setting, false, false);
    assert_eq!((setting.machine.on, gate(&setting).occasion()), (false, Occasion::PowerOn));
    workflow("boot twice for a keeper", setting, End::of, |world| {
        for boot in ["one", "two"] {
            gates::hold(world, Occasion::PowerOn, boot);
            world.reach(|world| gate(world).booted_id == boot);
        }
        assert_eq!(world.host.status.operational_status(), OperationalStatus::Servicing);
        assert_eq!(told(world).disruption.unwrap().end_time, None);
        gates::pass(world);
        assert_eq!(world.machine.boots, 4);
    })
    .check();
}

#[test]
fn a_hold_before_provisioning() {
    let mut setting = gates::kept(World::new()).with(|spec| spec.image = image("one"));
    assert_eq!(setting.run(MINUTE), Preparing);
    workflow("hold a host before it is provisioned", setting, End::of, |world| {
        gates::hold(world, Occasion::Preparing, "one");
        world.reach(|world| gate(world).booted_id == "one");
        assert_eq!((world.machine.boots, &world.machine.booted), (2, &None));
        gates::pass(world);
        world.reach(|world| gate(world).state() == GateState::Asked);
        assert_eq!(world.machine.disk_tasks, 0);
        gates::pass(world);
        world.reach_state(Provisioned);
    })
    .check();
}

#[test]
fn a_provisioned_host_is_left_alone() {
    for address in EVERY_PATH {
        let mut setting = World::at(address).with(|spec| spec.image = image("one"));
        setting.reach(|world| {
            world.host.work.job.as_ref().is_some_and(|it| it.stage == Stage::RunTask)
                && world.host.work.dirty
        });
        setting.backup = Some(setting.host.clone());
        let mut setting = setting.installed();
        setting.machine.bmc_writes = 0;
        let end = |world: &World| (End::of(world), world.machine.bmc_writes);
        workflow("adopt a provisioned host", setting, end, |world| {
            world.suffer(Fault::LostStore);
            world.run(2 * MINUTE);
            assert_eq!(world.machine.bmc_writes, 0);
        })
        .also(Point::Wait, Fault::LostStore)
        .also(Point::Wait, RESTORE)
        .also(Point::Read, RESTORE)
        .check();
    }
}

/// The user looks at the server, and has only that done again which has not begun.
#[test]
fn a_lost_store() {
    let stories = [
        ("provision", World::new().with(|spec| spec.image = image("one")), Provisioned),
        ("deprovision", World::provisioned().with(|spec| spec.image = None), Available),
    ];
    for (name, mut setting, goal) in stories {
        setting.erratic_power = Some(Cached::default());
        let before = setting.machine.disk_tasks;
        let end = |world: &World| world.machine.disk_tasks;
        workflow(&format!("{name}, and lose the store"), setting, end, |world| {
            loop {
                world.reach(|world| world.host.status.state() == goal || world.awaits_retry());
                if world.machine.disk_tasks > before {
                    break;
                }
                assert!(world.awaits_retry(), "its disks were never touched");
                world.retry();
                world.reach(|world| !world.awaits_retry());
            }
        })
        .also(Point::Call, Fault::LostStore)
        .also(Point::Wait, Fault::LostStore)
        // The agent's token goes with the store, and a false power state hides a boot or costs one.
        .tolerate(Effect::Reboot, &[Fault::LostStore, Fault::StaleRead])
        .check();
    }
}

struct Fleet(Vec<World>);

impl faults::World for Fleet {
    type End = Vec<End>;

    fn rest(&mut self) {
        self.0.iter_mut().for_each(World::rest);
    }

    fn end(&self) -> Vec<End> {
        self.0.iter().map(End::of).collect()
    }
}

#[test]
fn turns_on_the_provisioning_network() {
    let key = |index: usize| Key::new("rack", &index.to_string());
    let restore = |fleet: &[World]| {
        let saved = fleet.iter().enumerate().map(|(index, it)| (key(index), it.host.turn()));
        Turns::new(1.try_into().unwrap(), saved)
    };
    let mut setting = World::at(IPXE).with(|spec| spec.online = false);
    setting.facts.has_turn = false;
    setting.run(MINUTE);
    Workflow::new("inventory: take turns to boot from the network", |trial: &Trial| {
        let mut fleet = vec![setting.in_trial(trial); 2];
        let mut turns = restore(&fleet);
        trial.begin();
        for index in (0..fleet.len()).cycle().take(1000) {
            let world = &mut fleet[index];
            let (turn, restarts, state) =
                (world.host.turn(), world.restarts, world.host.status.state());
            world.facts.has_turn = turns.is_granted(&key(index));
            // A host that waits is woken only by its turn.
            if state == Available || matches!(turn, Turn::Wanted { .. }) && !world.facts.has_turn {
                continue;
            }
            world.run_until(MINUTE, |world| {
                (world.host.turn(), world.restarts, world.host.status.state())
                    != (turn, restarts, state)
            });
            turns.note(&key(index), world.host.turn());
            if world.restarts != restarts {
                fleet[1 - index].crash();
                turns = restore(&fleet);
            }
            let holders = fleet.iter().filter(|it| it.host.turn() == Turn::Held);
            trial.uses("the provisioning limit", holders.count(), 1);
        }
        assert!(fleet.iter().all(|world| world.host.status.state() == Available));
        Fleet(fleet)
    })
    .check();
}
