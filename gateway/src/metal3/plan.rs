//! What to do about a host. Nothing here has an effect.

use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::keys::{
    HARDWARE_DETAILS_ANNOTATION, HOST_FINALIZER, PROGRESSING_CONDITION,
};
use rackwright_manifests::metal3::{
    BareMetalHost, BareMetalHostStatus, HardwareData, consumed_annotations, is_being_moved,
    status_from_proto, unreadable_status,
};
use rackwright_proto::inventory::v1::{self as api, HostState, Step};
use serde_json::{Value, json};

use crate::custody::{self, Custody, HostScope};
use crate::patch::{Patch, has_finalizer};

/// How the gateway stands to a host.
#[derive(Debug, PartialEq)]
pub enum Standing {
    Managed,
    /// It is outside the selector: nothing is written, and inventory does not hold it.
    Theirs,
    /// The same, until its handover is complete.
    Offered,
    /// Inventory is told, and nothing is written.
    Paused,
    /// Another cluster has taken it over.
    Moved,
    /// It is being deleted, and that does not wait for us.
    Unclaimed,
    /// Its state cannot be told, for this reason. Sent as new, it would be cleaned.
    Unreadable(String),
}

pub fn standing(host: &BareMetalHost, scope: &HostScope) -> Standing {
    let custody = scope.custody(&host.metadata);
    if custody == Custody::Theirs {
        Standing::Theirs
    } else if custody == Custody::Offered {
        Standing::Offered
    } else if is_deleted(host) && !has_finalizer(&host.metadata, HOST_FINALIZER) {
        Standing::Unclaimed
    } else if is_being_moved(host) {
        Standing::Moved
    } else if let Some(cause) = unreadable_status(host) {
        Standing::Unreadable(cause)
    } else if is_paused(host) {
        Standing::Paused
    } else {
        Standing::Managed
    }
}

pub fn is_deleted(host: &BareMetalHost) -> bool {
    host.metadata.deletion_timestamp.is_some()
}

/// Whether a deleted host was deleted by the removal of its CRD, which is now `crd`.
///
/// The API server marks a CRD before it deletes the objects. If that removal is forced, they come
/// back with the next CRD, still deleted.
pub fn went_with_crd(host: &BareMetalHost, crd: Option<&ObjectMeta>) -> bool {
    crd.is_none_or(|crd| {
        crd.deletion_timestamp.is_some()
            || crd.creation_timestamp >= host.metadata.deletion_timestamp
    })
}

pub fn is_paused(host: &BareMetalHost) -> bool {
    custody::is_paused(&host.metadata)
}

/// The status of `stored`, if it is about this very object and says something.
pub fn status_for<'a>(host: &BareMetalHost, stored: &'a api::Host) -> Option<&'a api::HostStatus> {
    let same_object = stored.metadata.as_ref().map(|it| &it.uid) == host.metadata.uid.as_ref();
    let known = |status: &&api::HostStatus| status.state() != HostState::Unspecified;
    stored.status.as_ref().filter(|_| same_object).filter(known)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    Prompt,
    /// Only the step or its percentage moved.
    Progress,
}

/// The status to write, if it says anything new.
pub fn next_status(
    host: &BareMetalHost,
    status: &api::HostStatus,
) -> Option<(BareMetalHostStatus, Urgency)> {
    let next = status_from_proto(status, host.status.as_ref());
    let Some(recorded) = host.status.as_ref().filter(|it| it.last_updated.is_some()) else {
        return (host.status.as_ref() != Some(&next)).then_some((next, Urgency::Prompt));
    };
    let mut masked = next.clone();
    masked.last_updated.clone_from(&recorded.last_updated);
    if masked == *recorded {
        return None;
    }
    for (new, old) in masked.conditions.iter_mut().zip(&recorded.conditions) {
        if new.type_ == PROGRESSING_CONDITION {
            new.message.clone_from(&old.message);
        }
    }
    let under_way = status.activity.as_ref().is_some_and(|it| it.step() != Step::AwaitingRetry);
    let urgency =
        if under_way && masked == *recorded { Urgency::Progress } else { Urgency::Prompt };
    Some((next, urgency))
}

/// Removes spent annotations, and fills in an empty architecture.
pub fn tidy(host: &BareMetalHost, data: Option<&HardwareData>, status: &api::HostStatus) -> Patch {
    let mut patch = Patch::default();
    for key in consumed_annotations(&custody::unmarked(host), data, status) {
        patch.set(&["metadata", "annotations", &key], Value::Null);
    }
    if let Some(architecture) = missing_architecture(host, status) {
        patch.set(&["spec", "architecture"], json!(architecture));
    }
    patch
}

/// The architecture that inspection has found, if the spec names none.
pub fn missing_architecture<'a>(
    host: &BareMetalHost,
    status: &'a api::HostStatus,
) -> Option<&'a str> {
    let found = &status.hardware.as_ref()?.cpu.as_ref()?.arch;
    (!found.is_empty() && host.spec.architecture.is_empty() && !is_deleted(host)).then_some(found)
}

/// The reason and message of the event for what one pass has done with a supplied inventory.
pub fn hardware_news(
    before: &BareMetalHost,
    after: &BareMetalHost,
    stored: &api::Host,
) -> Option<(&'static str, &'static str)> {
    let hardware = |host: &BareMetalHost| host.status.as_ref()?.hardware.clone();
    let annotated =
        |host: &BareMetalHost| host.annotations().contains_key(HARDWARE_DETAILS_ANNOTATION);
    let supplied = stored.spec.as_ref()?.supplied_hardware.as_ref()?;
    if Some(supplied) != stored.status.as_ref()?.hardware.as_ref() {
        let ignored = "The hardwaredetails annotation was ignored: the host has been inspected";
        (annotated(before) && !annotated(after)).then_some(("RemoveAnnotation", ignored))
    } else {
        let taken = "The inventory was taken from HardwareData or the hardwaredetails annotation";
        (hardware(before) != hardware(after)).then_some(("UpdateHardwareDetails", taken))
    }
}
