//! The roles that the manual gives for installs other than `deploy/`.

use serde_json::Value;

use super::{Cluster, name_of};

/// Installed as `manual-*`, since `deploy/` has roles of the same names.
pub struct ManualRoles<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
}

impl<'a> ManualRoles<'a> {
    /// Those in the first YAML block of `page`.
    pub fn of_page(page: &str) -> Vec<Value> {
        let block = page.split("```").find_map(|block| block.strip_prefix("yaml\n"));
        serde_saphyr::from_multiple(block.unwrap()).unwrap()
    }

    pub fn of_kubernetes_page() -> Vec<Value> {
        Self::of_page(include_str!("../../../docs/kubernetes.md"))
    }

    pub async fn install(cluster: &'a Cluster, namespace: &'a str) -> Self {
        let renamed = Self::of_kubernetes_page().into_iter().map(|mut role| {
            role["metadata"]["name"] = name_of(&role).replace("rackwright-", "manual-").into();
            format!("---\n{role}\n")
        });
        let apply = cluster.kubectl(&format!("apply --server-side -n {namespace} -f -"));
        apply.stdin(String::from_iter(renamed)).succeeds().await;
        Self { cluster, namespace }
    }

    /// Lets the user `gateway` serve the namespace, and no other.
    pub async fn bind_gateway(&self) {
        self.bind("rolebinding", "clusterrole", "gateway", "gateway").await;
        self.bind("rolebinding", "role", "lease", "gateway").await;
        self.bind("clusterrolebinding", "clusterrole", "windows", "gateway").await;
        self.bind_crd_reader().await;
    }

    pub async fn bind_crd_reader(&self) {
        self.bind("clusterrolebinding", "clusterrole", "crd-reader", "gateway").await;
    }

    pub async fn unbind_crd_reader(&self) {
        let line = format!("delete clusterrolebinding {}-crd-reader", self.namespace);
        self.cluster.kubectl(&line).succeeds().await;
    }

    /// Lets the user `observer` observe the namespace.
    pub async fn bind_observer(&self) {
        self.bind("rolebinding", "clusterrole", "observer", "observer").await;
    }

    async fn bind(&self, binding: &str, kind: &str, role: &str, user: &str) {
        let Self { cluster, namespace } = self;
        let line = format!(
            "create {binding} {namespace}-{role} --{kind}=manual-{role} --user={user} -n {namespace}"
        );
        cluster.kubectl(&line).succeeds().await;
    }
}
