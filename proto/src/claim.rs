//! The name of a claim, and of its owner.

use ring::digest::{SHA256, digest};

use crate::DEFAULT_NAMESPACE;
use crate::maintenance::v1::{ClaimSpec, Target};

const LONGEST_STEM: usize = 46;
const ROLLOUT_PREFIX: &str = "rollout/";

/// The owner of a rollout's claims.
pub fn owner_for_rollout(rollout: &str) -> String {
    format!("{ROLLOUT_PREFIX}{rollout}")
}

/// The rollout that an owner stands for, if any.
pub fn rollout_of_owner(owner: &str) -> Option<&str> {
    owner.strip_prefix(ROLLOUT_PREFIX)
}

/// Derives from the owner and target alone, so that an owner who has forgotten everything, or
/// whose claim was lost, files the same claim again.
pub fn claim_name(spec: &ClaimSpec) -> String {
    let (kind, scope, name) = match &spec.target {
        Some(Target { node: Some(node), .. }) => {
            ("node", node.cluster.as_str(), node.name.as_str())
        }
        Some(Target { host: Some(host), .. }) => {
            ("host", host.namespace.as_str(), host.name.as_str())
        }
        _ => ("", "", ""),
    };
    let scope = if scope.is_empty() { DEFAULT_NAMESPACE } else { scope };
    let hash = digest(&SHA256, [kind, scope, name, &spec.owner].join("\0").as_bytes());
    let hash: String = hash.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let stem: String = name
        .chars()
        .filter(|it| it.is_ascii_alphanumeric() || *it == '-')
        .take(LONGEST_STEM)
        .collect();
    format!("{}-{hash}", stem.to_lowercase()).trim_start_matches('-').to_owned()
}
