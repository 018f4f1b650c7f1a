//! Whether installed CRDs, which may be another operator's, hold what Rackwright reads and writes.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1 as api;
use kube::ResourceExt;
use rackwright_gateway::Ignored;
use rackwright_manifests::hci;
use serde_json::{Value, json};

use super::report::{Finding, some_of};
use crate::output::count;

pub type Crd = api::CustomResourceDefinition;

pub const METAL3: &str = "metal3.io";
pub const REPAIRMAN: &str = "repairman.k8s.io";
pub const NVIDIA: &str = "maintenance.nvidia.com";
pub const SRIOV: &str = "sriovnetwork.openshift.io";
pub const SRO: &str = "sro.openshift.io";
const MULTUS: &str = "k8s.cni.cncf.io";
pub const HCI: &str = hci::mirror::INFRASTRUCTURE_GROUP;
pub const GROUPS: [&str; 8] = [METAL3, "rackwright.io", REPAIRMAN, NVIDIA, SRIOV, MULTUS, SRO, HCI];

/// Kinds that are shipped for others' sake, or that only an older Cluster API has.
const OPTIONAL: [&str; 3] = ["HostClaim", "HostDeployPolicy", "LoadBalancer"];
const UPDATE: &str = "apply this CRD from `rackwright crds` with `kubectl apply --server-side \
    --force-conflicts`; never delete it, which deletes its objects";

