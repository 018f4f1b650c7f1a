//! What to do about a host's firmware objects. Nothing here has an effect.

use std::collections::HashSet;
use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::{Condition, Truth, VALID_CONDITION};
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::firmware::{
    HostFirmwareComponents, HostFirmwareSettings, components_status, settings_status,
};
use rackwright_manifests::metal3::keys::DELETE_FOR_MOVE_ANNOTATION;
use rackwright_proto::Named;
use rackwright_proto::firmware::v1::{BiosReport, FirmwareReport};
use rackwright_proto::inventory::v1::{HostSpec, HostState};
use rackwright_store::Key;

use super::objects::{HostMetadata, digest};
use crate::custody::is_paused;
use crate::patch::with_owner;
use crate::session::mirrored;

pub const UNREADABLE: &str = "the object cannot be decoded";
/// Keeps a schema within etcd's limit for one object. Should all these owners go, it is made again.
pub const MOST_OWNERS: usize = 3000;

/// How a host's firmware objects go ahead of the host.
#[derive(Debug, PartialEq)]
pub enum Lead {
    /// They do not: it is to be off, which starts no firmware work and must not wait.
    None,
    Cached,
    /// It may be about to pass the gate, and their watch may be behind that of hosts.
    Live(Occasion),
}

/// One order that takes a host to the gate. Its objects are read live once for each.
#[derive(Debug, PartialEq)]
pub struct Occasion {
    uid: Option<String>,
    generation: Option<i64>,
    reboots: Vec<String>,
}

pub fn is_installed(state: HostState) -> bool {
    matches!(state, HostState::Provisioned | HostState::ExternallyProvisioned)
}

pub fn lead(host: &BareMetalHost, spec: &HostSpec) -> Lead {
    let state = host.status.as_ref().and_then(|status| status.provisioning.state.known());
    let installed = state.is_some_and(is_installed);
    if spec.reboots.iter().any(|reboot| reboot.hold) || (installed && !spec.online) {
        return Lead::None;
    }
    let nears_gate = if installed {
        !spec.reboots.is_empty()
    } else {
        spec.image.is_some() || !spec.custom_deploy_method.is_empty()
    };
    if !nears_gate || spec.paused {
        return Lead::Cached;
    }
    Lead::Live(Occasion {
        uid: host.uid(),
        generation: host.metadata.generation,
        reboots: spec.reboots.iter().map(|reboot| reboot.id.clone()).collect(),
    })
}

/// Whether anything may be written on behalf of a host that is ours.
pub fn is_active(host: &HostMetadata) -> bool {
    host.metadata.deletion_timestamp.is_none()
        && !is_paused(&host.metadata)
        && !host.annotations().contains_key(DELETE_FOR_MOVE_ANNOTATION)
}

/// Whether a report is about this very host, and not an earlier or direct one of its name.
pub fn is_about(report: &impl Named, host: &HostMetadata) -> bool {
    mirrored(report).map(|metadata| &metadata.uid) == host.metadata.uid.as_ref()
}

pub fn owned_metadata(key: &Key, owners: Vec<OwnerReference>) -> ObjectMeta {
    ObjectMeta {
        namespace: Some(key.namespace.clone()),
        name: Some(key.name.clone()),
        owner_references: Some(owners),
        ..ObjectMeta::default()
    }
}

/// The owners with `host` among them, in place of any earlier host of its name, if that is a change.
pub fn adopted(object: &ObjectMeta, host: &HostMetadata) -> Option<Vec<OwnerReference>> {
    with_owner(object, host.owner_ref(&())?)
}

/// A schema's `present` owners and the `wanted` ones, if that is a change.
pub fn with_owners(
    present: &[OwnerReference],
    wanted: impl IntoIterator<Item = OwnerReference>,
) -> Option<Vec<OwnerReference>> {
    let known: HashSet<_> = present.iter().map(|owner| &owner.uid).collect();
    let missing = wanted.into_iter().filter(|owner| !known.contains(&owner.uid));
    let added: Vec<_> = missing.take(MOST_OWNERS.saturating_sub(present.len())).collect();
    (!added.is_empty()).then(|| [present, &added].concat())
}

/// The object with its next status, if that says anything new. `cached` has a digest for its values.
pub fn next_settings(
    cached: &HostFirmwareSettings,
    report: &BiosReport,
    firmware: Option<&FirmwareReport>,
    now: SystemTime,
) -> Option<HostFirmwareSettings> {
    if !report.registered {
        return None;
    }
    let mut status = settings_status(cached, report, firmware, now);
    let values = std::mem::replace(&mut status.settings, digest(&report.settings));
    if let Some(recorded) = &cached.status {
        // A new store dates the same values anew.
        let changed_at = std::mem::replace(&mut status.last_updated, recorded.last_updated.clone());
        if status == *recorded {
            return None;
        }
        status.last_updated = changed_at;
    }
    status.settings = values;
    // The API server ignores the spec here, and it may hold a password.
    let (metadata, spec) = (cached.metadata.clone(), Default::default());
    Some(HostFirmwareSettings { metadata, spec, status: Some(status) })
}

/// The object with its next status, if that says anything new.
pub fn next_components(
    object: &HostFirmwareComponents,
    report: &FirmwareReport,
    now: SystemTime,
) -> Option<HostFirmwareComponents> {
    let recorded = object.status.clone().unwrap_or_default();
    let mut status = components_status(object, report, now);
    let changed_at = std::mem::replace(&mut status.last_updated, recorded.last_updated.clone());
    if status == recorded {
        return None;
    }
    status.last_updated = changed_at;
    Some(HostFirmwareComponents { status: Some(status), ..object.clone() })
}

/// The condition that says why a spec is invalid.
pub fn objection(conditions: &[Condition]) -> Option<&Condition> {
    conditions
        .iter()
        .find(|it| it.type_ == VALID_CONDITION && it.status.known() == Some(Truth::False))
}
