//! What each part uses, as deployed: at rest, and during a rollout of every kind of change.

#[path = "../e2e/rollout/change.rs"]
mod change;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/rollout/fleet.rs"]
mod fleet;

use std::time::{Duration, Instant};

use self::change::{apply, bios, manifests};
use self::fleet::Fleet;
use crate::support::{Mesh, Part};
use crate::usage;

const NODES: usize = 48;
const REST: Duration = Duration::from_secs(30);

pub async fn in_a_rollout() {
    let mut fleet = Fleet::start(NODES, Mesh::builder().machine()).await;
    fleet.build_driver("v2").await;
    let manifests = manifests(&fleet, bios(&fleet, "2.0.0", "")).await;

    let resting = Meter::start(&mut fleet);
    tokio::time::sleep(REST).await;
    let at_rest = resting.millicores(&mut fleet);

    let working = Meter::start(&mut fleet);
    apply(&fleet, &manifests).await;
    fleet.rollout_completes().await;
    let (seconds, busy) = (working.since.elapsed().as_secs(), working.millicores(&mut fleet));

    println!("\nA rollout to {NODES} nodes, in {seconds} s");
    println!("Part          mCPU at rest  mCPU busy  peak MiB");
    for ((part, at_rest), busy) in parts().zip(at_rest).zip(busy) {
        let peak = usage::peak_mebibytes(fleet.site.mesh.process(part));
        println!("{:<14}{at_rest:>12.0}{busy:>11.0}{peak:>10.0}", part.name());
    }
}

fn parts() -> impl Iterator<Item = Part> {
    Part::SERVICES.into_iter().chain([Part::Gateway])
}

struct Meter {
    since: Instant,
    cpu: Vec<Duration>,
}

impl Meter {
    fn start(fleet: &mut Fleet) -> Self {
        let cpu = parts().map(|part| usage::cpu(fleet.site.mesh.process(part))).collect();
        Self { since: Instant::now(), cpu }
    }

    fn millicores(&self, fleet: &mut Fleet) -> Vec<f64> {
        let (now, elapsed) = (Self::start(fleet), self.since.elapsed());
        let used = now.cpu.iter().zip(&self.cpu).map(|(now, before)| *now - *before);
        used.map(|cpu| cpu.div_duration_f64(elapsed) * 1000.0).collect()
    }
}
