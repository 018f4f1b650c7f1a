//! A preflight, with faults at each step. It only reads, and finds its releases in the store.

use rackwright_faults::{Trial, Workflow, World};
use rackwright_proto::chart::v1::Verdict;

use super::tests::{Bench, INTERVAL};

impl World for Bench {
    type End = (String, String, Vec<Verdict>);

    fn rest(&mut self) {
        for _ in 0..2 {
            self.now += INTERVAL;
            self.settle();
        }
    }

    fn end(&self) -> Self::End {
        let status = &self.record.status;
        let verdicts = status.findings.iter().map(|it| it.verdict()).collect();
        (status.kernel_version.clone(), status.error.clone(), verdicts)
    }
}

#[test]
fn a_release_passes_only_for_the_kernel_of_its_image() {
    Workflow::new("chart: a preflight follows its update", |trial: &Trial| {
        let mut bench = Bench::new(&["late", "never", "old"]);
        (bench.trial, bench.images) = (trial.clone(), [("old", "6.8")].into());
        trial.begin();
        for round in 0..6 {
            if round == 2 {
                bench.kernel = Ok("6.9");
                bench.images.insert("late", "6.9");
            }
            bench.now += INTERVAL;
            bench.settle();
            let status = &bench.record.status;
            for passed in status.findings.iter().filter(|it| it.verdict() == Verdict::Ready) {
                assert_eq!(bench.images[passed.release.as_str()], status.kernel_version);
            }
        }
        bench
    })
    .check();
}
