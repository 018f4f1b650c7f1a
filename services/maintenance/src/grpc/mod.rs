//! The RPCs. They validate and record; the scheduler and the windows act.

mod claims;
mod fleet;
pub mod intake;
mod preview;
mod rules;
mod windows;

use std::sync::Arc;

use rackwright_mesh::{Api, Caller, Role, status};
use rackwright_proto::maintenance::v1::claim_service_server::ClaimServiceServer;
use rackwright_proto::maintenance::v1::cluster_service_server::ClusterServiceServer;
use rackwright_proto::maintenance::v1::history_service_server::HistoryServiceServer;
use rackwright_proto::maintenance::v1::limit_service_server::LimitServiceServer;
use rackwright_proto::maintenance::v1::node_service_server::NodeServiceServer;
use rackwright_proto::maintenance::v1::policy_service_server::PolicyServiceServer;
use rackwright_proto::maintenance::v1::pool_service_server::PoolServiceServer;
use rackwright_proto::maintenance::v1::preview_service_server::PreviewServiceServer;
use rackwright_proto::maintenance::v1::restarter_service_server::RestarterServiceServer;
use rackwright_proto::maintenance::v1::server_service_server::ServerServiceServer;
use rackwright_proto::maintenance::v1::window_service_server::WindowServiceServer;
use rackwright_rules::Violation;
use rackwright_store::api::Verbs;
use tokio_util::sync::CancellationToken;
use tonic::{Result, Status};

use crate::scheduler::Scheduler;

const LONGEST_TEXT: usize = 1024;

pub fn api(scheduler: &Arc<Scheduler>, stop: &CancellationToken) -> Api {
    let records = scheduler.records.clone();
    let claims = claims::ClaimApi {
        verbs: Verbs::new(claims::Claims(scheduler.clone()), records.claims, stop.clone()),
    };
    let windows = windows::WindowApi {
        verbs: Verbs::new(windows::Windows, records.windows, stop.clone()),
        scheduler: scheduler.clone(),
    };
    let history =
        windows::HistoryApi { verbs: Verbs::new(windows::Entries, records.history, stop.clone()) };
    let policies =
        rules::PolicyApi { verbs: Verbs::new(rules::Policies, records.policies, stop.clone()) };
    let limits = rules::LimitApi { verbs: Verbs::new(rules::Limits, records.limits, stop.clone()) };
    let nodes = fleet::NodeApi { verbs: Verbs::new(fleet::Nodes, records.nodes, stop.clone()) };
    let clusters =
        fleet::ClusterApi { verbs: Verbs::new(fleet::Clusters, records.clusters, stop.clone()) };
    let servers = Verbs::new(fleet::Servers, records.servers, stop.clone());
    let servers =
        fleet::ServerApi { verbs: servers, scheduler: scheduler.clone(), stop: stop.clone() };
    let pools = rules::PoolApi { verbs: Verbs::new(rules::Pools, records.pools, stop.clone()) };
    let restarters = fleet::RestarterApi {
        verbs: Verbs::new(fleet::Restarters, records.restarters, stop.clone()),
        scheduler: scheduler.clone(),
        stop: stop.clone(),
    };
    Api::default()
        .with(ClaimServiceServer::new(claims))
        .with(WindowServiceServer::new(windows))
        .with(HistoryServiceServer::new(history))
        .with(PreviewServiceServer::new(preview::PreviewApi(scheduler.clone())))
        .with(PolicyServiceServer::new(policies))
        .with(PoolServiceServer::new(pools))
        .with(LimitServiceServer::new(limits))
        .with(NodeServiceServer::new(nodes))
        .with(ClusterServiceServer::new(clusters))
        .with(ServerServiceServer::new(servers))
        .with(RestarterServiceServer::new(restarters))
}

fn refuse(violations: Vec<Violation>) -> Result<()> {
    if violations.is_empty() {
        return Ok(());
    }
    Err(status::invalid_fields(violations.into_iter().map(|each| (each.field, each.message))))
}

/// Who gave an order, for the history. The name is the caller's own word; the role is proved.
fn actor(caller: Caller, name: &str) -> Result<String> {
    caller.require(Role::Admin)?;
    check_length("actor", name)?;
    let role = if caller == Caller::Local { "local" } else { Role::Admin.name() };
    Ok(if name.is_empty() { role.into() } else { format!("{name} ({role})") })
}

fn check_reason(reason: &str) -> Result<()> {
    if reason.trim().is_empty() {
        Err(status::invalid("reason", "is required"))
    } else {
        check_length("reason", reason)
    }
}

fn check_length(field: &str, text: &str) -> Result<(), Status> {
    if text.len() > LONGEST_TEXT {
        Err(status::invalid(field, "is over the limit of 1024 bytes"))
    } else {
        Ok(())
    }
}
