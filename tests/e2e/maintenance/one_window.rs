//! Several claims on a real node of a simulated host, with every part in a process of its own.

use std::fs;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Api, WatchEvent, WatchParams};
use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::maintenance::v1::{
    Action, ApplyClaimRequest, Claim, ClaimSpec, ClaimState, ClaimStatus, GetClaimRequest,
    ListEntriesRequest, NodeName, Report, ReportClaimRequest, Target, Timing,
};
use rackwright_sim::{HoldPoint, RedfishWrite, Running};
use serde_json::json;

use crate::support::{Cluster, DEADLINE, Lab, Mesh, Part, eventually, in_time};

struct Site {
    mesh: Mesh,
    lab: Lab,
    cluster: Arc<Cluster>,
}

impl Site {
    /// `node-0` runs on the provisioned `host-0` and has one pod. `node-1` has no host.
    async fn start() -> Self {
        let (cluster, lab) = (Cluster::private().await, Lab::start(1).await);
        let builder = Mesh::builder().separate().tls().boot_image(&lab).cluster(&cluster);
        let builder = builder.flags(Part::Maintenance, ["--gather-time", "10ms"]);
        let mesh = builder.flags(Part::Gateway, ["--lease-duration", "5s"]).start().await;
        let node = |name, provider: &str| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"providerID": provider}});
        let owner = json!({"apiVersion": "example.com/v1", "kind": "App", "name": "app", "uid": "1", "controller": true});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app", "ownerReferences": [owner]}, "spec": {
            "nodeName": "node-0", "terminationGracePeriodSeconds": 0, "containers": [{"name": "app", "image": "app"}],
        }});
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        let objects = [
            node("node-0", "metal3://default/host-0/machine"),
            node("node-1", "other://1"),
            account,
            pod,
        ];
        let manifests = objects
            .iter()
            .fold(lab.manifests_with_image(), |all, object| format!("{all}---\n{object}\n"));
        cluster.kubectl("apply --server-side -f -").stdin(manifests).succeeds().await;

        let site = Self { mesh, lab, cluster };
        site.mesh.wait_for_state("host-0", HostState::Provisioned).await;
        site.report_ready("node-0").await;
        site.report_ready("node-1").await;
        let recorded = "wait bmh host-0 --for=condition=Provisioned --timeout=100s";
        site.cluster.kubectl(recorded).succeeds().await;
        site
    }

    /// What a kubelet does once it is up.
    async fn report_ready(&self, node: &str) {
        let boot_id = self.lab.rack.host(0).counts().boots.to_string();
        let status = json!({"status": {"nodeInfo": {"bootID": boot_id}, "conditions": [{"type": "Ready", "status": "True"}]}});
        self.cluster
            .kubectl(&format!("patch node {node} --subresource=status -p"))
            .arg(status.to_string())
            .succeeds()
            .await;
    }

    /// Tries until the service knows the node and its host.
    async fn file(&self, node: &str, owner: &str, timing: Timing, reboot: bool) -> String {
        let target = Some(Target {
            node: Some(NodeName { cluster: String::new(), name: node.into() }),
            host: None,
        });
        let spec = Some(ClaimSpec {
            owner: owner.into(),
            target,
            reboot,
            timing: timing.into(),
            ..ClaimSpec::default()
        });
        let request = ApplyClaimRequest {
            claim: Some(Claim { spec, ..Claim::default() }),
            validate_only: false,
        };
        let filed = eventually("the claim's acceptance", async || {
            self.mesh.claims().apply_claim(request.clone()).await.ok()
        });
        filed.await.into_inner().claim.unwrap().metadata.unwrap().name
    }

    async fn claim_where(&self, name: &str, is_met: impl Fn(&ClaimStatus) -> bool) -> ClaimStatus {
        let request = GetClaimRequest { namespace: String::new(), name: name.into() };
        let status = async || {
            self.mesh
                .claims()
                .get_claim(request.clone())
                .await
                .ok()?
                .into_inner()
                .claim?
                .status
                .filter(&is_met)
        };
        eventually(&format!("claim {name}"), status).await
    }

    async fn take_turn(&self, name: &str, turn: ClaimState, report: Report) {
        let reboots = self.claim_where(name, |status| status.state() == turn).await.reboots;
        let request = ReportClaimRequest {
            name: name.into(),
            report: report.into(),
            reboots,
            ..Default::default()
        };
        self.mesh.claims().report_claim(request).await.unwrap();
    }

    async fn lose_every_store(&mut self, meanwhile: impl FnOnce()) {
        let services = [
            (Part::Maintenance, "maintenance"),
            (Part::Inventory, "inventory"),
            (Part::Image, "image"),
        ];
        for (part, directory) in services {
            self.mesh.process(part).kill();
            fs::remove_dir_all(self.mesh.data_dir().join(directory)).unwrap();
        }
        meanwhile();
        for (part, _) in services {
            self.mesh.process(part).restart().await;
        }
    }

    async fn evictions(&self) -> u32 {
        let metrics = self.cluster.kubectl("get --raw /metrics").succeeds().await;
        let lines = metrics.lines().filter(|line| {
            line.starts_with("apiserver_request_total")
                && line.contains(r#"subresource="eviction""#)
        });
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
    }
}

