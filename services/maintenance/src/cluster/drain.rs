//! One look at a node's pods, and the evictions that follow from it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use rackwright_cluster::{Doing, cause, if_found};
use rackwright_proto::maintenance::v1::{Drain, DrainStatus};

use super::pods::{Facts, Fate, FirstList, Rules, daemon_set, name_of};

pub const MOST_AT_ONCE: usize = 8;
const MOST_NAMES: usize = 100;
pub const MOST_BLOCKERS: usize = 10;

/// What one run of kubectl drain would cover: the same drains, from the first look until they are clear.
#[derive(Clone)]
pub struct Round {
    window: String,
    drains: Vec<Drain>,
    first: Option<FirstList>,
}

impl Round {
    pub fn new(window: &str, drains: &[Drain]) -> Self {
        Self { window: window.into(), drains: drains.into(), first: None }
    }

    pub fn is_for(&self, window: &str, drains: &[Drain]) -> bool {
        self.window == window && self.drains == drains
    }
}

pub struct Look {
    pub status: DrainStatus,
    /// Each with its grace period.
    pub evictions: Vec<(Pod, Option<u32>)>,
}

pub async fn look(client: &Client, node: &str, cordoned: bool, round: &mut Round) -> Result<Look> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let pods = Api::<Pod>::all(client.clone()).list(&on_node).await.doing("list pods")?.items;
    let mut lost_daemon_sets = HashSet::new();
    for (namespace, name) in pods.iter().filter_map(daemon_set).collect::<BTreeSet<_>>() {
        let sets = Api::<DaemonSet>::namespaced(client.clone(), &namespace);
        if if_found(sets.get_metadata(&name).await).doing("read a DaemonSet")?.is_none() {
            lost_daemon_sets.insert((namespace, name));
        }
    }
    Look::at(&pods, cordoned, &Facts { now: SystemTime::now(), lost_daemon_sets }, round)
}

impl Look {
    pub fn at(pods: &[Pod], cordoned: bool, facts: &Facts, round: &mut Round) -> Result<Self> {
        let rules = Rules::new(&round.drains)?;
        let is_spared = |pod| round.first.as_ref().is_some_and(|first| first.spares(pod, cordoned));
        let (mut awaited, mut remaining) = (Vec::new(), Vec::new());
        let (mut blockers, mut evictions) = (Vec::new(), Vec::new());
        for pod in pods.iter().filter(|pod| !is_spared(pod)) {
            if rules.awaits(pod, facts) {
                awaited.push(name_of(pod));
            }
            match rules.fate(pod, facts) {
                Fate::Stays => continue,
                Fate::Blocks(why) => blockers.push(format!("pod {} {why}", name_of(pod))),
                Fate::Goes(_) if pod.metadata.deletion_timestamp.is_some() => {}
                Fate::Goes(grace) => evictions.push((pod.clone(), grace)),
            }
            remaining.push(name_of(pod));
        }
        if awaited.is_empty() && blockers.is_empty() {
            round.first.get_or_insert_with(|| FirstList::new(pods));
        } else {
            evictions.clear();
        }
        // What blocks now may have finished by the time the wait is over.
        if !awaited.is_empty() {
            blockers.clear();
        }
        let status = DrainStatus {
            total_pods: pods.len() as u32,
            eviction_pods: remaining.len() as u32,
            remaining_pods: remaining.len() as u32,
            waiting_for_eviction: first(remaining, MOST_NAMES),
            waiting_for_completion: first(awaited, MOST_NAMES),
            blockers: first(blockers, MOST_BLOCKERS),
        };
        Ok(Self { status, evictions })
    }

    pub async fn evict(self, client: &Client) -> DrainStatus {
        let Self { mut status, evictions } = self;
        let attempts: Vec<_> =
            evictions.iter().map(|(pod, grace)| evict(client, pod, *grace)).collect();
        let refusals: Vec<_> = stream::iter(attempts).buffered(MOST_AT_ONCE).collect().await;

        let mut budgets = HashMap::new();
        for ((pod, _), refusal) in evictions.iter().zip(refusals) {
            let Some(refusal) = refusal.filter(|_| status.blockers.len() < MOST_BLOCKERS) else {
                continue;
            };
            let namespace = pod.namespace().unwrap_or_default();
            if !budgets.contains_key(&namespace) {
                // Without them the server's own words are used.
                let api = Api::namespaced(client.clone(), &namespace);
                let listed = api.list(&ListParams::default()).await.map(|list| list.items);
                budgets.insert(namespace.clone(), listed.unwrap_or_default());
            }
            status.blockers.push(explain(pod, &refusal, &budgets[&namespace]));
        }
        status
    }
}

/// Returns why the pod is not on its way out, if it is not.
async fn evict(client: &Client, pod: &Pod, grace: Option<u32>) -> Option<kube::Error> {
    let options = DeleteParams {
        grace_period_seconds: grace,
        preconditions: Some(Preconditions { uid: pod.uid(), resource_version: None }),
        ..DeleteParams::default()
    };
    let eviction = EvictParams { delete_options: Some(options), ..EvictParams::default() };
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    let error = pods.evict(&pod.name_any(), &eviction).await.err()?;
    // It is gone, or another pod has its name, or it goes with its namespace.
    let is_going = matches!(&error, kube::Error::Api(status) if matches!(status.code, 404 | 409))
        || has_cause(&error, "NamespaceTerminating");
    (!is_going).then_some(error)
}

/// The server's message counts healthy pods, which would change the claim's status with each.
pub fn explain(pod: &Pod, refusal: &kube::Error, budgets: &[PodDisruptionBudget]) -> String {
    let namespace = pod.namespace().unwrap_or_default();
    let names = budgets
        .iter()
        .filter(|it| covers(it, pod))
        .map(|it| format!("{namespace}/{}", it.name_any()));
    let names = first(names.collect(), MOST_BLOCKERS);
    let is_internal = matches!(refusal, kube::Error::Api(status) if status.code == 500);
    let why = match &names[..] {
        [name] if has_cause(refusal, "DisruptionBudget") => {
            format!("is held by PodDisruptionBudget {name}")
        }
        [_, _, ..] if is_internal => {
            format!("cannot be evicted under several PodDisruptionBudgets: {}", names.join(", "))
        }
        _ => format!("cannot be evicted: {}", cause(refusal)),
    };
    format!("pod {} {why}", name_of(pod))
}

pub fn covers(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let selector = || Selector::try_from(budget.spec.as_ref()?.selector.clone()?).ok();
    budget.metadata.namespace == pod.metadata.namespace
        && selector().is_some_and(|selector| selector.matches(pod.labels()))
}

fn has_cause(error: &kube::Error, reason: &str) -> bool {
    let kube::Error::Api(status) = error else { return false };
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == reason)
}

pub fn first(mut names: Vec<String>, most: usize) -> Vec<String> {
    names.sort();
    names.truncate(most);
    names
}
