//! A part's command line and variables, from its Deployment. Only places change.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manifests::{items, text};
use super::network::{METRICS, Network};
use super::{Manifests, Part};

const NODE: &str = "own-node";

pub(super) struct Pod<'a> {
    pub manifests: &'static Manifests,
    pub network: &'a Network,
    pub part: Part,
    pub replica: usize,
    /// Holds `pki/` and `store.key`, which stand in for the Secrets.
    pub secrets: &'a Path,
    pub volume: &'a Path,
    pub tls: bool,
    pub kubeconfig: Option<PathBuf>,
    pub database_url: Option<&'a str>,
}

impl Pod<'_> {
    pub fn arguments(&self) -> Vec<String> {
        let place = |argument: &str| match argument.split_once('=') {
            // The API server reaches no Service here, so the gateway tells it its own address.
            Some(("--webhook-service", _)) => None,
            Some((option, value)) => Some(format!("{option}={}", self.place(value)?)),
            // A pod's token is at a path that only a container can have.
            None if argument == "--in-cluster" => {
                Some(format!("--kubeconfig={}", self.kubeconfig.as_ref()?.display()))
            }
            None => Some(argument.into()),
        };
        items(&self.container()["args"]).map(text).filter_map(place).collect()
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let shared = items(&self.container()["envFrom"]).flat_map(|source| {
            let map = self.manifests.get("ConfigMap", text(&source["configMapRef"]["name"]));
            map["data"].as_object().unwrap()
        });
        // Logs stay as text, for whoever reads those of a failed test.
        let shared = shared.filter(|(name, _)| *name != "RACKWRIGHT_LOG_FORMAT");
        let shared = shared.map(|(name, value)| (name.as_str(), self.place(text(value))));
        let own = items(&self.container()["env"]).map(|it| (text(&it["name"]), self.value(it)));
        let account = self.kubeconfig.as_ref().map(|file| file.display().to_string());
        let all = shared.chain(own).chain([("KUBECONFIG", account)]);
        all.filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn container(&self) -> &'static Value {
        self.manifests.container(self.part.name())
    }

    fn value(&self, variable: &Value) -> Option<String> {
        let source = &variable["valueFrom"];
        match source["fieldRef"]["fieldPath"].as_str().or(source["secretKeyRef"]["name"].as_str()) {
            None => self.place(text(&variable["value"])),
            Some("spec.nodeName") => Some(NODE.into()),
            Some("status.podIP") => Some("127.0.0.1".into()),
            Some("rackwright-database") => self.database_url.map(String::from),
            Some(other) => panic!("nothing stands in for {other}"),
        }
    }

    /// `None` for what has no place here.
    fn place(&self, value: &str) -> Option<String> {
        if let Some(number) = value.strip_prefix("0.0.0.0:") {
            self.listener(number.parse().unwrap())
        } else if value.starts_with('/') {
            self.path(Path::new(value)).map(|path| path.display().to_string())
        } else if let Some((scheme, authority)) = value.split_once("://") {
            let route = self.route(authority).or_else(|| self.route(&format!("{authority}:80")));
            let route = route.unwrap_or_else(|| panic!("{value} is no Service"));
            Some(format!("{}://{route}", if self.tls { scheme } else { "http" }))
        } else {
            Some(self.route(value).unwrap_or_else(|| value.into()))
        }
    }

    fn listener(&self, number: u16) -> Option<String> {
        let declared = items(&self.container()["ports"]).find(|it| it["containerPort"] == number);
        let declared = declared.unwrap_or_else(|| panic!("{:?} has no port {number}", self.part));
        match text(&declared["name"]) {
            // `Process::launch` gives it one.
            METRICS => None,
            _ if self.part == Part::Gateway => Some("127.0.0.1:0".into()),
            name => Some(self.network.listener(self.part, self.replica, name).to_string()),
        }
    }

    fn route(&self, address: &str) -> Option<String> {
        let (host, port) = address.rsplit_once(':')?;
        let backend = self.manifests.backend(host, port.parse().ok()?)?;
        let part = Part::SERVICES.into_iter().find(|it| it.name() == backend.deployment).unwrap();
        Some(if backend.is_headless {
            self.network.headless(part, backend.port)
        } else {
            self.network.service(part, backend.port).to_string()
        })
    }

    fn path(&self, path: &Path) -> Option<PathBuf> {
        let mut mounts = items(&self.container()["volumeMounts"]);
        let found =
            mounts.find_map(|it| Some((it, path.strip_prefix(text(&it["mountPath"])).ok()?)));
        let (mount, rest) = found.unwrap_or_else(|| panic!("{} is on no volume", path.display()));
        let mut volumes = items(&self.manifests.pod(self.part.name())["volumes"]);
        let volume = volumes.find(|it| it["name"] == mount["name"]).unwrap();
        let secret = volume["secret"]["secretName"].as_str();
        let folder = match secret.map(|name| name.strip_prefix("rackwright-tls-")) {
            None => self.volume.into(),
            Some(None) => self.secrets.into(),
            Some(Some(role)) => self.tls.then(|| self.secrets.join("pki").join(role))?,
        };
        Some(folder.components().chain(rest.components()).collect())
    }
}
