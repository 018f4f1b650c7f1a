use rackwright_faults::{self as faults, Fault, Point, Workflow};

use super::*;

impl faults::World for World {
    type End = (Vec<String>, (String, Option<String>));

    fn rest(&mut self) {
        self.now += Duration::from_hours(2);
        self.run(3);
    }

    fn end(&self) -> Self::End {
        (self.machines.iter().map(|it| it.password.clone()).collect(), self.keys())
    }
}

impl World {
    /// Whatever happens on the way, the secret holds the password of every BMC.
    fn settle_on(&mut self, wanted: &str) {
        for _ in 0..10_000 {
            self.step();
            let (password, next) = self.keys();
            let is_kept = |has: &&str| **has == password || next.as_deref() == Some(has);
            assert!(self.passwords().iter().all(is_kept), "a password is lost");
            if next.is_none() && matches!(self.phase(), Done | Unspecified) {
                break;
            }
        }
        self.assert_settled_on(wanted);
        for machine in &self.machines {
            self.trial.uses("refused logins", machine.refusals, machine.excused);
        }
    }
}

fn rotate(origin: Origin, trial: &Trial) -> World {
    let mut world = World { trial: trial.clone(), ..World::new(origin, 2) };
    world.secret.order_rotation("1", "new");
    trial.begin();
    world.settle_on("new");
    assert!(world.machines.iter().all(|it| it.changes == 1));
    world
}

#[test]
fn a_rotation_of_a_direct_secret() {
    Workflow::new("inventory: rotate a password", |trial: &Trial| rotate(Direct, trial)).check();
}

#[test]
fn a_rotation_through_kubernetes() {
    let story = |trial: &Trial| rotate(Kubernetes, trial);
    Workflow::new("inventory: rotate a password through Kubernetes", story)
        .also(Point::Call, Fault::LostStore)
        .also(Point::Read, Fault::LostStore)
        .check();
}

#[test]
fn a_rotation_that_is_taken_back() {
    Workflow::new("inventory: take a rotation back", |trial: &Trial| {
        let mut world = World { trial: trial.clone(), ..World::half_way(Kubernetes) };
        world.apply("new", Some("old"));
        trial.begin();
        world.settle_on("old");
        world
    })
    .also(Point::Call, Fault::LostStore)
    .check();
}
