//! The cases that were recorded from sriov-network-operator, against `rackwright up`.
//!
//! `RACKWRIGHT_SRIOV_CASES=net-,drain-pool` picks cases by the beginnings of their names. As when
//! they were recorded, the cluster has only upstream's CRDs, and no controller.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs};

use rackwright_mesh::Role;
use rackwright_proto::network::v1::GetNodePolicyRequest;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::corrections::correct;
use super::objects::{ATTACHMENT, HOME, NETWORK_KINDS, Objects, POLICY, STATE, at_home, namespace};
use super::observe::{self, DEPLOYED_AT_HOME, DEPLOYED_OUTSIDE, items, name, was_there_before};
use crate::support::{Cluster, Mesh, corpus, eventually};

const STEP_DEADLINE: Duration = Duration::from_secs(60);

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_recorded_cases_match() {
    let picks = env::var("RACKWRIGHT_SRIOV_CASES").unwrap_or_default();
    let folders = fs::read_dir(corpus("sriov/cases")).unwrap();
    let mut cases: Vec<_> =
        folders.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    cases.retain(|case| picks.split(',').any(|pick| case.starts_with(pick)));
    cases.sort_by(|a, b| b.cmp(a));
    assert!(!cases.is_empty(), "no case begins with {picks}");

    // Most of a case is waiting, so a second API server halves the time.
    let stages = if cases.len() > 15 { 2 } else { 1 };
    let cases = Mutex::new(cases);
    let next = || cases.lock().unwrap().pop();
    let work = async |_| {
        let (stage, mut failed) = (Stage::start().await, Vec::new());
        while let Some(case) = next() {
            match stage.replay(&case).await {
                Ok(()) => eprintln!("{case} matches"),
                Err(difference) => {
                    eprintln!("{case}: {difference}");
                    failed.push(case);
                }
            }
            stage.clear().await;
        }
        failed
    };
    let failed = futures::future::join_all((0..stages).map(work)).await.concat();
    assert!(failed.is_empty(), "these cases differ: {failed:?}");
}

/// An API server that serves one case after another.
struct Stage {
    cluster: Arc<Cluster>,
    objects: Objects,
}

impl Stage {
    async fn start() -> Self {
        let cluster = Cluster::start().await;
        let objects = Objects(cluster.client().await);
        cluster.kubectl("create -f").arg(corpus("sriov/crds")).succeeds().await;
        cluster.crds_are_established().await;
        objects.create(&namespace(HOME)).await;
        let mut nic_ids = read("supported-nic-ids.yaml");
        nic_ids["metadata"]["namespace"] = HOME.into();
        objects.create(&nic_ids).await;
        Self { cluster, objects }
    }

    async fn replay(&self, case: &str) -> Result<(), String> {
        let [input, recorded] =
            ["input", "expected"].map(|it| read(&format!("cases/{case}/{it}.yaml")));
        let keys: Vec<_> = items(&input["observe"]).map(|key| key.as_str().unwrap()).collect();
        assert_eq!(items(&input["steps"]).count(), items(&recorded["steps"]).count());
        self.carry_out(&input["steps"][0]).await;
        let mesh = Mesh::builder().cluster(&self.cluster).start().await;
        for (index, recorded) in items(&recorded["steps"]).enumerate() {
            if index > 0 {
                self.carry_out(&input["steps"][index]).await;
            }
            let mut expected = recorded.clone();
            keys.iter().for_each(|key| observe::normalize(key, &mut expected[key]));
            correct(case, index, &mut expected);
            keys.iter().for_each(|key| observe::sort(&mut expected[key]));

            let mut seen = Value::Null;
            let reach = eventually("the recorded state", async || {
                seen = self.observe(&keys).await;
                (seen == expected).then_some(())
            });
            if timeout(STEP_DEADLINE, reach).await.is_ok() {
                self.pass_barrier(&mesh, &keys).await;
                seen = self.observe(&keys).await;
            }
            if seen != expected {
                let differences = differences("", &expected, &seen).join("\n");
                return Err(format!("after step {index}\n{differences}\n{}", mesh.logs()));
            }
        }
        Ok(())
    }

