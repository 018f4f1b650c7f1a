//! A release that is held for a rollout.

use rackwright_proto::maintenance::v1::ClaimState;

use super::world::{BAD, MISSING, World};
use super::{renamed, rolling_to};
use crate::roll::{Hold, Permit, Standing};

fn held(mut world: World) -> World {
    world.hold_for("june");
    world
}

impl World {
    pub fn hold_for(&mut self, rollout: &str) {
        self.hold = Some(Hold { rollout: rollout.into(), ..Hold::default() });
    }

    pub fn permit(&mut self, node: &str, has_claimed: bool) {
        let permit = Permit { assignment: node.into(), has_claimed };
        self.hold.as_mut().unwrap().permits.insert(node.into(), permit);
    }

    fn revoke(&mut self) {
        self.hold.as_mut().unwrap().permits.clear();
    }

    fn standing(&self, node: &str) -> &Standing {
        &self.answers[node].standing
    }

    pub fn finish(&mut self, node: &str) {
        self.run_until(|it| matches!(it.standing(node), Standing::Done(_)) && it.claims.is_empty());
    }
}

#[test]
fn nothing_is_claimed_or_replaced_without_a_permit() {
    for mut world in [rolling_to("b"), renamed("b")].map(held) {
        let pod = &mut world.set("kmod").pods[0];
        (pod.first_container, pod.is_ready) = (MISSING.into(), false);
        world.run(100);
        assert_eq!((world.calls, world.is_halted()), (0, false));
        assert!(world.message().ends_with("nodes are held for the rollout june"));
        let status = world.status.unwrap();
        assert_eq!(status.held_nodes, status.outdated_nodes);
    }
}

#[test]
fn a_claim_expects_the_rollouts_until_the_hold_ends_but_never_changes_in_its_window() {
    for is_closed in [true, false] {
        let mut world = held(rolling_to(BAD));
        world.is_closed = is_closed;
        world.permit("n0", true);
        world.run_until(|it| it.claims.get("n0").is_some_and(|it| it.is_queued() == is_closed));
        assert_eq!(world.claims["n0"].spec.expected_owners, ["rollout/june"]);
        world.hold = None;
        world.run(3);
        assert_eq!(world.claims["n0"].spec.expected_owners.is_empty(), is_closed);
    }
}

#[test]
fn a_released_node_retires_its_driver() {
    let mut world = held(renamed("b"));
    world.permit("n0", true);
    world.finish("n0");
    assert_eq!((world.images("kmod").len(), &world.drained[..]), (2, &["n0".to_owned()][..]));
}

#[test]
fn a_node_is_claimed_then_worked_on_and_done_only_when_its_driver_is_ready() {
    let (mut world, mut seen) = (held(rolling_to("b")), Vec::new());
    world.is_closed = true;
    world.permit("n0", true);
    for round in 0..20 {
        world.run(1);
        world.is_closed = round < 3;
        let word = format!("{:?}", world.standing("n0")).split('(').next().unwrap().to_owned();
        let pods = &world.sets["kmod"].pods;
        let works = pods.iter().any(|it| it.first_container == "b" && it.is_ready);
        assert_eq!(word == "Done", works);
        seen.push(word);
    }
    seen.dedup();
    assert_eq!(seen, ["Pending", "Claimed", "Working", "Done"]);
}

#[test]
fn a_node_without_the_driver_is_done() {
    let mut world = held(World::new(1));
    world.node("n0").labels.clear();
    for node in ["n0", "unknown"] {
        world.permit(node, false);
        world.finish(node);
    }
    assert_eq!(world.calls, 0);
}

#[test]
fn a_lost_permit_withdraws_a_queued_claim_but_an_open_window_is_seen_through() {
    let mut world = held(rolling_to("b"));
    world.permit("n0", true);
    world.permit("n1", true);
    world.run_until(|it| !it.drained.is_empty());
    world.revoke();
    world.lose_store();
    world.run(30);
    assert_eq!(world.images("kmod"), ["b", "a", "a"]);
    assert!(world.claims.is_empty() && world.drained == ["n0"]);
}

