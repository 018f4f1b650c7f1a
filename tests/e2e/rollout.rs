//! Rollouts of firmware, BIOS settings, SR-IOV and a driver, on a real API server.

pub mod change;
pub mod fleet;

use std::collections::BTreeMap;
use std::time::Instant;

use rackwright_proto::maintenance::v1::Action;
use rackwright_sim::{Component, Hold, HoldPoint, RedfishWrite};
use serde_json::{Value, json};

use self::change::{HELD, SETTING, apply, bios, manifests};
use self::fleet::{Fleet, LONG, NAME, POLICY, Tally, policy};
use crate::support::{Mesh, Part, within};

pub const ONCE: Tally = Tally { drains: 1, reboots: 1, flashes: 1, driver_restarts: 1 };

async fn plan(fleet: &Fleet, manifests: &str) -> Value {
    fleet.site.mesh.rollout_cli(["plan", "-f", "-", "-o", "json"]).stdin(manifests).json().await
}

pub async fn assert_each_node_changed_once(fleet: &Fleet, since: Instant) {
    fleet.pool.runs("v2").await;
    fleet.has_vfs(8).await;
    for server in fleet.lab.rack.hosts() {
        let has = (server.firmware_version(Component::Bios), server.bios_setting(SETTING));
        assert_eq!(has, ("2.0.0".into(), "Performance".into()), "{}", server.name());
    }
    assert_eq!(fleet.workloads().await, [""; 0]);
    fleet.assert_one_of_a_rack_at_a_time(since);
}

pub fn each(fleet: &Fleet, tally: Tally) -> BTreeMap<String, Tally> {
    fleet.pool.nodes.iter().map(|node| (node.clone(), tally)).collect()
}

