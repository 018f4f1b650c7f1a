//! Bad input, changes of nodes, an agent's reports and losses, on Rackwright's own CRDs.

use std::fs;

use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::{NodeReport, Pf, ReportNodeRequest};
use serde_json::{Value, json};

use super::objects::{ATTACHMENT, HOME, Objects, POLICY, STATE, at_home, namespace};
use super::observe::{name, observe};
use crate::support::{Cluster, Mesh, Part, eventually};

const ADDRESS: &str = "0000:01:00.0";
const REQUEST: &str = "sriovnetwork.openshift.io/state";

#[tokio::test]
async fn mishaps_change_nothing_else() {
    let cluster = Cluster::private().await;
    let objects = Objects(cluster.client().await);
    objects.create(&namespace(HOME)).await;
    objects.create(&at_home("SriovOperatorConfig", "default", json!({}))).await;
    for node in ["w0", "w1"] {
        objects.create(&worker(node, json!({"fast": node}))).await;
        let nic =
            json!({"name": "eth0", "pciAddress": ADDRESS, "vendor": "8086", "deviceID": "10c9"});
        let mut state = at_home(STATE, node, json!({}));
        state["status"] = json!({"interfaces": [nic]});
        objects.create(&state).await;
    }
    let mesh = Mesh::builder().separate().cluster(&cluster).start().await;
    let mut site = Site { objects, mesh };

    site.networks_fail_alone_and_share_names().await;
    site.policies_fail_alone_and_follow_labels().await;
    site.a_lost_store_changes_nothing().await;
    site.an_agent_takes_over().await;

    // Removing the CRDs is no order to take anything down.
    let crds = ["sriovnetworks", "sriovnetworknodepolicies"]
        .map(|it| format!("{it}.sriovnetwork.openshift.io"));
    cluster.kubectl("delete crd --timeout=2m").args(crds).succeeds().await;
    assert!(site.objects.get(ATTACHMENT, "100").await.is_some());
    site.wait_for_vfs("w0", json!(4)).await;
}

struct Site {
    objects: Objects,
    mesh: Mesh,
}

impl Site {
    async fn networks_fail_alone_and_share_names(&self) {
        let network =
            |kind, name, ipam| at_home(kind, name, json!({"resourceName": "fast", "ipam": ipam}));
        for name in ["100", "n"] {
            self.objects.create(&network("SriovNetwork", name, "{}")).await;
            assert_eq!(self.wait_for_attachment(name, "sriov").await["name"], name);
        }
        self.objects.patch(&network("SriovNetwork", "100", "{")).await;
        assert!(self.wait_for_event("100", "NotRendered").await.contains("ipam"));
        self.wait_for_attachment("100", "sriov").await;

        self.objects.create(&network("OVSNetwork", "twin", "{}")).await;
        self.wait_for_attachment("twin", "ovs").await;
        self.objects.create(&network("SriovNetwork", "twin", "{}")).await;
        assert!(self.wait_for_event("twin", "NotRendered").await.contains("older network"));
        let uid =
            async || self.objects.get(ATTACHMENT, "twin").await.unwrap()["metadata"]["uid"].take();
        let before = uid().await;
        self.objects.delete(&network("OVSNetwork", "twin", "")).await;
        self.wait_for_attachment("twin", "sriov").await;
        assert_eq!(uid().await, before);
    }

    async fn policies_fail_alone_and_follow_labels(&self) {
        self.objects.create(&policy("good", "eth0", 4)).await;
        self.wait_for_vfs("w0", json!(4)).await;
        self.objects.patch(&policy("good", "eth0#3", 6)).await;
        assert!(self.wait_for_event("good", "Invalid").await.contains("eth0#3"));
        self.objects.create(&policy("astray", "eth9", 2)).await;
        assert!(self.wait_for_event("astray", "NoNicMatched").await.contains("pfNames"));
        self.wait_for_vfs("w0", json!(4)).await;

        self.wait_for_vfs("w1", Value::Null).await;
        self.objects.patch(&worker("w1", json!({"fast": "w0"}))).await;
        self.wait_for_vfs("w1", json!(4)).await;
        self.objects.patch(&worker("w1", json!({"kubernetes.io/os": "other"}))).await;
        eventually("w1 to be let go", async || {
            let files = observe(&self.objects, "devicePluginConfig").await;
            (self.objects.get(STATE, "w1").await.is_none() && files.get("w1").is_none())
                .then_some(())
        })
        .await;
    }

