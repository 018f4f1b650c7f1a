use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use rackwright_proto::WireDuration;
use rackwright_proto::maintenance::v1::{Drain, DrainMode, DrainOptions, PodWait};
use serde_json::{Value, json};

use super::patched;
use crate::cluster::drain::{Look, Round};
use crate::cluster::pods::{Facts, Fate, Rules};

fn facts() -> Facts {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
    Facts { now, lost_daemon_sets: [("ns".into(), "lost".into())].into() }
}

/// It has a label and a ReplicaSet of its own name.
fn pod(name: &str, patches: &[Value]) -> Pod {
    let metadata = json!({"namespace": "ns", "name": name, "uid": name, "labels": {name: ""}});
    patched(patched(json!({"metadata": metadata}), &[owned_by("ReplicaSet", name)]), patches)
}

fn owned_by(kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

fn unmanaged() -> Value {
    json!({"metadata": {"ownerReferences": null}})
}

fn finished() -> Value {
    json!({"status": {"phase": "Succeeded"}})
}

fn terminating() -> Value {
    json!({"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}})
}

fn with(change: impl FnOnce(&mut DrainOptions)) -> Drain {
    let mut drain = Drain::default();
    change(drain.options.insert(DrainOptions::default()));
    drain
}

fn seconds(seconds: i64) -> Option<WireDuration> {
    Some(WireDuration { seconds, nanos: 0 })
}

fn fate(drains: &[Drain], patches: &[Value]) -> Fate {
    Rules::new(drains).unwrap().fate(&pod("p", patches), &facts())
}

fn evicted(look: &Look) -> Vec<String> {
    look.evictions.iter().map(|(pod, _)| pod.name_any()).collect()
}

#[test]
fn the_rules_are_kubectls() {
    let empty_dir = json!({"spec": {"containers": [], "volumes": [{"name": "v", "emptyDir": {}}]}});
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}});
    let drains = [
        Drain::default(),
        with(|it| it.force = true),
        with(|it| it.delete_empty_dir_data = true),
        with(|it| it.skip_wait_for_delete = seconds(99)),
        with(|it| it.skip_wait_for_delete = seconds(101)),
    ];
    // Under each of those drains it goes, blocks or stays.
    for (patches, expected) in [
        (vec![], "ggggg"),
        (vec![terminating()], "gggsg"),
        (vec![owned_by("DaemonSet", "there"), empty_dir.clone()], "sssss"),
        (vec![owned_by("DaemonSet", "there"), finished()], "ggggg"),
        (vec![owned_by("DaemonSet", "lost")], "bgbbb"),
        (vec![mirror, unmanaged(), empty_dir.clone()], "sssss"),
        (vec![empty_dir.clone()], "bbgbb"),
        (vec![unmanaged()], "bgbbb"),
        (vec![unmanaged(), empty_dir.clone()], "bbbbb"),
        (vec![unmanaged(), empty_dir, finished()], "ggggg"),
    ] {
        let letters = drains.clone().map(|drain| match fate(&[drain], &patches) {
            Fate::Goes(_) => 'g',
            Fate::Blocks(_) => 'b',
            Fate::Stays => 's',
        });
        assert_eq!(String::from_iter(letters), expected, "{patches:?}");
    }
}

#[test]
fn a_drain_takes_only_what_it_selects() {
    let limits = json!({"name": "c", "resources": {"limits": {"example.com/vf": "1"}}});
    let uses_vf = [json!({"spec": {"containers": [], "initContainers": [limits]}})];
    let labelled = |it: &str| Drain { pod_selector: it.into(), ..Drain::default() };
    let using = |it: &str| Drain { resource_name_patterns: vec![it.into()], ..Drain::default() };
    let mode = |it: DrainMode| Drain { mode: it.into(), ..Drain::default() };
    for drain in [labelled("p"), using("^example.com/"), mode(DrainMode::EvictUncordoned)] {
        assert_eq!(fate(&[mode(DrainMode::Skip), drain], &uses_vf), Fate::Goes(None));
    }
    let others = [labelled("q"), using("gpu"), mode(DrainMode::Skip), mode(DrainMode::Cordon)];
    assert_eq!(fate(&others, &uses_vf), Fate::Stays);
}

