//! Between a SpecialResource and the API's release.

use std::time::SystemTime;

use rackwright_proto::chart::v1::{self as api, ManagementState, Release, ReleaseSpec};
use rackwright_proto::meta::v1::Origin;
use serde_json::json;

use super::{
    Chart, Dependency, SpecialResource, SpecialResourceSpec, Values, document, owner_kind,
    release_status,
};
use crate::Spelling;
use crate::kubernetes::cluster_metadata_from_proto;
use crate::rackwright::{join_rollout, rollout_of, split_rollout};
use crate::word::spell;

spell! {
    ManagementState {
        "" => Unspecified,
        "Managed" => Managed,
        "Force" => Managed,
        "Unmanaged" => Unmanaged,
        "Removed" => Removed,
    }
}

/// An unknown management state or rollout makes the release unreadable, so that it is left as it is.
pub fn release_to_proto(resource: &SpecialResource, origin: Origin) -> Release {
    let from = resource.spec.clone();
    let state = ManagementState::from_spelling(&from.management_state);
    let unknown = "spec.managementState: must be one of Managed, Unmanaged, Force, Removed";
    let fault = match state {
        None => Some(unknown.into()),
        Some(_) => rollout_of(&resource.metadata).err().map(|problem| problem.to_string()),
    };
    let (metadata, rollout) = split_rollout(&resource.metadata, origin);
    let dependency = |Dependency { chart, set }| api::Dependency {
        chart: Some(chart.into()),
        values_json: Values::to_json(set),
    };
    let spec = ReleaseSpec {
        chart: Some(from.chart.into()),
        namespace: from.namespace,
        values_json: Values::to_json(from.set),
        node_selector: from.node_selector,
        dependencies: from.dependencies.into_iter().map(dependency).collect(),
        management_state: state.unwrap_or_default().into(),
        debug: from.debug,
        document_json: document_of(resource, origin),
        owner: owner_kind::<SpecialResource>(origin),
        unreadable: fault.unwrap_or_default(),
        rollout,
    };
    Release { metadata: Some(metadata), spec: Some(spec), status: None }
}

fn document_of(resource: &SpecialResource, origin: Origin) -> String {
    let mut spec = resource.spec.clone();
    spec.chart.repository.drop_password();
    spec.dependencies.iter_mut().for_each(|it| it.chart.repository.drop_password());
    let mut shown = json!(spec);
    // Charts count on these, and a template fails on a path through an absent mapping.
    let container = &spec.driver_container;
    shown["driverContainer"] =
        json!({ "source": { "git": container.source.git }, "artifacts": container.artifacts });
    shown["forceUpgrade"] = spec.force_upgrade.into();
    shown["debug"] = spec.debug.into();
    document::write(resource, shown, origin)
}

/// The fields that only charts read come from the document.
pub fn release_from_proto(release: &Release) -> SpecialResource {
    let from = release.spec.clone().unwrap_or_default();
    let shown = serde_json::from_str(&from.document_json).unwrap_or_default();
    let chart = |chart: Option<api::ChartRef>, at: &str| Chart {
        tags: document::read(&shown, &format!("{at}/chart/tags")),
        ..chart.unwrap_or_default().into()
    };
    let dependency = |(place, from): (usize, api::Dependency)| Dependency {
        chart: chart(from.chart, &format!("/spec/dependencies/{place}")),
        set: Values::from_json(&from.values_json),
    };
    let spec = SpecialResourceSpec {
        management_state: from.management_state().spelling().into(),
        chart: chart(from.chart, "/spec"),
        namespace: from.namespace,
        set: Values::from_json(&from.values_json),
        node_selector: from.node_selector,
        dependencies: from.dependencies.into_iter().enumerate().map(dependency).collect(),
        debug: from.debug,
        driver_container: document::read(&shown, "/spec/driverContainer"),
        force_upgrade: document::read(&shown, "/spec/forceUpgrade"),
    };
    SpecialResource {
        metadata: cluster_metadata_from_proto(join_rollout(
            release.metadata.as_ref(),
            &from.rollout,
        )),
        spec,
        status: release_status(release, &Default::default(), SystemTime::now()),
    }
}
