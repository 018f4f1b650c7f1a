//! Held policies, and the assignments that release them.

use rackwright_claims::ClaimSight;
use rackwright_proto::change::v1::AssignmentState::{self, *};
use rackwright_proto::change::v1::{AssignmentStatus, Disruption, Held};
use rackwright_proto::maintenance::v1::{ClaimState, Report};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{AssignmentSpec, NodePolicySpec, Progress};
use rackwright_store::{Known, Proto};

use super::windows::told;
use super::{MINUTE, World, policy};
use crate::agents::Presence;
use crate::assignments;
use crate::holds::Had;
use crate::plan::Step;
use crate::record::{AssignmentRecord, Turn};

const OLD: [&str; 1] = ["ens1f0 4: a 0-3"];
const NEW: [&str; 1] = ["ens1f0 8: a 0-7"];

impl World {
    /// Policy a is in effect, with four virtual functions.
    pub fn settled() -> Self {
        let mut world = Self::new([policy("a", 0, "ens1f0", 4)]);
        world.node.metadata.create_time = Some(world.now.into());
        world.node.spec.reported.as_mut().unwrap().interfaces[0].num_vfs = 4;
        world.plan();
        world.report(Progress::Succeeded);
        world.now += MINUTE;
        world
    }

    /// Its edit to eight is held.
    fn holding() -> Self {
        let mut world = Self::settled();
        world.hold("a", |spec| spec.num_vfs = 8);
        world
    }

    /// The node is released, and its claim queued.
    fn claiming(need: Progress) -> Self {
        let mut world = Self::holding();
        assert_eq!(world.assign("a"), Unspecified);
        let [Step::FileClaim(spec)] = &world.report(need)[..] else { panic!("no claim") };
        assert_eq!(world.state(), Unspecified);
        let (uid, spec, state) = ("c".into(), spec.clone().into(), ClaimState::Queued);
        world.claim = Known::Present(ClaimSight { uid, spec, state, ..Default::default() });
        assert_eq!(world.state(), Claimed);
        world
    }

    /// Edits a policy, or makes one for the second NIC, and puts it under the rollout r.
    pub fn hold(&mut self, name: &str, edit: impl FnOnce(&mut NodePolicySpec)) {
        let at = self.policies.iter().position(|it| it.metadata.name == name);
        let current = at.map(|at| self.policies.remove(at));
        let start = current.clone().unwrap_or_else(|| policy(name, 5, "ens1f1", 2));
        let mut spec = NodePolicySpec { rollout: "r".into(), ..start.spec.0 };
        edit(&mut spec);
        let next = self.rulebook().successor(current.as_ref(), start.metadata.0, spec, self.now);
        self.policies.push(next);
    }

    fn assign(&mut self, name: &str) -> AssignmentState {
        self.take_assignment(name, uuid::Uuid::new_v4().as_u128());
        self.state()
    }

    pub fn take_assignment(&mut self, name: &str, uid: u128) {
        let digest = self.rulebook().digest_of(name).unwrap();
        let metadata = Metadata {
            uid: uid.to_string(),
            generation: 1,
            create_time: Some(self.now.into()),
            ..Metadata::default()
        };
        let policies = vec![Held { name: name.into(), digest }];
        self.assignment = Some(AssignmentRecord {
            metadata: Proto(metadata),
            spec: Proto(AssignmentSpec { rollout: "r".into(), policies }),
            ..Default::default()
        });
    }

    fn status(&mut self) -> AssignmentStatus {
        self.plan();
        assignments::status(self.assignment.as_ref().unwrap(), Some(&self.node), &self.rulebook())
    }

    fn state(&mut self) -> AssignmentState {
        self.status().state()
    }

    fn end_claim(&mut self, state: ClaimState, message: &str) {
        let Known::Present(claim) = &mut self.claim else { panic!("no claim") };
        (claim.state, claim.message) = (state, message.into());
        assert_eq!(self.plan(), [Step::ReleaseClaim]);
        self.claim = Known::Absent;
    }

