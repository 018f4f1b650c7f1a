//! The pods that would stop a drain if it began now.

use std::collections::{HashMap, HashSet};
use std::slice;
use std::time::SystemTime;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use rackwright_cluster::Doing;
use rackwright_proto::maintenance::v1::Drain;

use super::drain::{MOST_AT_ONCE, MOST_BLOCKERS, covers, first};
use super::pods::{Facts, Fate, Rules, name_of};

/// With more, only the namespaces that have an exhausted PodDisruptionBudget are read.
const MOST_NODES_READ: usize = 500;

/// By the name of the node.
pub async fn find(
    client: &Client,
    drains: &HashMap<String, Drain>,
) -> Result<HashMap<String, Vec<String>>> {
    let budgets = Api::<PodDisruptionBudget>::all(client.clone());
    let budgets =
        budgets.list(&ListParams::default()).await.doing("list disruption budgets")?.items;
    let fields: HashSet<_> = if drains.len() <= MOST_NODES_READ {
        drains.keys().map(|node| format!("spec.nodeName={node}")).collect()
    } else {
        let namespaces =
            budgets.iter().filter(|it| is_exhausted(it)).filter_map(|it| it.namespace());
        namespaces.map(|namespace| format!("metadata.namespace={namespace}")).collect()
    };
    let (pods, budgets) = (&Api::<Pod>::all(client.clone()), &budgets);
    let facts = &Facts { now: SystemTime::now(), lost_daemon_sets: HashSet::new() };
    let read = |fields: String| async move {
        let pods = pods.list(&ListParams::default().fields(&fields)).await.doing("list pods")?;
        let mut found = Vec::new();
        for pod in pods {
            let node =
                pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default();
            let Some(drain) = drains.get(&node) else { continue };
            let fate = Rules::new(slice::from_ref(drain))?.fate(&pod, facts);
            found.extend(blocker(&pod, fate, budgets).map(|why| (node, why)));
        }
        anyhow::Ok(found)
    };
    let found: Vec<_> =
        stream::iter(fields).map(read).buffer_unordered(MOST_AT_ONCE).try_concat().await?;
    let mut by_node = HashMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(node, why)| by_node.entry(node).or_default().push(why));
    Ok(by_node.into_iter().map(|(node, all)| (node, first(all, MOST_BLOCKERS))).collect())
}

pub fn blocker(pod: &Pod, fate: Fate, budgets: &[PodDisruptionBudget]) -> Option<String> {
    // The eviction API consults no budget about a pod that is not running, or is on its way out.
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_guarded = phase == Some("Running") && pod.metadata.deletion_timestamp.is_none();
    let covering: Vec<_> = budgets.iter().filter(|it| is_guarded && covers(it, pod)).collect();
    let why = match (fate, &covering[..]) {
        (Fate::Blocks(why), _) => why.to_owned(),
        (Fate::Goes(_), [budget]) if is_exhausted(budget) => {
            format!("is held by PodDisruptionBudget {}/{}", pod.namespace()?, budget.name_any())
        }
        (Fate::Goes(_), [_, _, ..]) => "is under several PodDisruptionBudgets".into(),
        _ => return None,
    };
    Some(format!("pod {} {why}", name_of(pod)))
}

fn is_exhausted(budget: &PodDisruptionBudget) -> bool {
    budget.status.as_ref().is_none_or(|status| status.disruptions_allowed < 1)
}
