//! Tests of rendering. Those that render use the real helm.

mod corpus;
mod helm;
mod objects;
mod reading;
mod stages;
mod systems;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::desired::{Lane, Wanted};
use crate::images::Toolkit;

const OLD: &str = "4.18.0-305.19.1.el8_4.x86_64";
const NEW: &str = "4.18.0-305.40.2.el8_4.x86_64";

struct Bench {
    directory: TempDir,
    store: Store,
}

impl Bench {
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        let store = Store::open(&path.join("store"), &path.join("key")).await.unwrap();
        Self { directory, store }
    }

    async fn renderer_with(&self, program: impl AsRef<Path>, timeout: Duration) -> Renderer {
        let helm = Helm::new(program.as_ref().into(), timeout);
        Renderer { helm, cache: Cache::open(&self.store).await.unwrap() }
    }

    async fn renderer(&self) -> Renderer {
        self.renderer_with("helm", Duration::from_secs(120)).await
    }

    /// It succeeds only where no run is needed.
    async fn without_helm(&self) -> Renderer {
        self.renderer_with(self.directory.path().join("absent"), Duration::ZERO).await
    }
}

fn chart(files: &[(&str, &str)]) -> Chart {
    let head = [("Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n")];
    chart_of(head.iter().chain(files).map(|&(path, text)| (path.into(), text.into())).collect())
}

fn chart_of(files: BTreeMap<String, Vec<u8>>) -> Chart {
    let digest = hex::encode(digest(&SHA256, format!("{files:?}").as_bytes()));
    Chart { version: "1.0.0".into(), digest, files }
}

fn chart_in(root: &Path) -> Chart {
    let (mut files, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(root).unwrap().to_str().unwrap();
                files.insert(name.to_owned(), std::fs::read(&path).unwrap());
            }
        }
    }
    chart_of(files)
}

fn subject(values: Value) -> Subject {
    Subject {
        id: "release/demo".into(),
        name: "demo".into(),
        namespace: "drivers".into(),
        document: json!({ "metadata": { "name": "demo" }, "spec": { "set": values } }),
        values,
        ..Subject::default()
    }
}

fn kernel(version: &str) -> Kernel {
    Kernel { version: version.into(), os: Os::parse("rhel8.4").unwrap() }
}

fn toolkit(kernel: &str) -> Toolkit {
    Toolkit {
        image: format!("registry.example/toolkit:{kernel}"),
        kernel: kernel.into(),
        rt_kernel: kernel.replace(".el8", ".rt7.113.el8"),
        os_version: "8.4".into(),
    }
}

fn openshift(kernel: &str) -> OpenShift {
    let image = "registry.example/release:4.10.3".into();
    OpenShift { version: "4.10.3".into(), image, toolkit: toolkit(kernel) }
}

fn names(lane: &Lane) -> Vec<String> {
    lane.objects.iter().map(|object| object.id.to_string()).collect()
}

fn find<'a>(desired: &'a Desired, name: &str) -> &'a Wanted {
    let found = desired.objects().find(|object| object.id.to_string() == name);
    found.unwrap_or_else(|| panic!("there is no {name}"))
}

fn failure<T>(outcome: Result<T>) -> String {
    format!("{:#}", outcome.err().expect("it should have failed"))
}

fn config_map(name: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  it: {data}\n"
    )
}

/// As if helm had printed it.
fn read(yaml: &str) -> Result<Vec<manifest::Manifest>> {
    manifest::parse(&format!("---\n# Source: demo/templates/it.yaml\n{yaml}"))
}
