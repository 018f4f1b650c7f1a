//! The service's reasons and messages, as upstream's objects have them.

use rackwright_proto::machine::v1::{Progress, Reason};

use super::Obstacle;

/// As the API has them, and as the objects do.
const FIELDS: [(&str, &str); 11] = [
    ("spec.size", "spec.vmSize"),
    ("spec.ssh_public_keys[0]", "spec.sshPublicKey"),
    ("spec.ssh_public_key:", "spec.sshPublicKey:"),
    ("spec.resource_group", "spec.resourceGroup"),
    ("spec.vnet_name", "spec.vnetName"),
    ("spec.cluster_name", "spec.clusterName"),
    ("spec.image.os_type", "spec.image.osType"),
    ("spec.gpu_count", "spec.gpuCount"),
    ("spec.bootstrap_data", "spec.bootstrapData"),
    ("spec.handling.owner_id", "metadata.annotations[rackwright.io/owner-id]"),
    ("spec.handling.correlation_id", "metadata.annotations[management.azure.com/correlationId]"),
];

/// Names the fields in a message as the custom resources spell them.
pub fn respell(message: &str) -> String {
    let message = FIELDS.iter().fold(message.to_owned(), |text, (api, own)| text.replace(api, own));
    let mut parts = message.split("spec.ssh_public_keys[");
    let mut respelled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (index, rest) = part.split_once(']').unwrap_or(("", part));
        let index = index.parse::<usize>().unwrap_or(1).saturating_sub(1);
        respelled += &format!("spec.additionalSSHKeys[{index}]{rest}");
    }
    respelled
}

/// Why a virtual machine does not run.
pub fn vm_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::OutOfMemory => "OutOfMemory",
        Reason::OutOfCapacity => "OutOfCapacity",
        Reason::OutOfNodeCapacity => "OutOfNodeCapacity",
        Reason::PathNotFound => "PathNotFound",
        Reason::NotFound => "NotFound",
        Reason::Unreachable => "MOCUnreachable",
        Reason::Vanished => "VMNotFound",
        Reason::WaitingForCluster => "WaitingForClusterInfrastructure",
        Reason::WaitingForBootstrapData => "VMProvisionFailed",
        reason if is_failure(reason) => "VMProvisionFailed",
        _ => "VMUpdating",
    }
}

pub(super) fn is_failure(reason: Reason) -> bool {
    use Reason::*;
    matches!(reason, Invalid | LoginFailed | Unreachable | AgentFailed | Conflict | Vanished)
        || matches!(reason, OutOfMemory | OutOfCapacity | OutOfNodeCapacity)
        || matches!(reason, PathNotFound | NotFound)
}

pub(super) fn obstacle(reason: &str, progress: &Progress) -> Obstacle {
    Obstacle::new(reason, respell(&progress.message))
}
