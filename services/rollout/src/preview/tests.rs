use std::time::Duration;

use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::maintenance::v1::{HostName, NodeName, Target, Unit, WindowForecast};
use rackwright_store::Key;

use super::draft::Entry;
use super::loose::{Loose, NodeAnswer};
use super::*;

fn forecast(owner: &str, disruption: Disruption) -> Forecast {
    let difference = Difference { subject: owner.into(), current: "1".into(), wanted: "2".into() };
    let (claim_owner, disruption) = (owner.into(), disruption.into());
    Forecast { differences: vec![difference], disruption, claim_owner, ..Forecast::default() }
}

fn answer<const N: usize>(nodes: [(&str, Forecast); N]) -> NodeAnswer {
    NodeAnswer { nodes: nodes.map(|(node, it)| (node.into(), it)).into(), ..NodeAnswer::default() }
}

fn linked(host: &str, node: &str) -> Unit {
    let host = Some(HostName { namespace: "default".into(), name: host.into() });
    let node = Some(NodeName { cluster: "default".into(), name: node.into() });
    Unit { target: Some(Target { host, node }), up: true, direct_node: false }
}

fn drafted(loose: Loose) -> Draft {
    let mut draft = Draft::default();
    loose.add_to(&mut draft, &[]);
    draft
}

fn window(round: u32, minutes: Option<u64>) -> WindowForecast {
    let duration = minutes.map(|it| Duration::from_mins(it).try_into().unwrap());
    WindowForecast {
        round,
        duration,
        samples: 7,
        limited_by: "budget a".into(),
        ..Default::default()
    }
}

fn three_drains() -> Draft {
    let nodes = ["n1", "n2", "n3"].map(|node| (node, forecast("chart/gpu", Disruption::Drain)));
    drafted(Loose { chart: answer(nodes), ..Loose::default() })
}

#[test]
fn the_changes_of_a_host_and_its_node_share_one_window_with_the_widest_drain() {
    let draft = drafted(Loose {
        firmware: vec![(Key::new("", "h1"), forecast("firmware", Disruption::Reboot))],
        network: answer([("n1", forecast("network", Disruption::PartialDrain))]),
        chart: answer([("n1", forecast("chart/gpu", Disruption::Drain))]),
        units: vec![linked("h1", "n1")],
        ..Loose::default()
    });
    let [Entry { plan, window: Some(window) }] = &draft.entries[..] else { panic!("not one") };
    assert_eq!((plan.differences.len(), plan.drains), (3, true));
    assert!(!plan.reboots, "a host's own firmware intents order no reboot");
    assert_eq!(window.owners, ["network", "chart/gpu"]);
    assert_eq!(window.pool_groups, ["sriov"]);
    assert!(window.drain.as_ref().unwrap().resource_name_patterns.is_empty());
}

#[test]
fn own_firmware_restarts_a_host_that_has_no_claim_to_wait_with() {
    let firmware = vec![(Key::new("", "h1"), forecast("", Disruption::Reboot))];
    let (summary, _) = drafted(Loose { firmware, ..Loose::default() }).finish();
    assert_eq!((summary.changed, summary.reboots, summary.drains), (1, 1, 0));
}

#[test]
fn a_policy_that_only_leaves_out_defaults_is_the_stored_one() {
    let written = NodePolicySpec { resource_name: "fast".into(), ..NodePolicySpec::default() };
    let stored = with_defaults(written.clone());
    assert_ne!(written, stored);
    let edited = NodePolicySpec { resource_name: "faster".into(), ..written.clone() };
    for (mut sent, expected) in [(written, &stored), (edited.clone(), &edited)] {
        spell_as_stored(&mut sent, &stored);
        assert_eq!(&sent, expected);
    }
}

#[test]
fn what_is_held_or_has_a_problem_gets_no_window() {
    let drain = || forecast("network", Disruption::Drain);
    let draft = drafted(Loose {
        network: answer([
            ("n1", Forecast { held_for: "spring".into(), ..drain() }),
            ("n2", Forecast { problems: vec!["too many VFs".into()], ..drain() }),
        ]),
        holders: ["spring".into()].into(),
        ..Loose::default()
    });
    assert!(draft.entries.iter().all(|it| it.window.is_none()));
    let (summary, hosts) = draft.finish();
    assert_eq!((summary.changed, summary.blocked, summary.drains, hosts.len()), (0, 1, 0, 1));
    assert!(summary.notes[0].contains("rollout spring, which does not exist"), "{summary:?}");
}

#[test]
fn the_duration_is_the_slowest_window_of_each_round_and_the_soaks() {
    let mut draft = Draft { soak: Duration::from_mins(5), ..three_drains() };
    let windows = vec![window(2, Some(10)), window(1, Some(3)), window(1, Some(4))];
    windows::take(windows, &mut draft).unwrap();
    let (summary, hosts) = draft.finish();
    assert_eq!(
        (summary.rounds, summary.duration.unwrap().seconds, summary.samples),
        (2, 19 * 60, 7)
    );
    assert_eq!(Vec::from_iter(hosts.iter().map(|it| it.round)), [1, 1, 2]);
}

#[test]
fn no_duration_is_made_up_and_a_window_that_never_opens_is_told() {
    let mut draft = three_drains();
    windows::take(vec![window(1, Some(3)), window(1, None), window(0, Some(3))], &mut draft)
        .unwrap();
    assert_eq!((draft.summary.duration, draft.summary.samples), (None, 0));
    assert_eq!(draft.entries[2].plan.obstacles, ["budget a would never have room for it"]);
}

#[test]
fn a_large_plan_comes_in_messages_that_a_client_accepts() {
    let host = HostPlan { notes: vec!["x".repeat(1000)], ..HostPlan::default() };
    let replies = in_replies((PlanSummary::default(), vec![host; 10_000]));
    assert!(replies.iter().all(|it| it.encoded_len() < MAX_MESSAGE_BYTES / 2));
    assert_eq!(replies.iter().map(|it| it.hosts.len()).sum::<usize>(), 10_000);
    assert!(replies[0].summary.is_some());
}