    fn after_losing_the_store(&mut self) -> Self {
        self.plan();
        self.as_the_gateway_has_it()
    }

    pub fn as_the_gateway_has_it(&self) -> Self {
        let mut world = Self::new(self.policies.clone());
        world.now = self.now + MINUTE;
        for hold in world.policies.iter_mut().flat_map(|it| &mut it.hold) {
            (hold.since, hold.before) = (world.now, Had::Unknown);
        }
        world.node.metadata.create_time = Some((world.now + MINUTE).into());
        world.node.came_before_sync = true;
        let layout = self.node.status.layout.clone();
        world.node.spec.recorded = layout.filter(|it| !it.interfaces.is_empty());
        world
    }
}

#[test]
fn a_held_edit_changes_nothing_while_other_policies_take_effect() {
    let edits: [fn(&mut NodePolicySpec); 3] = [
        |spec| spec.num_vfs = 8,
        |spec| spec.need_vhost_net = true,
        |spec| spec.node_selector = [("fast".into(), "yes".into())].into(),
    ];
    for edit in edits {
        let mut world = World::settled();
        let before = world.node.layout_id.clone();
        world.hold("a", edit);
        world.hold("new", |_| {});
        assert_eq!(world.layout().unwrap(), OLD);
        assert_eq!(world.node.layout_id, before, "which covers the device plugin's file");
        assert_eq!(world.findings()[0], "a: the node waits for rollout r");
        world.policies.push(policy("free", 9, "ens1f1", 6));
        assert_eq!(world.layout().unwrap(), ["ens1f1 6: free 0-5", OLD[0]]);
    }
}

#[test]
fn the_annotation_alone_holds_nothing_and_its_removal_counts_at_once() {
    let mut world = World::settled();
    assert!(world.node.holds.is_none());
    world.hold("a", |_| {});
    assert_eq!(world.assign("a"), Done);
    assert_eq!(world.findings(), [""; 0]);

    world.assignment = None;
    world.hold("a", |spec| spec.num_vfs = 8);
    assert_eq!(world.layout().unwrap(), OLD);
    world.hold("a", |spec| spec.rollout.clear());
    assert_eq!(world.layout().unwrap(), NEW);
    assert!(world.node.holds.is_none());
}

#[test]
fn a_released_node_is_changed_after_anothers_reboot_and_keeps_that_until_the_next_release() {
    let mut world = World::claiming(Progress::NeedsDrain);
    let status = world.status();
    assert_eq!((status.disruption(), status.observed_generation), (Disruption::PartialDrain, 1));
    assert_eq!(status.claim_owners, ["network"]);

    world.turn(ClaimState::Waiting, 0);
    world.agent = Presence::Away(Some(world.now));
    world.now += 10 * MINUTE;
    assert_eq!((world.turn(ClaimState::Waiting, 1), world.state()), (None, Working));
    world.agent = Presence::Connected;
    assert_eq!(world.turn(ClaimState::Verifying, 1), Some(Turn::Apply));
    assert_eq!(world.report(Progress::Succeeded), told(Report::Verified, 1, ""));
    assert_eq!(world.state(), Done);
    world.end_claim(ClaimState::Failed, "another's work failed");
    assert_eq!(world.state(), Done);

    world.assignment = None;
    assert_eq!(world.layout().unwrap(), NEW);
    world.hold("a", |spec| spec.num_vfs = 16);
    assert_eq!(world.layout().unwrap(), NEW);
}

