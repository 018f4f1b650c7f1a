//! Rolls, with faults at each step.

use std::collections::BTreeMap;
use std::time::Duration;

use rackwright_faults::{Effect, Fault, Point, Trial, Workflow};

use super::service::LOST_CLAIMS;
use super::world::{BAD, World};

impl rackwright_faults::World for World {
    /// The image and the readiness of each pod, the nodes with claims, and whether it has halted.
    type End = (BTreeMap<String, (String, bool)>, Vec<String>, bool);

    fn rest(&mut self) {
        self.run(2);
        self.elapsed += Duration::from_hours(2);
        self.run(3);
    }

    fn end(&self) -> Self::End {
        let pods =
            self.pods().map(|it| (it.name.clone(), (it.first_container.clone(), it.is_ready)));
        // One that has failed only tells of the halt, and may have been lost.
        let claims = self.claims.iter().filter(|(_, it)| it.is_queued() || it.has_window());
        (pods.collect(), claims.map(|(node, _)| node.clone()).collect(), self.is_halted())
    }
}

fn check(name: &str, nodes: usize, story: fn(&mut World)) {
    let story = |trial: &Trial| {
        let mut world = World::on_trial(nodes, trial);
        story(&mut world);
        world
    };
    Workflow::new(format!("chart: {name}"), story)
        .also(Point::Call, Fault::LostStore)
        .also(Point::Call, LOST_CLAIMS)
        // The window has gone with the claim, and the driver may be touched only in another.
        .tolerate(Effect::Drain, &[LOST_CLAIMS])
        // Nothing in the cluster tells whether a retired driver's successor has had its restart.
        .tolerate(Effect::Reboot, &[Fault::LostStore, LOST_CLAIMS])
        .check();
}

#[test]
fn each_pod_is_replaced_once() {
    check("a driver is rolled", 3, |world| {
        world.apply("kmod", "b");
        world.run_until(|it| it.is_at_rest() && it.images("kmod") == ["b"; 3]);
        assert_eq!(world.deleted.len(), 3);
    });
}

#[test]
fn a_bad_driver_reaches_one_node() {
    check("a bad driver halts its roll", 3, |world| {
        world.first = Some("n0");
        world.apply("kmod", BAD);
        world.run_until(World::is_halted);
        world.run(8);
        world.run_until(World::is_halted);
        assert_eq!(world.images("kmod"), [BAD, "a", "a"]);
    });
}

#[test]
fn a_renamed_driver_leaves_in_windows() {
    check("a renamed driver is retired", 2, |world| {
        world.set("kmod").is_retiring = true;
        world.apply("next", "b");
        world.run_until(|it| it.is_at_rest() && it.sets.len() == 1);
        world.run(4);
        assert_eq!(world.unloaded.len(), 4);
        // The store and the claim each remember that a restart is owed, and nothing else does.
        let may_forget =
            world.trial.has_dealt(Fault::LostStore) && world.trial.has_dealt(LOST_CLAIMS);
        assert!(world.pods().all(|pod| pod.is_ready));
        assert!(may_forget || world.pods().all(|pod| !world.unloaded.contains(&pod.uid)));
    });
}

#[test]
fn only_the_released_node_of_a_held_roll_is_touched() {
    check("a held roll with one permit", 3, |world| {
        world.hold_for("june");
        world.apply("kmod", "b");
        world.permit("n1", true);
        world.run_until(|it| it.images("kmod").contains(&"b"));
        world.nodes.remove("n2");
        world.finish("n1");
        world.run_until(|it| it.status.as_ref().is_some_and(|it| it.held_nodes == 1));
        assert_eq!(world.images("kmod"), ["a", "b"]);
        assert_eq!(world.deleted, ["n1"]);
    });
}
