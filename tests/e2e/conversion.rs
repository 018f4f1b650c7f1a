//! Conversion between the versions of the Azure Stack HCI kinds, and the files for clusterctl.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Cluster, Mesh, Objects, Part, eventually, name_of, tool};

const CRD: &str = "CustomResourceDefinition azurestackhciclusters.infrastructure.cluster.x-k8s.io";
const OLD: &str = "infrastructure.cluster.x-k8s.io/v1beta1/AzureStackHCICluster default/demo";
const NEW: &str = "infrastructure.cluster.x-k8s.io/v1beta2/AzureStackHCICluster default/demo";
const STRATEGY: &str = "/spec/conversion/strategy";
const CA_INJECTION: &str = "cert-manager.io/inject-ca-from";

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[tokio::test]
async fn the_leader_converts_for_as_long_as_it_runs() {
    let cluster = Cluster::start().await;
    let api = Objects(cluster.client().await);
    let mut mesh = Mesh::builder().separate().cluster(&cluster).start().await;
    api.create(CRD, json!(rackwright_manifests::hci::crds()[0])).await;
    let registered = api.until_field(CRD, STRATEGY, "Webhook").await["spec"]["conversion"].take();
    cluster.crds_are_established().await;

    // Without an owner, it is left alone.
    let balancer = json!({"vmSize": "Default", "sshPublicKey": "", "replicas": 1});
    let spec = json!({
        "resourceGroup": "g",
        "location": "here",
        "version": "v1.30.4",
        "azureStackHCILoadBalancer": balancer,
    });
    api.create(NEW, json!({"spec": spec})).await;
    let is_converted = |old: &Value| old["spec"]["azureStackHCILoadBalancer"]["image"].is_object();
    eventually("the webhook's use", async || is_converted(&api.get(OLD).await).then_some(())).await;
    assert_eq!(api.set_status(OLD, json!({"ready": true})).await["status"]["ready"], true);
    let stored = api.get(NEW).await;
    assert_eq!(stored["status"], json!({"initialization": {"provisioned": true}}));
    assert_eq!(stored["spec"], spec);

    // As the previous operator leaves it. No such Service exists.
    let service = json!({"namespace": "caph-system", "name": "webhook", "path": "/convert"});
    let left = json!({
        "metadata": {"annotations": {CA_INJECTION: "caph-system/serving-cert"}},
        "spec": {"conversion": {"webhook": {"clientConfig": {"url": null, "service": service}}}},
    });
    api.patch(CRD, left).await;
    let mended = api.until_field(CRD, "/spec/conversion", registered).await;
    assert_eq!(mended["metadata"]["annotations"].get(CA_INJECTION), None);

    assert!(mesh.process(Part::Gateway).terminate().await.success());
    assert_eq!(api.get(CRD).await["spec"]["conversion"], json!({"strategy": "None"}));
    assert_eq!(api.get(NEW).await["spec"], spec);
}

#[tokio::test]
async fn the_components_meet_the_contract_of_clusterctl() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/clusterctl");
    let text = tool("kubectl", ["kustomize"]).arg(&folder).succeeds().await;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let of_kind = |kind: &'static str| objects.iter().filter(move |it| it["kind"] == kind);

    assert_eq!(Vec::from_iter(of_kind("Namespace").map(name_of)), ["rackwright"]);
    for object in &objects {
        let (kind, metadata) = (object["kind"].as_str().unwrap(), &object["metadata"]);
        let provider = &metadata["labels"]["cluster.x-k8s.io/provider"];
        assert_eq!(provider, "infrastructure-azurestackhci", "{kind} {metadata}");
        let is_global = kind.starts_with("Cluster")
            || ["Namespace", "CustomResourceDefinition"].contains(&kind);
        assert_eq!(metadata["namespace"].as_str(), (!is_global).then_some("rackwright"), "{kind}");
        assert!(items(&object["subjects"]).all(|it| it["namespace"] == "rackwright"), "{object}");
    }
    let crds = Vec::from_iter(of_kind("CustomResourceDefinition").map(name_of));
    let (theirs, own): (Vec<&str>, _) = crds.iter().partition(|it| it.ends_with(".x-k8s.io"));
    assert_eq!(theirs.len(), rackwright_manifests::hci::crds().len());
    assert_eq!(own, ["maintenancepolicies.rackwright.io", "maintenancewindows.rackwright.io"]);

    let deployments = Vec::from_iter(of_kind("Deployment").map(name_of));
    assert_eq!(deployments, ["gateway", "machine", "maintenance"]);
    for deployment in of_kind("Deployment") {
        let containers = &deployment["spec"]["template"]["spec"]["containers"];
        assert_eq!(Vec::from_iter(items(containers).map(|it| &it["name"])), ["manager"]);
        assert_eq!(containers[0]["securityContext"]["readOnlyRootFilesystem"], true);
        let host =
            json!({"name": "RACKWRIGHT_MOC_HOST", "value": "${AZURESTACKHCI_CLOUDAGENT_FQDN}"});
        let has_host = items(&containers[0]["env"]).any(|variable| *variable == host);
        assert_eq!(has_host, name_of(deployment) == "machine");
    }
    // clusterctl would take any other, as in a description, for a variable that is missing.
    let mut variables =
        Vec::from_iter(text.split("${").skip(1).map(|it| it.split('}').next().unwrap()));
    variables.sort_unstable();
    variables.dedup();
    assert_eq!(variables, ["AZURESTACKHCI_CLOUDAGENT_FQDN", "RACKWRIGHT_CONTAINER_IMAGE"]);

    let metadata = fs::read_to_string(folder.join("metadata.yaml")).unwrap();
    let metadata: Value = serde_saphyr::from_str(&metadata).unwrap();
    let number = |part: &str| part.parse::<u32>().unwrap();
    let series = json!({
        "major": number(env!("CARGO_PKG_VERSION_MAJOR")),
        "minor": number(env!("CARGO_PKG_VERSION_MINOR")),
        "contract": "v1beta2",
    });
    assert!(items(&metadata["releaseSeries"]).any(|it| *it == series), "{metadata}");
}
