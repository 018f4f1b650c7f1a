//! Special resources, on real API servers, with real helm and a real registry.
//!
//! An API server is slow to start, so each test runs many scenarios side by side on one.

mod applying;
mod bad_input;
mod corpus;
mod features;
mod held;
pub mod kubelet;
mod openshift;
pub mod pool;
mod preflight;
pub mod registry;
pub mod rig;
mod rolls;
mod settled;

use self::kubelet::Kubelet;
use self::rig::{Ground, Site};
use crate::support::{Cluster, Mesh, Part, side_by_side};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_corpus_charts_give_their_objects_in_order() {
    let shift = openshift::OpenShift::start().await;
    side_by_side![
        corpus::simple_kmod_pulls_first_and_builds_on_failure(&shift),
        corpus::ping_pong_follows_its_dependency_state_by_state(&shift),
        corpus::fpga_operator_has_no_states(&shift),
        corpus::the_module_builds_for_each_watched_version(&shift),
    ];
}

#[tokio::test(flavor = "multi_thread")]
async fn charts_are_applied_on_plain_kubernetes_and_bad_ones_fail_alone() {
    let ground = Ground::on(Cluster::private().await).await;
    let often = ["--chart-refresh-interval", "50ms"];
    let mut site = Site::start(ground, Mesh::builder().flags(Part::Chart, often)).await;
    settled::a_settled_resource_costs_nothing(&mut site).await;
    settled::only_charts_miss_helm(&mut site).await;
    settled::the_last_good_chart_outlasts_a_restart(&mut site).await;

    // From here on no refresh comes to the aid of a missed event.
    site.mesh.process(Part::Gateway).terminate().await;
    let site = &Site::start(site.stop(), Mesh::builder()).await;
    side_by_side![
        features::hooks_run_once_and_in_order(site),
        features::values_and_fragments_come_from_the_node_itself(site),
        features::dependencies_go_three_deep(site),
        features::the_management_state_is_obeyed(site),
        features::deletion_strips_only_its_own_labels(site),
        features::drift_is_repaired(site),
        features::only_what_it_created_is_pruned(site),
        applying::unknown_fields_are_left_out_with_a_warning(site),
        applying::an_unchanged_pod_is_not_replaced(site),
        applying::a_shared_crd_stays_with_the_first_and_outlives_it(site),
        features::a_wait_has_a_deadline(site),
        bad_input::broken_charts(site),
        bad_input::an_empty_render(site),
        bad_input::bad_archives(site),
        bad_input::bad_repositories(site),
        bad_input::a_cycle(site),
        bad_input::a_bad_parent(site),
        bad_input::no_matching_node(site),
    ];
    bad_input::the_password_is_nowhere(site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn drivers_follow_kernels_roll_within_budgets_and_pass_preflight() {
    let ground = Ground::on(Cluster::private().await).await;
    let kubelet = &Kubelet::start(&ground);
    let registries = &preflight::Registries::start(&ground).await;
    let mesh = Mesh::builder().tls();
    let mesh = mesh.flags(Part::Maintenance, ["--gather-time", "10ms"]);
    let mesh = mesh.flags(Part::Chart, ["--preflight-interval", "1s"]);
    let mut site = Site::start(ground, mesh).await;
    side_by_side![
        rolls::a_kernel_upgrade_removes_the_old_driver_last(&site),
        rolls::a_renamed_driver_leaves_node_by_node(&site),
        preflight::each_verdict_is_given(&site, registries),
    ];
    rolls::a_driver_upgrade_keeps_to_the_budget(&mut site, kubelet).await;

    site.mesh.process(Part::Gateway).terminate().await;
    let impatient = Mesh::builder().flags(Part::Chart, ["--chart-wait-timeout", "2s"]);
    rolls::a_bad_driver_halts(&Site::start(site.stop(), impatient).await).await;
}
