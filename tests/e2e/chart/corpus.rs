//! The charts of the corpus. There are no controllers, so the tests give workloads their status.

use std::fs;

use serde_json::{Value, json};

use super::openshift::{FPGA, KERNELS, OpenShift, stand_in};
use super::rig::repository::{index, package};
use super::rig::*;
use crate::support::eventually;

/// Each object must have the marks of its resource. Returns them.
async fn owned(site: &Site, resource: &Value, objects: &[impl AsRef<str>]) -> Vec<Value> {
    let prefix = format!("{}.openshift.io", resource["kind"].as_str().unwrap().to_lowercase());
    let mut found = Vec::new();
    for what in objects.iter().map(AsRef::as_ref) {
        let object = site.api.get(what).await;
        let [labels, notes, owners] =
            ["labels", "annotations", "ownerReferences"].map(|field| &object["metadata"][field]);
        assert_eq!(labels[format!("{prefix}/owned")], "true", "{what}");
        assert_eq!(labels["app.kubernetes.io/managed-by"], "Helm", "{what}");
        assert_eq!(notes["meta.helm.sh/release-name"], name_of(resource), "{what}");
        assert_eq!(notes["meta.helm.sh/release-namespace"], resource["spec"]["namespace"]);
        notes[format!("{PREFIX}/hash")].as_str().unwrap().parse::<u64>().unwrap();
        let [owner] = &owners.as_array().unwrap()[..] else { panic!("{what} has {owners}") };
        assert_eq!([&owner["kind"], &owner["controller"]], [&resource["kind"], &json!(true)]);
        assert_eq!([&owner["name"], &owner["uid"]], [name_of(resource), uid(resource)], "{what}");
        found.push(object);
    }
    found
}

/// Waits for a sample of a gauge that has these labels.
async fn measures(site: &Site, gauge: &str, labels: &[(&str, &str)], value: u32) {
    let is_it = |line: &str| {
        line.starts_with(gauge)
            && line.ends_with(&format!(" {value}"))
            && labels.iter().all(|(name, value)| line.contains(&format!("{name}=\"{value}\"")))
    };
    let look = async || site.mesh.metrics().await.lines().any(is_it).then_some(());
    eventually(&format!("{gauge} {labels:?} {value}"), look).await;
}

/// Makes the pod that the DaemonSet controller would, and returns its name.
async fn add_pod(site: &Site, set: &Value, node: &str) -> String {
    let mut pod = set["spec"]["template"].clone();
    pod["metadata"]["labels"]["pod-template-generation"] = "1".into();
    pod["metadata"]["ownerReferences"] = owner(set);
    pod["spec"]["nodeName"] = node.into();
    let what = format!("Pod simple-kmod/driver-on-{node}");
    site.api.create(&what, pod).await;
    what
}

fn owner(object: &Value) -> Value {
    json!([{
        "apiVersion": object["apiVersion"], "kind": object["kind"], "name": name_of(object),
        "uid": uid(object), "controller": true,
    }])
}

fn pod_status(state: Value) -> Value {
    let is_running = state.get("running").is_some();
    let container = json!({
        "name": "simple-kmod-driver-container", "image": "driver", "imageID": "", "state": state,
        "ready": is_running, "restartCount": 0,
    });
    let (phase, ready) = if is_running { ("Running", "True") } else { ("Pending", "False") };
    let conditions = [json!({"type": "Ready", "status": ready})];
    json!({"phase": phase, "conditions": conditions, "containerStatuses": [container]})
}

async fn complete_build(site: &Site, config: &Value) {
    let (name, namespace) = (name_of(config), config["metadata"]["namespace"].as_str().unwrap());
    let build =
        json!({"metadata": {"ownerReferences": owner(config)}, "status": {"phase": "Complete"}});
    site.api.create(&format!("Build {namespace}/{name}-1"), build).await;
}

