use std::time::{Duration, SystemTime};

use rackwright_proto::change::v1::AssignmentState::*;
use rackwright_proto::change::v1::{AssignmentState, Disruption, Held};
use rackwright_proto::chart::v1::ManagementState;
use rackwright_store::reconcile::Next;

use super::AssignmentRecord;
use super::plan::{Confirmation, Facts, Sighting, plan};
use crate::record::ReleaseRecord;
use crate::roll::{Answer, Standing};

const TIMEOUT: Duration = Duration::from_mins(2);

/// The node `n0` is released to the releases `a` and `b`.
struct Bench {
    assignment: AssignmentRecord,
    releases: Vec<ReleaseRecord>,
    is_synced: bool,
    confirmation: Option<Confirmation>,
    now: SystemTime,
}

impl Bench {
    fn new() -> Self {
        let (mut assignment, mut releases) = (AssignmentRecord::default(), Vec::new());
        (assignment.metadata.name, assignment.spec.rollout) = ("n0".into(), "june".into());
        for name in ["a", "b"] {
            assignment.spec.releases.push(Held { name: name.into(), digest: "1".into() });
            let mut release = ReleaseRecord { digest: "1".into(), ..ReleaseRecord::default() };
            (release.metadata.name, release.spec.rollout) = (name.into(), "june".into());
            releases.push(release);
        }
        let now = SystemTime::UNIX_EPOCH;
        Self { assignment, releases, is_synced: true, confirmation: None, now }
    }

    fn answer(&mut self, standings: [fn(String) -> Standing; 2]) -> AssignmentState {
        for (release, standing) in self.releases.iter_mut().zip(standings) {
            let answer =
                Answer { assignment: self.assignment.id(), standing: standing("x".into()) };
            release.answers.insert("n0".into(), answer);
        }
        self.state()
    }

    fn plan(&mut self) -> Next<Sighting> {
        let facts = Facts {
            now: self.now,
            releases: self.releases.iter().collect(),
            knows_all_releases: self.is_synced,
            has_cluster: true,
            confirmation: self.confirmation.as_ref(),
            timeout: TIMEOUT,
        };
        plan(&mut self.assignment, &facts)
    }

    fn state(&mut self) -> AssignmentState {
        self.plan();
        self.assignment.status.state()
    }

    fn confirm(&mut self, result: Result<(), String>) {
        let Next::Do(sighting) = self.plan() else { panic!("it should ask the cluster") };
        self.confirmation = Some(Confirmation { sighting, at: self.now, result });
    }
}

#[test]
fn it_is_claimed_once_every_claim_is_filed() {
    let mut bench = Bench::new();
    assert_eq!(bench.answer([Standing::Claimed, Standing::Pending]), Unspecified);
    assert_eq!(bench.answer([Standing::Claimed, Standing::Claimed]), Claimed);
    assert_eq!(bench.assignment.status.claim_owners, ["chart/a", "chart/b"]);
    assert_eq!(bench.answer([Standing::Done, Standing::Claimed]), Claimed);
    assert_eq!(bench.assignment.status.claim_owners, ["chart/b"]);
    assert_eq!(bench.assignment.status.disruption(), Disruption::Drain);
}

#[test]
fn it_is_done_only_once_the_cluster_itself_agrees() {
    let mut bench = Bench::new();
    assert_eq!(bench.answer([Standing::Done; 2]), Unspecified);
    bench.confirm(Err("behind".into()));
    assert_eq!((bench.state(), &*bench.assignment.status.message), (Unspecified, "behind"));
    bench.now += TIMEOUT;
    bench.confirm(Ok(()));
    assert_eq!(bench.answer([Standing::Done, |_| Standing::Done("newer".into())]), Unspecified);
    bench.confirm(Ok(()));
    assert_eq!(bench.state(), Done);
    bench.now += TIMEOUT;
    assert_eq!(bench.plan(), Next::Rest(None));
}

#[test]
fn an_answer_to_an_earlier_assignment_does_not_count() {
    let mut bench = Bench::new();
    bench.answer([Standing::Claimed; 2]);
    bench.assignment.metadata.uid = "another".into();
    assert_eq!(bench.state(), Unspecified);
}

#[test]
fn a_refusal_in_an_open_window_is_a_failure_and_a_failure_lasts() {
    let mut bench = Bench::new();
    assert_eq!(bench.answer([Standing::Refused, Standing::Claimed]), Refused);
    assert_eq!(bench.answer([Standing::Working, Standing::Done]), Working);
    assert_eq!(bench.answer([Standing::Refused, Standing::Done]), Failed);
    assert_eq!(bench.answer([Standing::Claimed; 2]), Failed);
}

#[test]
fn a_current_driver_that_does_not_work_is_refused_in_the_end() {
    let mut bench = Bench::new();
    assert_eq!(bench.answer([Standing::Ailing, Standing::Done]), Unspecified);
    assert_eq!(bench.plan(), Next::Rest(Some(bench.now + TIMEOUT)));
    bench.now += TIMEOUT;
    assert_eq!(
        (bench.state(), &*bench.assignment.status.message),
        (Refused, "chart a: x after 2m")
    );
}

#[test]
fn a_release_that_does_not_fit_is_refused_and_one_that_is_not_known_yet_is_awaited() {
    let check = |change: fn(&mut Bench), state, words: &str| {
        let mut bench = Bench::new();
        bench.answer([Standing::Claimed; 2]);
        change(&mut bench);
        assert_eq!(bench.state(), state, "{words}");
        assert!(bench.assignment.status.message.contains(words), "{:?}", *bench.assignment.status);
    };
    check(|it| it.releases[0].digest = "2".into(), Refused, "its digest is 2, not 1");
    check(|it| it.releases[0].spec.rollout.clear(), Refused, "not held for the rollout june");
    check(
        |it| it.releases[0].spec.set_management_state(ManagementState::Unmanaged),
        Refused,
        "unmanaged",
    );
    check(|it| it.releases.clear(), Refused, "no such release");
    check(|it| (it.releases, it.is_synced) = (Vec::new(), false), Unspecified, "arrived yet");
    check(|it| it.releases[0].digest.clear(), Unspecified, "not applied yet");
    check(|it| it.releases[0].metadata.generation += 1, Unspecified, "not applied yet");
}