#[test]
fn a_claim_expects_the_rollouts_for_as_long_as_there_is_an_assignment() {
    let expected = |steps: Vec<Step>| match &steps[..] {
        [Step::FileClaim(spec)] => spec.expected_owners.clone(),
        steps => panic!("no claim: {steps:?}"),
    };
    let mut lost = World::claiming(Progress::NeedsDrain);
    (lost.claim, lost.now) = (Known::Absent, lost.now + MINUTE);
    assert_eq!(expected(lost.plan()), ["rollout/r"]);

    // What the agent still needs once the assignment is gone waits for no rollout.
    let mut queued = World::claiming(Progress::NeedsDrain);
    queued.assignment = None;
    queued.plan();
    assert_eq!(expected(queued.report(Progress::NeedsDrain)), [""; 0]);

    // A claim in a window cannot change.
    let mut open = World::claiming(Progress::NeedsDrain);
    open.turn(ClaimState::Verifying, 0);
    (open.assignment, open.now) = (None, open.now + 5 * MINUTE);
    assert_eq!(expected(open.plan()), ["rollout/r"]);
}

#[test]
fn a_need_for_a_reboot_is_passed_on() {
    assert_eq!(World::claiming(Progress::NeedsReboot).status().disruption(), Disruption::Reboot);
}

#[test]
fn an_assignment_that_goes_before_the_work_gives_the_old_layout_back() {
    let mut world = World::claiming(Progress::NeedsDrain);
    world.assignment = None;
    assert_eq!(world.layout().unwrap(), OLD);
    assert_eq!(world.report(Progress::Succeeded), [Step::ReleaseClaim]);
}

#[test]
fn work_that_is_under_way_is_not_taken_back() {
    let mut staged = World::claiming(Progress::NeedsReboot);
    staged.turn(ClaimState::Working, 0);
    staged.report(Progress::Staged);
    staged.assignment = None;
    assert_eq!(staged.layout().unwrap(), NEW);

    for (answer, layout) in [(Progress::Succeeded, NEW), (Progress::NeedsDrain, OLD)] {
        let mut unanswered = World::holding();
        unanswered.assign("a");
        unanswered.assignment = None;
        assert_eq!(unanswered.layout().unwrap(), NEW);
        assert_eq!(unanswered.report(answer), []);
        assert_eq!(unanswered.layout().unwrap(), layout);
    }
}

#[test]
fn only_a_report_on_the_new_layout_over_the_present_connection_is_done() {
    let mut world = World::holding();
    assert_eq!(world.assign("a"), Unspecified);
    world.report(Progress::Succeeded);
    assert_eq!(world.state(), Done);
    world.has_reported = false;
    assert_eq!(world.state(), Unspecified);
}

#[test]
fn without_drains_the_change_is_made_at_the_release() {
    let mut world = World::holding();
    world.config.as_mut().unwrap().disable_drain = true;
    assert_eq!(world.layout().unwrap(), OLD);
    world.assign("a");
    assert_eq!(world.report(Progress::NeedsDrain), []);
    world.report(Progress::Succeeded);
    assert_eq!(world.state(), Done);
}

#[test]
fn what_cannot_be_done_is_refused_with_nothing_begun() {
    let refusal = |world: &mut World| {
        let status = world.status();
        assert_eq!(status.state(), Refused);
        assert_eq!(world.layout().unwrap(), OLD);
        status.message
    };
    let mut too_many = World::settled();
    too_many.hold("a", |spec| spec.num_vfs = 65);
    too_many.assign("a");
    assert_eq!(refusal(&mut too_many), "ens1f0 can have 64 virtual functions, not 65");

    let mut foreign = World::holding();
    foreign.hold("a", |spec| spec.rollout = "other".into());
    foreign.assign("a");
    assert_eq!(refusal(&mut foreign), "policy a is held for rollout other, not r");

    let mut absent = World::holding();
    absent.agent = Presence::Away(None);
    assert_eq!(absent.assign("a"), Unspecified);
    let mut outdated = World::holding();
    outdated.assignment = absent.assignment.clone();
    outdated.hold("a", |spec| spec.num_vfs = 16);
    assert_eq!(refusal(&mut outdated), "policy a has changed");
    absent.now += MINUTE;
    assert_eq!(refusal(&mut absent), "its agent is not connected");

    let mut left = World::claiming(Progress::NeedsDrain);
    left.agent = Presence::Away(Some(left.now));
    left.now += MINUTE;
    assert_eq!(refusal(&mut left), "its agent is not connected");
}

