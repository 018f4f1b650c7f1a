//! The services that this one calls, and the watches that it keeps on them.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use rackwright_claims::ClaimSight;
use rackwright_mesh::{Channel, Tasks};
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::inventory::v1 as inventory;
use rackwright_proto::network::v1 as network;
use rackwright_proto::rollout_of_owner;
use rackwright_store::api::Notice;
use rackwright_store::{Key, News};

use crate::State;
use crate::record::Part;
use crate::sights::{AssignmentSight, HeldSight};

/// News comes in bursts, and a plan goes through all of a rollout's hosts.
const PAUSE_BETWEEN_WAKINGS: Duration = Duration::from_millis(10);
const PAUSE_PER_HOST: Duration = Duration::from_micros(25);

#[derive(Clone)]
pub struct Peers {
    pub inventory: Channel,
    pub firmware: Channel,
    pub network: Channel,
    pub chart: Channel,
    pub maintenance: Channel,
}

/// A service that is absent leaves its replicas unknown, which stops only the rollouts that need it.
pub fn follow(state: &Arc<State>, tasks: &Tasks) {
    macro_rules! follow {
        (
            $what:literal, $replica:expr, $tell:expr,
            $peer:ident::$module:ident::$client:ident.$watch:ident($request:ident)
                -> $response:ident.$field:ident
        ) => {{
            let state = state.clone();
            tasks.spawn_until_stopped(concat!("the watch of ", $what), async move {
                let open = || {
                    let mut client = $peer::$module::$client::new(state.peers.$peer.clone());
                    async move { client.$watch($peer::$request::default()).await }
                };
                let unwrap = |it: $peer::$response| Notice {
                    change: it.change(),
                    resource: it.$field,
                    cursor: it.cursor,
                };
                let replica: fn(&State) -> &_ = $replica;
                replica(&state).follow($what, open, unwrap, |news| $tell(&state, news)).await;
            });
        }};
    }
    follow!("the hosts", |it| &it.hosts, stir,
        inventory::host_service_client::HostServiceClient.watch_hosts(WatchHostsRequest)
            -> WatchHostsResponse.host);
    follow!("the hosts' models", |it| &it.models, stir,
        firmware::firmware_report_service_client::FirmwareReportServiceClient
            .watch_firmware_reports(WatchFirmwareReportsRequest)
            -> WatchFirmwareReportsResponse.firmware_report);
    follow!("the SR-IOV policies", |it| &it.policies, tell_of_held,
        network::node_policy_service_client::NodePolicyServiceClient
            .watch_node_policies(WatchNodePoliciesRequest)
            -> WatchNodePoliciesResponse.node_policy);
    follow!("the releases", |it| &it.releases, tell_of_held,
        chart::release_service_client::ReleaseServiceClient.watch_releases(WatchReleasesRequest)
            -> WatchReleasesResponse.release);
    follow!("firmware's assignments", |it| it.assignments(Part::Firmware), tell_of_assignment,
        firmware::assignment_service_client::AssignmentServiceClient
            .watch_assignments(WatchAssignmentsRequest) -> WatchAssignmentsResponse.assignment);
    follow!("network's assignments", |it| it.assignments(Part::Network), tell_of_assignment,
        network::assignment_service_client::AssignmentServiceClient
            .watch_assignments(WatchAssignmentsRequest) -> WatchAssignmentsResponse.assignment);
    follow!("chart's assignments", |it| it.assignments(Part::Chart), tell_of_assignment,
        chart::assignment_service_client::AssignmentServiceClient
            .watch_assignments(WatchAssignmentsRequest) -> WatchAssignmentsResponse.assignment);
    tasks.spawn_until_stopped("the watch of the claims", follow_claims(state.clone()));
    tasks.spawn_until_stopped("the waking of rollouts", wake_the_live(state.clone()));
}

async fn follow_claims(state: Arc<State>) {
    let tell = |news: News<Arc<ClaimSight>>| match news {
        News::All => state.waker.wake_all(),
        News::Changed(_, claim) => tell_of(&state, rollout_of_owner(&claim.spec.owner)),
    };
    state.claims.follow(tell).await;
}

fn stir<V>(state: &State, _: News<V>) {
    state.stirred.notify_one();
}

fn tell_of_held<S>(state: &State, news: News<HeldSight<S>>) {
    match news {
        News::All => state.waker.wake_all(),
        News::Changed(_, held) => tell_of(state, Some(&held.rollout)),
    }
}

fn tell_of_assignment(state: &State, news: News<AssignmentSight>) {
    match news {
        News::All => state.waker.wake_all(),
        News::Changed(_, assignment) => tell_of(state, Some(&assignment.rollout)),
    }
}

/// A rollout that has ended hears only of what names it.
fn tell_of(state: &State, rollout: Option<&str>) {
    let named = rollout.and_then(|name| state.rollouts.get(&Key::new("", name)));
    if let Some(ended) = named.filter(|it| it.record.has_ended()) {
        state.waker.wake(&ended.key);
    }
    state.stirred.notify_one();
}

async fn wake_the_live(state: Arc<State>) {
    // Rollouts that take turns wait for each other.
    let mut rollouts = state.rollouts.changes();
    loop {
        tokio::select! {
            () = state.stirred.notified() => {}
            Ok(()) = rollouts.changed() => {}
        }
        let live = state.rollouts.scan(Unbounded, usize::MAX, |it| !it.record.has_ended());
        live.iter().for_each(|rollout| state.waker.wake(&rollout.key));
        let hosts: usize = live.into_iter().map(|it| it.record.hosts.len()).sum();
        tokio::time::sleep(PAUSE_BETWEEN_WAKINGS + PAUSE_PER_HOST * hosts as u32).await;
    }
}
