//! A release that is held for a rollout: its preview, its hold, and the release of its nodes.

use std::collections::BTreeMap;
use std::fs;

use futures::TryStreamExt;
use rackwright_mesh::Role;
use rackwright_proto::change::v1::{AssignmentState, Disruption, Forecast, Held};
use rackwright_proto::chart::v1::assignment_service_client::AssignmentServiceClient;
use rackwright_proto::chart::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::chart::v1::*;
use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, Claim, ClaimSpec, ListClaimsRequest, NodeName, Report, ReportClaimRequest,
    Target, Timing,
};
use rackwright_proto::meta::v1::Metadata;
use serde_json::json;
use tonic::Code;

use super::kubelet::{Kubelet, node_of};
use super::pool::{image_of, is_ready};
use super::rig::*;
use crate::support::{Cluster, Mesh, Part, Port, eventually};

const NAME: &str = "held";
const DRIVER: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: NAME
  labels: {remark: '{{ .Values.remark }}'}
  annotations:
    specialresource.openshift.io/wait: 'true'
    specialresource.openshift.io/state: driver-container
    specialresource.openshift.io/kernel-affine: 'true'
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: driver, image: '{{ .Values.image }}:{{ .Values.value }}'}]
";

async fn add_node(site: &Site, name: &str, pool: &str, kernel: &str) {
    site.add_node(name, json!({"pool": pool}), kernel, UBUNTU).await;
    site.api.patch(&format!("Node {name}"), json!({"spec": {"taints": null}})).await;
}

/// The tag of each driver pod that is ready on the node.
async fn tags_on(site: &Site, node: &str) -> Vec<String> {
    let pods = site.api.list("Pod held/").await;
    let ready = pods.iter().filter(|pod| node_of(pod) == node && is_ready(pod));
    ready.map(|pod| image_of(pod).rsplit(':').next().unwrap().into()).collect()
}

/// Of the stored release, with an edit to its values if there is one.
async fn preview(site: &Site, edit: Option<(&str, &str)>) -> BTreeMap<String, Forecast> {
    let channel = site.mesh.channel(Role::Rollout, Role::Chart);
    let mut request =
        PreviewDriversRequest { stored_releases: vec![NAME.into()], ..Default::default() };
    if let Some((from, to)) = edit {
        let get = GetReleaseRequest { name: NAME.into(), ..Default::default() };
        let mut releases = ReleaseServiceClient::new(site.mesh.channel(Role::Admin, Role::Chart));
        let stored = releases.get_release(get).await.unwrap();
        let mut release = stored.into_inner().release.unwrap();
        let spec = release.spec.as_mut().unwrap();
        spec.values_json = spec.values_json.replace(from, to);
        request.releases.push(release);
    }
    let replies = PreviewServiceClient::new(channel).preview_drivers(request).await.unwrap();
    let replies: Vec<_> = replies.into_inner().try_collect().await.unwrap();
    assert!(replies.iter().all(|it| it.problems.is_empty()), "{replies:?}");
    replies.into_iter().flat_map(|it| it.nodes).map(|it| (it.node, it.forecast.unwrap())).collect()
}

fn assignment(node: &str, digest: &str) -> ApplyAssignmentRequest {
    let metadata = Some(Metadata { name: node.into(), ..Metadata::default() });
    let releases = vec![Held { name: NAME.into(), digest: digest.into() }];
    let spec = Some(AssignmentSpec { rollout: "june".into(), releases });
    let assignment = Some(Assignment { metadata, spec, status: None });
    ApplyAssignmentRequest { assignment, validate_only: false }
}

async fn assign(site: &Site, node: &str, digest: &str, outcome: AssignmentState) {
    let mut client = AssignmentServiceClient::new(site.mesh.channel(Role::Rollout, Role::Chart));
    eventually(&format!("{node} is {outcome:?}"), async || {
        let reply = client.apply_assignment(assignment(node, digest)).await.ok()?;
        (reply.into_inner().assignment?.status?.state() == outcome).then_some(())
    })
    .await;
}

/// Plays the rollout, without whose claim the chart's gets no window.
async fn release_node(site: &Site, node: &str, digest: &str) {
    assign(site, node, digest, AssignmentState::Claimed).await;
    let is_waiting = |it: &ReleaseStatus| {
        it.roll.as_ref().is_some_and(|it| it.message.contains("the claims of rollout/june"))
    };
    site.release(NAME, "a claim that waits for the rollout's", is_waiting).await;

    let target = Some(NodeName { name: node.into(), ..NodeName::default() });
    let spec = ClaimSpec {
        owner: "rollout/june".into(),
        target: Some(Target { node: target, host: None }),
        timing: Timing::AfterReboot.into(),
        expected_owners: vec![format!("chart/{NAME}")],
        ..ClaimSpec::default()
    };
    let (name, report) = (rackwright_proto::claim_name(&spec), Report::Verified.into());
    let claim = Some(Claim { spec: Some(spec), ..Claim::default() });
    let request = ApplyClaimRequest { claim, validate_only: false };
    site.mesh.claims().apply_claim(request).await.unwrap();
    assign(site, node, digest, AssignmentState::Done).await;
    let request = ReportClaimRequest { name, report, ..Default::default() };
    eventually("the rollout's turn", async || {
        site.mesh.claims().report_claim(request.clone()).await.ok()
    })
    .await;
}