#[test]
fn a_version_that_comes_in_an_open_window_stays_held() {
    let moments: [fn(&World) -> bool; 2] =
        [|it| !it.drained.is_empty(), |it| it.images("kmod").contains(&"b")];
    for (moment, image) in moments.into_iter().zip(["a", "b"]) {
        let mut world = held(rolling_to("b"));
        world.permit("n0", true);
        world.run_until(moment);
        world.apply("kmod", "c");
        world.revoke();
        world.run(30);
        assert_eq!(world.images("kmod"), [image, "a", "a"]);
        assert!(world.claims.is_empty());
    }
}

#[test]
fn a_driver_that_another_window_has_down_holds_up_nobody() {
    let mut world = held(rolling_to("b"));
    world.permit("n0", true);
    world.finish("n0");
    let pod = world.set("kmod").pods.iter_mut().find(|it| it.node == "n0").unwrap();
    (pod.first_container, pod.is_ready) = (BAD.into(), false);
    world.is_closed = true;
    world.permit("n1", true);
    world.run(100);
    assert_eq!(*world.standing("n0"), Standing::Ailing("pod kmod-n0 is not Ready".into()));
    world.is_closed = false;
    world.finish("n1");
    assert!(!world.is_halted());
}

#[test]
fn a_further_reboot_is_not_the_drivers_time() {
    let mut world = held(rolling_to(BAD));
    world.permit("n0", true);
    world.run_until(|it| it.images("kmod").contains(&BAD));
    world.run(20);
    world.claims.get_mut("n0").unwrap().reboots += 1;
    world.run(20);
    assert!(matches!(world.standing("n0"), Standing::Working(_)));
    world.run_until(World::is_halted);
}

#[test]
fn a_halt_is_told_to_every_released_node_and_a_mended_driver_may_begin_anywhere() {
    for (image, cause) in [(BAD, "is not Ready"), (MISSING, "cannot pull its image")] {
        let mut world = held(rolling_to(image));
        world.permit("n0", true);
        world.permit("n1", true);
        world.run_until(World::is_halted);
        world.run(3);
        assert_eq!(
            *world.standing("n0"),
            Standing::Failed(format!("pod kmod-n0 {cause} after 2m"))
        );
        assert!(matches!(world.standing("n1"), Standing::Refused(it) if it.starts_with("halted")));
        world.revoke();
        world.apply("kmod", "c");
        world.permit("n2", true);
        world.finish("n2");
        assert_eq!(world.images("kmod"), [image, "a", "c"]);
    }
}

#[test]
fn a_successor_that_cannot_be_pulled_is_refused() {
    let mut world = held(renamed(MISSING));
    world.run(3);
    world.permit("n0", false);
    world.run(3);
    assert!(matches!(world.standing("n0"), Standing::Refused(it) if it.contains("cannot pull")));
    assert!(world.claims.is_empty());
}

#[test]
fn a_failed_claim_is_filed_again_only_for_a_new_assignment() {
    let mut world = held(rolling_to("b"));
    world.permit("n0", true);
    world.run(1);
    world.end("n0", ClaimState::Failed, "the drain took over 1h");
    world.run(100);
    assert_eq!(*world.standing("n0"), Standing::Failed("the drain took over 1h".into()));
    world.permit("n0", false);
    world.finish("n0");
}

#[test]
fn a_count_from_before_a_pod_went_makes_no_old_pod_current() {
    let mut world = held(rolling_to("b"));
    world.set("kmod").pods.pop();
    let status = serde_json::json!({"observedGeneration": 2, "updatedNumberScheduled": 2});
    world.set("kmod").patch(&serde_json::json!({"metadata": {"generation": 2}, "status": status}));
    world.permit("n0", false);
    world.run_roll();
    assert_eq!(*world.standing("n0"), Standing::Pending("asking for a window".into()));
}
