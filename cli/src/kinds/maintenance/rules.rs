//! Policies and limits, shown as MaintenancePolicies and MaintenanceLimits.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::rackwright::policy_from_proto;
use rackwright_manifests::repairman::limit_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{Limit, Policy};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, some_of, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet};

pub static POLICY: Kind = Kind {
    name: "maintenancepolicy.rackwright.io",
    aliases: &["policy", "policies", "maintenancepolicy", "maintenancepolicies"],
    group: "rackwright.io",
    service: Role::Maintenance,
    columns: &[
        Wide("SELECTOR"),
        Always("NODES"),
        Always("MAX"),
        Always("UNAVAILABLE"),
        Wide("APPROVAL"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "invalid".into() } else { String::new() },
    states: || vec!["open", "closed", "invalid"],
    conditions: &[],
    verbs: &Service::<Policy>(|policy| Some(Rc::new(policy))),
};

pub static LIMIT: Kind = Kind {
    name: "maintenancelimit.repairman.k8s.io",
    aliases: &["limit", "limits", "maintenancelimit", "maintenancelimits"],
    group: "repairman.k8s.io",
    service: Role::Maintenance,
    columns: &[Always("PERCENT"), Always("POLICIES"), Always("LIMIT"), Always("UNAVAILABLE")],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &Service::<Limit>(|limit| Some(Rc::new(limit))),
};

impl Object for Policy {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(policy_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let status = self.status.clone().unwrap_or_default();
        vec![
            spec.selector,
            status.nodes.to_string(),
            status.max_unavailable.map(|most| most.to_string()).unwrap_or_default(),
            some_of(status.unavailable as usize, &status.unavailable_nodes),
            if spec.manual_approval { "manual" } else { "automatic" }.into(),
            self.state().into(),
            status.closed_because,
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let manifest = self.manifest()?;
        sheet.tree("Spec", &manifest["spec"]).tree("Status", &manifest["status"]);
        Ok(())
    }

    fn state(&self) -> &'static str {
        match self.status.as_ref().filter(|status| status.observed_generation > 0) {
            None => "",
            Some(status) if status.invalid => "invalid",
            Some(status) if status.closed_because.is_empty() => "open",
            Some(_) => "closed",
        }
    }

    fn is_current(&self) -> bool {
        let generation = metadata_of(self).generation;
        self.status.as_ref().is_some_and(|status| status.observed_generation >= generation)
    }

    fn progress(&self) -> Progress {
        let words = match self.status.as_ref().filter(|_| self.is_current()) {
            Some(status) => with_detail(self.state(), &status.closed_because),
            None => UNSEEN.into(),
        };
        Progress { words, percent: None }
    }
}

impl Object for Limit {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(limit_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (spec, status) = (self.spec.clone().unwrap_or_default(), self.status.as_ref());
        vec![
            spec.percent.to_string(),
            spec.policies.join(","),
            status.map(|status| status.limit.to_string()).unwrap_or_default(),
            status
                .map(|it| some_of(it.unavailable.len(), it.unavailable.keys()))
                .unwrap_or_default(),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let manifest = self.manifest()?;
        sheet.tree("Spec", &manifest["spec"]).tree("Status", &manifest["status"]);
        Ok(())
    }
}
