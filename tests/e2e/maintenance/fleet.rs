//! Nodes and pods with no kubelet behind them, and a mesh that maintains them.

use std::sync::Arc;

use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, Claim, ClaimSpec, ClaimState, ClaimStatus, Drain, GetClaimRequest, NodeName,
    Report, ReportClaimRequest, Target,
};
use serde_json::{Value, json};

use crate::support::{Cluster, Mesh, eventually};

/// A node that is Ready.
pub fn node(name: &str) -> Value {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
}

/// A pod with the label `app=NAME`, which goes as soon as it is evicted. Its controller is of an
/// unknown kind, so that the garbage collector leaves it alone.
pub fn pod(name: &str, node: &str) -> Value {
    let owner = json!({
        "apiVersion": "example.com/v1", "kind": "App", "name": name, "uid": name, "controller": true,
    });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}, "ownerReferences": [owner]},
        "spec": {
            "nodeName": node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "app", "image": "app"}],
        },
    })
}

/// Pods need it.
pub fn default_account() -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})
}

pub async fn create(cluster: &Cluster, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    cluster.kubectl("create -f -").stdin(list.to_string()).succeeds().await;
}

pub async fn get(cluster: &Cluster, what: &str) -> Value {
    cluster.kubectl(&format!("get {what} -o json")).json().await
}

pub async fn pod_names(cluster: &Cluster) -> String {
    cluster.kubectl("get pods -o jsonpath={.items[*].metadata.name}").succeeds().await
}

/// A Pending pod is evicted whatever its disruption budget says.
pub async fn start_pod(cluster: &Cluster, name: &str) {
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let patch = cluster.kubectl(&format!("patch pod {name} --subresource=status -p"));
    patch.arg(json!({"status": ready}).to_string()).succeeds().await;
}

pub struct Fleet {
    pub mesh: Mesh,
    pub home: Arc<Cluster>,
}

impl Fleet {
    pub async fn start() -> Self {
        let home = Cluster::private().await;
        create(&home, &[default_account()]).await;
        let mesh = Mesh::builder().separate().cluster(&home);
        Self { mesh: mesh.start().await, home }
    }

    /// Files a claim on `NODE` or `CLUSTER/NODE`, once the service knows it, and returns its name.
    pub async fn claim(&self, owner: &str, node: &str, drain: Drain) -> String {
        let (cluster, name) = node.split_once('/').unwrap_or(("", node));
        let node = Some(NodeName { cluster: cluster.into(), name: name.into() });
        let spec = Some(ClaimSpec {
            owner: owner.into(),
            target: Some(Target { node, host: None }),
            drain: Some(drain),
            ..ClaimSpec::default()
        });
        let claim = Some(Claim { spec, ..Claim::default() });
        let request = ApplyClaimRequest { claim, validate_only: false };
        let mut claims = self.mesh.claims();
        let filed = eventually(name, async || claims.apply_claim(request.clone()).await.ok()).await;
        filed.into_inner().claim.unwrap().metadata.unwrap().name
    }

    pub async fn until(&self, claim: &str, state: ClaimState) -> ClaimStatus {
        self.until_met(claim, &format!("{state:?}"), |status| status.state() == state).await
    }

    pub async fn until_told(&self, claim: &str, message: &str) {
        self.until_met(claim, message, |status| status.message == message).await;
    }

    /// Takes the claim through its turns, and waits for its window to close.
    pub async fn finish(&self, claim: &str) {
        let turns =
            [(ClaimState::Working, Report::Staged), (ClaimState::Verifying, Report::Verified)];
        for (turn, report) in turns {
            self.until(claim, turn).await;
            let (name, report) = (claim.into(), report.into());
            let request = ReportClaimRequest { name, report, ..Default::default() };
            self.mesh.claims().report_claim(request).await.unwrap();
        }
        self.until(claim, ClaimState::Done).await;
    }

    async fn until_met(
        &self,
        claim: &str,
        what: &str,
        is_met: impl Fn(&ClaimStatus) -> bool,
    ) -> ClaimStatus {
        let request = GetClaimRequest { namespace: String::new(), name: claim.into() };
        // What it printed shows only if the test fails.
        let (mut claims, mut last) = (self.mesh.claims(), None);
        eventually(&format!("{claim}: {what}"), async || {
            let status = claims.get_claim(request.clone()).await.ok()?.into_inner().claim?.status?;
            if last.replace(status.message.clone()).as_ref() != Some(&status.message) {
                eprintln!("{claim}: {:?} {}", status.state(), status.message);
            }
            Some(status).filter(&is_met)
        })
        .await
    }
}
