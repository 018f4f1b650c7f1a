//! Each verdict, from images in real registries.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::registry::{Registry, filler, toolkit};
use super::rig::repository::basic_token;
use super::rig::*;
use crate::support::Port;

const NEXT: &str = "4.18.0-372.9.1.el8.x86_64";
const OLD: &str = "4.18.0-305.40.2.el8_4.x86_64";
const PRESENT: &str =
    "Verification successful, all driver-containers for the next kernel version are present";
const VALIDATION: &str = "PreflightValidation next";

const DRIVER: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: driver
  annotations:
    specialresource.openshift.io/state: driver-container
    specialresource.openshift.io/driver-container-vendor: acme
spec:
  selector: {matchLabels: {app: driver}}
  template:
    metadata: {labels: {app: driver}}
    spec:
      imagePullSecrets: [{name: own}]
      containers:
      {{- with .Values.image }}
      - {name: driver, image: '{{ . }}:{{ $.Values.kernelFullVersion }}'}
      {{- end }}
";
const BUILD: &str = "
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: build, annotations: {specialresource.openshift.io/driver-container-vendor: acme}}
";

pub struct Registries {
    guarded: Registry,
    mirror: Registry,
    /// Of a registry that answers nobody, and has a mirror.
    mirrored: Port,
}

impl Registries {
    pub async fn start(ground: &Ground) -> Self {
        let (guarded, mirror) = tokio::join!(Registry::guarded(), Registry::open());
        let mirrored = Port::reserve();
        let settings = format!(
            "[[registry]]\nlocation = \"{mirrored}/vendor\"\n\
             [[registry.mirror]]\nlocation = \"{}/copies\"\ninsecure = true\n",
            mirror.port
        );
        fs::write(ground.path("registries.conf"), settings).unwrap();
        Self { guarded, mirror, mirrored }
    }
}

fn pull_secret(host: &str) -> Value {
    let config = json!({"auths": {host: {"auth": basic_token()}}}).to_string();
    let data = json!({".dockerconfigjson": BASE64_STANDARD.encode(config)});
    json!({"type": "kubernetes.io/dockerconfigjson", "data": data})
}

async fn finds(site: &Site, name: &str, verdict: &str, reason: &str) {
    let is_it = |it: &Value| {
        it["name"] == name
            && it["verificationStatus"] == verdict
            && it["statusReason"].as_str().is_some_and(|given| given.contains(reason))
    };
    let is_met =
        |it: &Value| it["status"]["srStatuses"].as_array().is_some_and(|it| it.iter().any(is_it));
    site.api.until(VALIDATION, &format!("{name} is {verdict}: {reason}"), is_met).await;
}