/// From a ConfigMap.
pub async fn simple_kmod_pulls_first_and_builds_on_failure(shift: &OpenShift) {
    const NAME: &str = "simple-kmod";
    let (site, api) = (&shift.site, &shift.site.api);
    let (archive, manifest) = shift.package(NAME, "0.0.1").await;
    shift.publish_in_cluster(&manifest["spec"]["chart"], &archive).await;
    let resource = site.create(NAME, manifest["spec"].clone()).await;

    let named = |kind: &str| format!("{kind} {NAME}/{NAME}-driver-container");
    let sets = KERNELS.map(|(_, hash)| format!("{}-{hash}", named("DaemonSet")));
    tokio::join!(api.appears(&sets[0]), api.appears(&sets[1]));
    let waiting = site.working_on(NAME, "1000-driver-container.yaml").await;
    assert_eq!(waiting["metadata"]["finalizers"], json!(["sro.openshift.io/finalizer"]));
    let first = ["ImageStream", "ServiceAccount", "Role", "RoleBinding"].map(named);
    let (first, drivers) =
        (owned(site, &resource, &first).await, owned(site, &resource, &sets).await);
    let namespace = &api.get("Namespace simple-kmod").await["metadata"];
    assert_eq!(namespace["labels"][format!("{PREFIX}/owned")], "true");
    assert_eq!(namespace["labels"]["team"], "ours");
    assert_eq!(namespace["annotations"]["openshift.io/cluster-monitoring"], "true");
    assert_eq!(namespace["ownerReferences"], Value::Null);
    for (set, (kernel, _)) in drivers.iter().zip(KERNELS) {
        assert_in_order(first.iter().chain([set]));
        let (spec, pod) = (&set["spec"], &set["spec"]["template"]);
        for labels in [
            &set["metadata"]["labels"],
            &spec["selector"]["matchLabels"],
            &pod["metadata"]["labels"],
        ] {
            assert_eq!(labels["app"], name_of(set));
        }
        assert_eq!(pod["metadata"]["labels"][format!("{PREFIX}/owned")], "true");
        assert_eq!(spec["updateStrategy"]["type"], "OnDelete");
        let selector = json!({"node-role.kubernetes.io/worker": "", KERNEL_LABEL: kernel});
        assert_eq!(pod["spec"]["nodeSelector"], selector);
        assert!(pod["spec"]["containers"][0]["image"].as_str().unwrap().ends_with(kernel));
    }
    assert_eq!(api.list("DaemonSet simple-kmod/").await.len(), 2);
    assert_eq!(api.list("BuildConfig simple-kmod/").await, [Value::Null; 0]);
    site.node_has_states("worker-1", NAME, &["simple-kmod-0000"]).await;
    let state = [("specialresource", NAME), ("state", "templates/1000-driver-container.yaml")];
    measures(site, "sro_states_completed_info", &state, 0).await;

    // The image for one kernel can be pulled, and that for the other cannot.
    let running = pod_status(json!({"running": {}}));
    api.set_status(&add_pod(site, &drivers[1], "worker-1").await, running.clone()).await;
    api.set_status(&sets[1], available(&drivers[1], 1)).await;
    let pod = add_pod(site, &drivers[0], "worker-0").await;
    api.set_status(&pod, pod_status(json!({"waiting": {"reason": "ImagePullBackOff"}}))).await;
    let config = format!("BuildConfig {NAME}/{NAME}-driver-build-{}", KERNELS[0].1);
    api.appears(&config).await;
    site.working_on(NAME, "0000-buildconfig.yaml").await;
    let config = &owned(site, &resource, &[config]).await[0];
    assert_eq!(config["spec"]["nodeSelector"][KERNEL_LABEL], KERNELS[0].0);
    let arguments = json!([
        {"name": "IMAGE", "value": shift.toolkit},
        {"name": "KMODVER", "value": "SRO"},
        {"name": "KVER", "value": KERNELS[0].0},
    ]);
    assert_eq!(config["spec"]["strategy"]["dockerStrategy"]["buildArgs"], arguments);
    let recipe = config["spec"]["source"]["dockerfile"].as_str().unwrap();
    assert!(recipe.contains("git clone -b master "), "{recipe}");

    complete_build(site, config).await;
    site.working_on(NAME, "1000-driver-container.yaml").await;
    api.set_status(&pod, running).await;
    api.set_status(&sets[0], available(&drivers[0], 1)).await;
    site.ready(NAME).await;
    let configs = api.list("BuildConfig simple-kmod/").await;
    assert_eq!(configs.iter().map(uid).collect::<Vec<_>>(), [uid(config)]);
    for node in ["worker-0", "worker-1"] {
        site.node_has_states(node, NAME, &["simple-kmod-0000", "simple-kmod-1000"]).await;
    }
    site.node_has_states("master", "", &[]).await;
    let verdict =
        site.mesh.chart_cli(["preflight", "--kernel", KERNELS[1].0, NAME]).succeeds().await;
    assert!(verdict.contains("paired BuildConfigs"), "{verdict}");
    measures(site, "sro_states_completed_info", &state, 1).await;
    let set = [("kind", "DaemonSet"), ("name", name_of(&drivers[0])), ("namespace", NAME)];
    measures(site, "sro_kind_completed_info", &set, 1).await;
    let used = [&set[..], &[("cr", NAME), ("nodes", "worker-0")]].concat();
    measures(site, "sro_used_nodes", &used, 1).await;
    // The three of the corpus, and two dependencies.
    measures(site, "sro_managed_resources_total", &[], 5).await;
}

