//! The objects of this group as they are cached.

use kube::ResourceExt;
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::metal3::keys::BMC_CA_SECRET_ANNOTATION;
use rackwright_manifests::metal3::{
    BareMetalHost, BmcEventSubscription, DataImage, HardwareData, PreprovisioningImage,
};
use rackwright_store::Key;

use crate::cache::Cached;
use crate::cluster::Object;
use crate::guard::Guard;

/// A host, or why it cannot be decoded. Without the guard, one such host would fail every list.
pub type HostObject = Guard<BareMetalHost>;
pub type HardwareDataObject = Guard<HardwareData>;
pub type DataImageObject = Guard<DataImage>;
pub type AgentImageObject = Guard<PreprovisioningImage>;
pub type SubscriptionObject = Guard<BmcEventSubscription>;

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

impl Cached for DataImageObject {}

impl Cached for AgentImageObject {
    fn references(&self) -> Vec<Key> {
        self.0.iter().filter_map(|it| secret_named(it, &it.spec.network_data_name)).collect()
    }
}

impl Cached for SubscriptionObject {
    /// Its host, and its Secret.
    fn references(&self) -> Vec<Key> {
        self.0.iter().flat_map(|it| headers_of(it).into_iter().chain([host_of(it)])).collect()
    }
}

pub fn host_of(subscription: &BmcEventSubscription) -> Key {
    Key::new(&subscription.key().namespace, &subscription.spec.host_name)
}

pub fn headers_of(subscription: &BmcEventSubscription) -> Option<Key> {
    let reference = subscription.spec.http_headers_ref.as_ref()?;
    secret_named(subscription, &reference.name).filter(|key| key.namespace == reference.namespace)
}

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
        .map(String::as_str)
        .chain(host.annotations().get(BMC_CA_SECRET_ANNOTATION).map(|name| name.trim()))
        .filter_map(|name| secret_named(host, name))
        .collect();
    keys.sort();
    keys.dedup();
    keys
}

/// The Secret of that name beside `object`.
pub fn secret_named(object: &impl Object, name: &str) -> Option<Key> {
    can_name_a_secret(name).then(|| Key::new(&object.key().namespace, name))
}

/// The name becomes part of a URL, where `../` would lead to another namespace.
fn can_name_a_secret(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.starts_with(plain)
        && name.chars().all(|c| plain(c) || c == '-' || c == '.')
}
