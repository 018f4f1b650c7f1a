//! Each fault befalls a resource that was Ready, which must say so, keep its objects, and recover.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::features::ALL_VALUES;
use super::openshift::stand_in;
use super::rig::repository::{PASSWORD, USER, basic_token, index, package};
use super::rig::*;
use crate::support::{Port, tool};

const LOADING: &str = "ChartFailure";
const DEPLOYING: &str = "FailedToDeployChart";
const WRONG_PASSWORD: &str = "not-quite-0815";

struct Victim<'a> {
    site: &'a Site,
    name: &'a str,
    spec: Value,
    object: Value,
}

impl<'a> Victim<'a> {
    async fn ready(site: &'a Site, name: &'a str) -> Self {
        let files = [("templates/values.yaml", ALL_VALUES)];
        let spec = site.deploy(name, &files, json!({})).await["spec"].take();
        site.ready(name).await;
        Self { site, name, spec, object: site.api.get(&format!("ConfigMap {name}/values")).await }
    }

    async fn suffers(&self, edit: Value, reason: &str, words: &str) {
        self.site.edit(self.name, edit).await;
        let errored = self.site.condition(self.name, "Errored", reason, words).await;
        assert_no_password("status", &errored["status"].to_string());
        let reply = self.site.mesh.chart_cli(["get", "sr", self.name, "-o", "json"]);
        assert_no_password("reply", &reply.succeeds().await);
        self.keeps_its_object().await;
    }

    async fn keeps_its_object(&self) {
        let objects = self.site.api.list(&format!("ConfigMap {}/", self.name)).await;
        assert_eq!(objects, std::slice::from_ref(&self.object), "{}", self.name);
    }

    async fn recovers(mut self) {
        // With this, its values and manifests go to the log.
        self.spec["debug"] = true.into();
        self.spec["dependencies"] = Value::Null;
        self.site.edit(self.name, self.spec).await;
        self.site.ready(self.name).await;
        let object = self.site.api.get(&format!("ConfigMap {}/values", self.name)).await;
        assert_eq!(uid(&object), uid(&self.object));
    }
}

