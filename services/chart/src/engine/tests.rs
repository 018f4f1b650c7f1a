//! The walk and the prune, against feeds that the tests fill by hand.

use std::time::{Duration, SystemTime};

use clap::Parser;
use kube::api::DynamicObject;
use rackwright_proto::chart::v1::{ObjectState, Reason};
use serde_json::json;

use super::ledger::CREATED_FOR_ANNOTATION;
use super::*;
use crate::Options;
use crate::desired::{Kind, Lane, OWNED_LABEL, ObjectId, Stage, VARIANT_ANNOTATION};

#[derive(Parser)]
pub struct Flags {
    #[command(flatten)]
    pub options: Options,
}

struct World {
    options: Options,
    owner: Owner,
    memory: Memory,
    ledger: Ledger,
    now: SystemTime,
}

fn kind_of(name: &str) -> Kind {
    if name.starts_with("job") {
        Kind::new("batch/v1", "Job")
    } else {
        Kind::new("v1", "ConfigMap")
    }
}

/// A name that starts with "job" is an awaited Job, and any other a ConfigMap.
pub fn wanted(name: &str) -> Wanted {
    Wanted {
        id: ObjectId { kind: kind_of(name), namespace: "ns".into(), name: name.into() },
        body: json!({}),
        digest: "1".into(),
        variant: String::new(),
        is_hook: false,
        is_bundled_crd: false,
        is_awaited: name.starts_with("job"),
        wait_timeout: None,
        log_pattern: None,
        is_driver: false,
        vendor: None,
    }
}

pub fn chart(stages: Vec<Vec<(&str, Vec<Wanted>)>>) -> Desired {
    let lane = |(variant, objects): (&str, Vec<Wanted>)| Lane {
        variant: variant.into(),
        objects: objects.into_iter().map(Arc::new).collect(),
    };
    let stage = |lanes: Vec<_>| Stage {
        template: String::new(),
        lanes: lanes.into_iter().map(lane).collect(),
    };
    Desired { stages: stages.into_iter().map(stage).collect(), ..Desired::default() }
}

fn plain(objects: Vec<Wanted>) -> Desired {
    chart(vec![vec![("", objects)]])
}

fn object(name: &str, annotations: Value, rest: Value) -> DynamicObject {
    let mut object = rest;
    object["metadata"] =
        json!({"namespace": "ns", "name": name, "uid": name, "annotations": annotations});
    serde_json::from_value(object).unwrap()
}

fn ours(name: &str, rest: Value) -> DynamicObject {
    object(name, json!({CREATED_FOR_ANNOTATION: format!("release/a as ns/{name}")}), rest)
}

impl World {
    fn new() -> Self {
        let (id, name, namespace) = ("release/a".into(), "a".into(), "ns".into());
        let mut world = Self {
            options: Flags::parse_from(["test"]).options,
            owner: Owner {
                id,
                name,
                uid: "uid".into(),
                kind: None,
                namespace,
                label: OWNED_LABEL,
                creations: [].into(),
            },
            memory: Memory::default(),
            ledger: Ledger::default(),
            now: SystemTime::now(),
        };
        for kind in ["job", "map"].map(kind_of) {
            let memo =
                world.memory.objects.entry(Selection::labelled(&kind, OWNED_LABEL)).or_default();
            memo.note((), Ok(Arc::new(Feed::detached(true))), world.now);
        }
        world
    }

    fn feed(&self, name: &str) -> &Feed<Live> {
        self.memory.objects[&Selection::labelled(&kind_of(name), OWNED_LABEL)].value(&()).unwrap()
    }

    fn end(&self, job: &str, how: &str) {
        let status = json!({"status": {"conditions": [{"type": how, "status": "True"}]}});
        self.feed(job).saw(ours(job, status));
    }

    /// Returns the names of what had to be applied.
    fn settle(&mut self, desired: &Desired, order: Order) -> (String, Progress) {
        let mut applied = Vec::new();
        loop {
            let mut draft = Draft::new(self.now, &self.options, &self.owner, &self.memory);
            let actions = match draft.walk(desired, order, &mut self.ledger) {
                Ok(progress) => return (applied.join(" "), progress),
                Err(Stop::Do(Step::Act(actions))) => actions,
                Err(_) => panic!("the walk should only apply"),
            };
            for action in actions {
                let Action::Apply(wanted, feed) = action else { panic!("not an apply") };
                let object = ours(&wanted.id.name, json!({}));
                let fingerprint = Live::from(object.clone()).fingerprint;
                feed.saw(object);
                let (key, digest) = (Ledger::key(&wanted.id), wanted.digest.clone());
                self.ledger.note(&[Written {
                    key,
                    digest,
                    fingerprint,
                    caveat: None,
                    created: None,
                }]);
                applied.push(wanted.id.name.clone());
            }
        }
    }