/// [`crate::ahead`] runs it.
pub async fn together_and_one_after_another() {
    // A busy API server must not cost the gateway its lead.
    let mesh = Mesh::builder().flags(Part::Gateway, ["--lease-duration", "60s"]);
    let (fleet, start) = (Fleet::start(24, mesh).await, Instant::now());
    let (api, manifests) = (&fleet.site.api, manifests(&fleet, bios(&fleet, "2.0.0", "")).await);

    let unbuilt = plan(&fleet, &manifests).await;
    assert_eq!([&unbuilt["summary"]["blocked"], &unbuilt["summary"]["drains"]], [24, 0]);
    assert!(unbuilt["hosts"][0]["problems"].to_string().contains("no driver build for kernel"));
    fleet.build_driver("v2").await;

    let guard =
        json!({"spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"node": "fleet-3"}}}});
    api.create("policy/v1/PodDisruptionBudget default/guard", guard).await;
    api.until_field("Pod default/fleet-3", "/status/phase", "Running").await;
    let planned = plan(&fleet, &manifests).await;
    api.delete("policy/v1/PodDisruptionBudget default/guard").await;
    let summary =
        ["changed", "drains", "reboots", "wipes", "blocked"].map(|it| &planned["summary"][it]);
    assert_eq!(summary, [24, 24, 24, 0, 0], "{planned:#}");
    let mut waves = BTreeMap::new();
    for host in planned["hosts"].as_array().unwrap() {
        let (node, changes) =
            (host["node"].as_str().unwrap(), host["differences"].as_array().unwrap());
        for wanted in ["2.0.0", "Performance", "8", "-v2"] {
            assert!(
                changes.iter().any(|it| it["wanted"].as_str().unwrap().ends_with(wanted)),
                "{host:#}"
            );
        }
        let guarded = json!(["pod default/fleet-3 is held by PodDisruptionBudget default/guard"]);
        assert_eq!(host["obstacles"], if node == "fleet-3" { guarded } else { json!([]) });
        waves.insert(node.to_owned(), host["wave"].as_u64().unwrap());
    }
    assert_eq!(fleet.tallies(), each(&fleet, Tally::default()));

    apply(&fleet, &manifests).await;
    let status = fleet.rollout_completes().await;
    let together = start.elapsed();
    assert_each_node_changed_once(&fleet, start).await;
    assert_eq!(fleet.tallies(), each(&fleet, ONCE));
    let closed = fleet.history(Action::Closed).await.into_iter();
    let order: Vec<_> = closed.map(|it| waves[&it.target.unwrap().node.unwrap().name]).collect();
    assert!(order.len() == 24 && order.is_sorted() && order[..2] == [1, 2], "{order:?}");
    assert_eq!(plan(&fleet, &manifests).await["summary"]["changed"], 0);
    apply(&fleet, &manifests).await;
    assert_eq!(api.get(&format!("Rollout {NAME}")).await["status"], status);

    let start = Instant::now();
    let rollout = &format!("Rollout {NAME}");
    let firmware_alone = json!({
        "firmware": bios(&fleet, "3.0.0", ""), "biosSettings": null, "sriovPolicies": null,
        "charts": null, "strategy": {"canaries": 0, "waveSize": "100%"},
    });
    for spec in [firmware_alone, json!({"biosSettings": {SETTING: "Balanced"}})] {
        api.patch(rollout, json!({"spec": spec})).await;
        fleet.rollout_completes().await;
    }
    let unheld = |spec| json!({"metadata": {"annotations": {HELD: null}}, "spec": spec});
    api.patch(POLICY, unheld(policy(4))).await;
    fleet.has_vfs(4).await;
    fleet.is_at_rest().await;
    api.patch(&format!("SpecialResource {NAME}"), unheld(json!({"set": {"tag": "v3"}}))).await;
    let has_every_driver = || fleet.tallies().values().all(|it| it.driver_restarts == 2);
    within(LONG, "the new drivers", async || has_every_driver().then_some(())).await;
    fleet.pool.runs("v3").await;
    let in_all = Tally { drains: 1 + 4, reboots: 1 + 2, flashes: 2, driver_restarts: 2 };
    assert_eq!(fleet.tallies(), each(&fleet, in_all));
    eprintln!("together: {together:.0?}; one after another: {:.0?}", start.elapsed());
}

/// Returns when some server has come to `point`, and holds them all there.
async fn reach(fleet: &Fleet, point: HoldPoint) -> Vec<Hold> {
    let holds: Vec<_> = fleet.lab.rack.hosts().iter().map(|server| server.hold(point)).collect();
    let arrivals = holds.iter().map(|hold| Box::pin(hold.reached(LONG)));
    futures::future::select_all(arrivals).await.0.unwrap_or_else(|_| panic!("{point:?}"));
    holds
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_image_stops_at_the_canary_and_no_kill_changes_a_count() {
    let mesh = Mesh::builder().flags(Part::Gateway, ["--lease-duration", "5s"]);
    let mut fleet = Fleet::start(12, mesh).await;
    fleet.build_driver("v2").await;
    apply(&fleet, &manifests(&fleet, bios(&fleet, "2.0.0", "corrupt")).await).await;
    let status = fleet.rollout_until("a halt", |it| it["phase"] == "Halted").await;
    assert_eq!([&status["counts"]["failed"], &status["counts"]["pending"]], [1, 11], "{status}");
    fleet.is_at_rest().await;
    let mut touched = fleet.tallies();
    touched.retain(|_, tally| *tally != Tally::default());
    let Some((canary, spent)) = touched.pop_first().filter(|_| touched.is_empty()) else {
        panic!("{:?}", fleet.tallies())
    };
    assert_eq!((spent.drains, spent.flashes), (1, 0));
    let others = || fleet.nodes.iter().filter(|node| node.name() != canary);
    assert!(others().all(|node| node.vfs(0) == 4 && node.server().counts().update_requests == 0));
    assert_eq!(fleet.workloads().await.len(), 11);

    // With one window at a time, each kill falls where it is meant to.
    let start = Instant::now();
    let one_at_a_time = json!({"spec": {"maxUnavailable": 1}});
    fleet.site.api.patch(&format!("MaintenancePolicy {NAME}"), one_at_a_time).await;
    apply(&fleet, &manifests(&fleet, bios(&fleet, "2.0.0", "")).await).await;
    fleet.rollout_until("the canary", |it| it["counts"]["done"] == 1).await;
    for (part, point) in [
        (Part::Rollout, HoldPoint::Flash),
        (Part::Firmware, HoldPoint::Flash),
        (Part::Inventory, HoldPoint::After(RedfishWrite::PowerOff)),
        (Part::Maintenance, HoldPoint::SelfTest),
        (Part::Image, HoldPoint::Before(RedfishWrite::SetBios)),
        (Part::Network, HoldPoint::SelfTest),
        (Part::Gateway, HoldPoint::After(RedfishWrite::PowerOff)),
        (Part::Chart, HoldPoint::SelfTest),
    ] {
        let holds = reach(&fleet, point).await;
        fleet.site.mesh.process(part).kill();
        drop(holds);
        fleet.site.mesh.process(part).restart().await;
    }
    fleet.rollout_completes().await;
    assert_each_node_changed_once(&fleet, start).await;
    let mut expected = each(&fleet, ONCE);
    expected.insert(canary, Tally { drains: 2, reboots: spent.reboots + 1, ..ONCE });
    assert_eq!(fleet.tallies(), expected);
}
