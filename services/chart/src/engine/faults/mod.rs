//! Releases and modules, from their first apply to their deletion, with faults at each step.

mod server;
mod world;

use std::sync::Arc;

use rackwright_faults::{Fault, Point, Trial, Workflow};
use rackwright_proto::chart::v1::{ChartRef, Phase, Repository, VersionWatch};
use serde_json::json;

use self::server::Server;
use self::world::{Bench, Loop, World};
use super::tests::{chart, wanted};
use super::{Memory, Step};
use crate::State;
use crate::cluster::condition;
use crate::desired::{Desired, HASH_ANNOTATION, MODULE_OWNED_LABEL, OWNED_LABEL, Wanted};
use crate::module::ModuleController;
use crate::record::{ModuleRecord, ReleaseRecord};
use crate::release::{self, ReleaseController};

/// The plugin follows the job. Version 2 changes both, and drops the rest.
fn render(version: &str, label: &str) -> Desired {
    let object = |name: &str| {
        let plain = wanted(name);
        let body = json!({
            "apiVersion": plain.id.kind.api_version, "kind": plain.id.kind.kind,
            "metadata": {
                "namespace": "ns", "name": name,
                "labels": {label: "true"}, "annotations": {HASH_ANNOTATION: version},
            },
            "spec": {"version": version},
        });
        Wanted { body, digest: version.into(), ..plain }
    };
    let dropped = ["old", "foreign", "reborn", "kept"].into_iter().filter(|_| version == "1");
    let rest = dropped.chain(["plugin"]).map(object).collect();
    let mut desired = chart(vec![vec![("", vec![object("job")])], vec![("", rest)]]);
    desired.stages[0].template = "templates/0000-job.yaml".into();
    desired
}

fn reference(version: &str) -> Option<ChartRef> {
    let repository = Some(Repository { url: "file:///a".into(), ..Repository::default() });
    Some(ChartRef { name: "a".into(), version: version.into(), repository })
}

impl Loop for ReleaseController {
    const LABEL: &str = OWNED_LABEL;

    fn on(state: Arc<State>) -> Self {
        Self(state)
    }

    fn record(before: Option<ReleaseRecord>, version: &str) -> ReleaseRecord {
        let mut release = before.unwrap_or_default();
        (release.spec.namespace, release.spec.chart) = ("ns".into(), reference(version));
        release
    }

    fn phase(release: &ReleaseRecord) -> Phase {
        release.status.phase()
    }

    fn engine<'a>(
        step: &'a release::Step,
        memory: &'a mut release::Memory,
    ) -> (&'a Step, &'a mut Memory) {
        let release::Step::Engine(step) = step else { panic!("it has no driver or dependency") };
        (step, &mut memory.engine)
    }
}

impl Loop for ModuleController {
    const LABEL: &str = MODULE_OWNED_LABEL;

    fn on(state: Arc<State>) -> Self {
        Self(state)
    }

    fn record(before: Option<ModuleRecord>, version: &str) -> ModuleRecord {
        let mut module = before.unwrap_or_default();
        (module.spec.namespace, module.spec.chart) = ("ns".into(), reference(version));
        module.spec.watches = vec![VersionWatch {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            path: "$.data.openshift".into(),
            ..VersionWatch::default()
        }];
        module
    }

    fn phase(module: &ModuleRecord) -> Phase {
        module.status.phase()
    }

    fn engine<'a>(step: &'a Step, memory: &'a mut Memory) -> (&'a Step, &'a mut Memory) {
        (step, memory)
    }
}

/// Installs version 1. Then faults begin, and somebody takes two of its objects for their own.
fn installed<'a, C: Loop>(bench: &'a Bench, trial: &Trial) -> World<'a, C> {
    let mut world = bench.world(trial);
    world.apply("1");
    world.settle(|_| {});
    trial.begin();
    let mut server = world.server.lock();
    server.remove("configmaps", "reborn");
    server.patch("configmaps", "reborn", &json!({"metadata": {"namespace": "ns"}}));
    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    server.patch("configmaps", "kept", &keep);
    drop(server);
    world
}

fn has(server: &Server, plural: &str, name: &str, version: &str) -> bool {
    server.get(plural, name).is_some_and(|it| it["spec"]["version"] == version)
}

fn assert_order(server: &Server, version: &str) {
    let has_run = has(server, "jobs", "job", version)
        && server.get("jobs", "job").is_some_and(|it| condition(it, "Complete").is_some());
    assert!(has_run || !has(server, "configmaps", "plugin", version), "the plugin is too early");
}

fn config_maps<C: Loop>(world: &World<'_, C>) -> Vec<String> {
    world.server.lock().all("configmaps").into_keys().collect()
}

#[test]
fn a_release_is_applied_in_order() {
    let bench = Bench::new();
    Workflow::new("chart: a release is installed", |trial: &Trial| {
        let mut world = bench.world::<ReleaseController>(trial);
        trial.begin();
        world.apply("1");
        world.settle(|server| assert_order(server, "1"));
        assert_eq!(config_maps(&world), ["foreign", "kept", "old", "plugin", "reborn"]);
        world
    })
    .also(Point::Call, Fault::LostStore)
    .check();
}

#[test]
fn what_somebody_makes_just_before_an_apply_does_not_become_ours() {
    let bench = Bench::new();
    for replaces_ours in [false, true] {
        let mut world = bench.world::<ReleaseController>(&Trial::default());
        if replaces_ours {
            world.apply("1");
            world.settle(|_| {});
        }
        world.server.lock().intruder = Some("plugin");
        world.apply("2");
        world.settle(|_| {});
        world.delete();
        world.settle(|_| {});
        assert_eq!(config_maps(&world), ["foreign", "plugin"]);
    }
}

fn check_upgrade<C: Loop>(name: &str) {
    let bench = Bench::new();
    Workflow::new(name, |trial: &Trial| {
        let mut world = installed::<C>(&bench, trial);
        world.apply("2");
        world.settle(|server| {
            assert_order(server, "2");
            let is_pruned = !has(server, "configmaps", "old", "1");
            assert!(!is_pruned || has(server, "configmaps", "plugin", "2"), "pruned too early");
        });
        assert_eq!(config_maps(&world), ["foreign", "kept", "plugin", "reborn"]);
        world
    })
    .also(Point::Call, Fault::LostStore)
    .check();
}

#[test]
fn an_upgraded_release_prunes_only_what_is_still_its_own() {
    check_upgrade::<ReleaseController>("chart: a release is upgraded");
}

#[test]
fn an_upgraded_module_prunes_only_what_is_still_its_own() {
    check_upgrade::<ModuleController>("chart: a module is upgraded");
}

#[test]
fn a_deleted_release_takes_along_only_what_is_still_its_own() {
    let bench = Bench::new();
    Workflow::new("chart: a release is deleted", |trial: &Trial| {
        let mut world = installed::<ReleaseController>(&bench, trial);
        world.delete();
        world.settle(|_| {});
        assert!(world.record.is_none() && world.server.lock().all("jobs").is_empty());
        assert_eq!(config_maps(&world), ["foreign", "kept", "reborn"]);
        world
    })
    .check();
}
