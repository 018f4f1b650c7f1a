//! Making a step's calls.

use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use rackwright_cluster::{Doing, if_found};
use rackwright_mesh::status::describe;
use rackwright_proto::maintenance::v1::ClaimState;
use tokio::sync::Mutex;
use tonic::{Code, Status};

use super::call::{Call, Memory, Object, Subject, Work};
use super::{Step, Windows, exclusion};

const AT_ONCE: usize = 32;
/// Far less than a lease, so a turn that was confirmed outlasts the call.
const PATIENCE: Duration = Duration::from_secs(20);
const FIELD_MANAGER: &str = "rackwright-roll";

struct Executor<'a> {
    cluster: &'a Client,
    windows: &'a Windows,
    /// Patches of one DaemonSet would conflict.
    patching: Mutex<()>,
}

pub async fn execute(step: &Step, memory: &mut Memory, cluster: &Client, windows: &Windows) {
    let executor = Executor { cluster, windows, patching: Mutex::default() };
    let attempts: Vec<_> =
        step.calls.iter().map(|(subject, call)| executor.attempt(subject, call).boxed()).collect();
    let results: Vec<_> = stream::iter(attempts).buffered(AT_ONCE).collect().await;
    memory.note(step, results, SystemTime::now());
}

impl Executor<'_> {
    async fn attempt(&self, subject: &Subject, call: &Call) -> Result<(), String> {
        let result = tokio::time::timeout(PATIENCE, self.call(call)).await;
        result.unwrap_or_else(|_| Err(anyhow!("a call got no answer"))).map_err(|cause| {
            match subject {
                Subject::ClaimOn(node) | Subject::PodsOn(node) => format!("{node}: {cause}"),
                Subject::Set(_) => cause.to_string(),
            }
        })
    }

    async fn call(&self, call: &Call) -> Result<()> {
        let claims = &self.windows.claims;
        match call {
            Call::File(spec) => claims.file(spec.clone()).await.map_err(cannot("file")),
            Call::Renew(spec) => claims.file(spec.clone()).await.map_err(cannot("renew")),
            Call::Report { claim, report, reboots, message } => claims
                .report(claim, *report, *reboots, message.clone())
                .await
                .map_err(cannot("report on")),
            Call::Release { claim, .. } => match claims.release(claim).await {
                Err(status) if status.code() == Code::NotFound => Ok(()),
                reply => reply.map_err(cannot("release")),
            },
            Call::InTurn { claim, uid, work } => {
                // The replica may be behind a window that was aborted.
                let now = claims.renew(claim).await.map_err(cannot("confirm"))?;
                ensure!(now.uid == *uid && now.state == ClaimState::Verifying, "its turn is over");
                self.work(work).await
            }
            Call::Discard(pods) => self.delete(pods).await,
            Call::Readmit(set) => self.exclude(set, None).await,
        }
    }

    async fn work(&self, work: &Work) -> Result<()> {
        match work {
            Work::Delete(pods) => self.delete(pods).await?,
            Work::Exclude { sets, node } => {
                for set in sets {
                    self.exclude(set, Some(node)).await?;
                }
            }
        }
        Ok(())
    }

    async fn delete(&self, pods: &[Object]) -> Result<()> {
        for Object { namespace, name, uid } in pods {
            let preconditions =
                Some(Preconditions { uid: Some(uid.clone()), resource_version: None });
            let params = DeleteParams { preconditions, ..DeleteParams::default() };
            match Api::<Pod>::namespaced(self.cluster.clone(), namespace)
                .delete(name, &params)
                .await
            {
                // It is gone, or another has its name.
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                reply => drop(reply.doing(&format!("delete pod {name}"))?),
            }
        }
        Ok(())
    }

    async fn exclude(&self, set: &Object, node: Option<&str>) -> Result<()> {
        let Object { namespace, name, uid } = set;
        let _alone = self.patching.lock().await;
        let kind = ApiResource::erase::<DaemonSet>(&());
        let sets = Api::<DynamicObject>::namespaced_with(self.cluster.clone(), namespace, &kind);
        let found = if_found(sets.get(name).await).doing(&format!("read DaemonSet {name}"))?;
        if let Some(set) = found.filter(|set| set.metadata.uid.as_ref() == Some(uid)) {
            let params =
                PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
            let patch = Patch::Merge(exclusion::patch(&set, node));
            sets.patch(name, &params, &patch).await.doing(&format!("change DaemonSet {name}"))?;
        }
        Ok(())
    }
}

fn cannot(action: &str) -> impl Fn(Status) -> anyhow::Error {
    move |status| anyhow!("cannot {action} its claim: {}", describe(&status))
}
