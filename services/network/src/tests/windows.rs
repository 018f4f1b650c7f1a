//! From an agent's needs to claims and permits.

use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, DrainMode, Report};
use rackwright_proto::network::v1::{NodeReport, Progress};
use rackwright_store::{Known, Proto};

use super::{MINUTE, World, policy};
use crate::agents::Presence;
use crate::plan::Step;
use crate::record::Turn;

impl World {
    /// Returns the claim that is filed for an agent with this need.
    fn needing(progress: Progress) -> (Self, ClaimSpec) {
        let mut world = Self::new([policy("a", 0, "ens1f0", 4)]);
        world.plan();
        let [Step::FileClaim(spec)] = &world.report(progress)[..] else { panic!("no claim") };
        world.claim = Known::Present(ClaimSight {
            uid: "c".into(),
            spec: spec.clone().into(),
            state: ClaimState::Queued,
            ..Default::default()
        });
        (world, ClaimSpec::clone(spec))
    }

    /// The agent answers its latest orders.
    pub fn report(&mut self, progress: Progress) -> Vec<Step> {
        self.node.report = Some(Proto(NodeReport {
            interfaces: self.node.nics().to_vec(),
            layout_id: self.node.layout_id.clone(),
            permit_id: self.node.grant.as_ref().map(|it| it.id.clone()).unwrap_or_default(),
            progress: progress.into(),
            message: "why".into(),
            ..NodeReport::default()
        }));
        self.plan()
    }

    /// Returns the permit that follows, which alone must cause nothing but a renewal.
    pub fn turn(&mut self, state: ClaimState, reboots: u32) -> Option<Turn> {
        let Known::Present(claim) = &mut self.claim else { panic!("no claim") };
        (claim.state, claim.reboots) = (state, reboots);
        assert!(self.plan().iter().all(|step| matches!(step, Step::FileClaim(_))));
        self.node.grant.as_ref().map(|grant| grant.turn)
    }
}

pub fn told(report: Report, reboots: u32, message: &str) -> [Step; 1] {
    [Step::ReportClaim { report, reboots, message: message.into() }]
}

#[test]
fn a_change_of_virtual_functions_drains_only_their_pods() {
    let (mut world, claim) = World::needing(Progress::NeedsDrain);
    assert_eq!((claim.reboot, claim.pool_group.as_str()), (false, "sriov"));
    assert_eq!(claim.drain.unwrap().resource_name_patterns, [r"^openshift\.io/"]);
    assert_eq!(world.turn(ClaimState::Waiting, 0), None);
    assert_eq!(world.turn(ClaimState::Verifying, 0), Some(Turn::Apply));
    assert_eq!(world.report(Progress::Succeeded), told(Report::Verified, 0, ""));
    assert_eq!(world.turn(ClaimState::Waiting, 0), None);
}

#[test]
fn a_reboot_is_staged_and_what_does_not_take_fails_the_window_once() {
    let (mut world, claim) = World::needing(Progress::NeedsReboot);
    assert!(claim.reboot && claim.drain.unwrap().resource_name_patterns.is_empty());
    assert_eq!(world.turn(ClaimState::Working, 0), Some(Turn::Stage));
    assert_eq!(world.report(Progress::Staged), told(Report::Staged, 0, ""));
    assert_eq!(world.turn(ClaimState::Verifying, 1), Some(Turn::Finish));
    assert_eq!(world.report(Progress::Failed), told(Report::Failed, 1, "why"));
    world.claim = Known::Absent;
    world.now += 60 * MINUTE;
    assert_eq!(world.plan(), []);
}

#[test]
fn a_layout_that_changes_during_the_reboot_is_not_blamed_for_it() {
    let (mut world, _) = World::needing(Progress::NeedsReboot);
    world.turn(ClaimState::Working, 0);
    world.turn(ClaimState::Waiting, 1);
    world.policies[0].spec.num_vfs = 6;
    assert_eq!(world.turn(ClaimState::Verifying, 1), Some(Turn::Apply));
    assert_eq!(world.report(Progress::NeedsReboot), [Step::ReleaseClaim]);
}

#[test]
fn no_node_is_drained_for_a_need_or_an_agent_that_has_gone() {
    for state in [ClaimState::Queued, ClaimState::Waiting] {
        let (mut world, _) = World::needing(Progress::NeedsDrain);
        world.turn(state, 0);
        assert_eq!(world.report(Progress::Succeeded), [Step::ReleaseClaim]);
    }
    let (mut world, _) = World::needing(Progress::NeedsDrain);
    world.agent = Presence::Away(Some(world.now));
    world.now += 2 * MINUTE;
    assert_eq!(world.plan(), [Step::ReleaseClaim]);
}

#[test]
fn a_window_that_failed_is_asked_for_again_after_a_pause_but_a_denial_stands() {
    for (state, steps) in [(ClaimState::Failed, 1), (ClaimState::Denied, 0)] {
        let (mut world, _) = World::needing(Progress::NeedsDrain);
        world.claim =
            Known::Present(ClaimSight { state, message: "no".into(), ..Default::default() });
        assert_eq!(world.plan(), [Step::ReleaseClaim]);
        world.claim = Known::Absent;
        world.now += MINUTE;
        assert_eq!(world.plan(), []);
        assert!(world.node.status.activity.starts_with("needs a drain (why): no; waiting"));
        world.now += 5 * MINUTE;
        assert_eq!(world.plan().len(), steps);
    }
}

#[test]
fn without_drains_only_a_reboot_needs_a_claim() {
    let mut world = World::new([policy("a", 0, "ens1f0", 4)]);
    world.config.as_mut().unwrap().disable_drain = true;
    world.plan();
    assert_eq!(world.report(Progress::NeedsDrain), []);
    assert_eq!(world.node.grant.as_ref().unwrap().turn, Turn::Apply);
    let [Step::FileClaim(claim)] = &world.report(Progress::NeedsReboot)[..] else {
        panic!("no claim")
    };
    assert_eq!(claim.drain.as_ref().unwrap().mode(), DrainMode::Skip);
}

#[test]
fn a_permit_lasts_only_while_its_window_is_known_to_and_never_for_good() {
    let (mut world, _) = World::needing(Progress::NeedsDrain);
    world.turn(ClaimState::Verifying, 0);
    let claim = std::mem::replace(&mut world.claim, Known::Unknown);
    world.plan();
    assert!(world.node.grant.is_none());

    world.claim = claim;
    world.report(Progress::Working);
    world.now += 30 * MINUTE;
    assert_eq!(
        world.plan(),
        told(Report::Failed, 0, "the agent has not finished within 30 minutes")
    );
    world.claim = Known::Absent;
    world.now += 60 * MINUTE;
    assert_eq!(world.report(Progress::NeedsDrain), []);
}