#[test]
fn a_node_that_the_policies_pass_by_is_done_even_without_an_agent() {
    let mut unselected = World::settled();
    unselected.agent = Presence::Away(None);
    unselected.hold("new", |spec| spec.node_selector = [("fast".into(), "yes".into())].into());
    assert_eq!(unselected.assign("new"), Done);
    unselected.node.metadata.labels.insert("fast".into(), "yes".into());
    assert_eq!(unselected.layout().unwrap().len(), 2, "its rollout may be long over");

    let mut unmanaged = World::holding();
    unmanaged.node.metadata.labels.clear();
    assert_eq!(unmanaged.assign("a"), Done);
}

#[test]
fn a_window_that_fails_is_not_asked_for_again() {
    let mut world = World::claiming(Progress::NeedsDrain);
    world.end_claim(ClaimState::Failed, "the drain timed out");
    world.now += 60 * MINUTE;
    assert_eq!(world.plan(), []);
    assert_eq!((world.state(), world.status().message.as_str()), (Failed, "the drain timed out"));
    assert_eq!(world.layout().unwrap(), OLD);
}

#[test]
fn a_change_that_failed_is_tried_again_only_under_a_new_assignment() {
    let mut world = World::claiming(Progress::NeedsDrain);
    world.turn(ClaimState::Verifying, 0);
    assert_eq!((world.report(Progress::Failed), world.state()), (vec![], Failed));
    world.now += MINUTE;
    assert_eq!(world.plan(), told(Report::Failed, 0, "why"));
    world.end_claim(ClaimState::Failed, "why");
    world.now += 60 * MINUTE;
    assert_eq!(world.report(Progress::NeedsDrain), []);

    world.report(Progress::Failed);
    let failed = world.node.layout_id.clone();
    assert_eq!(world.assign("a"), Unspecified);
    assert_ne!(world.node.layout_id, failed, "or the agent would not try");
    assert!(matches!(world.report(Progress::NeedsDrain)[..], [Step::FileClaim(_)]));
}

#[test]
fn a_node_that_comes_later_takes_the_present_version() {
    let held = World::holding();
    for (came, layout) in [(held.now - MINUTE, OLD), (held.now + MINUTE, NEW)] {
        let mut world = World::new(held.policies.clone());
        world.node.metadata.create_time = Some(came.into());
        assert_eq!(world.layout().unwrap(), layout);
    }
}

#[test]
fn after_the_loss_of_the_store_a_waiting_node_keeps_its_layout_and_file() {
    let edits: [fn(&mut NodePolicySpec); 3] = [
        |spec| spec.num_vfs = 8,
        |spec| spec.eswitch_mode = "switchdev".into(),
        |spec| spec.node_selector = [("fast".into(), "yes".into())].into(),
    ];
    for edit in edits {
        let mut before = World::settled();
        before.hold("a", edit);
        let mut world = before.after_losing_the_store();
        world.plan();
        assert_eq!(world.node.status.layout, before.node.status.layout);
        assert_eq!(world.node.status.device_plugin_config, "", "which leaves the file alone");

        world.assign("a");
        assert_ne!(world.node.status.layout, before.node.status.layout);
        world.assignment = None;
        assert_eq!(world.report(Progress::NeedsDrain), []);
        assert_eq!(world.node.status.layout, before.node.status.layout);
    }
}

#[test]
fn after_the_loss_of_the_store_each_policy_is_told_apart() {
    let mut before = World::new([]);
    before.plan();
    before.hold("new", |_| {});
    assert_eq!(before.after_losing_the_store().layout().unwrap(), [""; 0]);

    let mut before = World::holding();
    before.hold("new", |_| {});
    before.assign("a");
    before.report(Progress::Succeeded);
    let mut world = before.after_losing_the_store();
    assert_eq!(world.layout().unwrap(), NEW);
    assert_eq!(world.node.status.device_plugin_config, before.node.status.device_plugin_config);
    assert_eq!(world.findings(), ["new: the node waits for rollout r"]);
}
