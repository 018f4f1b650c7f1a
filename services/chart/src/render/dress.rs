//! What is added to each object that a chart renders.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::manifest::Manifest;
use super::order::Step;
use super::values::merge;
use super::{Kernel, Subject, kernel_label};
use crate::desired::{
    DRIVER, HASH_ANNOTATION, KERNEL_LABEL, Kind, ObjectId, STATE_ANNOTATION, VARIANT_ANNOTATION,
    Wanted,
};
use crate::platform::Proxy;

pub const KERNEL_AFFINE: &str = "specialresource.openshift.io/kernel-affine";
const PROXY: &str = "specialresource.openshift.io/proxy";
const VENDOR: &str = "specialresource.openshift.io/driver-container-vendor";
const WAIT: &str = "specialresource.openshift.io/wait";
const WAIT_FOR_LOGS: &str = "specialresource.openshift.io/wait-for-logs";
const WAIT_TIMEOUT: &str = "rackwright.io/wait-timeout";

/// What all objects of a subject get.
pub struct Dress<'a> {
    pub subject: &'a Subject,
    pub owned_label: &'static str,
    pub proxy: &'a Proxy,
}

impl Dress<'_> {
    /// What the object is called in the cluster, if it was rendered for `kernel`.
    pub fn id(&self, manifest: &Manifest, kernel: &Kernel) -> ObjectId {
        let namespace = match manifest.namespace() {
            "" => &self.subject.namespace,
            own => own,
        };
        let mut name = manifest.name().to_owned();
        if manifest.has_flag(KERNEL_AFFINE) {
            name = format!("{name}-{}", kernel.name_suffix());
        }
        ObjectId { kind: manifest.kind.clone(), namespace: namespace.into(), name }
    }

    /// `variant` is empty for an object that serves all.
    pub fn finish(
        &self,
        step: Step,
        manifest: Manifest,
        kernel: &Kernel,
        variant: &str,
    ) -> Result<Wanted> {
        let id = self.id(&manifest, kernel);
        let place = || format!("{id} in {}", manifest.source);
        let wait_timeout = wait_timeout(&manifest).with_context(place)?;
        let log_pattern = log_pattern(&manifest).with_context(place)?;
        let is_awaited = step.is_hook() || manifest.is_crd() || manifest.has_flag(WAIT);
        let is_driver = id.kind.is("apps", "DaemonSet")
            && manifest.annotation(STATE_ANNOTATION) == Some(DRIVER);
        let vendor = manifest.annotation(VENDOR).filter(|it| !it.is_empty()).map(str::to_owned);
        let (is_affine, wants_proxy) = (manifest.has_flag(KERNEL_AFFINE), manifest.has_flag(PROXY));

        let mut body = manifest.body;
        self.label(&mut body, &id.kind, step);
        if !step.is_hook() && !self.subject.node_selector.is_empty() {
            select_nodes(&mut body, &id.kind, json!(self.subject.node_selector));
        }
        if is_affine {
            bind(&mut body, &id, kernel);
        }
        if wants_proxy {
            add_proxy(&mut body, self.proxy);
        }
        if is_driver && let Some(Value::Object(spec)) = body.get_mut("spec") {
            // Its pods are replaced node by node, inside maintenance windows.
            spec.insert("updateStrategy".into(), json!({ "type": "OnDelete" }));
        }
        if !variant.is_empty() {
            merge(
                &mut body,
                json!({ "metadata": { "annotations": { VARIANT_ANNOTATION: variant } } }),
            );
        }
        // Before the default namespace, so that releases which bring the same CRD agree on it.
        let digest = digest_of(&mut body);
        let annotations = json!({ HASH_ANNOTATION: digest });
        merge(
            &mut body,
            json!({ "metadata": { "namespace": id.namespace, "annotations": annotations } }),
        );
        Ok(Wanted {
            id,
            body,
            digest,
            variant: variant.into(),
            is_hook: step.is_hook(),
            is_bundled_crd: step == Step::Crds,
            is_awaited,
            wait_timeout,
            log_pattern,
            is_driver,
            vendor,
        })
    }

    fn label(&self, body: &mut Value, kind: &Kind, step: Step) {
        let owned = json!({ "metadata": { "labels": { self.owned_label: "true" } } });
        if is_workload(kind) {
            merge(body, json!({ "spec": { "template": owned } }));
        }
        merge(body, owned);
        let stands_alone =
            kind.is("", "Namespace") || kind.is("sro.openshift.io", "SpecialResource");
        if !stands_alone && step != Step::Crds {
            let metadata = json!({
                "labels": { "app.kubernetes.io/managed-by": "Helm" },
                "annotations": {
                    "meta.helm.sh/release-name": self.subject.name,
                    "meta.helm.sh/release-namespace": self.subject.namespace,
                },
            });
            merge(body, json!({ "metadata": metadata }));
        }
    }
}