async fn roll_out(site: &Site, deployment: &Value) {
    let (name, spec) = (name_of(deployment), &deployment["spec"]);
    let labels = &spec["template"]["metadata"]["labels"];
    let set = json!({
        "metadata": {"labels": labels, "ownerReferences": owner(deployment)},
        "spec": {"replicas": 1, "selector": spec["selector"], "template": spec["template"]},
    });
    let mut status =
        json!({"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    site.api.create(&format!("ReplicaSet ping-pong/{name}"), set).await;
    site.api.set_status(&format!("ReplicaSet ping-pong/{name}"), status.clone()).await;
    status["updatedReplicas"] = 1.into();
    site.api.set_status(&format!("Deployment ping-pong/{name}"), status).await;
}

/// Over HTTP with a password, as is the stand-in for cert-manager that brings its kinds.
pub async fn ping_pong_follows_its_dependency_state_by_state(shift: &OpenShift) {
    const NAME: &str = "ping-pong";
    let (site, api) = (&shift.site, &shift.site.api);
    let (archive, mut manifest) = shift.package(NAME, "0.0.1").await;
    let kinds = ["Issuer", "Certificate"].map(|kind| stand_in(kind, "Namespaced")).join("\n---\n");
    let kinds = format!("{{{{ if .Values.installCRDs }}}}\n{kinds}\n{{{{ end }}}}");
    let files = [("templates/crds.yaml", &*kinds), ("templates/map.yaml", &config_map("manager"))];
    let spec = &mut manifest["spec"];
    spec["chart"] = site.repository.publish_archive(NAME, "0.0.1", archive);
    spec["dependencies"][0]["chart"] = site.repository.publish("cert-manager", "1.5.0", &files);
    let resource = site.create(NAME, spec.clone()).await;

    let named = |kind: &str, name: &str| format!("{kind} {NAME}/{NAME}-{name}");
    api.appears(&named("Deployment", "server")).await;
    site.working_on(NAME, "0004_server.yaml").await;
    let child = site.ready("cert-manager").await;
    assert_eq!(child["spec"]["namespace"], "cert-manager");
    assert_eq!(child["spec"]["chart"]["repository"]["password"], Value::Null);
    let mut objects = owned(site, &child, &["ConfigMap cert-manager/manager"]).await;
    let early = [
        named("Secret", "ca-key-pair"),
        named("Issuer", "ca-issuer"),
        named("Certificate", "server-cert"),
        named("Certificate", "client-cert"),
        named("Service", "service"),
        named("Deployment", "server"),
    ];
    objects.extend(owned(site, &resource, &early).await);
    assert_eq!(objects[1]["metadata"]["labels"]["helm.sh/chart"], "ping-pong-0.0.1");
    let states = ["0001", "0002", "0003", "0004", "0005"].map(|it| format!("{NAME}-{it}"));
    let states = states.each_ref().map(String::as_str);
    site.node_has_states("worker-0", NAME, &states[..3]).await;
    api.lacks(&named("Deployment", "client")).await;

    roll_out(site, &objects[6]).await;
    api.appears(&named("Deployment", "client")).await;
    site.working_on(NAME, "0005_client.yaml").await;
    objects.extend(owned(site, &resource, &[named("Deployment", "client")]).await);
    assert_in_order(&objects);
    let client = &objects[7]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(client["args"][1], "-ca-file=/etc/pingpong/certs/ca.crt");

    roll_out(site, &objects[7]).await;
    site.ready(NAME).await;
    site.node_has_states("worker-0", NAME, &states).await;
}

/// From the registry, with a stand-in for its dependency in the chart directory.
pub async fn fpga_operator_has_no_states(shift: &OpenShift) {
    const NAME: &str = "fpga-operator";
    let (site, (_, mut manifest)) = (&shift.site, shift.package(NAME, "2.0.1").await);
    let url = format!("oci://{}/charts", shift.registry.port);
    let push = shift.helm("push --plain-http").arg(site.path("fpga-operator-2.0.1.tgz"));
    push.arg(&url).succeeds().await;
    let (folder, (index, file)) = (site.path("charts/xilinx"), index("fpga-xrt-driver", "4.7.11"));
    let files = [("templates/0000-driver.yaml", &*config_map("driver"))];
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("index.yaml"), index).unwrap();
    fs::write(folder.join(file), package("fpga-xrt-driver", "4.7.11", &files)).unwrap();
    let spec = &mut manifest["spec"];
    spec["chart"]["repository"]["url"] = url.into();
    spec["dependencies"][0]["chart"]["repository"]["url"] =
        format!("file://{}/", folder.display()).into();
    let resource = site.create(NAME, spec.clone()).await;

    site.ready(NAME).await;
    let child = site.ready("fpga-xrt-driver").await;
    let driver = owned(site, &child, &["ConfigMap fpga-xrt-driver/driver"]).await;
    let objects = [
        "ServiceAccount inaccel-fpga-operator/fpga-operator",
        "Secret inaccel-fpga-operator/fpga-operator-license",
        "ClusterRole fpga-operator",
        "ClusterRoleBinding fpga-operator",
        "Role inaccel-fpga-operator/fpga-operator",
        "RoleBinding inaccel-fpga-operator/fpga-operator",
        "DaemonSet inaccel-fpga-operator/fpga-operator",
        "CSIDriver inaccel",
    ];
    let found = owned(site, &resource, &objects).await;
    assert_in_order(driver.iter().chain(&found));
    let pod = &found[6]["spec"]["template"]["spec"];
    assert_eq!(pod["nodeSelector"], json!({FPGA: "true"}));
    assert_eq!(pod["containers"][0]["image"], "inaccel/coral:2.0");
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "LOG_LEVEL", "value": "info"}));
    assert_eq!(found[6]["spec"]["updateStrategy"]["type"], "RollingUpdate");
    site.node_has_states("worker-0", NAME, &[]).await;
}