/// The gateway's option that switches a group off, and whether it is set.
type Switch = (&'static str, fn(Ignored) -> bool);

pub fn switch(group: &str) -> Option<Switch> {
    Some(match group {
        METAL3 => ("--ignore-hosts", |it| it.hosts),
        REPAIRMAN => ("--ignore-repairman", |it| it.repairman),
        NVIDIA => ("--ignore-node-maintenances", |it| it.node_maintenances),
        SRIOV | MULTUS => ("--ignore-sriov", |it| it.sriov),
        SRO => ("--ignore-charts", |it| it.charts),
        HCI => ("--ignore-machines", |it| it.machines),
        _ => return None,
    })
}

pub fn is_group_ignored(group: &str, ignored: Ignored) -> bool {
    switch(group).is_some_and(|(_, is_set)| is_set(ignored))
}

pub fn is_kind_ignored(crd: &Crd, ignored: Ignored) -> bool {
    match crd.spec.names.kind.as_str() {
        "Rollout" => ignored.rollouts,
        "HostFirmwareSettings"
        | "HostFirmwareComponents"
        | "HostUpdatePolicy"
        | "FirmwareSchema" => ignored.firmware_objects,
        _ => false,
    }
}

pub fn names(group: &str, ours: &[Crd]) -> Vec<String> {
    ours.iter().filter(|crd| crd.spec.group == group).map(ResourceExt::name_any).collect()
}

pub fn judge(group: &str, ours: &[Crd], installed: &[Crd]) -> Vec<Finding> {
    let is_v1alpha3 = |crd: &Crd| {
        crd.spec.names.kind == "AzureStackHCICluster" && served(crd).all(|it| it.name == "v1alpha3")
    };
    let older = installed.iter().any(is_v1alpha3).then(hci::v1alpha3_crds);
    let wanted = older.as_deref().unwrap_or(ours).iter().filter(|crd| crd.spec.group == group);
    let (mut findings, mut missing) = (Vec::new(), Vec::new());
    for ours in wanted {
        let kind = ours.spec.names.kind.as_str();
        match installed.iter().find(|it| it.metadata.name == ours.metadata.name) {
            Some(theirs) => findings.extend(compare(ours, theirs)),
            None if OPTIONAL.contains(&kind) => {}
            None => missing.push(kind.to_owned()),
        }
    }
    if !missing.is_empty() {
        let mut remedy =
            "`rackwright crds | kubectl create -f -` adds them, and keeps the rest".to_owned();
        if let Some((option, _)) = switch(group) {
            remedy += &format!("; if the gateway runs with {option}, give that here too");
        }
        findings.push(Finding::failed(group, format!("no CRD for {}", some_of(&missing)), remedy));
    }
    if findings.is_empty() {
        findings.push(Finding::ok(group, count(installed.len(), "CRD")));
    }
    findings
}

fn served(crd: &Crd) -> impl Iterator<Item = &api::CustomResourceDefinitionVersion> {
    crd.spec.versions.iter().filter(|version| version.served)
}

fn compare(ours: &Crd, theirs: &Crd) -> Option<Finding> {
    let name = ours.name_any();
    let failed = |detail: String, remedy: &str| Some(Finding::failed(&name, detail, remedy));
    if theirs.metadata.deletion_timestamp.is_some() {
        let remedy = "let the gateway drop the finalizers of its objects, and create it again";
        return failed("it is being deleted".into(), remedy);
    }
    let mut conditions = theirs.status.iter().flat_map(|it| it.conditions.iter().flatten());
    if conditions.any(|it| it.type_ == "Established" && it.status != "True") {
        return failed("it is not established".into(), "`kubectl describe crd` says why");
    }
    // The last is the newest.
    let common =
        served(ours).filter_map(|it| Some((it, served(theirs).find(|v| v.name == it.name)?)));
    let Some((ours, theirs)) = common.last() else {
        let wanted: Vec<_> = served(ours).map(|it| it.name.as_str()).collect();
        return failed(format!("it does not serve {}", wanted.join(" or ")), UPDATE);
    };
    let (ours, theirs) = (json!(ours), json!(theirs));
    if ours["subresources"]["status"].is_object() && theirs["subresources"]["status"].is_null() {
        return failed("it has no status subresource".into(), UPDATE);
    }
    let lost = |part: &str| {
        let only = json!({ "properties": { part: schema(&ours)["properties"][part] } });
        let is_declared = !only["properties"][part].is_null();
        if is_declared { pruned(&only, schema(&theirs), "") } else { Vec::new() }
    };
    // A status that is cut short loses records that guard disks and windows.
    let (spec, status) = (lost("spec"), lost("status"));
    let is_grave = !status.is_empty();
    let fields = [status, spec].concat();
    let detail = format!("its schema lacks {}, which the API server drops", some_of(&fields));
    match is_grave {
        true => failed(detail, UPDATE),
        false => (!fields.is_empty()).then(|| Finding::warning(&name, detail, UPDATE)),
    }
}

fn schema(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

/// The fields of `ours` that an API server with the schema `theirs` would not store.
fn pruned(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    let keeps_unknown = theirs["x-kubernetes-preserve-unknown-fields"] == true;
    let others = &theirs["additionalProperties"];
    let mut lost = Vec::new();
    for (name, field) in ours["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match [&theirs["properties"][name], others].into_iter().find(|it| it.is_object()) {
            Some(counterpart) => lost.extend(pruned(field, counterpart, &path)),
            None if keeps_unknown => {}
            None => lost.push(path),
        }
    }
    for inner in ["items", "additionalProperties"] {
        if ours[inner].is_object() && theirs[inner].is_object() {
            lost.extend(pruned(&ours[inner], &theirs[inner], &format!("{path}[]")));
        }
    }
    lost
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::report::Verdict::{self, Failed, Warning};
    use super::*;

    #[test]
    fn our_own_crds_pass_in_either_generation() {
        let ours = rackwright_manifests::crds();
        let groups: BTreeSet<_> = ours.iter().map(|crd| crd.spec.group.as_str()).collect();
        assert_eq!(groups, BTreeSet::from(GROUPS));
        let current = GROUPS.map(|group| judge(group, &ours, &ours));
        for finding in current.iter().flatten().chain(&judge(HCI, &ours, &hci::v1alpha3_crds())) {
            assert_eq!(finding.verdict, Verdict::Ok, "{finding:?}");
        }
    }

    #[test]
    fn a_foreign_crd_is_judged_by_what_it_would_lose() {
        let ours = rackwright_manifests::crds().remove(0);
        let with = |pointer: &str, value: Value| {
            let (mut theirs, version) = (json!(ours), "/spec/versions/0");
            let pointer =
                pointer.replace('.', "/properties/").replace('$', "/schema/openAPIV3Schema");
            *theirs.pointer_mut(&format!("{version}{pointer}")).unwrap() = value;
            compare(&ours, &serde_json::from_value(theirs).unwrap())
        };
        for (pointer, value, verdict, words) in [
            ("/served", json!(false), Failed, "does not serve v1alpha1"),
            ("/subresources", json!({}), Failed, "no status subresource"),
            ("$.spec.bmc", json!({}), Warning, ".spec.bmc.address"),
            ("$.status.hardware.nics/items", json!({}), Failed, ".status.hardware.nics[]."),
        ] {
            let finding = with(pointer, value).unwrap();
            assert!(finding.verdict == verdict && finding.detail.contains(words), "{finding:?}");
        }
        assert!(with("$.status", json!({"x-kubernetes-preserve-unknown-fields": true})).is_none());
    }
}
