//! Whose a host is, in a fleet that is shared with baremetal-operator.
//!
//! That operator has no label selector. `detached` makes its Ironic forget a host, but the operator
//! still writes the status and ends a deletion. `paused` stops the operator, but its Ironic still
//! enforces the power. So a handover takes both, in this order:
//!
//! 1. The user detaches the host, with the value [`HANDOVER`].
//! 2. The operator reports it as detached, which proves that Ironic has forgotten it.
//! 3. The gateway pauses it, with a value that holds its UID, and from then on reads past both.
//!
//! A copy of the object has another UID and maybe no status, so it counts as plainly paused.

use std::borrow::Cow;
use std::str::FromStr;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::keys::{DETACHED_ANNOTATION, PAUSED_ANNOTATION};
use rackwright_proto::Selector;
use rackwright_proto::inventory::v1::OperationalStatus;
use serde_json::json;

use crate::patch::Patch;

const HANDOVER: &str = "rackwright.io/handover";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Custody {
    Ours,
    /// It is selected, and its handover has begun.
    Offered,
    Theirs,
}

/// The hosts of the served namespaces that `--host-selector` leaves to the gateway.
///
/// The API server is not asked to select. What it left out would look deleted, and a Secret that
/// such a host uses would look unused.
#[derive(Clone, Debug, Default)]
pub struct HostScope {
    text: String,
    selector: Selector,
}

impl FromStr for HostScope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.trim().into(), selector: text.parse()? })
    }
}

impl HostScope {
    /// `None` if all hosts are served.
    pub fn selector(&self) -> Option<&str> {
        self.is_partial().then_some(&self.text)
    }

    /// If so, an object without a host may well be somebody else's.
    pub fn is_partial(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn custody(&self, host: &ObjectMeta) -> Custody {
        let label = |key: &str| host.labels.as_ref()?.get(key).map(String::as_str);
        if !self.selector.matches(label) {
            Custody::Theirs
        } else if annotation(host, DETACHED_ANNOTATION) == Some(HANDOVER) && !is_taken(host) {
            Custody::Offered
        } else {
            Custody::Ours
        }
    }

    pub fn holds(&self, host: &ObjectMeta) -> bool {
        self.custody(host) == Custody::Ours
    }
}

/// Whether the host is paused for the gateway too.
pub fn is_paused(host: &ObjectMeta) -> bool {
    annotation(host, PAUSED_ANNOTATION).is_some() && !is_taken(host)
}

/// The write that takes an offered host, or what that waits for.
pub fn take(host: &BareMetalHost) -> Result<Patch, &'static str> {
    let operational = host.status.as_ref().and_then(|status| status.operational_status.known());
    if host.meta().deletion_timestamp.is_some() {
        Err("it is being deleted")
    } else if is_paused(host.meta()) {
        Err("somebody else has paused it")
    } else if operational != Some(OperationalStatus::Detached) {
        Err("baremetal-operator has not detached it yet")
    } else {
        let mut patch = Patch::default();
        patch.set(&["metadata", "annotations", PAUSED_ANNOTATION], json!(own_pause(host.meta())));
        Ok(patch)
    }
}

/// The host without the annotations that are meant only for baremetal-operator. Whoever deletes a
/// host that shows `detached` expects its disks to stay, so then that one counts.
pub fn unmarked(host: &BareMetalHost) -> Cow<'_, BareMetalHost> {
    let mut unmarked = Cow::Borrowed(host);
    if is_taken(host.meta()) {
        unmarked.to_mut().annotations_mut().remove(PAUSED_ANNOTATION);
    }
    let is_deleted = host.meta().deletion_timestamp.is_some();
    if annotation(host.meta(), DETACHED_ANNOTATION) == Some(HANDOVER) && !is_deleted {
        unmarked.to_mut().annotations_mut().remove(DETACHED_ANNOTATION);
    }
    unmarked
}

fn is_taken(host: &ObjectMeta) -> bool {
    annotation(host, PAUSED_ANNOTATION).is_some_and(|value| value == own_pause(host))
}

fn own_pause(host: &ObjectMeta) -> String {
    format!("{HANDOVER}/{}", host.uid.as_deref().unwrap_or_default())
}

fn annotation<'a>(host: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    host.annotations.as_ref()?.get(key).map(String::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const TAKEN: &str = "rackwright.io/handover/7";

    fn host(annotations: Value, operational: &str) -> BareMetalHost {
        let metadata = json!({"uid": "7", "labels": {"rack": "a"}, "annotations": annotations});
        let status = json!({"operationalStatus": operational});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}, "status": status})).unwrap()
    }

    fn custody(selector: &str, host: &BareMetalHost) -> Custody {
        HostScope::from_str(selector).unwrap().custody(host.meta())
    }

    #[test]
    fn the_selector_comes_before_any_annotation() {
        let taken = host(json!({DETACHED_ANNOTATION: HANDOVER, PAUSED_ANNOTATION: TAKEN}), "OK");
        assert_eq!(custody("rack in (a,b)", &taken), Custody::Ours);
        assert_eq!(custody("rack=b", &taken), Custody::Theirs);
        assert!(HostScope::from_str("rack in a").is_err());
    }

    #[test]
    fn a_host_is_taken_only_once_ironic_has_forgotten_it() {
        let offered = |operational| host(json!({DETACHED_ANNOTATION: HANDOVER}), operational);
        assert_eq!(custody("rack=a", &offered("OK")), Custody::Offered);
        assert!(take(&offered("OK")).is_err());
        let pause = json!({"metadata": {"annotations": {PAUSED_ANNOTATION: TAKEN}}});
        assert_eq!(take(&offered("detached")).unwrap(), pause);

        let paused = json!({DETACHED_ANNOTATION: HANDOVER, PAUSED_ANNOTATION: "metal3.io/capm3"});
        assert!(take(&host(paused, "detached")).is_err());
    }

    #[test]
    fn a_copy_of_a_taken_host_is_paused() {
        let mut host = host(json!({DETACHED_ANNOTATION: HANDOVER, PAUSED_ANNOTATION: TAKEN}), "");
        assert!(!is_paused(host.meta()) && unmarked(&host).annotations().is_empty());
        host.metadata.uid = Some("8".into());
        assert!(is_paused(host.meta()));
        assert_eq!(custody("rack=a", &host), Custody::Offered);
    }

    #[test]
    fn a_taken_host_that_is_deleted_is_detached() {
        let mut host = host(json!({DETACHED_ANNOTATION: HANDOVER, PAUSED_ANNOTATION: TAKEN}), "OK");
        host.metadata.deletion_timestamp =
            serde_json::from_value(json!("2026-01-01T00:00:00Z")).ok();
        assert_eq!(Vec::from_iter(unmarked(&host).annotations().keys()), [DETACHED_ANNOTATION]);
    }

    #[test]
    fn a_taken_host_can_still_be_detached() {
        let host = host(json!({DETACHED_ANNOTATION: "", PAUSED_ANNOTATION: TAKEN}), "OK");
        assert_eq!(custody("rack=a", &host), Custody::Ours);
        assert_eq!(Vec::from_iter(unmarked(&host).annotations().keys()), [DETACHED_ANNOTATION]);
    }
}
