//! The maintenance service's pools for SR-IOV claims, shown as SriovNetworkPoolConfigs.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::sriov::pool_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{Pool, PoolSpec, PoolStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::sriov::POOL_GROUP;
use serde_json::Value;

use super::{GROUP, or};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, some_of, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet, count};

pub static POOL: Kind = Kind {
    name: "sriovnetworkpoolconfig.sriovnetwork.openshift.io",
    aliases: &["sriovnetworkpoolconfig", "sriovnetworkpoolconfigs", "pool", "pools"],
    group: GROUP,
    service: Role::Maintenance,
    columns: &[
        Wide("SELECTOR"),
        Always("NODES"),
        Always("MAX"),
        Always("HELD"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "blocked".into() } else { String::new() },
    states: || vec!["open", "full", "blocked", "offload"],
    conditions: &[],
    verbs: &Service::<Pool>(|pool| {
        if pool.spec.as_ref()?.group == POOL_GROUP { Some(Rc::new(pool)) } else { None }
    }),
};

/// `None` until the pool has been looked at.
fn status(pool: &Pool) -> Option<&PoolStatus> {
    pool.status.as_ref().filter(|status| status.observed_generation > 0)
}

/// How the limit follows from the spec.
fn arithmetic(spec: &PoolSpec, status: &PoolStatus) -> String {
    let (given, nodes) = (&spec.max_unavailable, count(status.nodes as usize, "node"));
    match status.max_unavailable {
        None => "none".into(),
        Some(most) if given.ends_with('%') => {
            format!("{most} at a time ({given} of {nodes}, rounded down)")
        }
        Some(most) => format!("{most} at a time, of {nodes}"),
    }
}

impl Object for Pool {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(pool_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let status = status(self);
        vec![
            self.spec.clone().unwrap_or_default().selector,
            status.map(|status| status.nodes.to_string()).unwrap_or_default(),
            status.and_then(|it| Some(it.max_unavailable?.to_string())).unwrap_or_default(),
            status.map(|it| some_of(it.holders.len(), &it.holders)).unwrap_or_default(),
            self.state().into(),
            status.map(|status| status.warning.clone()).unwrap_or_default(),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Spec", &self.manifest()?["spec"]);
        let spec = self.spec.clone().unwrap_or_default();
        let Some(status) = status(self).filter(|_| self.is_current()) else {
            sheet.field("State", self.progress().words);
            return Ok(());
        };
        sheet.field("State", self.state()).field("Warning", &status.warning);
        if spec.ovs_offload_name.is_empty() {
            sheet.field("Limit", arithmetic(&spec, status));
            sheet.field("Slots held by", or(&status.holders.join(", "), "no node"));
        } else {
            sheet.field("Limit", "none, since it only names the nodes for OVS hardware offload");
        }
        Ok(())
    }

    fn state(&self) -> &'static str {
        let is_full = |it: &PoolStatus| {
            it.max_unavailable.is_some_and(|most| it.holders.len() >= most as usize)
        };
        match status(self) {
            None => "",
            Some(status) if !status.warning.is_empty() => "blocked",
            _ if self.spec.as_ref().is_some_and(|it| !it.ovs_offload_name.is_empty()) => "offload",
            Some(status) if is_full(status) => "full",
            Some(_) => "open",
        }
    }

    fn is_current(&self) -> bool {
        status(self).is_some_and(|it| it.observed_generation >= metadata_of(self).generation)
    }

    fn progress(&self) -> Progress {
        let words = match status(self).filter(|_| self.is_current()) {
            Some(status) => with_detail(self.state(), &status.warning),
            None => UNSEEN.into(),
        };
        Progress { words, percent: None }
    }
}
