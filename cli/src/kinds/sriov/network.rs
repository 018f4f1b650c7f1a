//! The three kinds of network, which the service keeps as one.

use std::rc::Rc;

use anyhow::Result;
use futures::FutureExt;
use rackwright_manifests::sriov::{
    NetworkKind, network_from_proto, network_object, resource_error,
};
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{Network, NetworkStatus};
use rackwright_store::Key;
use serde_json::Value;
use tonic::Status;

use super::attachment::describe_attachment;
use super::{GROUP, unless_zero};
use crate::client::{Query, Server};
use crate::kinds::Column::Always;
use crate::kinds::composed::{Composed, Shelf};
use crate::kinds::verbs::{Reply, Service};
use crate::kinds::words::with_detail;
use crate::kinds::{Item, Kind, Notices, Object, Verbs, downcast, metadata_of};
use crate::output::{Progress, Sheet};

/// Every network, under the name that the service has for it.
pub(super) static STORED: Service<Network> =
    Service(|network| Some(Rc::new(Shown { metadata: metadata_of(&network).clone(), network })));

pub static SRIOV_NETWORK: Kind = Kind {
    name: "sriovnetwork.sriovnetwork.openshift.io",
    aliases: &["sriovnetwork", "sriovnetworks"],
    verbs: &Networks::new(NetworkKind::Sriov, |[all]| show_all(NetworkKind::Sriov, all)),
    ..WITH_VLANS
};

pub static OVS_NETWORK: Kind = Kind {
    name: "ovsnetwork.sriovnetwork.openshift.io",
    aliases: &["ovsnetwork", "ovsnetworks"],
    verbs: &Networks::new(NetworkKind::Ovs, |[all]| show_all(NetworkKind::Ovs, all)),
    ..WITH_VLANS
};

pub static IB_NETWORK: Kind = Kind {
    name: "sriovibnetwork.sriovnetwork.openshift.io",
    aliases: &["sriovibnetwork", "sriovibnetworks"],
    columns: &[Always("RESOURCE"), Always("ATTACHMENT"), Always("STATE"), Always("MESSAGE")],
    verbs: &Networks::new(NetworkKind::Infiniband, |[all]| show_all(NetworkKind::Infiniband, all)),
    ..WITH_VLANS
};