async fn three_claims(site: &mut Site, loses_stores: bool) {
    let server = site.lab.rack.host(0).clone();
    server.wait_until(DEADLINE, |status| status.running == Running::OperatingSystem).await.unwrap();
    let before = server.counts();
    let nodes = Api::<Node>::all(site.cluster.client().await);
    let version = nodes.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();

    let firmware = site.file("node-0", "firmware", Timing::BeforeReboot, true).await;
    let driver = site.file("node-0", "driver", Timing::AfterReboot, true).await;
    let kernel = site.file("node-0", "kernel", Timing::Never, true).await;
    site.claim_where(&kernel, |status| status.message == "waiting for firmware to stage").await;
    if loses_stores {
        let mirrored = async || {
            site.cluster
                .kubectl("get maintenancewindows -o json")
                .succeeds()
                .await
                .contains(&kernel)
                .then_some(())
        };
        eventually("the mirror of the last claim", mirrored).await;
        site.lose_every_store(|| ()).await;
    }
    let powered_off = server.hold(HoldPoint::After(RedfishWrite::PowerOff));
    site.take_turn(&firmware, ClaimState::Working, Report::Staged).await;
    powered_off.reached(DEADLINE).await.unwrap();
    if loses_stores {
        // The host is off, and no record anywhere says so yet.
        site.lose_every_store(|| powered_off.discard()).await;
    } else {
        powered_off.release();
    }
    server.wait_until(DEADLINE, |status| status.counts.boots > before.boots).await.unwrap();
    if loses_stores {
        site.lose_every_store(|| ()).await;
    }
    site.report_ready("node-0").await;
    site.take_turn(&firmware, ClaimState::Verifying, Report::Verified).await;
    site.take_turn(&driver, ClaimState::Verifying, Report::Verified).await;
    for claim in [&firmware, &driver, &kernel] {
        site.claim_where(claim, |status| status.state() == ClaimState::Done).await;
    }

    let last = nodes.get("node-0").await.unwrap().metadata.resource_version;
    let mut changes = nodes
        .watch(&WatchParams::default().fields("metadata.name=node-0"), &version)
        .await
        .unwrap()
        .boxed();
    let mut cordoned = vec![false];
    while let Some(Ok(WatchEvent::Modified(node))) =
        in_time("the node's changes", changes.next()).await
    {
        cordoned.push(node.spec.unwrap().unschedulable == Some(true));
        if node.metadata.resource_version == last {
            break;
        }
    }
    cordoned.dedup();
    assert_eq!((cordoned, site.evictions().await), (vec![false, true, false], 1));
    let after = server.counts();
    assert_eq!(
        (after.power_offs - before.power_offs, after.boots - before.boots, after.disk_writes),
        (1, 1, before.disk_writes)
    );
    let no_mirror = async || {
        site.cluster
            .kubectl("get maintenancewindows -o name")
            .succeeds()
            .await
            .is_empty()
            .then_some(())
    };
    eventually("the removal of the mirror", no_mirror).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_claims_give_one_cordon_one_drain_and_one_reboot() {
    let site = &mut Site::start().await;
    three_claims(site, false).await;
    // An API server and a provisioned host take long to come by, so this scenario borrows them.
    fencing_works_while_maintenance_is_down_and_then_counts(site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn so_they_do_when_every_store_is_lost_three_times() {
    three_claims(&mut Site::start().await, true).await;
}

async fn fencing_works_while_maintenance_is_down_and_then_counts(site: &mut Site) {
    site.mesh.process(Part::Maintenance).kill();
    site.cluster.kubectl("annotate bmh host-0 reboot.metal3.io/fence=").succeeds().await;
    site.lab
        .rack
        .host(0)
        .wait_until(DEADLINE, |status| status.running == Running::Nothing)
        .await
        .unwrap();

    site.mesh.process(Part::Maintenance).restart().await;
    let disrupted = async || {
        let entries = site
            .mesh
            .history()
            .list_entries(ListEntriesRequest::default())
            .await
            .ok()?
            .into_inner()
            .entries;
        entries.into_iter().find(|entry| entry.action() == Action::Disrupted)
    };
    assert_eq!(
        eventually("the entry", disrupted).await.reason,
        "it is held off by reboot.metal3.io/fence"
    );
    let other = site.file("node-1", "kernel", Timing::BeforeReboot, false).await;
    site.claim_where(&other, |status| {
        status.message == "waiting for the default budget: 1 of 1 in use (node-0 is down)"
    })
    .await;
}
