//! Keeping Cluster API and OpenShift's machine config operator away from a node in a window.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use rackwright_cluster::{Doing, if_found};
use serde::Deserialize;

use super::hold::{Mark, amend, holder_label};
use super::parts_of;

const MACHINE: (&str, &str) = ("cluster.x-k8s.io", "Machine");
const POOL: (&str, &str) = ("machineconfiguration.openshift.io", "MachineConfigPool");

pub async fn hold_machine(home: &Client, cluster: &str, node: &Node, window: &str) -> Result<()> {
    let Some((namespace, name)) = machine_named_by(cluster, node) else { return Ok(()) };
    let Some(kind) = served(home, MACHINE).await? else { return Ok(()) };
    let machines = Api::namespaced_with(home.clone(), namespace, &kind);
    let machine = if_found(machines.get(name).await).doing("read the node's Machine")?;
    let Some(machine) = machine else { return Ok(()) };
    let patch = |machine: &DynamicObject| {
        Mark::SkipRemediation
            .hold(machine, window)
            .filter(|_| is_machine_of(machine, cluster, node))
    };
    amend(&machines, machine, patch).await.doing("mark the node's Machine")
}

pub async fn release_machines(home: &Client, cluster: &str, window: &str) -> Result<()> {
    let Some(kind) = served(home, MACHINE).await? else { return Ok(()) };
    let namespace = parts_of(cluster).map(|(namespace, _)| namespace);
    release(home, &kind, namespace, Mark::SkipRemediation, window).await.doing("unmark the Machine")
}

pub async fn hold_pool(client: &Client, node: &Node, window: &str) -> Result<()> {
    let Some(kind) = served(client, POOL).await? else { return Ok(()) };
    let api = Api::all_with(client.clone(), &kind);
    let pools = api.list(&ListParams::default()).await.doing("list MachineConfigPools")?;
    let Some(pool) = pool_of(node, &pools.items) else { return Ok(()) };
    let patch = |pool: &DynamicObject| Mark::Pause.hold(pool, window);
    amend(&api, pool.clone(), patch).await.doing("pause the node's MachineConfigPool")
}

pub async fn release_pools(client: &Client, window: &str) -> Result<()> {
    let Some(kind) = served(client, POOL).await? else { return Ok(()) };
    release(client, &kind, None, Mark::Pause, window).await.doing("resume the MachineConfigPool")
}

async fn release(
    client: &Client,
    kind: &ApiResource,
    namespace: Option<&str>,
    mark: Mark,
    window: &str,
) -> kube::Result<()> {
    let api = |namespace: Option<&str>| match namespace {
        Some(namespace) => Api::<DynamicObject>::namespaced_with(client.clone(), namespace, kind),
        None => Api::all_with(client.clone(), kind),
    };
    for held in api(namespace).list(&ListParams::default().labels(&holder_label(window))).await? {
        amend(&api(held.namespace().as_deref()), held, |held| mark.release(held, window)).await?;
    }
    Ok(())
}

/// The best version in which the cluster serves a kind, if it does at all.
async fn served(client: &Client, (group, kind): (&str, &str)) -> Result<Option<ApiResource>> {
    let action = format!("find the API of {kind}");
    let groups = client.list_api_groups().await.doing(&action)?.groups;
    for version in groups.iter().filter(|it| it.name == group).flat_map(|it| &it.versions) {
        let listed = if_found(client.list_api_group_resources(&version.group_version).await);
        let mut resources = listed.doing(&action)?.into_iter().flat_map(|list| list.resources);
        if let Some(found) = resources.find(|it| it.kind == kind && !it.name.contains('/')) {
            let kind = GroupVersionKind::gvk(group, &version.version, kind);
            return Ok(Some(ApiResource::from_gvk_with_plural(&kind, &found.name)));
        }
    }
    Ok(None)
}

/// Whoever runs another cluster writes its nodes' annotations, and must not reach others' Machines.
pub fn machine_named_by<'a>(cluster: &str, node: &'a Node) -> Option<(&'a str, &'a str)> {
    let name_in = |annotation| {
        let name = node.annotations().get(annotation)?.as_str();
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
        is_name.then_some(name)
    };
    let namespace = name_in("cluster.x-k8s.io/cluster-namespace")
        .filter(|namespace| parts_of(cluster).is_none_or(|(own, _)| own == *namespace))?;
    Some((namespace, name_in("cluster.x-k8s.io/machine")?))
}

pub fn is_machine_of(machine: &DynamicObject, cluster: &str, node: &Node) -> bool {
    let its_node = machine.data["status"]["nodeRef"]["name"].as_str();
    parts_of(cluster).is_none_or(|(_, name)| machine.data["spec"]["clusterName"] == name)
        && its_node.is_none_or(|name| name == node.name_any())
}

/// As the operator chooses: master, then a custom pool, then worker. It leaves alone a Windows
/// node, and one in several custom pools.
pub fn pool_of<'a>(node: &Node, pools: &'a [DynamicObject]) -> Option<&'a DynamicObject> {
    let selects_node = |pool: &&DynamicObject| {
        let selector = LabelSelector::deserialize(&pool.data["spec"]["nodeSelector"]).ok();
        let selector = selector.and_then(|selector| Selector::try_from(selector).ok());
        selector.is_some_and(|it| !it.selects_all() && it.matches(node.labels()))
    };
    let (built_in, custom): (Vec<_>, Vec<_>) = (pools.iter().filter(selects_node))
        .partition(|pool| matches!(pool.name_any().as_str(), "master" | "worker"));
    if custom.len() > 1 || node.labels().get("kubernetes.io/os").is_some_and(|os| os == "windows") {
        return None;
    }
    let named = |name| built_in.iter().find(|pool| pool.name_any() == name);
    named("master").or(custom.first()).or(named("worker")).copied()
}
