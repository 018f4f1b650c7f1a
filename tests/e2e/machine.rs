//! Cluster API's infrastructure, on real API servers and a simulated cloud agent.
//!
//! The tests do the work of Cluster API's own controllers.

mod bad_input;
mod balancers;
mod contract;
mod corpus;
mod crashes;
mod moves;
mod ownership;
mod renewal;
mod rig;

use std::time::Duration;

use rackwright_sim::moc::Options;

use self::crashes::Mishap;
use self::rig::{Ground, Site};
use crate::support::{Mesh, Part, side_by_side};

#[tokio::test(flavor = "multi_thread")]
async fn the_provider_keeps_its_contract_and_heals_once_bad_input_is_mended() {
    let boot_time = Duration::from_millis(200);
    let ground = Ground::start(Options { boot_time, ..Options::default() }).await;
    let inherited = &ownership::leave_what_upstream_would(&ground).await;
    ground.agent.expire_token();
    let mesh = Mesh::builder()
        .flags(Part::Machine, ["--moc-refresh-interval", "1s"])
        .flags(Part::Maintenance, ["--gather-time", "10ms"]);
    let site = &Site::start(ground, mesh).await;
    // These two affect the whole agent.
    bad_input::an_expired_token(site).await;
    bad_input::exhausted_capacity(site).await;
    side_by_side![
        bad_input::an_unknown_size(site),
        bad_input::a_bad_key(site),
        bad_input::a_bad_login_that_is_deleted(site),
        bad_input::a_missing_bootstrap_secret(site),
        balancers::replicas_follow_the_spec(site),
        balancers::an_upgrade_keeps_its_replicas_and_waits_for_its_claim(site),
        contract::a_paused_cluster_is_left_as_it_is(site),
        contract::a_paused_machine_outlasts_its_deletion(site),
        contract::an_externally_managed_cluster_only_gets_machines(site),
        contract::a_cluster_waits_for_an_endpoint(site),
        contract::a_deletion_waits_for_the_volumes_of_its_node(site),
        contract::the_state_follows_the_power(site),
        contract::a_vanished_machine_is_not_made_again(site),
        moves::a_move_neither_removes_a_machine_nor_makes_it_again(site),
        ownership::what_others_made_stays(site),
        ownership::what_upstream_made_is_adopted(site, inherited),
        renewal::the_certificate_outlives_the_token(),
    ];
}

#[tokio::test(flavor = "multi_thread")]
async fn no_crash_or_lost_message_makes_a_second_machine_or_leaks_anything() {
    let mesh = Mesh::builder()
        .flags(Part::Machine, ["--moc-settle-time", "200ms"])
        .env("RACKWRIGHT_LEASE_DURATION", "5s");
    let site = &mut Site::start(Ground::start(Options::default()).await, mesh).await;
    crashes::at_each_write(site, "killed", Mishap::KillService).await;
    crashes::at_each_write(site, "unanswered", Mishap::LoseMessages).await;
    crashes::at_a_machines_creation(site, "ungated", Mishap::KillGateway).await;
    crashes::at_each_write(site, "forgetful", Mishap::LoseStore).await;
}
