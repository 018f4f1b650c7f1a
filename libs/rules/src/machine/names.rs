//! The names that follow from other names.

use rackwright_proto::machine::v1::Image;

/// The login Secret of a namespace.
pub const OWN_LOGIN: &str = "azurestackhcilogintoken";
/// The one in the default namespace, for namespaces that have none.
pub const SHARED_LOGIN: &str = "caphlogintoken";
pub const DEFAULT_API_PORT: u32 = 6443;

pub fn default_vnet(cluster: &str) -> String {
    format!("{cluster}-vnet")
}

/// The load balancer that the spec of a cluster holds.
pub fn own_balancer(cluster: &str) -> String {
    format!("{cluster}-load-balancer")
}

/// The pool behind the API server's address.
pub fn control_plane_pool(cluster: &str) -> String {
    format!("{cluster}-controlplane-backend-pool")
}

/// The pool of all of a cluster's machines.
pub fn machine_pool(cluster: &str) -> String {
    format!("{cluster}-backend-pool")
}

/// The name of an image at the agent, if it has one or there is a default for its version.
pub fn image_name(image: &Image) -> Option<String> {
    if !image.name.is_empty() {
        return Some(image.name.clone());
    }
    let os = if image.os_type.is_empty() { "Linux" } else { &image.os_type };
    Some(format!("{os}_k8s_{}", dashed_version(&image.kubernetes_version)?))
}

/// `v1.30.4` as `1-30-4`. Missing parts are zero, and a suffix such as `+build` is dropped.
pub fn dashed_version(version: &str) -> Option<String> {
    let numbers = version.trim().trim_start_matches('v').split(['-', '+']).next()?;
    let mut parts: Vec<u32> =
        numbers.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    parts.resize(parts.len().max(3), 0);
    let [major, minor, patch] = parts[..] else { return None };
    Some(format!("{major}-{minor}-{patch}"))
}
