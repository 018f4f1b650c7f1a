//! The wait for a node's volumes to be detached, without which they would go with its disks.

use std::time::Duration;

use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ListParams};
use rackwright_cluster::untrusted;
use rackwright_manifests::hci::mirror::{items, text};
use rackwright_store::Key;
use tokio::time::timeout;

use super::raw::Raw;
use super::{Session, secret};

const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
const DEADLINE: Duration = Duration::from_secs(5);

/// When to look again, if the deletion of the virtual machine has to wait.
pub async fn await_detachment(
    session: &Session,
    vm: &Raw,
    cluster: &Key,
    waited: Duration,
) -> Option<Duration> {
    let left = LONGEST_WAIT.checked_sub(waited)?;
    // The nodes of a cluster that goes are not drained, so nothing would be detached.
    if session.core_clusters.get(cluster).is_some_and(|it| it.is_going()) {
        return None;
    }
    let attachments = timeout(DEADLINE, attachments(session, cluster)).await.ok()??;
    let machine = session.core_machine_of(vm);
    let known = machine.as_ref().and_then(|it| it.status["nodeRef"]["name"].as_str());
    let host = items(&vm.status["addresses"]).iter().find(|it| it["type"] == "Hostname");
    let names = [known, host.map(|it| text(&it["address"])), Some(vm.name())];
    let is_attached =
        attachments.iter().any(|it| names.contains(&Some(text(&it.data["spec"]["nodeName"]))));
    is_attached
        .then(|| (waited / 4).clamp(Duration::from_secs(1), Duration::from_secs(15)).min(left))
}

/// `None` if the cluster cannot be asked, which is no obstacle.
async fn attachments(session: &Session, cluster: &Key) -> Option<Vec<DynamicObject>> {
    let key = secret::kubeconfig_of(cluster);
    session.secrets.get(&key)?;
    let kubeconfig = secret::value(secret::fetch(session, &key).await.ok()??)?;
    let client = untrusted::for_other(&kubeconfig).ok()?;
    let attachments = Api::all_with(client, &ApiResource::erase::<VolumeAttachment>(&()));
    Some(attachments.list(&ListParams::default()).await.ok()?.items)
}
