//! Which pods go, block or stay, by the rules of kubectl drain.

use std::collections::HashSet;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use rackwright_proto::Selector;
use rackwright_proto::maintenance::v1::{Drain, DrainMode, DrainOptions};
use regex::Regex;

use crate::record::duration;

const MIRROR: &str = "kubernetes.io/config.mirror";
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Stays,
    /// With why, to follow the pod's name.
    Blocks(&'static str),
    /// With the seconds that it gets in place of its own.
    Goes(Option<u32>),
}

/// What the rules need to know besides the pod.
pub struct Facts {
    pub now: SystemTime,
    /// The namespaces and names of the DaemonSets that pods name, and that do not exist.
    pub lost_daemon_sets: HashSet<(String, String)>,
}

/// The union of several drains.
pub struct Rules(Vec<Rule>);

struct Rule {
    evicts: bool,
    evicts_daemons: bool,
    selector: Selector,
    resources: Vec<Regex>,
    options: DrainOptions,
    awaited: Option<Selector>,
}

impl Rules {
    pub fn new(drains: &[Drain]) -> Result<Self> {
        let selector = |text: &str| text.parse().map_err(|cause| anyhow!("pod selector: {cause}"));
        let rule = |drain: &Drain| {
            let patterns = drain.resource_name_patterns.iter().map(|pattern| Regex::new(pattern));
            let wait = drain.wait_for_pods.as_ref();
            Ok(Rule {
                evicts: !matches!(drain.mode(), DrainMode::Cordon | DrainMode::Skip),
                evicts_daemons: drain.evict_daemon_set_pods
                    && !drain.resource_name_patterns.is_empty(),
                selector: selector(&drain.pod_selector)?,
                resources: patterns.collect::<Result<_, _>>()?,
                options: drain.options.unwrap_or_default(),
                awaited: wait.map(|wait| selector(&wait.pod_selector)).transpose()?,
            })
        };
        drains.iter().map(rule).collect::<Result<_>>().map(Self)
    }

    /// A pod that one drain may evict blocks no other, and gets the longest grace that any gives it.
    pub fn fate(&self, pod: &Pod, facts: &Facts) -> Fate {
        let own = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let fates = self.0.iter().map(|rule| rule.fate(pod, facts));
        let strongest = fates.max_by_key(|fate| match fate {
            Fate::Stays => (0, 0),
            Fate::Blocks(_) => (1, 0),
            Fate::Goes(grace) => (2, grace.map(i64::from).or(own).unwrap_or(DEFAULT_GRACE_SECONDS)),
        });
        strongest.unwrap_or(Fate::Stays)
    }

    /// Whether the pod is left to finish by itself. DaemonSet and mirror pods never would.
    pub fn awaits(&self, pod: &Pod, facts: &Facts) -> bool {
        let awaits = |rule: &Rule| {
            rule.awaited.as_ref().is_some_and(|it| selects(it, pod)) && !rule.gives_up(pod, facts)
        };
        !is_finished(pod)
            && !is_mirror(pod)
            && daemon_set(pod).is_none()
            && self.0.iter().any(awaits)
    }
}

impl Rule {
    fn fate(&self, pod: &Pod, facts: &Facts) -> Fate {
        let DrainOptions { force, delete_empty_dir_data, grace_period, .. } = self.options;
        let wanted = self.evicts && selects(&self.selector, pod) && self.wants_resources_of(pod);
        if !wanted || self.gives_up(pod, facts) {
            return Fate::Stays;
        }
        let is_live = !is_finished(pod);
        match daemon_set(pod).filter(|_| is_live && !self.evicts_daemons) {
            Some(set) if !facts.lost_daemon_sets.contains(&set) => return Fate::Stays,
            Some(_) if !force => {
                return Fate::Blocks("has lost its DaemonSet, and force is not set");
            }
            _ => {}
        }
        let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        if is_mirror(pod) {
            Fate::Stays
        } else if is_live && !delete_empty_dir_data && volumes.any(|it| it.empty_dir.is_some()) {
            Fate::Blocks("has an emptyDir volume, and deleting its data is not allowed")
        } else if is_live && !force && controller(pod).is_none() {
            Fate::Blocks("has no controller, and force is not set")
        } else {
            let seconds = duration(grace_period).map(|grace| grace.as_secs_f64().ceil() as u32);
            Fate::Goes(seconds)
        }
    }

    fn wants_resources_of(&self, pod: &Pod) -> bool {
        let containers = (pod.spec.iter())
            .flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()));
        let mut names = containers
            .filter_map(|container| container.resources.as_ref())
            .flat_map(|resources| resources.requests.iter().chain(&resources.limits))
            .flat_map(|amounts| amounts.keys());
        self.resources.is_empty()
            || names.any(|name| self.resources.iter().any(|pattern| pattern.is_match(name)))
    }

    /// As in kubectl, zero means never.
    fn gives_up(&self, pod: &Pod, facts: &Facts) -> bool {
        let patience = duration(self.options.skip_wait_for_delete).filter(|it| !it.is_zero());
        let due = pod.metadata.deletion_timestamp.as_ref().map(|time| SystemTime::from(time.0));
        let overdue = due.and_then(|due| facts.now.duration_since(due).ok());
        overdue.zip(patience).is_some_and(|(overdue, patience)| overdue > patience)
    }
}

/// The pods that were there when the evictions began. kubectl lists pods only once, so it does not
/// chase replacements that land on the same node, and neither do we.
#[derive(Clone, Default)]
pub struct FirstList {
    pods: HashSet<String>,
    controllers: HashSet<String>,
}

impl FirstList {
    pub fn new(pods: &[Pod]) -> Self {
        Self {
            pods: pods.iter().filter_map(ResourceExt::uid).collect(),
            controllers: pods.iter().filter_map(controller).map(|it| it.uid.clone()).collect(),
        }
    }

    /// Whether the pod came later, and would come again. Any other latecomer raced the cordon.
    pub fn spares(&self, pod: &Pod, cordoned: bool) -> bool {
        let is_replacement = controller(pod).is_some_and(|it| self.controllers.contains(&it.uid));
        pod.metadata.uid.as_ref().is_some_and(|uid| !self.pods.contains(uid))
            && (!cordoned || is_replacement || tolerates_cordon(pod))
    }
}

pub fn name_of(pod: &Pod) -> String {
    format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}

/// The namespace and name of the DaemonSet that controls the pod.
pub fn daemon_set(pod: &Pod) -> Option<(String, String)> {
    let owner =
        controller(pod).filter(|it| it.kind == "DaemonSet" && it.api_version == "apps/v1")?;
    Some((pod.namespace()?, owner.name.clone()))
}

fn controller(pod: &Pod) -> Option<&OwnerReference> {
    pod.owner_references().iter().find(|owner| owner.controller == Some(true))
}

fn selects(selector: &Selector, pod: &Pod) -> bool {
    selector.matches(|label| pod.labels().get(label).map(String::as_str))
}

fn is_mirror(pod: &Pod) -> bool {
    pod.annotations().contains_key(MIRROR)
}

fn is_finished(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|it| it.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn tolerates_cordon(pod: &Pod) -> bool {
    pod.spec.iter().flat_map(|spec| spec.tolerations.iter().flatten()).any(|toleration| {
        matches!(toleration.key.as_deref(), None | Some("" | CORDON_TAINT))
            && matches!(toleration.effect.as_deref(), None | Some("" | "NoSchedule"))
    })
}
