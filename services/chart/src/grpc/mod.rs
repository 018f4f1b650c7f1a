//! The RPCs of releases, modules and assignments, which validate and record, and of previews.

mod assignments;
mod modules;
mod previews;
mod releases;

use std::sync::Arc;

use rackwright_mesh::{Api, status};
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::chart::v1::assignment_service_server::AssignmentServiceServer;
use rackwright_proto::chart::v1::module_service_server::ModuleServiceServer;
use rackwright_proto::chart::v1::preview_service_server::PreviewServiceServer;
use rackwright_proto::chart::v1::release_service_server::ReleaseServiceServer;
use rackwright_proto::chart::v1::{ChartRef, OwnerKind};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::Violation;
use rackwright_rules::chart::without_credentials;
use rackwright_store::api::Verbs;
use tokio_util::sync::CancellationToken;
use tonic::Result;

use crate::State;

pub fn api(state: &Arc<State>, stop: &CancellationToken) -> Api {
    let verbs = Verbs::new(assignments::Assignments, state.assignments.clone(), stop.clone());
    let assignments = assignments::AssignmentApi { verbs };
    let verbs = Verbs::new(releases::Releases, state.releases.clone(), stop.clone());
    let releases = releases::ReleaseApi { verbs, state: state.clone() };
    let verbs = Verbs::new(modules::Modules, state.modules.clone(), stop.clone());
    Api::default()
        .with(ReleaseServiceServer::new(releases))
        .with(AssignmentServiceServer::new(assignments))
        .with(PreviewServiceServer::new(previews::PreviewApi(state.clone())))
        .with(ModuleServiceServer::new(modules::ModuleApi { verbs }))
}

/// Refusing would not undo an object in Kubernetes, so there the status tells what is wrong.
fn admit(metadata: &Metadata, owner: Option<&OwnerKind>, violations: Vec<Violation>) -> Result<()> {
    if metadata.namespace != DEFAULT_NAMESPACE {
        return Err(status::invalid("metadata.namespace", "must be empty; see spec.namespace"));
    }
    match metadata.origin() {
        Origin::Kubernetes => Ok(()),
        _ if owner.is_some() => Err(status::invalid("spec.owner", "is set by the gateway only")),
        _ if violations.is_empty() => Ok(()),
        _ => Err(status::invalid_fields(violations.into_iter().map(|it| (it.field, it.message)))),
    }
}

fn hide_credentials(chart: &mut Option<ChartRef>) {
    if let Some(repository) = chart.as_mut().and_then(|it| it.repository.as_mut()) {
        repository.password.clear();
        repository.url = without_credentials(&repository.url);
    }
}