pub async fn broken_charts(site: &Site) {
    let victim = Victim::ready(site, "broken").await;
    let good = config_map("good");
    let charts: [(&[_], _); 3] = [
        (
            &[("templates/0000-good.yaml", &*good), ("templates/0001-open.yaml", "{{ if")],
            "0001-open",
        ),
        (&[("templates/fail.yaml", r#"{{ fail "no licence" }}"#)], "no licence"),
        (&[("templates/x.yaml", "{apiVersion: v1, kind: Gadget, metadata: {name: x}}")], "Gadget"),
    ];
    for (index, (files, words)) in charts.into_iter().enumerate() {
        let chart = site.repository.publish("broken", &format!("2.0.{index}"), files);
        victim.suffers(json!({"chart": chart}), DEPLOYING, words).await;
    }
    victim.recovers().await;
}

/// A chart may have nothing to give, so this is a warning.
pub async fn an_empty_render(site: &Site) {
    let victim = Victim::ready(site, "empty").await;
    let kind = stand_in("Certificate", "Namespaced");
    let files = [("templates/values.yaml", "{{ if false }}x{{ end }}"), ("crds/kind.yaml", &kind)];
    site.edit("empty", json!({"chart": site.repository.publish("empty", "2.0.0", &files)})).await;
    site.release("empty", "a warning", |status| status.warnings.concat().contains("no object"))
        .await;
    victim.keeps_its_object().await;
    victim.recovers().await;
}

pub async fn bad_archives(site: &Site) {
    let victim = Victim::ready(site, "packed").await;
    let outside = site.path("escaped");
    let escape = format!("../../../../../../../..{}", outside.display());
    fs::create_dir(site.path("packed")).unwrap();
    File::create(site.path("packed/zeros")).unwrap().set_len(40 << 20).unwrap();
    let tar = tool("tar", ["-I", "gzip -1", "-cf"]).arg(site.path("bomb.tgz"));
    tar.arg("-C").arg(site.path("")).arg("packed").succeeds().await;
    let archives = [
        (package("packed", "2.0.0", &[(&escape, "out")]), "escaped"),
        (fs::read(site.path("bomb.tgz")).unwrap(), "MiB when unpacked"),
        (b"plain text".to_vec(), "gzip"),
        (vec![0; 40 << 20], "limit of 32 MiB"),
    ];
    for (index, (archive, words)) in archives.into_iter().enumerate() {
        let chart = site.repository.publish_archive("packed", &format!("2.0.{index}"), archive);
        victim.suffers(json!({"chart": chart}), LOADING, words).await;
    }
    assert!(!outside.exists());
    victim.recovers().await;
}

pub async fn bad_repositories(site: &Site) {
    let (victim, deaf) = (Victim::ready(site, "astray").await, Port::reserve());
    let repository = |repository: Value| json!({"chart": {"repository": repository}});
    victim.suffers(repository(json!({"password": WRONG_PASSWORD})), LOADING, "401").await;
    let url = format!("http://{USER}:{PASSWORD}@{deaf}/charts");
    victim.suffers(repository(json!({"url": url})), LOADING, &deaf.to_string()).await;
    victim.suffers(repository(json!({"url": "cm://astray/absent"})), LOADING, "absent").await;

    // A sound repository, but beside the chart directory.
    let ((index, file), beside) = (index("astray", "1.0.0"), site.path("beside"));
    fs::create_dir(&beside).unwrap();
    fs::write(beside.join("index.yaml"), index).unwrap();
    fs::write(beside.join(file), package("astray", "1.0.0", &[])).unwrap();
    let url = format!("file://{}", beside.display());
    victim.suffers(repository(json!({"url": url})), LOADING, "chart directory").await;
    victim.recovers().await;
}

pub async fn a_cycle(site: &Site) {
    let (hen, egg) = tokio::join!(Victim::ready(site, "hen"), Victim::ready(site, "egg"));
    let needs = |other: &Victim| json!({"dependencies": [{"chart": other.spec["chart"]}]});
    site.edit("egg", needs(&hen)).await;
    site.ready("egg").await;
    let values = site.api.get("ConfigMap egg/values").await;
    hen.suffers(needs(&egg), "DependencyChartFailure", "egg").await;
    site.condition("egg", "Errored", "DependencyChartFailure", "hen").await;
    assert_eq!(uid(&site.api.get("ConfigMap egg/values").await), uid(&values));
    hen.recovers().await;
    site.ready("egg").await;
}

pub async fn a_bad_parent(site: &Site) {
    let (parent, child) = tokio::join!(Victim::ready(site, "parent"), Victim::ready(site, "child"));
    let needs = |chart: &Value| json!([{"chart": chart, "set": set(json!({"from": "parent"}))}]);
    let mut absent = child.spec["chart"].clone();
    absent["version"] = "9.0.0".into();
    parent
        .suffers(json!({"dependencies": needs(&absent)}), "DependencyChartFailure", "child")
        .await;
    let edit = json!({"chart": {"version": "9.0.0"}, "dependencies": needs(&child.spec["chart"])});
    parent.suffers(edit, LOADING, "parent").await;
    let status = site.edit("child", json!({"managementState": "Managed"})).await;
    assert_eq!(status.parent, "");
    site.ready("child").await;
    // Its values hold its own spec, so the edit has changed them.
    let object = site.api.get("ConfigMap child/values").await;
    assert_eq!(uid(&object), uid(&child.object));
    let values = object["data"]["values"].as_str().unwrap();
    assert!(values.contains("Managed") && !values.contains("parent"), "{values}");
    parent.recovers().await;

    // Once it is past its dependency, a failure there shows on the parent and stops no repair.
    site.edit("parent", json!({"dependencies": [{"chart": child.spec["chart"]}]})).await;
    site.ready("parent").await;
    site.edit("child", json!({"nodeSelector": {"pool": "nowhere"}})).await;
    site.condition("parent", "Progressing", "Progressing", "").await;
    site.api.delete("ConfigMap parent/values").await;
    site.api.appears("ConfigMap parent/values").await;
}

pub async fn no_matching_node(site: &Site) {
    let victim = Victim::ready(site, "lonely").await;
    let selector = json!({"nodeSelector": {"pool": "nowhere"}});
    victim.suffers(selector, DEPLOYING, "No matching nodes for nodeSelector").await;
    let selector = json!({"nodeSelector": {"pool": "{{.Values.platform}}"}});
    victim.suffers(selector, DEPLOYING, "spec.nodeSelector may hold no template fragment").await;
    victim.recovers().await;
}

pub async fn the_password_is_nowhere(site: &Site) {
    let places = [
        ("log", site.mesh.logs()),
        ("events", json!(site.api.list("Event").await).to_string()),
        ("values", json!(site.api.list("ConfigMap").await).to_string()),
        ("arguments of helm", site.helm_runs().concat()),
        ("replies", site.mesh.chart_cli(["get", "sr", "-o", "json"]).succeeds().await),
    ];
    for (place, text) in places {
        assert!(text.contains("astray"), "nothing was read of the {place}");
        assert_no_password(place, &text);
    }
}

fn assert_no_password(place: &str, text: &str) {
    for secret in [PASSWORD, WRONG_PASSWORD, &basic_token()] {
        assert!(!text.contains(secret), "{secret} is in the {place}");
    }
}
