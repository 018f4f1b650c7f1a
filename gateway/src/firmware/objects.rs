//! The firmware kinds as they are cached.

use std::collections::BTreeMap;

use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::firmware::{
    FirmwareSchema, HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy,
};
use rackwright_manifests::metal3::keys::{
    DELETE_FOR_MOVE_ANNOTATION, DETACHED_ANNOTATION, PAUSED_ANNOTATION,
};
use rackwright_store::Key;
use ring::digest::{Context, SHA256};

use super::plan;
use crate::cache::Cached;
use crate::cluster::Object;
use crate::guard::Guard;

/// Its `status.settings` is a [`digest`], so a cached status is never to be written as it is.
pub type SettingsObject = Guard<HostFirmwareSettings>;
pub type ComponentsObject = Guard<HostFirmwareComponents>;
pub type PolicyObject = Guard<HostUpdatePolicy>;
pub type SchemaMetadata = PartialObjectMeta<FirmwareSchema>;
pub type HostMetadata = PartialObjectMeta<BareMetalHost>;

impl Cached for SettingsObject {
    const PAGE: u32 = 25;

    fn trim(&mut self) {
        match &mut self.0 {
            Ok(HostFirmwareSettings { status: Some(status), .. }) => {
                status.settings = digest(&status.settings);
            }
            Ok(_) => {}
            // It may quote a password.
            Err(invalid) => invalid.error = plan::UNREADABLE.into(),
        }
        let metadata = self.meta_mut();
        metadata.managed_fields = None;
        // Tools copy the spec into these.
        metadata.annotations = None;
    }

    fn references(&self) -> Vec<Key> {
        let schema = self.0.as_ref().ok().and_then(|it| it.status.as_ref()?.schema.as_ref());
        Vec::from_iter(schema.map(|schema| Key::new(&self.key().namespace, &schema.name)))
    }
}

impl Cached for ComponentsObject {
    const PAGE: u32 = 100;

    fn trim(&mut self) {
        self.meta_mut().managed_fields = None;
        self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
    }
}

impl Cached for PolicyObject {
    fn trim(&mut self) {
        let metadata = self.meta_mut();
        (metadata.managed_fields, metadata.annotations) = (None, None);
    }
}

impl Cached for SchemaMetadata {
    const PAGE: u32 = 5;

    fn trim(&mut self) {
        (self.metadata.managed_fields, self.metadata.annotations) = (None, None);
    }
}

impl Cached for HostMetadata {
    const PAGE: u32 = 50;

    fn trim(&mut self) {
        let metadata = &mut self.metadata;
        (metadata.managed_fields, metadata.owner_references) = (None, None);
        let kept = metadata.annotations.take().into_iter().flatten().filter(|(key, _)| {
            [PAUSED_ANNOTATION, DETACHED_ANNOTATION, DELETE_FOR_MOVE_ANNOTATION]
                .contains(&key.as_str())
        });
        metadata.annotations = Some(kept.collect());
    }

    fn is_news(&self, earlier: &Self) -> bool {
        self.uid() != earlier.uid()
            || plan::is_active(self) != plan::is_active(earlier)
            || (self.labels(), self.annotations()) != (earlier.labels(), earlier.annotations())
    }
}

/// A map of one entry, which equals that of other values only if they are the same.
pub fn digest(values: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut context = Context::new(&SHA256);
    for text in values.iter().flat_map(|(name, value)| [name, value]) {
        context.update(&text.len().to_le_bytes());
        context.update(text.as_bytes());
    }
    BTreeMap::from([("sha256".into(), hex::encode(context.finish()))])
}
