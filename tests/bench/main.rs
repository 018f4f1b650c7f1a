//! Benchmarks of the built binary. Only its CPU and memory are counted, not the simulator's.
//!
//! `cargo bench -p rackwright --bench fleet` runs them all, and `-- NAME` one.

#![allow(clippy::unwrap_used)]

mod chart;
mod enrol;
mod failover;
mod firmware;
mod machine;
mod network;
mod parts;
mod plan;
mod regrant;
mod scale;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../e2e/support/mod.rs"]
mod support;
mod usage;
mod write;

#[tokio::main]
async fn main() {
    write::be_the_agent_if_asked().await;
    let only: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |name: &str| only.is_empty() || only.iter().any(|it| it == name);
    usage::drop_binary_from_cache();
    if wanted("chart") {
        chart::five_states().await;
    }
    if wanted("enrol") {
        enrol::small_hosts().await;
        enrol::recorded_machines().await;
    }
    if wanted("failover") {
        failover::each_part_and_fault().await;
    }
    if wanted("firmware") {
        firmware::idle_fleets().await;
    }
    if wanted("machine") {
        machine::through_kubernetes().await;
        machine::over_grpc().await;
    }
    if wanted("network") {
        network::networks_and_policies().await;
    }
    if wanted("parts") {
        parts::in_a_rollout().await;
    }
    if wanted("plan") {
        plan::whole_fleet().await;
    }
    if wanted("regrant") {
        regrant::freed_slots().await;
    }
    if wanted("scale") || only.iter().any(|it| it.starts_with("scale-")) {
        scale::ten_thousand_hosts(|part| wanted("scale") || wanted(&format!("scale-{part}"))).await;
    }
    if wanted("write") {
        write::against_dd().await;
    }
}
