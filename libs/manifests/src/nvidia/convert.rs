//! From a NodeMaintenance to the claim that it stands for.

use kube::ResourceExt;
use rackwright_proto::maintenance::v1::{
    Claim, ClaimSpec, Drain, DrainMode, DrainOptions, PodWait,
};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::{DEFAULT_NAMESPACE, WireDuration};

use super::keys::KEEP_ANNOTATION;
use super::maintenance::DEFAULT_DRAIN_SECONDS;
use super::{NodeMaintenance, NodeMaintenanceSpec};
use crate::Problem;
use crate::claim::{self, LONGEST_LEASE, UNREADABLE_LEASE};

/// How the owner of every NodeMaintenance's claim begins.
pub const OWNER_PREFIX: &str = "nvidia/";

/// For a filter that names nothing. Leaving it out could leave no filter, which evicts every pod.
const NO_RESOURCE: &str = "^$";

/// The claim is in the object's namespace, and has a deletion time only once it is released.
pub fn maintenance_to_claim(maintenance: &NodeMaintenance, origin: Origin) -> Claim {
    let mut meta = maintenance.metadata.clone();
    meta.deletion_timestamp.take_if(|_| !maintenance.is_released());
    let namespace = meta.namespace.as_deref().filter(|it| !it.is_empty());
    let (namespace, name) = (namespace.unwrap_or(DEFAULT_NAMESPACE), claim::name(&meta));
    let spec = ClaimSpec {
        owner: format!("{OWNER_PREFIX}{}/{namespace}.{name}", maintenance.spec.requestor_id),
        target: Some(claim::node_target(&maintenance.spec.node_name)),
        reason: format!("NodeMaintenance {namespace}/{name}"),
        drain: Some(drain(&maintenance.spec)),
        exclusive: true,
        // Its requestor is at work already, if another operator served it until now.
        already_granted: maintenance.is_ready(),
        lease: Some(lease(maintenance)),
        ..ClaimSpec::default()
    };
    claim::assemble(&meta, origin, spec)
}

fn lease(maintenance: &NodeMaintenance) -> WireDuration {
    let kept = maintenance.annotations().get(KEEP_ANNOTATION).is_some_and(|value| value == "true");
    match claim::lease(&maintenance.metadata) {
        _ if kept || maintenance.requestor_failed() => LONGEST_LEASE,
        Ok(lease) => lease,
        // A typing error must not take the node from work that is under way.
        Err(_) if maintenance.has_node() => LONGEST_LEASE,
        Err(_) => UNREADABLE_LEASE,
    }
}

fn drain(spec: &NodeMaintenanceSpec) -> Drain {
    let seconds = |seconds: i32| Some(WireDuration { seconds: seconds.into(), nanos: 0 });
    let mode = match (spec.cordon.unwrap_or(true), spec.drain_spec.is_some()) {
        (true, true) => DrainMode::Evict,
        (true, false) => DrainMode::Cordon,
        (false, true) => DrainMode::EvictUncordoned,
        (false, false) => DrainMode::Skip,
    };
    let asked = spec.drain_spec.as_ref();
    let patterns = asked
        .iter()
        .flat_map(|asked| &asked.pod_eviction_filters)
        .map(|filter| filter.by_resource_name_regex.as_deref().unwrap_or(NO_RESOURCE).to_owned());
    Drain {
        mode: mode.into(),
        pod_selector: asked.map(|asked| asked.pod_selector.clone()).unwrap_or_default(),
        resource_name_patterns: patterns.collect(),
        evict_daemon_set_pods: false,
        options: asked.map(|asked| DrainOptions {
            force: asked.force,
            delete_empty_dir_data: asked.delete_empty_dir,
            timeout: seconds(asked.timeout_seconds.unwrap_or(DEFAULT_DRAIN_SECONDS)),
            ..DrainOptions::default()
        }),
        wait_for_pods: spec.wait_for_pod_completion.as_ref().map(|wait| PodWait {
            pod_selector: wait.pod_selector.clone(),
            timeout: seconds(wait.timeout_seconds),
        }),
    }
}

/// The namespace and name of the NodeMaintenance that a claim with this owner stands for.
pub fn maintenance_of_owner(owner: &str) -> Option<(&str, &str)> {
    owner.strip_prefix(OWNER_PREFIX)?.split_once('/')?.1.split_once('.')
}

pub(crate) fn maintenance_rules(maintenance: &NodeMaintenance) -> Vec<Problem> {
    let spec = maintenance_to_claim(maintenance, Origin::Direct).spec.unwrap_or_default();
    let mut problems = claim::claim_metadata_rules(&maintenance.metadata);
    for violation in rackwright_rules::check_claim(&spec) {
        let field = match &*violation.field {
            "spec.target" => "spec.nodeName".into(),
            "spec.drain.pod_selector" => "spec.drainSpec.podSelector".into(),
            "spec.drain.wait_for_pods.pod_selector" => {
                "spec.waitForPodCompletion.podSelector".into()
            }
            field => match field.strip_prefix("spec.drain.resource_name_patterns") {
                Some(index) => {
                    format!("spec.drainSpec.podEvictionFilters{index}.byResourceNameRegex")
                }
                // The rest follow from the metadata or the schema, which speak for themselves.
                None => continue,
            },
        };
        problems.push(Problem::new(field, violation.message));
    }
    problems
}