    fn applies(&mut self, desired: &Desired) -> String {
        self.settle(desired, Order::Together).0
    }

    fn leftovers(&self, desired: &Desired, trouble: Option<(Reason, String)>) -> Vec<String> {
        let mut draft = Draft::new(self.now, &self.options, &self.owner, &self.memory);
        draft.trouble = trouble;
        let found = draft.leftovers(desired, &self.ledger, |it| it == "spared").ok().unwrap();
        found.iter().map(|it| it.live.uid().to_owned()).collect()
    }
}

#[test]
fn variants_share_a_stage_and_only_modules_pass_each_other() {
    let lanes = |a, b| vec![("k1", vec![wanted(a)]), ("k2", vec![wanted(b)])];
    let desired = chart(vec![lanes("job1", "job2"), lanes("map1", "map2")]);
    for (order, after_one) in [(Order::Together, ""), (Order::Apart, "map2")] {
        let mut world = World::new();
        assert_eq!(world.settle(&desired, order).0, "job1 job2");
        world.end("job2", "Complete");
        let (applied, progress) = world.settle(&desired, order);
        assert_eq!((applied.as_str(), progress.stages_done), (after_one, 0));
        world.end("job1", "Complete");
        assert!(world.settle(&desired, order).1.is_complete());
    }
}

#[test]
fn what_has_been_ready_holds_back_no_new_kernel() {
    let lane = |variant: &'static str, name| {
        (variant, vec![Wanted { variant: variant.into(), ..wanted(name) }])
    };
    let stack = |kernels: usize, digest: &str| {
        let mut drivers = vec![lane("k1", "job1"), lane("k2", "job2")];
        let mut plugins = vec![lane("k1", "map1"), lane("k2", "map2")];
        plugins[0].1[0].digest = digest.into();
        drivers.truncate(kernels);
        plugins.truncate(kernels);
        chart(vec![drivers, vec![lane("", "shared")], plugins])
    };
    let mut world = World::new();
    world.applies(&stack(1, "1"));
    world.end("job1", "Complete");
    assert_eq!(world.applies(&stack(1, "1")), "shared map1");
    world.feed("job1").saw(ours("job1", json!({})));
    assert_eq!(world.applies(&stack(2, "2")), "job2");
    world.end("job2", "Complete");
    let (applied, progress) = world.settle(&stack(2, "2"), Order::Together);
    assert_eq!((applied.as_str(), progress.stages_done), ("map2", 0));
}

#[test]
fn a_kind_is_forgotten_with_its_last_object() {
    let (mut world, next) = (World::new(), plain(vec![wanted("map")]));
    world.applies(&plain(vec![wanted("map"), wanted("job")]));
    for kinds in [2, 1] {
        Draft::new(world.now, &world.options, &world.owner, &world.memory)
            .tidy(&next, &mut world.ledger);
        assert_eq!(world.ledger.kinds.len(), kinds);
        world.feed("job").lost(&ours("job", json!({})));
    }
}

#[test]
fn a_rollback_leaves_a_rolling_daemon_set_ready() {
    let mut world = World::new();
    let pods = Arc::new(Feed::detached(true));
    let labels = json!({"app": "a", "pod-template-generation": "1"});
    pods.saw(serde_json::from_value(json!({"metadata": {"name": "a", "labels": labels}})).unwrap());
    world.memory.pods.entry(Selection::pods("ns")).or_default().note((), Ok(pods), world.now);
    let mut set = wanted("set");
    set.id.kind = Kind::new("apps/v1", "DaemonSet");
    for updated in [0, 1] {
        let status = json!({"desiredNumberScheduled": 1, "numberAvailable": 1, "updatedNumberScheduled": updated});
        let rest = json!({"spec": {"selector": {"matchLabels": {"app": "a"}}}, "status": status});
        let live = object("set", json!({"deprecated.daemonset.template.generation": "3"}), rest);
        let mut draft = Draft::new(world.now, &world.options, &world.owner, &world.memory);
        let readiness = draft.readiness(&set, &Arc::new(live.into())).ok().unwrap();
        assert_eq!(readiness == ready::Readiness::Ready, updated == 1, "{readiness:?}");
    }
}