    async fn carry_out(&self, step: &Value) {
        for object in items(&step["create"]) {
            self.objects.create(object).await;
            if object["kind"] == "Namespace" {
                let metadata = json!({"name": "default", "namespace": name(object)});
                self.objects.create(&json!({"kind": "ServiceAccount", "metadata": metadata})).await;
            }
        }
        for object in items(&step["patch"]) {
            self.objects.patch(object).await;
        }
        for object in items(&step["delete"]) {
            self.objects.delete(object).await;
        }
    }

    async fn observe(&self, keys: &[&str]) -> Value {
        let mut seen = Map::new();
        for &key in keys {
            let mut value = observe::observe(&self.objects, key).await;
            observe::normalize(key, &mut value);
            observe::sort(&mut value);
            seen.insert(key.into(), value);
        }
        seen.into()
    }

    /// Sends new objects through the gateway and the service, behind whatever a step has set off.
    async fn pass_barrier(&self, mesh: &Mesh, keys: &[&str]) {
        // No kubelet runs a deployed webhook, which therefore admits no policy.
        if !keys.contains(&"networks") && !keys.contains(&"deployed") {
            let spec = json!({"resourceName": "barrier", "nodeSelector": {}, "nicSelector": {}, "numVfs": 0});
            let name = uuid::Uuid::new_v4().to_string();
            let metadata = json!({"name": name, "namespace": "default"});
            self.objects.create(&json!({"kind": POLICY, "metadata": metadata, "spec": spec})).await;
            let mut policies =
                NodePolicyServiceClient::new(mesh.channel(Role::Admin, Role::Network));
            eventually("the barrier's status", async || {
                let request =
                    GetNodePolicyRequest { namespace: "default".into(), name: name.clone() };
                let status = policies
                    .get_node_policy(request)
                    .await
                    .ok()?
                    .into_inner()
                    .node_policy?
                    .status?;
                (status.observed_generation > 0).then_some(())
            })
            .await;
        }
        let network = at_home("SriovNetwork", "barrier", json!({"resourceName": "barrier"}));
        self.objects.create(&network).await;
        eventually("the barrier's attachment", async || {
            self.objects.get(ATTACHMENT, "barrier").await
        })
        .await;
        self.objects.delete(&network).await;
        let is_gone =
            async || self.objects.get("SriovNetwork", "barrier").await.is_none().then_some(());
        eventually("the barrier to go", is_gone).await;
    }

    /// Back to the state that each case starts from.
    async fn clear(&self) {
        let namespaces = self.objects.list("Namespace", None).await;
        let is_built_in =
            |name: &str| ["default", "rackwright"].contains(&name) || name.starts_with("kube-");
        let others = [ATTACHMENT, POLICY, STATE, "SriovOperatorConfig", "SriovNetworkPoolConfig"];
        let built_in = ["Pod", "PodDisruptionBudget", "Node", "Secret", "Lease"];
        for kind in
            [&DEPLOYED_OUTSIDE[..], &DEPLOYED_AT_HOME, &NETWORK_KINDS, &others, &built_in].concat()
        {
            for object in self.objects.list(kind, None).await {
                let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
                if !was_there_before(&object)
                    && !namespace.starts_with("kube-")
                    && name(&object) != "kubernetes"
                {
                    self.objects.purge(&object).await;
                }
            }
        }
        for namespace in namespaces.iter().map(name).filter(|it| !is_built_in(it) && it != HOME) {
            self.objects.purge_namespace(&namespace).await;
        }
    }
}

fn read(path: &str) -> Value {
    let text = fs::read_to_string(corpus(&format!("sriov/{path}"))).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}

fn differences(path: &str, expected: &Value, seen: &Value) -> Vec<String> {
    match (expected, seen) {
        _ if expected == seen => Vec::new(),
        (Value::Object(a), Value::Object(b))
            if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
        {
            a.iter()
                .flat_map(|(key, value)| differences(&format!("{path}/{key}"), value, &b[key]))
                .collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (0..a.len())
            .flat_map(|at| differences(&format!("{path}/{at}"), &a[at], &b[at]))
            .collect(),
        _ => vec![format!("{path}\n  expected {expected}\n  seen     {seen}")],
    }
}