/// From a ConfigMap.
pub async fn the_module_builds_for_each_watched_version(shift: &OpenShift) {
    const NAME: &str = "acm-simple-kmod";
    const MODULE: &str = "SpecialResourceModule acm-simple-kmod";
    let (site, api) = (&shift.site, &shift.site.api);
    let (archive, manifest) = shift.package(NAME, "0.0.1").await;
    shift.publish_in_cluster(&manifest["spec"]["chart"], &archive).await;
    let (mut graph, mut versions) = (Vec::new(), Vec::new());
    for (version, kernel) in [("4.10.1", KERNELS[1].0), ("4.10.2", KERNELS[0].0)] {
        let (release, toolkit) = shift.registry.push_release(version, kernel).await;
        graph.push(json!({"version": version, "payload": release}));
        versions.push((version, kernel, toolkit));
    }
    site.repository.put("/graph", json!({"nodes": graph, "edges": []}).to_string());
    let runs = |version: &str| json!({"metadata": {"labels": {"openshiftVersion": version}}});
    api.create("ManagedCluster spoke1", runs("4.10.1")).await;
    api.create("ManagedCluster unwatched", runs("4.10.2")).await;
    let module = api.create(MODULE, manifest).await;

    let policy = format!("Policy {NAME}/policy-{NAME}-ds");
    let placement = [
        format!("PlacementBinding {NAME}/{NAME}-binding"),
        format!("PlacementRule {NAME}/{NAME}-placement"),
    ];
    for (index, (version, kernel, toolkit)) in versions.into_iter().enumerate() {
        api.patch("ManagedCluster spoke1", runs(version)).await;
        let config = format!("BuildConfig {NAME}/{NAME}-{}", kernel.replace(['.', '_'], "-"));
        let built = api.appears(&config).await;
        assert_eq!(built["spec"]["strategy"]["dockerStrategy"]["buildArgs"][0]["value"], toolkit);
        assert!(!json!(api.find(&policy).await).to_string().contains(kernel));
        assert_ne!(api.get(MODULE).await["status"]["versions"][&toolkit]["complete"], true);

        complete_build(site, &built).await;
        let is_done = |it: &Value| it["status"]["versions"][&toolkit]["complete"] == true;
        let done = api.until(MODULE, version, is_done).await;
        assert_eq!(done["status"]["versions"].as_object().unwrap().len(), 1);
        let objects = owned(site, &module, &[&config, &policy]).await;
        assert!(objects[1]["spec"].to_string().contains(kernel));
        for last in owned(site, &module, &placement).await.iter().filter(|_| index == 0) {
            assert_in_order(objects.iter().chain([last]));
        }
    }
}
