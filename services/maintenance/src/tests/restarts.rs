//! Reboots through a node's agent.

use rackwright_proto::maintenance::v1::ClaimState::*;
use rackwright_proto::maintenance::v1::*;

use super::model::{MINUTE, Model, claim_on, key};

fn rebooting(owner: &str) -> ClaimSpec {
    ClaimSpec { reboot: true, ..claim_on("n0", owner) }
}

fn without_a_host() -> Model {
    let mut model = Model::new(1);
    model.servers.clear();
    model
}

#[test]
fn a_restart_waits_for_an_agent_and_for_the_mirror() {
    let mut model = without_a_host();
    model.own_node = Some(key("n0"));
    let drain = Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() });
    model.file("kernel", ClaimSpec { drain, ..rebooting("kernel") });
    model.settle();
    assert!(model.message("kernel").ends_with("it has no agent"));
    model.add_agent("n0");
    model.pass(MINUTE);
    model.gateway_up = false;
    model.do_turns();
    model.settle();
    assert_eq!(model.window().status.phase(), WindowPhase::Rebooting);
    assert_eq!(model.machines["n0"].reboots, 0);
    model.gateway_up = true;
    model.settle();
    assert_eq!((model.state("kernel"), model.machines["n0"].reboots), (Verifying, 1));
    model.report("kernel", Report::RebootAgain);
    model.settle();
    assert_eq!((model.state("kernel"), model.machines["n0"].reboots), (Verifying, 2));
}

#[test]
fn a_host_is_preferred_and_the_rebooter_is_fixed_at_approval() {
    let mut model = Model::new(1);
    model.add_agent("n0");
    model.file("kernel", rebooting("kernel"));
    model.settle();
    assert!(!model.window().spec.agent_restarts);

    let mut model = without_a_host();
    model.file("plain", claim_on("n0", "plain"));
    model.settle();
    model.add_agent("n0");
    model.file("kernel", rebooting("kernel"));
    model.settle();
    assert!(model.message("kernel").starts_with("waiting for window"));
}

#[test]
fn a_new_boot_id_ends_a_restart_that_the_agent_never_reports() {
    let mut model = without_a_host();
    model.add_agent("n0");
    model.file("kernel", rebooting("kernel"));
    model.pass(MINUTE);
    model.restarters.clear();
    model.do_turns();
    model.settle();
    assert!(model.message("kernel").starts_with("waiting for the node's agent"));
    model.node("n0").spec.boot_id = "another".into();
    model.add_agent("n0");
    model.settle();
    assert_eq!((model.state("kernel"), model.machines["n0"].reboots), (Verifying, 0));
}