fn is_workload(kind: &Kind) -> bool {
    kind.group() == "apps" && matches!(&*kind.kind, "DaemonSet" | "Deployment" | "StatefulSet")
}

fn select_nodes(body: &mut Value, kind: &Kind, labels: Value) {
    let selection = json!({ "spec": { "nodeSelector": labels } });
    if is_workload(kind) {
        merge(body, json!({ "spec": { "template": selection } }));
    } else if kind.is("", "Pod") || kind.is("build.openshift.io", "BuildConfig") {
        merge(body, selection);
    }
}

/// Gives the object the name and the nodes of one kernel.
fn bind(body: &mut Value, id: &ObjectId, kernel: &Kernel) {
    merge(body, json!({ "metadata": { "name": id.name } }));
    if is_workload(&id.kind) {
        let app = json!({ "app": id.name });
        let template = json!({ "metadata": { "labels": app } });
        let spec = json!({ "selector": { "matchLabels": app }, "template": template });
        merge(body, json!({ "metadata": { "labels": app }, "spec": spec }));
    } else if id.kind.kind == "BuildRun" {
        merge(body, json!({ "spec": { "buildRef": { "name": id.name } } }));
    }
    select_nodes(body, &id.kind, json!({ KERNEL_LABEL: kernel_label(&kernel.version) }));
}

/// To the first container. Without a proxy the pod stays as it is.
fn add_proxy(body: &mut Value, proxy: &Proxy) {
    let places = ["/spec/template/spec/containers/0", "/spec/containers/0"];
    let place = places.into_iter().find(|place| body.pointer(place).is_some());
    let Some(Value::Object(container)) = place.and_then(|it| body.pointer_mut(it)) else { return };
    let settings = [
        ("HTTP_PROXY", &proxy.http_proxy),
        ("HTTPS_PROXY", &proxy.https_proxy),
        ("NO_PROXY", &proxy.no_proxy),
    ];
    for (name, value) in settings.into_iter().filter(|(_, value)| !value.is_empty()) {
        if let Value::Array(variables) = container.entry("env").or_insert(json!([])) {
            variables.retain(|variable| variable["name"] != name);
            variables.push(json!({ "name": name, "value": value }));
        }
    }
}

fn digest_of(body: &mut Value) -> String {
    body.sort_all_objects();
    let sum = digest(&SHA256, body.to_string().as_bytes());
    sum.as_ref().iter().take(8).fold(0, |all: u64, byte| all << 8 | u64::from(*byte)).to_string()
}

fn wait_timeout(manifest: &Manifest) -> Result<Option<Duration>> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let Some(written) = manifest.annotation(WAIT_TIMEOUT) else { return Ok(None) };
    let timeout = humantime::parse_duration(written)
        .with_context(|| format!("{WAIT_TIMEOUT} is {written:?}, not a duration such as 10m"))?;
    ensure!(
        !timeout.is_zero() && timeout <= LONGEST,
        "{WAIT_TIMEOUT} must be above 0, and a year at most"
    );
    Ok(Some(timeout))
}

fn log_pattern(manifest: &Manifest) -> Result<Option<Regex>> {
    let written = manifest.annotation(WAIT_FOR_LOGS).filter(|it| !it.is_empty());
    written.map(Regex::new).transpose().map_err(|error| {
        // The lines above the last only draw the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        anyhow!("{WAIT_FOR_LOGS} is not a regular expression: {cause}")
    })
}
