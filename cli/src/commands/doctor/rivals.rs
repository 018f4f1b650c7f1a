//! Operators that would act on the same objects as Rackwright.

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;

use super::crds::{HCI, METAL3, NVIDIA, REPAIRMAN, SRIOV, SRO, switch};
use super::report::Finding;

pub const SUBJECT: &str = "other operators";

/// Each group's usual operator, as its image or its Deployment is named.
const RIVALS: [(&str, &str); 7] = [
    (METAL3, "baremetal-operator"),
    (SRIOV, "sriov-network-operator"),
    (SRO, "special-resource-operator"),
    (SRO, "special-resource-controller-manager"),
    (HCI, "caphcontroller"),
    (REPAIRMAN, "repairman"),
    (NVIDIA, "mellanox/maintenance-operator"),
];

pub fn judge(
    deployments: &[Deployment],
    is_used: impl Fn(&str) -> bool,
    shared_fleet: bool,
) -> Vec<Finding> {
    let running = deployments.iter().filter(|it| runs(it));
    let rivals = running.filter_map(|it| Some((it, group_served_by(it).filter(|g| is_used(g))?)));
    let findings = rivals.map(|(deployment, group)| {
        let (namespace, name) = (deployment.namespace().unwrap_or_default(), deployment.name_any());
        let subject = format!("Deployment {namespace}/{name}");
        if group == METAL3 && shared_fleet {
            return Finding::ok(subject, "it shares the fleet, as --shared-fleet says");
        }
        let mut remedy = format!(
            "read docs/migrating.md, and then `kubectl -n {namespace} scale deployment {name} \
             --replicas=0`"
        );
        if group == METAL3 {
            remedy += "; if each has hosts of its own, give --shared-fleet";
        } else if let Some((option, _)) = switch(group) {
            remedy +=
                &format!("; or leave the group to it, with {option} for the gateway and here");
        }
        Finding::failed(subject, format!("another operator of {group} still runs"), remedy)
    });
    let findings: Vec<_> = findings.collect();
    if findings.is_empty() {
        vec![Finding::ok(SUBJECT, "none that is known runs")]
    } else {
        findings
    }
}

/// Also one whose pods have yet to come, or to go.
fn runs(deployment: &Deployment) -> bool {
    deployment.spec.as_ref().and_then(|spec| spec.replicas) != Some(0)
        || deployment.status.as_ref().and_then(|status| status.replicas).unwrap_or(0) > 0
}

fn group_served_by(deployment: &Deployment) -> Option<&'static str> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    let images = pod.containers.iter().filter_map(|container| container.image.as_deref());
    let name = deployment.name_any();
    let name = [name.as_str(), name.trim_end_matches("-controller-manager")];
    let names: Vec<_> = images.map(repository).chain(name).collect();
    // OpenShift's cluster-baremetal-operator only deploys the one that acts on hosts.
    let is_rival = |name: &str, rival: &str| {
        name.ends_with(rival) && !name.ends_with("cluster-baremetal-operator")
    };
    let found = RIVALS.iter().find(|(_, rival)| names.iter().any(|name| is_rival(name, rival)));
    found.map(|(group, _)| *group)
}

/// An image without its tag and digest.
fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or_default();
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(it, _)| it)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rival_is_known_by_its_image_or_its_name() {
        for (name, image, group) in [
            ("any", "a.test:5000/metal3-io/baremetal-operator:v1@sha256:00", Some(METAL3)),
            ("any", "a.test:5000/origin-sriov-network-operator", Some(SRIOV)),
            ("metal3-baremetal-operator", "a.test/release@sha256:00", Some(METAL3)),
            ("repairman-controller-manager", "controller:latest", Some(REPAIRMAN)),
            ("cluster-baremetal-operator", "a.test/release@sha256:00", None),
            ("any", "a.test/sriov-network-operator-webhook:v1", None),
            ("any", "a.test/node-maintenance-operator:v1", None),
        ] {
            let template = json!({"spec": {"containers": [{"name": "a", "image": image}]}});
            let deployment =
                json!({"metadata": {"name": name}, "spec": {"selector": {}, "template": template}});
            assert_eq!(group_served_by(&serde_json::from_value(deployment).unwrap()), group);
        }
    }
}
