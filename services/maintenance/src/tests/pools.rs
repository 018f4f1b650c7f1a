//! What pools let through, and what a partial drain is given.

use rackwright_proto::maintenance::v1::ClaimState::*;
use rackwright_proto::maintenance::v1::*;

use super::model::{GROUP, MINUTE, Model, claim_on, key};

fn pooled(node: &str) -> ClaimSpec {
    ClaimSpec { pool_group: GROUP.into(), ..claim_on(node, "network") }
}

fn partial(node: &str) -> ClaimSpec {
    let drain = Some(Drain {
        resource_name_patterns: vec!["^openshift.io/".into()],
        evict_daemon_set_pods: true,
        ..Drain::default()
    });
    ClaimSpec { drain, timing: Timing::AfterReboot.into(), ..pooled(node) }
}

fn all_ask(model: &mut Model) {
    for node in model.machines.keys().cloned().collect::<Vec<_>>() {
        model.file(&node, pooled(&node));
    }
    model.settle();
}

fn status(model: &Model, pool: &str) -> PoolStatus {
    model.pools[&key(pool)].status.0.clone()
}

#[test]
fn a_percentage_rounds_down_even_to_nothing() {
    for (limit, granted) in [("", 5), ("2", 2), ("79%", 3), ("19%", 0), ("0", 0), ("many", 0)] {
        let mut model = Model::new(5);
        model.pool("all", "", limit);
        all_ask(&mut model);
        let PoolStatus { nodes, holders, warning, .. } = status(&model, "all");
        assert_eq!((nodes, holders.len(), model.held()), (5, granted, holders.clone()), "{limit}");
        assert_eq!(warning.is_empty(), granted > 0, "{warning}");
        match limit {
            "2" => assert_eq!(
                model.message("n4"),
                "waiting for pool default/all: 2 of 2 in use (n0, n1)"
            ),
            "19%" => assert!(warning.ends_with("19% of 5 rounds down to 0"), "{warning}"),
            _ => assert_eq!(model.message("n0"), warning),
        }
    }
}

#[test]
fn a_node_in_two_pools_is_never_drained_and_all_three_say_so() {
    let mut model = Model::new(2);
    model.label("n0", "rack", "a");
    model.pool("all", "", "");
    model.pool("rack", "rack=a", "");
    model.pool("offload", "", "0");
    model.pools.get_mut(&key("offload")).unwrap().spec.ovs_offload_name = "worker".into();
    all_ask(&mut model);
    assert_eq!(model.held(), ["n1"]);
    assert!(model.message("n0").contains("both pool default/all and pool default/rack"));
    assert!(status(&model, "all").warning.contains("pool default/rack, such as n0"));
    assert!(status(&model, "rack").warning.contains("pool default/all, such as n0"));
    assert_eq!(status(&model, "offload").warning, "");
}

#[test]
fn a_pool_counts_only_its_own_claims_and_governs_joining() {
    let mut model = Model::new(2);
    model.pool("all", "", "1");
    model.file("firmware", claim_on("n1", "firmware"));
    model.settle();
    all_ask(&mut model);
    assert_eq!([model.state("n0"), model.state("n1")], [Working, Queued]);
    model.release("n0");
    model.settle();
    assert_eq!((model.state("n1"), model.held()), (Working, vec!["n1".into()]));
}

#[test]
fn a_failed_window_keeps_its_pools_slot_without_its_claim() {
    let mut model = Model::new(2);
    model.pool("all", "", "1");
    all_ask(&mut model);
    model.node("n0").spec.set_readiness(Readiness::NotReady);
    model.report("n0", Report::Failed);
    model.settle();
    model.release("n0");
    model.settle();
    model.lose_stores();
    model.file("n1", pooled("n1"));
    model.pass(MINUTE);
    assert_eq!(model.state("n1"), Queued);
    model.node("n0").spec.set_readiness(Readiness::Ready);
    model.settle();
    assert_eq!(model.state("n1"), Working);
}

#[test]
fn unpooled_nodes_wait_for_any_window_but_not_for_nodes_that_are_down() {
    let mut model = Model::new(4);
    model.file("firmware", claim_on("n0", "firmware"));
    model.settle();
    model.node("n2").spec.unschedulable = true;
    model.node("n3").spec.set_readiness(Readiness::NotReady);
    model.file("n1", pooled("n1"));
    model.settle();
    assert_eq!(model.message("n1"), "waiting for the default sriov pool: 1 of 1 in use (n0)");
    model.release("firmware");
    model.settle();
    assert_eq!(model.state("n1"), Working);
}

#[test]
fn work_after_a_partial_drain_needs_neither_a_reboot_nor_a_ready_node() {
    let mut model = Model::new(2);
    model.nodes.values_mut().for_each(|node| node.spec.set_readiness(Readiness::Unspecified));
    model.file("vfs", partial("n0"));
    model.settle();
    assert_eq!((model.state("vfs"), model.node("n0").spec.unschedulable), (Verifying, true));
    model.do_turns();
    model.settle();
    assert_eq!((model.state("vfs"), model.node("n0").spec.unschedulable), (Done, false));
    assert_eq!(model.machines["n0"].reboots, 0);
}

#[test]
fn a_partial_drain_joins_a_full_one_and_evicts_daemon_set_pods_once() {
    let mut model = Model::new(1);
    model.file("firmware", ClaimSpec { reboot: true, ..claim_on("n0", "firmware") });
    model.settle();
    model.file("vfs", partial("n0"));
    model.pass(MINUTE);
    assert_eq!([model.state("firmware"), model.state("vfs")], [Working, Waiting]);
    model.do_turns();
    model.settle();
    assert_eq!(model.state("vfs"), Verifying);
    let machine = &model.machines["n0"];
    assert_eq!([machine.cordons, machine.daemon_evictions, machine.reboots], [1, 1, 1]);
}
