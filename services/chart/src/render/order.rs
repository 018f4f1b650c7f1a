//! The order in which the objects of one run are applied.

use super::manifest::Manifest;

pub const HOOK: &str = "helm.sh/hook";
const HOOK_WEIGHT: &str = "helm.sh/hook-weight";

/// Helm's order, with four kinds before Service that workloads need. Others follow by name.
const KINDS: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Issuer",
    "SecurityContextConstraints",
    "ImageStream",
    "BuildConfig",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Crds,
    PreInstall,
    Install,
    PostInstall,
}

impl Step {
    /// None for a hook that no installation runs, such as a test.
    fn of(manifest: &Manifest) -> Option<Self> {
        if manifest.is_from_crds() {
            return Some(Self::Crds);
        }
        let Some(events) = manifest.annotation(HOOK) else { return Some(Self::Install) };
        let step = |event: &str| match event.trim().to_lowercase().as_str() {
            "pre-install" => Some(Self::PreInstall),
            "post-install" => Some(Self::PostInstall),
            _ => None,
        };
        events.split(',').filter_map(step).min()
    }

    pub fn is_hook(self) -> bool {
        matches!(self, Self::PreInstall | Self::PostInstall)
    }
}

pub fn arrange(manifests: Vec<Manifest>) -> Vec<(Step, Manifest)> {
    let mut all: Vec<_> =
        manifests.into_iter().filter_map(|it| Some((Step::of(&it)?, it))).collect();
    all.sort_by_cached_key(|(step, manifest)| {
        let weight = manifest.annotation(HOOK_WEIGHT).and_then(|it| it.parse::<i64>().ok());
        let hook = step.is_hook().then(|| (weight.unwrap_or(0), manifest.name().to_owned()));
        let kind = &manifest.kind.kind;
        let rank = KINDS.iter().position(|known| known == kind).unwrap_or(KINDS.len());
        (*step, hook, rank, kind.clone())
    });
    // A manifest that a hook stands in for takes its place, since only the first of a name is kept.
    let before_manifests = all.partition_point(|(step, _)| *step < Step::Install);
    for at in 0..before_manifests {
        let (step, hook) = &all[at];
        let is_twin = |it: &Manifest| {
            (&it.kind, it.name(), it.namespace()) == (&hook.kind, hook.name(), hook.namespace())
        };
        let twin = all.iter().position(|(step, it)| *step == Step::Install && is_twin(it));
        if let Some(twin) = twin.filter(|twin| step.is_hook() && *twin > at) {
            all.swap(at, twin);
        }
    }
    all
}
