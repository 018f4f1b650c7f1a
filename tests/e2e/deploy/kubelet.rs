//! Stands in for a kubelet and the cluster's network: runs each container as a process.
//!
//! Arguments, variables, volumes, tokens and probes are what the API server holds. Only places
//! change: a mount becomes a temporary folder, and a pod's or a Service's port one on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::Value;
use tempfile::TempDir;

use super::{NAMESPACE, items, objects, text};
use crate::support::{Cluster, Port, Process, Run, eventually, rackwright, tool};

const NODE_NAME: &str = "own-node";

pub struct Kubelet<'a> {
    cluster: &'a Cluster,
    boot_image: &'a Path,
    workloads: Vec<Workload>,
    /// From an address inside the cluster to the loopback address that it leads to.
    routes: BTreeMap<String, String>,
    /// What every container's command says to `--help`.
    help: String,
}

struct Workload {
    name: String,
    is_job: bool,
    has_token: bool,
    pod: Value,
    ports: BTreeMap<u64, Port>,
    root: TempDir,
}

impl<'a> Kubelet<'a> {
    /// `boot_image` takes the place of the one in the container image.
    pub async fn new(cluster: &'a Cluster, boot_image: &'a Path) -> Self {
        let accounts = objects(cluster, "serviceaccounts").await;
        let workloads = objects(cluster, "deployments,jobs").await;
        let workloads: Vec<_> = workloads.iter().map(|it| Workload::new(it, &accounts)).collect();

        let mut routes = BTreeMap::new();
        for service in objects(cluster, "services").await {
            let (name, spec) = (text(&service["metadata"]["name"]), &service["spec"]);
            let selected: Vec<_> =
                workloads.iter().filter(|it| it.matches(&spec["selector"])).collect();
            assert_eq!(selected.len(), 1, "the workloads behind the Service {name}");
            for port in items(&spec["ports"]) {
                let target = selected[0].port(&port["targetPort"]).to_string();
                for host in [name.to_owned(), format!("{name}.{NAMESPACE}.svc")] {
                    routes.insert(format!("{host}:{}", port["port"]), target.clone());
                }
            }
        }
        let mut help = String::new();
        for workload in &workloads {
            let words = items(&workload.container()["args"]).map(text);
            let command = rackwright(words.take_while(|word| !word.starts_with('-')));
            help += &command.arg("--help").succeeds().await;
        }
        Self { cluster, boot_image, workloads, routes, help }
    }

    /// The workloads that can call the API server, by name.
    pub fn token_holders(&self) -> Vec<&str> {
        let holders = self.workloads.iter().filter(|it| it.has_token);
        let mut names: Vec<_> = holders.map(|it| it.name.as_str()).collect();
        names.sort_unstable();
        names
    }

    /// Where `kubectl port-forward` would lead.
    pub fn forward(&self, workload: &str, port: &str) -> &Port {
        self.workloads.iter().find(|it| it.name == workload).unwrap().port(&port.into())
    }

    pub async fn run_jobs(&self) {
        for job in self.workloads.iter().filter(|it| it.is_job) {
            self.command(job).await.succeeds().await;
        }
    }

    /// Starts one pod of each, and returns once all of their probes pass.
    pub async fn start_deployments(&self) -> Vec<Process> {
        let mut pods = Vec::new();
        for deployment in self.workloads.iter().filter(|it| !it.is_job) {
            pods.push(self.command(deployment).await.spawn());
            let container = deployment.container();
            assert!(container["readinessProbe"].is_object(), "{}", deployment.name);
            for name in ["startupProbe", "readinessProbe", "livenessProbe"] {
                let Some(probe) = container.get(name) else { continue };
                let what = format!("the {name} of {}", deployment.name);
                eventually(&what, async || deployment.passes(probe).await.then_some(())).await;
            }
        }
        pods
    }

    async fn command(&self, workload: &Workload) -> Run {
        assert_eq!(workload.pod["spec"]["enableServiceLinks"], false, "{}", workload.name);
        self.mount_volumes(workload).await;
        let place = |value: &str| self.route(value).unwrap_or_else(|| workload.place(value));
        let kubeconfig = workload.root.path().join("kubeconfig");
        let arguments = items(&workload.container()["args"]).map(text).map(|argument| {
            match argument.split_once('=') {
                Some((option, value)) => format!("{option}={}", place(value)),
                // A pod's token is at a path that only a container can have.
                None if argument == "--in-cluster" => {
                    format!("--kubeconfig={}", kubeconfig.display())
                }
                None => argument.to_owned(),
            }
        });
        let mut run = rackwright(arguments)
            .env("HOME", workload.root.path())
            .env("RACKWRIGHT_BOOT_IMAGE", self.boot_image);
        for (name, value) in self.variables(workload).await {
            // A misspelt argument stops the program, but a misspelt variable would go unnoticed.
            assert!(
                self.help.contains(&format!(" {name}=")),
                "no container knows the variable {name}"
            );
            run = run.env(&name, place(&value));
        }
        if workload.has_token {
            self.sign_in(workload, &kubeconfig).await;
            run = run.env("KUBECONFIG", kubeconfig);
        }
        run
    }

