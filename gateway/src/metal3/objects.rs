//! The objects of this group as they are cached.

use kube::ResourceExt;
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::metal3::{BareMetalHost, HardwareData};
use rackwright_store::Key;

use crate::cache::Cached;
use crate::cluster::Object;
use crate::guard::Guard;

/// A host, or why it cannot be decoded. Without the guard, one such host would fail every list.
pub type HostObject = Guard<BareMetalHost>;
pub type HardwareDataObject = Guard<HardwareData>;

impl Cached for HostObject {
    fn trim(&mut self) {
        self.managed_fields_mut().clear();
        self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
    }

    fn references(&self) -> Vec<Key> {
        self.0.as_ref().map(secrets_of).unwrap_or_default()
    }
}

impl Cached for HardwareDataObject {}

/// The Secrets that `host` names. It cannot reach one in another namespace.
pub fn secrets_of(host: &BareMetalHost) -> Vec<Key> {
    let (spec, namespace) = (&host.spec, host.key().namespace);
    let config_drive = [&spec.user_data, &spec.network_data, &spec.meta_data]
        .into_iter()
        .flatten()
        .filter(|secret| secret.namespace.is_empty() || secret.namespace == namespace)
        .map(|secret| &secret.name);
    let mut keys: Vec<_> = [&spec.bmc.credentials_name, &spec.preprovisioning_network_data_name]
        .into_iter()
        .chain(spec.image.as_ref().map(|image| &image.oci_auth_secret_name))
        .chain(config_drive)
        .filter(|name| can_name_a_secret(name))
        .map(|name| Key::new(&namespace, name))
        .collect();
    keys.sort();
    keys.dedup();
    keys
}

/// The name becomes part of a URL, where `../` would lead to another namespace.
fn can_name_a_secret(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(plain)
        && name.chars().all(|c| plain(c) || c == '-' || c == '.')
}
