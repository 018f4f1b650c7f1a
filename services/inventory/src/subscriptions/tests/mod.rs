mod faults;

use std::time::{Duration, SystemTime};

use rackwright_bmc::Subscribed;
use rackwright_store::Backoff;
use rackwright_store::reconcile::Next;

use super::SubscriptionRecord;
use super::plan::{Facts, Outcome, Step, plan};
use crate::reach::Obstacle;

const DESTINATION: &str = "https://events.test/in";

fn facts() -> Facts {
    Facts {
        now: SystemTime::UNIX_EPOCH,
        random: u16::MAX,
        backoff: Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(60) },
        synced: true,
        host: Some(Ok(())),
        bad_headers: None,
        twins: Vec::new(),
        inputs: String::new(),
    }
}

fn record(id: &str, deleted: bool) -> SubscriptionRecord {
    let mut record = SubscriptionRecord::default();
    (record.spec.host_name, record.spec.destination) = ("h".into(), DESTINATION.into());
    record.status.subscription_id = id.into();
    record.metadata.delete_time = deleted.then(Default::default);
    record
}

#[test]
fn nothing_is_asked_of_a_bmc_that_may_not_be_called() {
    for (facts, shown) in [
        (Facts { host: None, ..facts() }, "default/h to exist"),
        (Facts { host: Some(Err(Obstacle::Paused)), ..facts() }, "paused"),
        (Facts { host: Some(Err(Obstacle::Detached)), ..facts() }, "detached"),
        (Facts { bad_headers: Some("no secret".into()), ..facts() }, "no secret"),
        (Facts { synced: false, ..facts() }, ""),
    ] {
        let plan = plan(&record("", false), &facts, None);
        assert!(matches!(plan.next, Next::Rest(_)) && !plan.record.attempted, "{shown}");
        assert!(plan.record.status.error_message.ends_with(shown));
    }
}

#[test]
fn a_failure_backs_off_until_something_changes() {
    let failed = plan(&record("", false), &facts(), Some(&Outcome::Failed("full".into())));
    assert_eq!(failed.next, Next::Rest(Some(facts().now + Duration::from_secs(10))));
    assert_eq!(failed.record.status.error_message, "full");
    let mended = Facts { inputs: "other".into(), ..facts() };
    assert_eq!(plan(&failed.record, &mended, None).next, Next::Do(Step::Subscribe));
}

fn at(id: &str, destination: &str) -> Subscribed {
    Subscribed { id: id.into(), destination: destination.into(), context: String::new() }
}

fn removes(id: &str) -> Next<Step> {
    Next::Do(Step::Unsubscribe { id: id.into() })
}

#[test]
fn a_deletion_spares_what_an_equal_record_has_or_is_about_to_get() {
    for (ours, twins, listed, next) in [
        ("", "2", &["2"][..], Next::Remove),
        // The BMC lost ours.
        ("1", "2", &["2"], Next::Remove),
        ("1", "", &["1"], Next::Remove),
        ("1", "2", &["2", "1"], removes("1")),
    ] {
        let facts = Facts { twins: vec![twins.into()], ..facts() };
        let listed = Outcome::Listed(listed.iter().map(|id| at(id, DESTINATION)).collect());
        assert_eq!(plan(&record(ours, true), &facts, Some(&listed)).next, next, "{ours} {twins}");
    }
}

#[test]
fn a_deletion_removes_only_its_own() {
    for (known, listed, next) in [
        ("1", vec![at("1", "https://events.test:443/in")], removes("1")),
        ("1", vec![at("1", "https://other.test/")], Next::Remove),
        // A crash lost the ID.
        ("", vec![at("1", "https://other.test/"), at("2", DESTINATION)], removes("2")),
    ] {
        assert_eq!(plan(&record(known, true), &facts(), None).next, Next::Do(Step::List));
        assert_eq!(plan(&record(known, true), &facts(), Some(&Outcome::Listed(listed))).next, next);
    }
}

#[test]
fn a_deletion_waits_only_for_a_bmc_that_will_be_called_again() {
    for (facts, waits) in [
        (Facts { host: Some(Err(Obstacle::Paused)), ..facts() }, true),
        (Facts { host: Some(Err(Obstacle::Unregistered)), ..facts() }, true),
        (Facts { host: None, synced: false, ..facts() }, true),
        (Facts { host: None, ..facts() }, false),
        (Facts { host: Some(Err(Obstacle::Detached)), ..facts() }, false),
        (Facts { twins: vec!["1".into()], ..facts() }, false),
    ] {
        let next = plan(&record("1", true), &facts, None).next;
        assert!(if waits { matches!(next, Next::Rest(_)) } else { next == Next::Remove });
    }
}
