//! The real DaemonSet controller, and a stand-in for the scheduler and every kubelet.

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{DeleteParams, Patch, Preconditions};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinSet;

use super::rig::{Ground, Objects, name_of, uid};
use crate::support::{Process, tool};

/// A pod whose image has this tag crashes.
pub const BAD_TAG: &str = "bad";

pub struct Kubelet {
    awake: Arc<Mutex<()>>,
    _controller: Process,
    _task: JoinSet<()>,
}

impl Kubelet {
    pub fn start(ground: &Ground) -> Self {
        let flags = "--secure-port=0 --leader-elect=false --kube-api-qps=200 --kube-api-burst=200 \
                     --controllers=daemonset,serviceaccount --kubeconfig";
        let controller = tool("kube-controller-manager", flags.split_whitespace());
        let controller = controller.arg(ground.cluster.kubeconfig("admin")).spawn();
        let (awake, mut task) = (Arc::new(Mutex::new(())), JoinSet::new());
        let (api, gate) = (ground.api.clone(), awake.clone());
        task.spawn(async move {
            let mut pods = pin!(api.changes("Pod"));
            while let Some((pod, is_gone)) = pods.next().await {
                let _awake = gate.lock().await;
                if !is_gone {
                    // It fails only for a pod that has changed since, which is then seen again.
                    let _ = advance(&api, &pod).await;
                }
            }
        });
        Self { awake, _controller: controller, _task: task }
    }

    /// No pod starts or ends while this is held.
    pub async fn pause(&self) -> MutexGuard<'_, ()> {
        self.awake.lock().await
    }
}

/// The node that a DaemonSet's pod is meant for.
pub fn node_of(pod: &Value) -> &str {
    let terms = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"];
    terms[0]["matchFields"][0]["values"][0].as_str().unwrap()
}

async fn advance(api: &Objects, pod: &Value) -> kube::Result<()> {
    let pods =
        Api::<Pod>::namespaced(api.0.clone(), pod["metadata"]["namespace"].as_str().unwrap());
    let (name, container) = (name_of(pod), &pod["spec"]["containers"][0]);
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        let same = Preconditions { uid: Some(uid(pod).into()), resource_version: None };
        pods.delete(name, &DeleteParams::default().grace_period(0).preconditions(same)).await?;
    } else if pod["spec"]["nodeName"].is_null() {
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding", "metadata": {"name": name},
            "target": {"kind": "Node", "name": node_of(pod)},
        });
        pods.create_subresource::<_, Value>("binding", name, &Default::default(), &binding).await?;
    } else if pod["status"]["phase"] == "Pending" {
        let works = !container["image"].as_str().unwrap().ends_with(BAD_TAG);
        let mut state = json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": works, "restartCount": 0, "state": {"running": {}},
        });
        if !works {
            state["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            state["lastState"] = json!({"terminated": {"exitCode": 1}});
        }
        let ready = json!({"type": "Ready", "status": if works { "True" } else { "False" }});
        let status =
            json!({"phase": "Running", "conditions": [ready], "containerStatuses": [state]});
        pods.patch_status(name, &Default::default(), &Patch::Merge(json!({"status": status})))
            .await?;
    }
    Ok(())
}
