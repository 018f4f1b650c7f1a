use serde_json::{Value, json};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Protocol, Refused, Unsupported};
use crate::EventSubscription;

const LIST: &str = "/events/subscriptions";
const ENTRIES: &str = "/logs/Sel/entries";

pub fn wanted() -> EventSubscription {
    EventSubscription {
        destination: "https://listener.invalid/events".into(),
        context: "host-1".into(),
        headers: [("X-Token".to_owned(), "open sesame".into())].into(),
    }
}

async fn with_event_service() -> Bmc {
    let bmc = Bmc::start().await;
    bmc.edit(ROOT, json!({"EventService": link("/events")}));
    bmc.edit("/events", json!({"Subscriptions": link(LIST)}));
    bmc.edit(LIST, collection(&[]));
    bmc
}

#[tokio::test]
async fn a_subscription_whose_answer_was_lost_is_found_and_not_made_again() {
    let bmc = with_event_service().await;
    bmc.on("POST", LIST, |call, state| {
        if call.body["EventTypes"].is_null() {
            return Some(fault(400, "PropertyMissing", &["EventTypes"]));
        }
        state.documents[LIST] = collection(&["/events/7"]);
        state.documents["/events/7"] =
            json!({"Destination": "https://listener.invalid:443/events", "Context": "host-1"});
        Some(hang_up())
    });
    for _ in 0..2 {
        assert_eq!(bmc.system().subscribe(&wanted()).await.unwrap(), "7");
    }
    let bodies = bmc.bodies("POST", LIST);
    assert_eq!(
        (bodies.len(), &bodies[1]["HttpHeaders"]),
        (2, &json!([{"X-Token": "open sesame"}]))
    );

    bmc.system().unsubscribe("8").await.unwrap();
    assert!(bmc.calls("DELETE", "/events/7").is_empty());
    bmc.system().unsubscribe("7").await.unwrap();
    assert_eq!(bmc.calls("DELETE", "/events/7").len(), 1);
}

#[tokio::test]
async fn a_failed_subscription_names_its_cause_and_no_secret() {
    let without = Bmc::start().await.system();
    assert_fails(without.subscribe(&wanted()).await, Unsupported, "no event service");
    assert!(without.subscriptions().await.unwrap().is_empty());

    let bmc = with_event_service().await;
    bmc.on("POST", LIST, |_, _| Some(fault(400, "PropertyValueFormatError", &["open sesame"])));
    let error = assert_fails(bmc.system().subscribe(&wanted()).await, Refused, "FormatError");
    assert!(!format!("{error:?} {:?}", wanted()).contains("sesame"));
    bmc.edit("/events", json!({"ServiceEnabled": false}));
    assert_fails(bmc.system().subscribe(&wanted()).await, Unsupported, "switched off");
}

/// A log of entries 1 to `length`, in pages of ten. `$skip` works only if `skips`.
async fn with_log(length: usize, newest_first: bool, skips: bool) -> Bmc {
    let bmc = Bmc::start().await;
    bmc.edit("/manager", json!({"LogServices": link("/logs")}));
    bmc.edit("/logs", collection(&["/logs/Audit", "/logs/Sel"]));
    bmc.edit("/logs/Audit", json!({"LogEntryType": "Event", "Entries": link("/logins")}));
    bmc.edit("/logs/Sel", json!({"Entries": link(ENTRIES)}));
    bmc.on("GET", ENTRIES, move |call, _| {
        let start: usize = match call.query.split_once('=') {
            Some(("$skip", _)) if !skips => return Some(fault(501, "QueryNotSupported", &[])),
            query => query.map_or(0, |(_, start)| start.parse().unwrap()),
        };
        let id = |index| if newest_first { length - index } else { index + 1 };
        let entry = |id: usize| json!({"Id": id.to_string(), "Message": format!("event {id}")});
        let members: Vec<_> = (start..length.min(start + 10)).map(id).map(entry).collect();
        let next = (start + 10 < length).then(|| format!("?from={}", start + 10));
        let page =
            json!({"Members": members, "Members@odata.count": length, "Members@odata.nextLink": next});
        Some(answer(200, page))
    });
    bmc
}

#[tokio::test]
async fn the_end_of_a_long_log_takes_few_requests() {
    for (newest_first, skips, requests) in [(true, false, 2), (false, true, 3), (false, false, 11)]
    {
        let bmc = with_log(100, newest_first, skips).await;
        let entries = bmc.system().event_log(15).await.unwrap();
        let expected = Vec::from_iter((86..=100).map(|id| format!("event {id}")));
        assert_eq!(Vec::from_iter(entries.into_iter().map(|it| it.message)), expected);
        assert_eq!(bmc.calls("GET", ENTRIES).len(), requests);
    }
    let endless = with_log(1 << 30, false, false).await;
    assert_fails(endless.system().event_log(15).await, Protocol, "no end");
    assert_fails(Bmc::start().await.system().event_log(1).await, Unsupported, "no event log");
}

#[tokio::test]
async fn linked_entries_are_read_and_made_fit_to_show() {
    let bmc = with_log(0, false, false).await;
    bmc.forget_rules();
    bmc.edit(ENTRIES, collection(&["/entry/b", "/entry/a"]));
    let mounted = "Mounted\nhttp://images.invalid/token/boot.iso";
    bmc.edit("/entry/b", json!({"Created": "2026-01-01T01:00:09+01:00", "Message": mounted}));
    let fault = json!({"Created": "2026-01-01T00:00:00Z", "Severity": "CRITICAL",
        "MessageId": "Fan.1.0.Failed", "Message": Value::Null});
    bmc.edit("/entry/a", fault);
    let entries = bmc.system().event_log(usize::MAX).await.unwrap();
    let shown = entries.iter().map(|it| (it.time.unwrap().seconds, &*it.severity, &*it.message));
    let expected = [(1767225600, "Critical", "Failed"), (1767225609, "", "Mounted [hidden]")];
    assert_eq!(Vec::from_iter(shown), expected);
}
