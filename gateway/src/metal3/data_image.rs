//! The DataImage of a host. Inventory has it as a part of the host's spec and status.

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::keys::DATA_IMAGE_FINALIZER;
use rackwright_manifests::metal3::{BareMetalHost, DataImage, data_image_status};
use rackwright_proto::inventory::v1 as api;
use serde_json::json;

use super::{Session, plan};
use crate::cluster::Object;
use crate::error::Result;
use crate::patch::{Patch, has_finalizer, with_owner};

/// The host as an owner, and the finalizer.
pub fn marks(image: &ObjectMeta, host: &BareMetalHost) -> Patch {
    let mut patch = Patch::default();
    if image.deletion_timestamp.is_none() && !plan::is_deleted(host) {
        patch.set_finalizer(image, DATA_IMAGE_FINALIZER, true);
        if let Some(owners) = host.owner_ref(&()).and_then(|host| with_owner(image, host)) {
            patch.set(&["metadata", "ownerReferences"], json!(owners));
        }
    }
    patch
}

/// Whether a deleted DataImage may go. `stored` has been told of the deletion.
pub fn is_spent(image: &ObjectMeta, stored: &api::Host) -> bool {
    let Some((spec, status)) = stored.spec.as_ref().zip(stored.status.as_ref()) else {
        return false;
    };
    let attached = status.data_image.as_ref().is_some_and(|it| !it.attached_url.is_empty());
    image.deletion_timestamp.is_some()
        && spec.data_image_url.is_empty()
        && (!attached || spec.detach.is_some())
}

pub async fn claim(session: &Session, host: &BareMetalHost) -> Result<()> {
    let cache = &session.objects.data_images;
    let Some(object) = cache.get(&host.key()) else { return Ok(()) };
    cache.patch(&session.cluster, &object, marks(object.meta(), host)).await.map(drop)
}

/// Writes what inventory says of the image, or lets it go.
pub async fn record(session: &Session, host: &BareMetalHost, stored: &api::Host) -> Result<()> {
    let (cache, key) = (&session.objects.data_images, host.key());
    let (Some(object), Some(status)) = (cache.get(&key), &stored.status) else { return Ok(()) };
    if has_finalizer(object.meta(), DATA_IMAGE_FINALIZER) && is_spent(object.meta(), stored) {
        return cache.release(&session.cluster, &key, DATA_IMAGE_FINALIZER).await;
    }
    let Ok(image) = &object.0 else { return Ok(()) };
    let next = data_image_status(status, image.status.as_ref());
    if next != image.status.clone().unwrap_or_default() {
        let next = DataImage { status: Some(next), ..image.clone() };
        cache.replace_status(&session.cluster, &next).await?;
    }
    Ok(())
}