#[test]
fn the_union_allows_what_any_allows_with_the_longest_grace() {
    let grace = |it| with(|options| options.grace_period = seconds(it));
    assert_eq!(fate(&[with(|it| it.force = true), grace(5)], &[unmanaged()]), Fate::Goes(None));
    assert_eq!(fate(&[grace(5), grace(0)], &[]), Fate::Goes(Some(5)));
    assert_eq!(fate(&[Drain::default(), grace(5)], &[]), Fate::Goes(None));
    assert_eq!(fate(&[grace(60), Drain::default()], &[]), Fate::Goes(Some(60)));
}

#[test]
fn nothing_is_evicted_while_a_pod_blocks_or_is_awaited() {
    let wait = PodWait { pod_selector: "!web".into(), timeout: None };
    let waiting = [Drain { wait_for_pods: Some(wait), ..Drain::default() }];
    let look = |drains: &[Drain], job: &[Value]| {
        let pods = [pod("web", &[]), pod("job", job), pod("ds", &[owned_by("DaemonSet", "ds")])];
        Look::at(&pods, true, &facts(), &mut Round::new("w", drains)).unwrap()
    };
    let blocked = look(&[Drain::default()], &[unmanaged()]);
    assert_eq!(blocked.status.blockers, ["pod ns/job has no controller, and force is not set"]);
    let awaiting = look(&waiting, &[unmanaged()]);
    assert_eq!(awaiting.status.waiting_for_completion, ["ns/job"]);
    assert!(awaiting.status.blockers.is_empty());
    assert!(blocked.evictions.is_empty() && awaiting.evictions.is_empty());
    assert_eq!(evicted(&look(&waiting, &[unmanaged(), finished()])), ["web", "job"]);
}

#[test]
fn replacements_are_not_chased() {
    let tolerant = json!({"spec": {"containers": [], "tolerations": [{"operator": "Exists"}]}});
    let later = [
        pod("old", &[terminating()]),
        pod("replacement", &[owned_by("ReplicaSet", "old")]),
        pod("tolerant", &[tolerant]),
        pod("raced", &[]),
    ];
    for (cordoned, expected) in [(true, &["raced"][..]), (false, &[])] {
        let mut round = Round::new("w", &[Drain::default()]);
        let mut look = |pods: &[Pod]| Look::at(pods, cordoned, &facts(), &mut round).unwrap();
        assert_eq!(evicted(&look(&[pod("old", &[])])), ["old"]);
        let second = look(&later);
        assert_eq!(evicted(&second), expected);
        assert_eq!(second.status.remaining_pods as usize, expected.len() + 1);
    }
}

#[test]
fn daemon_set_pods_that_hold_a_resource_go_once_if_asked() {
    let holds = json!({"spec": {"containers": [], "initContainers": [
        {"name": "init", "resources": {"limits": {"openshift.io/vf": "1"}}},
    ]}});
    let daemon = owned_by("DaemonSet", "set");
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": ""}}});
    let whole = Drain { evict_daemon_set_pods: true, ..Drain::default() };
    let drains = [Drain { resource_name_patterns: vec!["^openshift.io/".into()], ..whole.clone() }];
    assert_eq!(fate(&[whole], &[daemon.clone(), holds.clone()]), Fate::Stays);

    let holder = |name| pod(name, &[daemon.clone(), holds.clone()]);
    let pods = [
        holder("first"),
        pod("plain", std::slice::from_ref(&daemon)),
        pod("static", &[holds.clone(), mirror]),
    ];
    let mut round = Round::new("window", &drains);
    assert_eq!(evicted(&Look::at(&pods, true, &facts(), &mut round).unwrap()), ["first"]);
    let later = Look::at(&[holder("successor")], true, &facts(), &mut round).unwrap();
    assert_eq!((later.evictions.len(), later.status.remaining_pods), (0, 0));
}