async fn digest_while_holding(site: &Site, nodes: u32) -> String {
    let is_met = |it: &ReleaseStatus| {
        !it.digest.is_empty() && it.roll.as_ref().is_some_and(|roll| roll.held_nodes == nodes)
    };
    site.release(NAME, "its hold", is_met).await.digest
}

#[tokio::test(flavor = "multi_thread")]
async fn drivers_are_previewed_held_and_released_node_by_node() {
    let ground = Ground::on(Cluster::private().await).await;
    let _kubelet = Kubelet::start(&ground);
    let mesh = Mesh::builder().tls().flags(Part::Maintenance, ["--gather-time", "10ms"]);
    let mut site = Site::start(ground, mesh).await;
    for (node, pool) in [("first", NAME), ("second", NAME), ("other", "other")] {
        add_node(&site, node, pool, KERNEL).await;
    }
    let [lower, upper] = ["lower", "upper"].map(|it| DRIVER.replace("NAME", it));
    let files = [
        ("templates/0000-lower.yaml", lower.as_str()),
        ("templates/1000-upper.yaml", &upper),
        ("templates/2000-plugin.yaml", &config_map("plugin")),
    ];
    let registry = Port::reserve();
    let values = json!({"image": format!("{registry}/driver"), "value": "v1", "remark": "plain"});
    let spec = spec(NAME, site.repository.publish_openly(NAME, "1.0.0", &files), values);
    let metadata = json!({"annotations": {"rackwright.io/rollout": "june"}});
    site.api.create("SpecialResource held", json!({"metadata": metadata, "spec": spec})).await;
    site.ready(NAME).await;
    let installed = site.release(NAME, "a digest", |it| !it.digest.is_empty()).await.digest;

    let runs = site.helm_runs().len();
    assert!(preview(&site, None).await.is_empty());
    assert_eq!(site.helm_runs().len(), runs);
    assert!(preview(&site, Some(("plain", "fancy"))).await.is_empty(), "no template changes");
    let foreseen = preview(&site, Some(("\"v1\"", "\"v2\""))).await;
    assert_eq!(Vec::from_iter(foreseen.keys()), ["first", "second"]);
    let first = &foreseen["first"];
    assert_eq!((first.disruption(), &*first.held_for), (Disruption::Drain, "june"));
    let images: Vec<_> = first.differences.iter().map(|it| &it.wanted).collect();
    assert_eq!(images, [&format!("{registry}/driver:v2"); 2]);
    assert!(first.problems.is_empty() && first.notes[0].contains("cannot tell"), "{first:?}");
    let sets = site.api.list("DaemonSet held/").await;
    assert!(sets.iter().all(|set| set["metadata"]["generation"] == 1));

    site.edit(NAME, json!({"set": {"value": "v2"}})).await;
    let digest = digest_while_holding(&site, 2).await;
    assert_eq!(preview(&site, None).await["first"].differences, first.differences);
    let mut gateway = AssignmentServiceClient::new(site.mesh.channel(Role::Gateway, Role::Chart));
    let refusal = gateway.apply_assignment(assignment("first", &digest)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    assign(&site, "first", &installed, AssignmentState::Refused).await;
    assign(&site, "other", &digest, AssignmentState::Done).await;
    let claims = site.mesh.claims().list_claims(ListClaimsRequest::default()).await.unwrap();
    assert_eq!(claims.into_inner().claims, []);

    release_node(&site, "first", &digest).await;
    assert_eq!(tags_on(&site, "first").await, ["v2"; 2]);
    assert_eq!(site.api.get("ConfigMap held/plugin").await["data"]["value"], "v1");

    site.mesh.process(Part::Chart).kill();
    fs::remove_dir_all(site.mesh.data_dir().join("chart")).unwrap();
    add_node(&site, "joined", NAME, "6.8.0-47-generic").await;
    site.mesh.process(Part::Chart).restart().await;
    assert_eq!(digest_while_holding(&site, 1).await, digest);
    assert_eq!(tags_on(&site, "second").await, ["v1"; 2]);

    release_node(&site, "second", &digest).await;
    assert_eq!(tags_on(&site, "second").await, ["v2"; 2]);
    site.api.until_field("ConfigMap held/plugin", "/data/value", "v2").await;
    site.ready(NAME).await;
}