pub async fn each_verdict_is_given(site: &Site, registries: &Registries) {
    let (api, Registries { guarded, mirror, mirrored }) = (&site.api, registries);
    let (release, _) = guarded.push_release("4.11.0", NEXT).await;
    guarded.push(&format!("good:{NEXT}"), &[toolkit(OLD), toolkit(NEXT), filler()]).await;
    guarded.push_index(&format!("indexed:{NEXT}"), toolkit(NEXT)).await;
    guarded.push(&format!("stale:{NEXT}"), &[toolkit(NEXT), toolkit(OLD)]).await;
    guarded.push(&format!("bare:{NEXT}"), &[filler()]).await;
    guarded.push(&format!("garbled:{NEXT}"), &[b"\x1f\x8b and no more gzip".to_vec()]).await;
    mirror.push(&format!("copies/driver:{NEXT}"), &[toolkit(NEXT)]).await;

    // The cluster's pull secret is for one name of the registry, and a release's own for another.
    let (host, alias) =
        (guarded.port.to_string(), format!("localhost:{}", guarded.port.address().port()));
    api.create("Namespace openshift-config", json!({})).await;
    api.create("Secret openshift-config/pull-secret", pull_secret(&host)).await;
    api.create("Namespace own-secret", json!({})).await;
    api.create("Secret own-secret/own", pull_secret(&alias)).await;
    let distrust = site.mesh.chart_cli(["preflight", "--image", &release]).fails().await;
    assert!(distrust.contains("certificate"), "{distrust}");
    let bundle = json!({"ca-bundle.crt": fs::read_to_string(guarded.ca_file()).unwrap()});
    api.create("ConfigMap openshift-config/user-ca-bundle", json!({"data": bundle})).await;

    let publish =
        |name, text| site.repository.publish(name, "1.0.0", &[("templates/all.yaml", text)]);
    let (paired, none) = (format!("{DRIVER}---{BUILD}"), config_map("map"));
    let (driver, paired) = (publish("driver", DRIVER), publish("paired", &paired));
    let (none, broken) = (publish("none", &none), publish("broken", "{{ if"));
    let mut absent = driver.clone();
    absent["version"] = "9.0.0".into();
    let at = |name: &str| format!("{host}/{name}");
    let success = |words| format!("Verification successful, {words}");
    let failure = |image: &str, words| format!("DaemonSet driver, image {image}:{NEXT} {words}");
    let missing = |image: &str| failure(image, "inaccessible or does not exists");
    let differs = format!(
        "DaemonSet driver, image kernel version {OLD} different from upgrade kernel version {NEXT}"
    );
    let no_data = failure(&at("bare"), "does not contain DTK data on any layer");
    let aliased = format!("{alias}/good");
    let cases = [
        ("good", &driver, at("good"), "True", PRESENT.into()),
        ("indexed", &driver, at("indexed"), "True", PRESENT.into()),
        ("mirrored", &driver, format!("{mirrored}/vendor/driver"), "True", PRESENT.into()),
        ("own-secret", &driver, aliased.clone(), "True", PRESENT.into()),
        // This cluster runs no BuildConfigs.
        ("paired", &paired, at("unbuilt"), "False", missing(&at("unbuilt"))),
        ("none", &none, at(""), "True", success("no driver-container present in the recipe")),
        ("no-secret", &driver, aliased.clone(), "False", missing(&aliased)),
        ("late", &driver, at("late"), "False", missing(&at("late"))),
        ("stale", &driver, at("stale"), "False", differs),
        ("bare", &driver, at("bare"), "False", no_data),
        ("garbled", &driver, at("garbled"), "False", "layer".into()),
        ("absent", &absent, at(""), "Error", "Failed to load helm chart for CR absent".into()),
        ("broken", &broken, at(""), "Error", "Failed to process full chart for CR broken".into()),
        ("hollow", &driver, String::new(), "Error", "container".into()),
    ];
    site.add_node("preflight", json!({"pool": "preflight"}), KERNEL, UBUNTU).await;
    let create = async |name: &str, chart: &Value, image: &str| {
        let mut spec = spec("preflight", chart.clone(), json!({"image": image}));
        // Whatever appears in its namespace is then the preflight's doing.
        (spec["namespace"], spec["managementState"]) = (name.into(), "Unmanaged".into());
        site.create(name, spec).await;
    };
    for (name, chart, image, ..) in &cases {
        create(name, chart, image).await;
    }
    api.create(VALIDATION, json!({"spec": {"updateImage": release}})).await;
    for (name, _, _, verdict, reason) in &cases {
        finds(site, name, verdict, reason).await;
    }
    guarded.push(&format!("late:{NEXT}"), &[toolkit(NEXT)]).await;
    finds(site, "late", "True", PRESENT).await;

    // A registry that takes the call and says nothing.
    let silent = Port::reserve();
    let listener = TcpListener::bind(silent.address()).await.unwrap();
    create("slow", &driver, &format!("{silent}/driver")).await;
    finds(site, "slow", "Unknown", "Verification has not started yet").await;
    drop(listener);
    finds(site, "slow", "False", &missing(&format!("{silent}/driver"))).await;
    api.delete(VALIDATION).await;

    let ask = |line: String| site.mesh.chart_cli(format!("preflight -o json {line}").split(' '));
    let ready = ask(format!("--kernel {NEXT} good indexed")).json().await;
    assert_eq!([&ready["kernel"], &ready["findings"][1]["reason"]], [NEXT, PRESENT]);
    assert_eq!(ask(format!("--image {release} good indexed")).json().await, ready);
    let refusal = ask(format!("--kernel {OLD} good none")).exits_with(1).await;
    assert!(refusal.stderr.contains("1 of 2"), "{refusal:?}");
    assert!(refusal.stdout.contains(&format!("{host}/good:{OLD} inaccessible")), "{refusal:?}");
    assert_eq!(api.list("DaemonSet own-secret/").await, [Value::Null; 0]);
}
