//! The attachment that each network yields, shown as a NetworkAttachmentDefinition.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::sriov::attachment_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::Attachment;
use rackwright_store::Key;
use serde_json::Value;

use super::network::{STORED, Shown};
use crate::client::{Query, Server};
use crate::kinds::Column::Always;
use crate::kinds::composed::{Composed, Shelf};
use crate::kinds::verbs::{Reply, WithDelete, refuse};
use crate::kinds::{Item, Kind, Notices, Object, Verbs, downcast};
use crate::output::Sheet;

pub static ATTACHMENT: Kind = Kind {
    name: "networkattachmentdefinition.k8s.cni.cncf.io",
    aliases: &[
        "network-attachment-definition",
        "network-attachment-definitions",
        "networkattachmentdefinition",
        "networkattachmentdefinitions",
        "net-attach-def",
        "nad",
    ],
    group: "k8s.cni.cncf.io",
    service: Role::Network,
    columns: &[Always("RESOURCE"), Always("TYPE")],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &WithDelete {
        from: Composed { sources: [&Everywhere], compose: attachments, compares: true },
        delete: |_, _, _| refuse("it goes when its network is deleted"),
    },
};

/// The networks of all namespaces, since an attachment need not be beside its network.
struct Everywhere;

impl Verbs for Everywhere {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
        STORED.get(server, key)
    }

    fn page(&self, server: &Server, _: &Query, token: String) -> Reply<'_, (Vec<Item>, String)> {
        STORED.page(server, &Query::default(), token)
    }

    fn watch(&self, server: &Server, _: &Query) -> Reply<'_, Notices> {
        STORED.watch(server, &Query::default())
    }

    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
        STORED.delete(server, key, forget)
    }
}

fn attachments([networks]: &[Shelf; 1]) -> Vec<Item> {
    let of_network = |item: &Item| -> Option<(Key, Item)> {
        let attachment = downcast::<Shown>(&**item)?.network.status.as_ref()?.attachment.clone()?;
        let metadata = Metadata {
            name: attachment.name.clone(),
            namespace: attachment.namespace.clone(),
            labels: Default::default(),
            annotations: Default::default(),
            ..item.metadata().clone()
        };
        Some((Key::of(&metadata), Rc::new(Definition { metadata, attachment })))
    };
    networks.values().filter_map(of_network).collect::<Shelf>().into_values().collect()
}

pub(super) fn describe_attachment(attachment: &Attachment, sheet: &mut Sheet) {
    sheet.field("Resource", &attachment.resource_name);
    sheet.list("Config", &attachment.config.lines().map(String::from).collect::<Vec<_>>());
}

struct Definition {
    metadata: Metadata,
    attachment: Attachment,
}

impl Object for Definition {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(attachment_from_proto(&self.attachment))?)
    }

    fn cells(&self) -> Vec<String> {
        let config: Value = serde_json::from_str(&self.attachment.config).unwrap_or_default();
        let plugins = config["plugins"].as_array().map_or(std::slice::from_ref(&config), |it| it);
        let types: Vec<_> = plugins.iter().filter_map(|plugin| plugin["type"].as_str()).collect();
        vec![self.attachment.resource_name.clone(), types.join(",")]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        describe_attachment(&self.attachment, sheet);
        Ok(())
    }
}