const WITH_VLANS: Kind = Kind {
    name: "",
    aliases: &[],
    group: GROUP,
    service: Role::Network,
    columns: &[
        Always("RESOURCE"),
        Always("VLAN"),
        Always("ATTACHMENT"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "invalid".into() } else { String::new() },
    states: || vec!["valid", "invalid"],
    conditions: &[],
    verbs: &STORED,
};

/// A message of the service, with networks named as in their manifests: `100`, not `100.sriov`.
pub fn network_message(message: &str) -> String {
    fn object(record: &str) -> Option<(&'static str, &str)> {
        let kinds = [NetworkKind::Sriov, NetworkKind::Infiniband, NetworkKind::Ovs];
        kinds.into_iter().find_map(|kind| Some((kind.name(), record.strip_suffix(kind.suffix())?)))
    }
    if let Some((start, rival)) = message.split_once(" belongs to the older network ")
        && let Some((kind, name)) = object(rival)
    {
        return format!("{start} belongs to the older {kind} {name}");
    }
    if let Some((start, rest)) = message.split_once(" comes from Kubernetes")
        && let Some((_, start)) = object(start)
    {
        return format!("{start} comes from Kubernetes{rest}");
    }
    message.into()
}

/// A stored network under the name of its custom resource, if it is of this kind.
fn show(kind: NetworkKind, stored: &Item) -> Option<Item> {
    let Shown { metadata, network } = downcast(&**stored)?;
    let (_, name) = Some(network_object(network)).filter(|(own, _)| *own == kind)?;
    let metadata = Metadata { name: name.into(), ..metadata.clone() };
    Some(Rc::new(Shown { metadata, network: network.clone() }))
}

fn show_all(kind: NetworkKind, stored: &Shelf) -> Vec<Item> {
    let mut shown: Vec<_> = stored.values().filter_map(|item| show(kind, item)).collect();
    shown.sort_by_cached_key(|item| item.key());
    shown
}

/// A network that was applied over gRPC may have a name of its own.
async fn find_stored(kind: NetworkKind, server: Server, key: Key) -> Result<Option<Item>, Status> {
    for name in [kind.record_name(&key.name), key.name.clone()] {
        let stored = STORED.get(&server, &Key::new(&key.namespace, &name)).await?;
        if stored.as_ref().and_then(|it| show(kind, it)).is_some_and(|it| it.key() == key) {
            return Ok(stored);
        }
    }
    Ok(None)
}

struct Networks {
    kind: NetworkKind,
    all: Composed<1>,
}

impl Networks {
    const fn new(kind: NetworkKind, compose: fn(&[Shelf; 1]) -> Vec<Item>) -> Self {
        Self { kind, all: Composed { sources: [&STORED], compose, compares: true } }
    }
}

impl Verbs for Networks {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
        let stored = find_stored(self.kind, server.clone(), key.clone());
        async { Ok(stored.await?.and_then(|stored| show(self.kind, &stored))) }.boxed_local()
    }

    fn page(
        &self,
        server: &Server,
        query: &Query,
        token: String,
    ) -> Reply<'_, (Vec<Item>, String)> {
        self.all.page(server, query, token)
    }

    fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices> {
        self.all.watch(server, query)
    }

    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
        let (server, key) = (server.clone(), key.clone());
        async move {
            match find_stored(self.kind, server.clone(), key).await? {
                Some(stored) => (STORED.delete(&server, &stored.key(), forget).await)
                    .map_err(|it| Status::new(it.code(), network_message(it.message()))),
                None => Ok(None),
            }
        }
        .boxed_local()
    }
}

pub(super) struct Shown {
    metadata: Metadata,
    pub network: Network,
}

impl Shown {
    fn status(&self) -> NetworkStatus {
        let status = self.network.status.clone().unwrap_or_default();
        NetworkStatus { error: network_message(&resource_error(&status.error)), ..status }
    }
}

impl Object for Shown {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(network_from_proto(&self.network))?)
    }

    fn cells(&self) -> Vec<String> {
        let (spec, status) = (self.network.spec.clone().unwrap_or_default(), self.status());
        let vlan = spec.sriov.map(|sriov| sriov.vlan).or(spec.ovs.map(|ovs| ovs.vlan));
        let vlan = spec.infiniband.is_none().then(|| unless_zero(vlan.unwrap_or_default()));
        let attachment = status.attachment.map(|it| format!("{}/{}", it.namespace, it.name));
        let rest = [attachment.unwrap_or_default(), self.state().into(), status.error];
        [spec.resource_name].into_iter().chain(vlan).chain(rest).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let NetworkStatus { attachment, error, .. } = self.status();
        sheet.tree("Spec", &self.manifest()?["spec"]);
        sheet.field("State", self.state()).field("Error", &error);
        if let Some(attachment) = attachment {
            let heading = if error.is_empty() { "Attachment" } else { "Last good attachment" };
            sheet.section(heading, |sheet| {
                sheet.field("Name", &attachment.name).field("Namespace", &attachment.namespace);
                describe_attachment(&attachment, sheet);
            });
        }
        Ok(())
    }

    /// Not "ready": the service cannot tell whether a cluster has the attachment.
    fn state(&self) -> &'static str {
        if self.status().error.is_empty() { "valid" } else { "invalid" }
    }

    fn progress(&self) -> Progress {
        Progress { words: with_detail(self.state(), &self.status().error), percent: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_records_are_respelt() {
        let refusal = network_message("nics/100.ib comes from Kubernetes; change it there");
        assert_eq!(refusal, "nics/100 comes from Kubernetes; change it there");
        let taken = network_message("the attachment a/b.ib belongs to the older network b.ib.ovs");
        assert_eq!(taken, "the attachment a/b.ib belongs to the older OVSNetwork b.ib");
    }
}
