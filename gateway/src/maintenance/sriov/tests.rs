use kube::api::ObjectMeta;
use rackwright_proto::maintenance::v1::{Claim, ClaimState, ClaimStatus};

use super::plan::Progress::{DrainComplete, Draining, Idle};
use super::plan::{Progress, Request, claim_for, falls_short};

fn claim(request: Request, progress: Progress, state: ClaimState) -> Claim {
    let node = ObjectMeta { name: Some("n0".into()), ..ObjectMeta::default() };
    let status = Some(ClaimStatus { state: state.into(), ..ClaimStatus::default() });
    Claim { status, ..claim_for(&node, request, progress, "openshift.io") }
}

#[test]
fn a_drain_that_is_found_under_way_is_a_valid_claim_that_is_granted_already() {
    for (progress, granted) in [(Idle, false), (Draining, true), (DrainComplete, true)] {
        let spec = claim(Request::Drain, progress, ClaimState::Queued).spec.unwrap();
        assert!(rackwright_rules::check_claim(&spec).is_empty());
        assert_eq!(spec.already_granted, granted);
    }
}

#[test]
fn only_the_end_of_its_claim_takes_a_complete_drain_back() {
    for (state, expected) in [
        (ClaimState::Queued, [Idle, Draining, DrainComplete]),
        (ClaimState::Waiting, [Draining, Draining, DrainComplete]),
        (ClaimState::Working, [DrainComplete; 3]),
        (ClaimState::Failed, [Idle; 3]),
    ] {
        let claim = claim(Request::Drain, Idle, state);
        assert_eq!([Idle, Draining, DrainComplete].map(|it| it.under(&claim)), expected);
    }
}

#[test]
fn a_partial_drain_does_not_do_for_a_reboot() {
    let short = |held, state, wanted| falls_short(&claim(held, Idle, state), wanted);
    assert!(short(Request::Drain, ClaimState::Working, Request::Reboot));
    assert!(!short(Request::Drain, ClaimState::Queued, Request::Reboot));
    assert!(!short(Request::Reboot, ClaimState::Working, Request::Drain));
}