#[test]
fn behind_a_wait_drift_is_repaired_and_changes_are_not_applied() {
    let mut world = World::new();
    world.applies(&plain(vec![wanted("edited"), wanted("changed")]));
    world.feed("edited").saw(ours("edited", json!({"data": {"key": "other"}})));
    let changed = Wanted { digest: "2".into(), ..wanted("changed") };
    let next = plain(vec![wanted("job"), wanted("edited"), changed]);
    assert_eq!(world.applies(&next), "job edited");
    world.end("job", "Complete");
    assert_eq!(world.applies(&next), "changed");
    assert_eq!(world.applies(&next), "");
}

#[test]
fn what_has_run_is_not_run_again_when_it_is_cleared_away() {
    let jobs = |digest: &str| {
        let job = |name| Wanted { digest: digest.into(), is_awaited: false, ..wanted(name) };
        let clears_itself = json!({"spec": {"ttlSecondsAfterFinished": 0}});
        plain(vec![
            Wanted { is_hook: true, ..job("job-hook") },
            job("job-done"),
            job("job-failed"),
            Wanted { body: clears_itself, ..job("job-unseen") },
        ])
    };
    let mut world = World::new();
    world.applies(&jobs("1"));
    for (job, how) in [("job-hook", "Complete"), ("job-done", "Complete"), ("job-failed", "Failed")]
    {
        world.end(job, how);
    }
    world.applies(&jobs("1"));
    world.feed("job").all().values().for_each(|it| world.feed("job").lost(&it.object));
    assert_eq!(world.applies(&jobs("1")), "job-failed");
    assert_eq!(world.applies(&jobs("2")), "job-done job-failed job-unseen");
}

#[test]
fn a_wait_fails_at_its_deadline_and_heals() {
    let (mut world, desired) = (World::new(), plain(vec![wanted("job")]));
    let state = |world: &mut World| world.settle(&desired, Order::Together).1.objects[0].state();
    assert_eq!(state(&mut world), ObjectState::Waiting);
    world.now += Duration::from_mins(29);
    assert_eq!(state(&mut world), ObjectState::Waiting);
    world.now += Duration::from_mins(1);
    assert_eq!(state(&mut world), ObjectState::Failed);
    world.end("job", "Complete");
    assert_eq!(state(&mut world), ObjectState::Ready);
}

#[test]
fn only_what_was_created_is_pruned_and_never_after_a_bad_render() {
    let mut world = World::new();
    world.applies(&plain(vec![wanted("stays"), wanted("leaves")]));
    let mark = |name, key: &str, value| json!({CREATED_FOR_ANNOTATION: world.owner.mark("ns", name), key: value});
    for (name, annotations) in [
        ("was-there-before", json!({})),
        ("of-another", json!({CREATED_FOR_ANNOTATION: "release/b as ns/of-another"})),
        ("a-copy", mark("leaves", "copied", "true")),
        ("kept", mark("kept", "helm.sh/resource-policy", "keep")),
        ("set-aside", mark("set-aside", VARIANT_ANNOTATION, "spared")),
    ] {
        world.feed(name).saw(object(name, annotations, json!({})));
    }
    let mut copy = ours("made-by-a-controller", json!({}));
    let maker =
        json!([{"apiVersion": "v1", "kind": "Other", "name": "a", "uid": "x", "controller": true}]);
    copy.metadata.owner_references = serde_json::from_value(maker).unwrap();
    world.feed("map").saw(copy);

    let next = plain(vec![wanted("stays")]);
    assert_eq!(world.leftovers(&next, None), ["leaves"]);
    assert!(world.leftovers(&next, Some((Reason::ChartFailure, "down".into()))).is_empty());
    let crd = Wanted { is_bundled_crd: true, ..wanted("crd") };
    for objects in [vec![], vec![crd, Wanted { is_hook: true, ..wanted("hook") }]] {
        assert!(world.leftovers(&plain(objects), None).is_empty());
    }
}
