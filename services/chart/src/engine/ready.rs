//! When an object has met its wait.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value;

use super::{Draft, Flow};
use crate::cluster::{Live, Selection, condition, text};
use crate::desired::Wanted;
use crate::roll::{self, Driver};

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    /// Waiting for maintenance windows, which have deadlines of their own.
    Rolling(String),
    Failed(String),
}

impl Readiness {
    fn when(is_ready: bool, otherwise: impl FnOnce() -> String) -> Self {
        if is_ready { Self::Ready } else { Self::Waiting(otherwise()) }
    }
}

/// It runs to an end, and is not to be run again just because it has been cleared away.
pub fn runs_once(wanted: &Wanted) -> bool {
    let ends = matches!(text(&wanted.body["spec"]["restartPolicy"]), "Never" | "OnFailure");
    wanted.id.kind.is("batch", "Job") || (wanted.id.kind.is("", "Pod") && ends)
}

impl Draft<'_> {
    pub(super) fn readiness(&mut self, wanted: &Wanted, live: &Arc<Live>) -> Flow<Readiness> {
        let (kind, object) = (&wanted.id.kind, &live.object.data);
        Ok(match (kind.group(), kind.kind.as_str()) {
            ("apps", _) if !is_observed(live) => {
                Readiness::Waiting("its controller has not seen the change".into())
            }
            ("apps", "DaemonSet") => self.daemon_set(wanted, live)?,
            ("apps", "Deployment") => self.deployment(live)?,
            ("apps", "StatefulSet") => stateful_set(object),
            ("", "Pod") => pod(wanted, object),
            ("batch", "Job") => job(object),
            ("build.openshift.io", "BuildConfig") => self.build_config(live)?,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                Readiness::when(condition(object, "Established").is_some(), || {
                    "it is not established".into()
                })
            }
            // Without cert-manager there is no status, and nothing to wait for.
            ("cert-manager.io", "Certificate") => {
                let is_ready = object["status"].is_null() || condition(object, "Ready").is_some();
                Readiness::when(is_ready, || "it has not been issued".into())
            }
            _ => Readiness::Ready,
        })
    }

    fn daemon_set(&mut self, wanted: &Wanted, live: &Arc<Live>) -> Flow<Readiness> {
        let object = &live.object.data;
        let pods = self.pods_of(live)?;
        let is_on_delete = object["spec"]["updateStrategy"]["type"] == "OnDelete";
        let [desired, available, updated] =
            ["desiredNumberScheduled", "numberAvailable", "updatedNumberScheduled"]
                .map(|it| count(&object["status"][it]));
        let outdated = if wanted.is_driver {
            // The roll leaves some old pods alone, as after a rollback.
            let driver = Driver { set: live.clone(), is_retiring: false, pods: pods.clone() };
            driver.outdated_pods(&self.nodes()?.all()).count()
        } else if !is_on_delete && updated >= desired {
            // A rollback keeps the pods that match, whatever their generation.
            0
        } else {
            pods.iter().filter(|pod| roll::is_outdated(pod, live)).count()
        };
        if outdated > 0 && is_on_delete {
            let message = format!("{outdated} of {} pods are of an earlier version", pods.len());
            let readiness = if wanted.is_driver { Readiness::Rolling } else { Readiness::Waiting };
            return Ok(readiness(message));
        }
        Ok(Readiness::when(desired > 0 && available >= desired && outdated == 0, || {
            match pods.iter().find(|pod| pod.cannot_pull) {
                _ if desired == 0 => "it has no node to run on yet".into(),
                Some(pod) => format!("its pod {} cannot pull its image", pod.name),
                None if available >= desired => format!("{outdated} pods are being replaced"),
                None => format!("{available} of {desired} pods are available"),
            }
        }))
    }

    fn deployment(&mut self, live: &Live) -> Flow<Readiness> {
        let object = &live.object.data;
        let wanted = object["spec"]["replicas"].as_u64().unwrap_or(1);
        let available = count(&object["status"]["availableReplicas"]);
        let namespace = live.object.namespace().unwrap_or_default();
        let all = self.objects(Selection::within(&namespace, "apps/v1", "ReplicaSet"))?.all();
        let own = all.values().filter(|set| live.governs(set.object.labels(), set.controller()));
        let sizes: Vec<_> = own
            .map(|set| &set.object.data)
            .map(|set| {
                (count(&set["spec"]["replicas"]), count(&set["status"]["availableReplicas"]))
            })
            .collect();
        let in_sets: u64 = sizes.iter().map(|(_, available)| available).sum();
        let is_ready = sizes.iter().all(|(size, available)| available >= size)
            && available.max(in_sets) >= wanted;
        Ok(Readiness::when(is_ready, || {
            format!("{available} of {wanted} replicas are available, or some are being replaced")
        }))
    }

    /// Goes by its latest build, so that starting another one mends a failure.
    fn build_config(&mut self, live: &Live) -> Flow<Readiness> {
        let namespace = live.object.namespace().unwrap_or_default();
        let all =
            self.objects(Selection::within(&namespace, "build.openshift.io/v1", "Build"))?.all();
        let is_own =
            |build: &Live| build.object.owner_references().iter().any(|it| it.uid == live.uid());
        let latest = all.values().filter(|build| is_own(build)).max_by_key(|build| {
            let name = build.object.name_any();
            (build.object.creation_timestamp(), name.len(), name)
        });
        let Some(build) = latest else {
            return Ok(Readiness::Waiting("it has no build yet".into()));
        };
        let (name, phase) = (build.object.name_any(), text(&build.object.data["status"]["phase"]));
        Ok(match phase {
            "Complete" => Readiness::Ready,
            "Failed" | "Error" | "Cancelled" => {
                Readiness::Failed(format!("its build {name} has ended as {phase}"))
            }
            _ => Readiness::Waiting(format!("its build {name} is not complete")),
        })
    }
}

/// A status from before the last change says nothing of it.
fn is_observed(live: &Live) -> bool {
    let observed = live.object.data["status"]["observedGeneration"].as_i64();
    observed.is_none() || observed >= live.object.metadata.generation
}

fn stateful_set(object: &Value) -> Readiness {
    let wanted = object["spec"]["replicas"].as_u64().unwrap_or(1);
    let current = count(&object["status"]["currentReplicas"]);
    Readiness::when(current == wanted, || format!("{current} of {wanted} replicas are current"))
}

fn pod(wanted: &Wanted, object: &Value) -> Readiness {
    match text(&object["status"]["phase"]) {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed("it has failed".into()),
        _ if runs_once(wanted) => Readiness::Waiting("it has not succeeded yet".into()),
        // It is restarted for ever, so it cannot succeed.
        _ => Readiness::when(condition(object, "Ready").is_some(), || "it is not ready".into()),
    }
}

fn job(object: &Value) -> Readiness {
    match condition(object, "Failed") {
        Some(failed) => {
            let cause = failed["message"].as_str().unwrap_or(text(&failed["reason"]));
            Readiness::Failed(format!("it has failed: {cause}"))
        }
        None => {
            Readiness::when(condition(object, "Complete").is_some(), || "it is not complete".into())
        }
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