    /// Where `HOST:PORT` or a URL leads, if it names a Service.
    fn route(&self, value: &str) -> Option<String> {
        let Some((scheme, authority)) = value.split_once("://") else {
            return self.routes.get(value).cloned();
        };
        let target = self.route(authority).or_else(|| self.route(&format!("{authority}:80")));
        Some(format!("{scheme}://{}", target.unwrap_or_else(|| panic!("{value} is no Service"))))
    }

    async fn variables(&self, workload: &Workload) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for source in items(&workload.container()["envFrom"]) {
            let name = text(&source["configMapRef"]["name"]);
            let get = format!("-n {NAMESPACE} get configmap {name} -o json");
            let map = self.cluster.kubectl(&get).json().await;
            let data = map["data"].as_object().unwrap();
            variables.extend(data.iter().map(|(name, value)| (name.clone(), text(value).into())));
        }
        for own in items(&workload.container()["env"]) {
            let value = match own["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("spec.nodeName") => NODE_NAME,
                _ => text(&own["value"]),
            };
            variables.push((text(&own["name"]).into(), value.into()));
        }
        variables
    }

    async fn mount_volumes(&self, workload: &Workload) {
        let secrets = Api::<Secret>::namespaced(self.cluster.client().await, NAMESPACE);
        for mount in items(&workload.container()["volumeMounts"]) {
            let folder = PathBuf::from(workload.place(text(&mount["mountPath"])));
            fs::create_dir_all(&folder).unwrap();
            let mut volumes = items(&workload.pod["spec"]["volumes"]);
            let volume = volumes.find(|volume| volume["name"] == mount["name"]).unwrap();
            if let Some(name) = volume["secret"]["secretName"].as_str() {
                for (file, content) in secrets.get(name).await.unwrap().data.unwrap() {
                    fs::write(folder.join(file), content.0).unwrap();
                }
            } else if let Some(name) = volume["persistentVolumeClaim"]["claimName"].as_str() {
                self.cluster.kubectl(&format!("-n {NAMESPACE} get pvc {name}")).succeeds().await;
            }
        }
    }

    /// Writes a kubeconfig with what a pod is given: its account's token, and its namespace.
    async fn sign_in(&self, workload: &Workload, kubeconfig: &Path) {
        let account = text(&workload.pod["spec"]["serviceAccountName"]);
        let request = format!("-n {NAMESPACE} create token {account}");
        let token = self.cluster.kubectl(&request).succeeds().await;
        let mut config = self.cluster.kubectl("config view --flatten -o json").json().await;
        config["users"][0]["user"] = serde_json::json!({"token": token.trim()});
        config["contexts"][0]["context"]["namespace"] = NAMESPACE.into();
        fs::write(kubeconfig, config.to_string()).unwrap();
    }
}

impl Workload {
    fn new(object: &Value, accounts: &[Value]) -> Self {
        let pod = object["spec"]["template"].clone();
        let spec = &pod["spec"];
        let account =
            accounts.iter().find(|it| it["metadata"]["name"] == spec["serviceAccountName"]);
        let automount = |owner: &Value| owner["automountServiceAccountToken"].as_bool();
        let ports = items(&spec["containers"][0]["ports"]);
        Self {
            name: text(&object["metadata"]["name"]).into(),
            is_job: object["kind"] == "Job",
            has_token: automount(spec).or_else(|| automount(account?)).unwrap_or(true),
            ports: ports
                .map(|it| (it["containerPort"].as_u64().unwrap(), Port::reserve()))
                .collect(),
            root: TempDir::new().unwrap(),
            pod,
        }
    }

    fn container(&self) -> &Value {
        let containers = self.pod["spec"]["containers"].as_array().unwrap();
        assert_eq!(containers.len(), 1, "the containers of {}", self.name);
        &containers[0]
    }

    fn matches(&self, selector: &Value) -> bool {
        let labels = &self.pod["metadata"]["labels"];
        selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
    }

    fn port(&self, name: &Value) -> &Port {
        let declared = items(&self.container()["ports"]).find(|port| port["name"] == *name);
        let declared = declared.unwrap_or_else(|| panic!("{} has no port {name}", self.name));
        &self.ports[&declared["containerPort"].as_u64().unwrap()]
    }

    /// What a listen address or a path in the container is here. Anything else stays as it is.
    fn place(&self, value: &str) -> String {
        if let Some(("0.0.0.0" | "127.0.0.1", number)) = value.split_once(':') {
            let port = self.ports.get(&number.parse().unwrap());
            return port
                .unwrap_or_else(|| panic!("{value} is no port of {}", self.name))
                .to_string();
        }
        if !value.starts_with('/') {
            return value.into();
        }
        let mut mounts = items(&self.container()["volumeMounts"]);
        let mounted = mounts.any(|mount| Path::new(value).starts_with(text(&mount["mountPath"])));
        assert!(mounted, "{value} is on no volume of {}", self.name);
        format!("{}{value}", self.root.path().display())
    }

    async fn passes(&self, probe: &Value) -> bool {
        if let Some(get) = probe.get("httpGet") {
            let url = format!("http://{}{}", self.port(&get["port"]), text(&get["path"]));
            #[allow(deprecated, reason = "ring is the one provider of the workspace")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let client = reqwest::Client::builder().no_proxy().build().unwrap();
            return client.get(url).send().await.is_ok_and(|reply| reply.status().is_success());
        }
        let mut words = items(&probe["exec"]["command"]).map(|word| self.place(text(word)));
        tool(&words.next().unwrap(), words).output().await.code == Some(0)
    }
}
