//! Between Metal3's resources and the API. Every conversion is pure and total.

mod agent_image;
mod conditions;
mod hardware;
mod spec;
mod status;

use kube::ResourceExt;
use rackwright_proto::inventory::v1::{self as api, HostState};
use rackwright_proto::meta::v1::Origin;

pub use agent_image::{
    Build, agent_image, preprovisioning_image_spec, preprovisioning_image_status,
};
pub use status::status_from_proto;

use super::annotations::{self, join, parse_typed};
use super::keys::STATUS_ANNOTATION;
use super::{BareMetalHost, BareMetalHostStatus, HardwareData, HardwareDataSpec};
use crate::kubernetes::{metadata_from_proto, metadata_to_proto};
use crate::schema::Strictness;

/// The whole of `host` for `ApplyHost`, with the status that it last had, for adoption.
///
/// The UID, generation and times of creation and deletion are kept only for [`Origin::Kubernetes`].
pub fn host_to_proto(
    host: &BareMetalHost,
    hardware_data: Option<&HardwareData>,
    origin: Origin,
) -> api::Host {
    let mut metadata = metadata_to_proto(&host.metadata, origin);
    let mut spec = api::HostSpec::from(&host.spec);
    annotations::take(&mut metadata.annotations, &mut spec);
    let supplied = hardware_data.and_then(|data| data.spec.hardware.as_ref()).map(Into::into);

    let status = match last_status(host) {
        Ok(LastStatus::Recorded) => recorded_status(host),
        Ok(LastStatus::Saved(saved)) => {
            let saved = api::HostStatus::from(&*saved);
            Some(api::HostStatus { hardware: supplied.clone().or(saved.hardware), ..saved })
        }
        Err(cause) => {
            // Without a status the host would count as new, and be cleaned. This is the state in
            // which no disk is ever touched.
            spec.paused = true;
            spec.unreadable_settings.push(cause);
            let state = HostState::ExternallyProvisioned.into();
            Some(api::HostStatus { state, ..recorded_status(host).unwrap_or_default() })
        }
    };
    spec.supplied_hardware = supplied.or(spec.supplied_hardware);
    api::Host { metadata: Some(metadata), spec: Some(spec), status }
}

/// Why it cannot be told what state `host` was in, if so.
///
/// [`host_to_proto`] pauses such a host and gives it a harmless state. That state is a stand-in:
/// write no status while this says so, and have the host adopted anew once it is mended.
pub fn unreadable_status(host: &BareMetalHost) -> Option<String> {
    last_status(host).err()
}

/// Where the status that a host last had is to be found.
enum LastStatus {
    Recorded,
    /// In the annotation, as after a move or a restore from backup.
    Saved(Box<BareMetalHostStatus>),
}

fn last_status(host: &BareMetalHost) -> Result<LastStatus, String> {
    let recorded = host.status.as_ref();
    let saved: Option<BareMetalHostStatus> = match host.annotations().get(STATUS_ANNOTATION) {
        Some(value) if recorded.is_none_or(|status| status.last_updated.is_none()) => {
            parse_typed(value, Strictness::Types)
                .map_err(|problems| format!("annotation {STATUS_ANNOTATION}: {}", join(problems)))?
        }
        _ => None,
    };
    match saved.as_ref().or(recorded).map(|status| &status.provisioning.state) {
        Some(state) if state.known().is_none() => {
            Err(format!("status.provisioning.state: {state:?} is not a known state"))
        }
        _ => Ok(saved.map_or(LastStatus::Recorded, |saved| LastStatus::Saved(saved.into()))),
    }
}

pub(super) fn recorded_status(host: &BareMetalHost) -> Option<api::HostStatus> {
    host.status.as_ref().map(api::HostStatus::from).and_then(non_default)
}

/// `host` as a manifest. Applying it repeats no reboot or inspection that has been carried out.
pub fn host_from_proto(host: &api::Host) -> BareMetalHost {
    let mut metadata = host.metadata.clone().unwrap_or_default();
    annotations::restore(host, &mut metadata.annotations);
    BareMetalHost {
        metadata: metadata_from_proto(metadata),
        spec: host.spec.as_ref().map(Into::into).unwrap_or_default(),
        status: host.status.as_ref().map(|status| status_from_proto(status, None)),
    }
}

/// The inventory of `host`, if it has one, with no metadata but its name and namespace.
pub fn hardware_data_from_proto(host: &api::Host) -> Option<HardwareData> {
    let hardware = host.status.as_ref()?.hardware.as_ref()?;
    let metadata = host.metadata.as_ref()?;
    let spec = HardwareDataSpec { hardware: Some(hardware.into()) };
    let mut data = HardwareData::new(&metadata.name, spec);
    data.metadata.namespace = non_default(metadata.namespace.clone());
    Some(data)
}

/// Metal3's own clients write an empty object where they mean none.
pub(super) fn non_default<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// A size or a count in another type. One that does not fit is nonsense, and reads as unreported.
pub(super) fn fit<T: Default>(number: impl TryInto<T>) -> T {
    number.try_into().unwrap_or_default()
}

fn each<'a, A: 'a, B: From<&'a A>>(items: &'a [A]) -> Vec<B> {
    items.iter().map(B::from).collect()
}

/// Normal if it has 6 bytes, and otherwise as it is.
fn tidy_mac(mac: &str) -> String {
    rackwright_rules::normal_mac(mac).unwrap_or_else(|| mac.into())
}
