//! What `kustomize` makes of `deploy/`.

use std::path::Path;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{name_of, tool};

pub const NAMESPACE: &str = "rackwright";

/// Everything but the CRDs.
pub struct Manifests(Vec<Value>);

/// Where a Service's port leads.
pub struct Backend<'a> {
    pub deployment: &'a str,
    pub port: &'a str,
    /// Its name resolves to every pod.
    pub is_headless: bool,
}

impl Manifests {
    pub async fn plain() -> &'static Self {
        static BUILT: OnceCell<Manifests> = OnceCell::const_new();
        BUILT.get_or_init(|| Self::build("deploy")).await
    }

    pub async fn high_availability() -> &'static Self {
        static BUILT: OnceCell<Manifests> = OnceCell::const_new();
        BUILT.get_or_init(|| Self::build("deploy/overlays/high-availability")).await
    }

    async fn build(folder: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder);
        let built = tool("kustomize", ["build"]).arg(folder).succeeds().await;
        let is_wanted = |text: &&str| !text.contains("\nkind: CustomResourceDefinition\n");
        let documents = built.split("\n---\n").filter(is_wanted);
        Self(documents.map(|text| serde_saphyr::from_str(text).unwrap()).collect())
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |it| it["kind"] == kind)
    }

    pub fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.0.iter().find(|it| it["kind"] == kind && name_of(it) == name);
        found.unwrap_or_else(|| panic!("the manifests have no {kind} {name}"))
    }

    pub fn pod(&self, deployment: &str) -> &Value {
        &self.get("Deployment", deployment)["spec"]["template"]["spec"]
    }

    pub fn container(&self, deployment: &str) -> &Value {
        &self.pod(deployment)["containers"][0]
    }

    /// `None` if `host` names no Service.
    pub fn backend(&self, host: &str, port: u16) -> Option<Backend<'_>> {
        let name = host.strip_suffix(&format!(".{NAMESPACE}.svc")).unwrap_or(host);
        let spec =
            &self.0.iter().find(|it| it["kind"] == "Service" && name_of(it) == name)?["spec"];
        let declared = items(&spec["ports"]).find(|it| it["port"] == port);
        let declared = declared.unwrap_or_else(|| panic!("the Service {name} has no port {port}"));
        Some(Backend {
            deployment: text(&spec["selector"]["app.kubernetes.io/name"]),
            port: text(&declared["targetPort"]),
            is_headless: spec["clusterIP"] == "None",
        })
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
