//! The HardwareData of a host: an input when somebody supplies it, an output after inspection.

use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::keys::{HARDWARE_DATA_FINALIZER, INSPECT_ANNOTATION};
use rackwright_manifests::metal3::{BareMetalHost, HardwareData, hardware_data_from_proto};
use rackwright_proto::inventory::v1::{self as api, HostState, InspectionMode};
use rackwright_store::Key;

use super::{Session, plan};
use crate::cluster::Object;
use crate::error::Result;
use crate::guard::Guard;
use crate::metrics;
use crate::patch::{has_finalizer, post_params};

#[derive(PartialEq)]
enum Maker {
    User,
    ThisHost,
    /// One that had the same name, and may have been another machine.
    FormerHost,
}

fn maker(data: &HardwareData, host: &BareMetalHost) -> Maker {
    let mut owners = data.owner_references().iter();
    match owners.find(|owner| owner.controller == Some(true) && owner.kind == "BareMetalHost") {
        None => Maker::User,
        Some(owner) if Some(&owner.uid) == host.metadata.uid.as_ref() => Maker::ThisHost,
        Some(_) => Maker::FormerHost,
    }
}

fn is_inspected(host: &BareMetalHost) -> bool {
    host.spec.inspection_mode.known() != Some(InspectionMode::Disabled)
        && host.annotations().get(INSPECT_ANNOTATION).is_none_or(|value| value != "disabled")
}

/// Whether `data` is sent with the host. The result of inspection is needed only if the status
/// lacks it, as after a move, or if it has been left to the user by disabling inspection.
pub fn is_input(data: &HardwareData, host: &BareMetalHost) -> bool {
    let recorded = host.status.as_ref().is_some_and(|status| status.hardware.is_some());
    match maker(data, host) {
        Maker::User => true,
        Maker::ThisHost => !recorded || !is_inspected(host),
        Maker::FormerHost => false,
    }
}

/// The object to write, if the last inspection is not what `existing` shows.
pub fn wanted(
    host: &BareMetalHost,
    stored: &api::Host,
    existing: Option<&HardwareData>,
) -> Option<HardwareData> {
    let status = stored.status.as_ref().filter(|status| status.state() != HostState::Inspecting)?;
    let inspected = status.history.as_ref()?.inspect?.end_time?;
    if plan::is_deleted(host) || !is_inspected(host) {
        return None;
    }
    let mut data = hardware_data_from_proto(stored)?;
    if let Some(existing) = existing {
        let created = existing.creation_timestamp().map(|time| time.0.as_second());
        match maker(existing, host) {
            Maker::ThisHost if existing.spec == data.spec => return None,
            Maker::User if created > Some(inspected.seconds) => return None,
            _ => data.metadata = existing.metadata.clone(),
        }
    }
    let owners = data.owner_references_mut();
    owners.retain(|owner| owner.controller != Some(true) && owner.kind != "BareMetalHost");
    owners.extend(host.controller_owner_ref(&()));
    if data.metadata.deletion_timestamp.is_none()
        && !has_finalizer(&data.metadata, HARDWARE_DATA_FINALIZER)
    {
        data.finalizers_mut().push(HARDWARE_DATA_FINALIZER.into());
    }
    Some(data)
}

pub async fn record(session: &Session, host: &BareMetalHost, stored: &api::Host) -> Result<()> {
    let key = host.key();
    let cached = session.objects.hardware_data.get(&key);
    let existing = match cached.as_ref().map(|object| &object.0) {
        Some(Ok(data))
            if data.metadata.deletion_timestamp.is_some()
                && maker(data, host) == Maker::FormerHost =>
        {
            return release(session, &key).await;
        }
        Some(Ok(data)) => Some(data),
        // What cannot be read is not overwritten.
        Some(Err(_)) => return Ok(()),
        None => None,
    };
    let Some(data) = wanted(host, stored, existing) else { return Ok(()) };
    let objects = session.cluster.within::<HardwareData>(&key.namespace);
    if existing.is_some() {
        metrics::count_write::<HardwareData>("update");
        let written = objects.replace(&key.name, &post_params(), &data).await?;
        session.objects.hardware_data.wrote(Guard(Ok(written)));
    } else {
        session.objects.hardware_data.create_readable(&session.cluster, &data).await?;
    }
    Ok(())
}

/// Drops the finalizer, so that the object can go with its host.
pub async fn release(session: &Session, key: &Key) -> Result<()> {
    session.objects.hardware_data.release(&session.cluster, key, HARDWARE_DATA_FINALIZER).await
}
