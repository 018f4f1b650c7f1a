//! What the kinds that become maintenance claims have in common.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::maintenance::v1::{Claim, ClaimSpec, NodeName, Target};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::{WireDuration, claim_name};

use crate::Problem;
use crate::kubernetes::{annotation_path, duration, metadata_rules, metadata_to_proto};
use crate::metal3::keys::RACKWRIGHT_ANNOTATION_PREFIX;
use crate::typo::suggestion;

/// How long a requester may keep its node, such as `4h`.
pub const LEASE_ANNOTATION: &str = "rackwright.io/lease";

pub(crate) const DEFAULT_LEASE: WireDuration = WireDuration { seconds: 3600, nanos: 0 };
pub(crate) const LONGEST_LEASE: WireDuration = WireDuration { seconds: 3650 * 86_400, nanos: 0 };

/// Makes a claim invalid, so that it is not approved on terms that nobody asked for.
pub(crate) const UNREADABLE_LEASE: WireDuration = WireDuration { seconds: 0, nanos: 0 };

pub(crate) fn lease(meta: &ObjectMeta) -> Result<WireDuration, String> {
    let Some(text) = meta.annotations.as_ref().and_then(|all| all.get(LEASE_ANNOTATION)) else {
        return Ok(DEFAULT_LEASE);
    };
    let lease = duration::parse(text)?;
    if lease.seconds < 1 || (lease.seconds, lease.nanos) > (LONGEST_LEASE.seconds, 0) {
        return Err(format!("{text:?} is not from a second to ten years"));
    }
    Ok(lease)
}

/// Outside a cluster nobody completes a `generateName`, so it serves as it is.
pub(crate) fn name(meta: &ObjectMeta) -> &str {
    let given = meta.name.as_deref().filter(|name| !name.is_empty());
    given.or(meta.generate_name.as_deref()).unwrap_or_default()
}

pub(crate) fn node_target(name: &str) -> Target {
    Target { node: Some(NodeName { name: name.into(), ..NodeName::default() }), host: None }
}

pub(crate) fn assemble(meta: &ObjectMeta, origin: Origin, spec: ClaimSpec) -> Claim {
    let metadata = Metadata { name: claim_name(&spec), ..metadata_to_proto(meta, origin) };
    Claim { metadata: Some(metadata), spec: Some(spec), status: None }
}

pub(crate) fn claim_metadata_rules(meta: &ObjectMeta) -> Vec<Problem> {
    let mut named = meta.clone();
    let generated = meta.name.as_deref().is_none_or(str::is_empty) && !name(meta).is_empty();
    if generated {
        named.name = Some(format!("{}xxxxx", name(meta)));
    }
    let mut problems = metadata_rules(&named);
    for problem in problems.iter_mut().filter(|it| generated && it.field == "metadata.name") {
        problem.field = "metadata.generateName".into();
    }
    let lease = lease(meta).err();
    problems.extend(lease.map(|cause| Problem::new(annotation_path(LEASE_ANNOTATION), cause)));
    for key in meta.annotations.iter().flat_map(|all| all.keys()) {
        if key.starts_with(RACKWRIGHT_ANNOTATION_PREFIX) && key != LEASE_ANNOTATION {
            let message = format!("is not a known setting{}", suggestion(key, [LEASE_ANNOTATION]));
            problems.push(Problem::new(annotation_path(key), message));
        }
    }
    problems
}
