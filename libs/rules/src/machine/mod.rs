//! What makes a cluster, a virtual machine or a load balancer on Azure Stack HCI valid.

mod names;
mod sizes;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rackwright_proto::machine::v1::{
    ClusterSpec, Handling, Image, LoadBalancerSpec, VirtualMachineSpec,
};

pub use self::names::*;
pub use self::sizes::size_number;
use crate::violation::{Rule, Violation, Violations};

const LARGEST_BOOTSTRAP_DATA: usize = 1 << 20;
const MOST_GPUS: u32 = 64;
const MOST_REPLICAS: u32 = 64;
/// A replica's name is six characters longer, and the name itself goes into a label.
const LONGEST_BALANCER_NAME: usize = 63;
const KEY_TYPES: [&str; 3] = ["ssh-", "ecdsa-", "sk-"];

pub fn check_cluster(spec: &ClusterSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    require("spec.resource_group", &spec.resource_group, &mut found);
    require("spec.location", &spec.location, &mut found);
    check_handling(spec.handling.as_ref(), &mut found);
    found.0
}

pub fn check_virtual_machine(spec: &VirtualMachineSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if spec.cluster_name.is_empty() {
        require("spec.resource_group", &spec.resource_group, &mut found);
        require("spec.vnet_name", &spec.vnet_name, &mut found);
    }
    check_size_and_image(&spec.size, spec.image.as_ref(), &mut found);
    for (index, key) in spec.ssh_public_keys.iter().enumerate() {
        check_key(&format!("spec.ssh_public_keys[{index}]"), key, &mut found);
    }
    if spec.bootstrap_data.len() > LARGEST_BOOTSTRAP_DATA {
        found.add(Rule::InvalidValue, "spec.bootstrap_data", "is over the limit of 1 MiB");
    }
    if spec.gpu_count > MOST_GPUS {
        found.add(Rule::InvalidValue, "spec.gpu_count", format!("must be 0 to {MOST_GPUS}"));
    }
    check_handling(spec.handling.as_ref(), &mut found);
    found.0
}

pub fn check_load_balancer(name: &str, spec: &LoadBalancerSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if name.len() > LONGEST_BALANCER_NAME {
        let message = format!("must have at most {LONGEST_BALANCER_NAME} characters");
        found.add(Rule::NameInvalid, "metadata.name", message);
    }
    require("spec.cluster_name", &spec.cluster_name, &mut found);
    check_size_and_image(&spec.size, spec.image.as_ref(), &mut found);
    check_key("spec.ssh_public_key", &spec.ssh_public_key, &mut found);
    if u16::try_from(spec.port).is_err() {
        found.add(Rule::InvalidValue, "spec.port", "is not a port");
    }
    let most = if spec.single { 1 } else { MOST_REPLICAS };
    if spec.replicas > Some(most) {
        found.add(Rule::InvalidValue, "spec.replicas", format!("must be 0 to {most}"));
    }
    check_handling(spec.handling.as_ref(), &mut found);
    found.0
}

/// The line of `authorized_keys` in `encoded`, which `base64` may have wrapped. Empty for no key.
pub fn decode_key(encoded: &str) -> Result<String, &'static str> {
    let is_key = |word: &str| KEY_TYPES.iter().any(|it| word.starts_with(it));
    let joined: String = encoded.split_whitespace().collect();
    let text = BASE64_STANDARD.decode(joined).ok().and_then(|it| String::from_utf8(it).ok());
    match text {
        None if is_key(encoded.trim_start()) => Err("is a plain public key; encode it with base64"),
        None => Err("is not base64 of a public key"),
        Some(text) if text.contains("PRIVATE KEY") => Err("is a private key; give the public one"),
        Some(text) if text.is_empty() || text.split_whitespace().any(is_key) => Ok(text),
        Some(_) => Err("is base64, but not of a line of authorized_keys"),
    }
}

fn check_key(field: &str, key: &str, found: &mut Violations) {
    if let Err(cause) = decode_key(key) {
        found.add(Rule::InvalidValue, field, cause);
    }
}

fn check_size_and_image(size: &str, image: Option<&Image>, found: &mut Violations) {
    if let Err(cause) = size_number(size) {
        found.add(Rule::InvalidValue, "spec.size", cause);
    }
    let image = image.cloned().unwrap_or_default();
    found.check_word("spec.image.os_type", &image.os_type, &["Linux", "Windows", "Windows2022"]);
    if image_name(&image).is_none() {
        let message = "needs a name, or a Kubernetes version such as v1.30.4";
        found.add(Rule::InvalidValue, "spec.image", message);
    }
}

fn check_handling(handling: Option<&Handling>, found: &mut Violations) {
    let Some(Handling { owner_id, correlation_id, .. }) = handling else { return };
    for (field, id) in [("owner_id", owner_id), ("correlation_id", correlation_id)] {
        if id.len() > 128 || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            let message = "must be at most 128 visible ASCII characters";
            found.add(Rule::InvalidValue, format!("spec.handling.{field}"), message);
        }
    }
}

fn require(field: &str, text: &str, found: &mut Violations) {
    if text.trim().is_empty() {
        found.add(Rule::InvalidValue, field, "is required");
    }
}
