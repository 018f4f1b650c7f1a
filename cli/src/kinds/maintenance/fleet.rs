//! The nodes that budgets count, and the other clusters that they are read from.

use std::rc::Rc;

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{Cluster, Node, Readiness};
use rackwright_proto::meta::v1::Metadata;
use serde_json::{Value, json};

use crate::kinds::Column::{Always, Wide};
use crate::kinds::sriov::NODES;
use crate::kinds::verbs::Service;
use crate::kinds::words::{with_detail, word_for};
use crate::kinds::{Kind, Object, metadata_of, plain_metadata};
use crate::output::{Progress, Sheet};

const READINESS: [(Readiness, &str); 3] = [
    (Readiness::Ready, "ready"),
    (Readiness::NotReady, "not ready"),
    (Readiness::Unspecified, "unknown"),
];

pub static NODE: Kind = Kind {
    name: "node.rackwright.io",
    aliases: &["node", "nodes", "no"],
    group: "rackwright.io",
    service: Role::Maintenance,
    columns: &[Always("STATE"), Always("CORDONED"), Wide("PROVIDER-ID"), Wide("BOOT-ID")],
    widest: |title| match title {
        "STATE" => "not ready".into(),
        "CORDONED" => "by a window".into(),
        _ => String::new(),
    },
    states: || READINESS.map(|(_, word)| word).into(),
    conditions: &[],
    verbs: &NODES,
};

pub static CLUSTER: Kind = Kind {
    name: "cluster.rackwright.io",
    aliases: &["cluster", "clusters"],
    group: "rackwright.io",
    service: Role::Maintenance,
    columns: &[Always("STATE"), Always("MESSAGE")],
    widest: |title| if title == "STATE" { "disconnected".into() } else { String::new() },
    states: || vec!["connected", "disconnected"],
    conditions: &[],
    verbs: &Service::<Cluster>(|cluster| Some(Rc::new(cluster))),
};

impl Object for Node {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        let spec = self.spec.clone().unwrap_or_default();
        Ok(json!({
            "apiVersion": "rackwright.io/v1",
            "kind": "Node",
            "metadata": plain_metadata(metadata_of(self)),
            "status": {
                "state": self.state(),
                "unschedulable": spec.unschedulable,
                "cordonedBy": spec.cordoned_by,
                "providerID": spec.provider_id,
                "bootID": spec.boot_id,
            },
        }))
    }

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let cordoned = match (spec.unschedulable, &*spec.cordoned_by) {
            (false, _) => "",
            (true, "") => "by others",
            (true, _) => "by a window",
        };
        vec![self.state().into(), cordoned.into(), spec.provider_id, spec.boot_id]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Status", &self.manifest()?["status"]);
        Ok(())
    }

    fn state(&self) -> &'static str {
        word_for(&READINESS, self.spec.as_ref().map(|spec| spec.readiness()).unwrap_or_default())
    }

    fn progress(&self) -> Progress {
        Progress { words: self.state().into(), percent: None }
    }
}

fn message(cluster: &Cluster) -> &str {
    cluster.status.as_ref().map_or("", |status| &status.message)
}

impl Object for Cluster {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(json!({
            "apiVersion": "rackwright.io/v1",
            "kind": "Cluster",
            "metadata": plain_metadata(metadata_of(self)),
            "status": { "state": self.state(), "message": message(self) },
        }))
    }

    fn cells(&self) -> Vec<String> {
        vec![self.state().into(), message(self).into()]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.field("State", self.state()).field("Message", message(self));
        Ok(())
    }

    fn state(&self) -> &'static str {
        let connected = self.status.as_ref().is_some_and(|status| status.connected);
        if connected { "connected" } else { "disconnected" }
    }

    fn progress(&self) -> Progress {
        Progress { words: with_detail(self.state(), message(self)), percent: None }
    }
}
