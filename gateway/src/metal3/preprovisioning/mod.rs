//! The PreprovisioningImage of a host: what the gateway asks a builder for, and what it makes of
//! the answer.

pub mod builder;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::{
    self, BareMetalHost, PreprovisioningImage, preprovisioning_image_spec,
};
use rackwright_proto::inventory::v1::AgentImage;
use serde_json::json;

use super::objects::secret_named;
use super::view::Objects;
use super::{Session, plan};
use crate::cluster::Object;
use crate::error::Result;
use crate::patch::Patch;

/// Who builds PreprovisioningImages.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ImageMode {
    /// Nobody: there are none
    Off,
    /// Rackwright
    Build,
    /// Another controller, whose images the hosts then boot
    External,
}

pub enum Request {
    Create(Box<PreprovisioningImage>),
    Change(Patch),
}

/// The write that makes `host`'s object ask for the right image, if it does not.
pub fn request(objects: &Objects, host: &BareMetalHost) -> Option<Request> {
    if !is_wanted(objects, host) || plan::is_deleted(host) {
        return None;
    }
    let spec = preprovisioning_image_spec(host);
    let Some(existing) = objects.agent_images.get(&host.key()) else {
        let metadata = ObjectMeta {
            namespace: host.namespace(),
            name: host.metadata.name.clone(),
            labels: host.metadata.labels.clone(),
            owner_references: Some(Vec::from_iter(host.controller_owner_ref(&()))),
            ..ObjectMeta::default()
        };
        return Some(Request::Create(Box::new(PreprovisioningImage {
            metadata,
            spec,
            status: None,
        })));
    };
    let existing =
        existing.0.as_ref().ok().filter(|it| it.metadata.deletion_timestamp.is_none())?;
    let mut patch = Patch::default();
    for (key, value) in host.labels() {
        if existing.labels().get(key) != Some(value) {
            patch.set(&["metadata", "labels", key], json!(value));
        }
    }
    if existing.spec != spec {
        // Each field by name, since one that is left out of a merge patch stays.
        let wanted = json!(spec);
        for field in ["acceptFormats", "architecture", "networkDataName"] {
            patch.set(&["spec", field], wanted[field].clone());
        }
    }
    (!patch.is_empty()).then_some(Request::Change(patch))
}

pub async fn keep(session: &Session, host: &BareMetalHost) -> Result<()> {
    let (cache, cluster) = (&session.objects.agent_images, &session.cluster);
    let existing = cache.get(&host.key());
    match (request(&session.objects, host), existing) {
        (Some(Request::Create(image)), _) => cache.create_readable(cluster, &image).await,
        (Some(Request::Change(patch)), Some(existing)) => {
            cache.patch(cluster, &existing, patch).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// What `host` is to boot its agent from. `None` is the built-in image, with nothing to wait for.
pub fn agent_image(objects: &Objects, host: &BareMetalHost) -> Option<AgentImage> {
    if !is_wanted(objects, host) {
        return None;
    }
    let object = objects.agent_images.get(&host.key());
    let image = object.as_ref().and_then(|object| object.0.as_ref().ok());
    let gone = image.is_none_or(|image| image.metadata.deletion_timestamp.is_some());
    // Nothing is built for a deleted host, and its namespace may take no new objects.
    if plan::is_deleted(host) && (gone || objects.image_mode == ImageMode::Build) {
        return None;
    }
    let wanted = preprovisioning_image_spec(host);
    let network_data = secret_named(host, &wanted.network_data_name);
    let version = network_data.and_then(|key| objects.secrets.get(&key)?.resource_version());
    let mut answer = metal3::agent_image(&wanted, image, version.as_deref());
    if objects.image_mode == ImageMode::Build {
        // Inventory makes the same medium itself, with a token in it.
        answer.ramdisk = None;
    }
    Some(answer)
}

fn is_wanted(objects: &Objects, host: &BareMetalHost) -> bool {
    objects.agent_images.is_installed() && !host.spec.bmc.address.is_empty()
}