    /// Even the last good specs are gone then.
    async fn a_lost_store_changes_nothing(&mut self) {
        let before = self.versions().await;
        self.mesh.process(Part::Network).terminate().await;
        fs::remove_dir_all(self.mesh.data_dir().join("network")).unwrap();
        self.mesh.process(Part::Network).restart().await;
        self.objects.create(&policy("later", "eth9", 0)).await;
        self.wait_for_event("later", "NoEffect").await;
        assert_eq!(self.versions().await, before);
    }

    async fn an_agent_takes_over(&self) {
        self.objects.patch(&policy("good", "eth0", 4)).await;
        let metadata = json!({"name": "w0", "annotations": {REQUEST: "Reboot_Required"}});
        self.objects.patch(&json!({"kind": "Node", "metadata": metadata})).await;
        self.objects.create(&json!({"kind": "ServiceAccount", "metadata": {"name": "default", "namespace": HOME}})).await;
        for node in ["w0", "w1"] {
            let containers = [json!({"name": "c", "image": "none"})];
            let mut pod = at_home("Pod", node, json!({"nodeName": node, "containers": containers}));
            pod["metadata"]["labels"] = json!({"app": "sriov-device-plugin"});
            self.objects.create(&pod).await;
        }
        let nic =
            Pf { name: "eth0".into(), pci_address: ADDRESS.into(), num_vfs: 4, ..Pf::default() };
        let report =
            NodeReport { interfaces: vec![nic], change_id: "first".into(), ..Default::default() };
        let request =
            ReportNodeRequest { node: "w0".into(), report: Some(report), ..Default::default() };
        NodeAgentServiceClient::new(self.mesh.node_agent_channel())
            .report_node(request)
            .await
            .unwrap();

        eventually("the agent's report to show", async || {
            let state = self.objects.get(STATE, "w0").await?;
            let node = self.objects.list("Node", None).await.remove(0);
            (state["status"]["interfaces"][0]["numVfs"] == 4
                && state["metadata"]["annotations"]["rackwright.io/device-plugin-restart"]
                    == "first"
                && node["metadata"]["annotations"][REQUEST] == "Idle")
                .then_some(())
        })
        .await;
        let pods = self.objects.list("Pod", None).await;
        let running = pods.iter().filter(|pod| pod["metadata"].get("deletionTimestamp").is_none());
        assert_eq!(Vec::from_iter(running.map(name)), ["w1"]);
    }

    async fn versions(&self) -> Vec<(String, Value)> {
        let mut versions = Vec::new();
        for kind in ["SriovNetwork", ATTACHMENT, STATE, "ConfigMap"] {
            let listed = self.objects.list(kind, Some(HOME)).await;
            versions.extend(
                listed.iter().map(|it| (name(it), it["metadata"]["resourceVersion"].clone())),
            );
        }
        versions
    }

    async fn wait_for_attachment(&self, name: &str, plugin: &str) -> Value {
        eventually(&format!("the {plugin} attachment {name}"), async || {
            let attachment = self.objects.get(ATTACHMENT, name).await?;
            let config: Value =
                serde_json::from_str(attachment["spec"]["config"].as_str()?).unwrap();
            (config["type"] == plugin).then_some(config)
        })
        .await
    }

    async fn wait_for_vfs(&self, node: &str, count: Value) {
        eventually(&format!("{count} VFs on {node}"), async || {
            let state = self.objects.get(STATE, node).await?;
            (state["spec"]["interfaces"][0]["numVfs"] == count).then_some(())
        })
        .await;
    }

    async fn wait_for_event(&self, object: &str, reason: &str) -> String {
        eventually(&format!("the event {reason} of {object}"), async || {
            let events = self.objects.list("Event", Some(HOME)).await;
            let event = events
                .iter()
                .find(|it| it["reason"] == reason && it["involvedObject"]["name"] == object)?;
            Some(event["message"].as_str()?.to_owned())
        })
        .await
    }
}

fn worker(name: &str, mut labels: Value) -> Value {
    labels["node-role.kubernetes.io/worker"] = "".into();
    labels.as_object_mut().unwrap().entry("kubernetes.io/os").or_insert("linux".into());
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}})
}

fn policy(name: &str, nic: &str, count: u32) -> Value {
    let spec = json!({
        "resourceName": name,
        "nodeSelector": {"fast": "w0"},
        "nicSelector": {"pfNames": [nic]},
        "numVfs": count,
    });
    at_home(POLICY, name, spec)
}
