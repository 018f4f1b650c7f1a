//! `plan`, and the timeline of `describe host`.

use rackwright_proto::inventory::v1::{
    ApplyHostRequest, Bmc, Host, HostSpec, HostState, HostStatus, Image,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use serde_json::{Value, json};

use super::{assert_mentions, available, provisioned, unmanaged, words};
use crate::support::{Lab, Mesh, Part, Run, eventually, rackwright};

const SECRET: &str = "---
apiVersion: v1
kind: Secret
metadata: {name: bmc}
stringData: {password: hunter2}
";

fn plan(mesh: &Mesh, manifests: &str) -> Run {
    mesh.cli(words("plan --exit-code -f -")).stdin(manifests)
}

/// The exit code and the plan.
async fn plan_json(mesh: &Mesh, manifests: &str) -> (i32, Value) {
    let output = plan(mesh, manifests).args(["-o", "json"]).output().await;
    (output.code.unwrap(), serde_json::from_str(&output.stdout).unwrap_or(json!(output.stderr)))
}

fn rollout(spec: &str) -> String {
    format!(
        "---\napiVersion: rackwright.io/v1alpha1\nkind: Rollout\nmetadata: {{name: spring}}\n\
         spec: {{{spec}}}\n"
    )
}

/// Running hosts, each with a node, in two racks of which each may lose one node.
async fn two_racks(hosts: usize) -> (Lab, Mesh) {
    let (lab, mesh) = (Lab::start(hosts).await, Mesh::builder().tls().start().await);
    let mut manifests = String::from(
        "---\napiVersion: rackwright.io/v1alpha1\nkind: MaintenancePolicy\nmetadata: {name: racks}\n\
         spec: {maxUnavailable: 100%, topology: [{label: rack, maxUnavailable: 1}]}\n",
    );
    for (index, server) in lab.rack.hosts().iter().enumerate() {
        let link = format!("  annotations: {{rackwright.io/node: n{index}}}\nspec:\n");
        manifests += &server.manifests().replace("spec:\n", &link);
        manifests += &format!(
            "  externallyProvisioned: true\n---\napiVersion: v1\nkind: Node\n\
             metadata: {{name: n{index}, labels: {{rack: r{}}}}}\n",
            index % 2
        );
    }
    mesh.apply(&manifests).await;
    for server in lab.rack.hosts() {
        let is_up =
            |it: &HostStatus| it.state() == HostState::ExternallyProvisioned && it.powered_on;
        mesh.wait_for(&server.name(), is_up).await;
    }
    (lab, mesh)
}

#[tokio::test]
async fn a_mistake_is_never_taken_for_a_plan() {
    for line in [
        "plan --exit-code",
        "plan -f - --exitcode",
        "pln --exit-code",
        "plan --exit-code -f no/such",
    ] {
        rackwright(words(line)).exits_with(1).await;
    }
    let typo = unmanaged("n1") + "  onlne: true\n";
    let invalid = rackwright(words("plan --exit-code -f -")).stdin(&*typo).exits_with(3).await;
    assert_mentions(&invalid.stderr, &["spec.onlne"]);
    rackwright(words("plan -f -")).stdin(typo).fails().await;
}

#[tokio::test]
async fn without_the_rollout_service_secrets_are_planned_and_hosts_described() {
    let mesh = Mesh::builder().separate().start().await;
    let created = plan(&mesh, SECRET).exits_with(2).await.stdout;
    assert_mentions(&created, &["created", "secret/bmc"]);
    assert!(!created.contains("hunter2"));
    assert_eq!(mesh.cli(words("get secrets")).succeeds().await, "");
    mesh.apply(&(unmanaged("n1") + SECRET)).await;
    assert_mentions(&plan(&mesh, SECRET).succeeds().await, &["unchanged", "Nothing to do"]);

    let refused = plan(&mesh, &unmanaged("n1")).exits_with(1).await;
    assert_eq!(refused.stdout, "");
    assert_mentions(&refused.stderr, &["rollout service"]);

    mesh.wait_for_state("n1", HostState::Unmanaged).await;
    let described = mesh.cli(words("describe host n1")).exits_with(0).await;
    assert_mentions(&described.stdout, &["unmanaged"]);
    assert_mentions(&described.stderr, &["no timeline"]);
}

#[tokio::test]
async fn a_new_image_is_a_wipe_and_the_plan_does_none_of_it() {
    let (lab, mesh) = provisioned().await;
    let same = lab.manifests_with_image();
    eventually("a settled host", async || (plan_json(&mesh, &same).await.0 == 0).then_some(()))
        .await;
    let before = mesh.host("host-0").await.unwrap().spec;

    let other = same.replace("os.raw", "other.raw?token=hunter2");
    let text = plan(&mesh, &other).exits_with(4).await.stdout;
    assert_mentions(&text, &["~ image.url", "other.raw", "DISKS WOULD BE WIPED ON 1 HOST"]);
    assert!(text.trim_end().ends_with("host-0") && !text.contains("hunter2"), "{text}");
    let (_, json) = plan_json(&mesh, &other).await;
    assert_eq!((&json["summary"]["wipes"], &json["hosts"][0]["wipes"]), (&json!(1), &json!(true)));

    let pause = "  annotations: {baremetalhost.metal3.io/paused: ''}\nspec:\n";
    let paused = plan(&mesh, &other.replace("spec:\n", pause)).exits_with(4).await.stdout;
    assert_mentions(&paused, &["it is paused"]);

    let off =
        plan(&mesh, &same.replace("online: true", "online: false")).exits_with(2).await.stdout;
    assert_mentions(&off, &["~ online: true -> false", "> shut down", "no disk wiped"]);

    let other_mac = other.replace(&lab.rack.host(0).mac(), "02:00:00:00:00:bb");
    let unknown = plan(&mesh, &other_mac).exits_with(4).await.stdout;
    assert_mentions(&unknown, &["REFUSED", "spec.bootMACAddress", "could not be previewed"]);

    assert_eq!(mesh.host("host-0").await.unwrap().spec, before);
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
}

#[tokio::test]
async fn a_host_from_kubernetes_is_previewed_whatever_status_its_manifest_claims() {
    let (lab, mesh) = (Lab::start(1).await, Mesh::builder().start().await);
    let server = lab.rack.host(0);
    let metadata = Metadata {
        name: server.name(),
        uid: "from-the-cluster".into(),
        origin: Origin::Kubernetes.into(),
        ..Metadata::default()
    };
    let bmc = Bmc {
        address: server.bmc_address(),
        credentials_name: "host-0-bmc".into(),
        ..Bmc::default()
    };
    let image = Some(Image {
        url: lab.image_url(),
        checksum: lab.image.sha256.clone(),
        ..Image::default()
    });
    let spec = HostSpec {
        bmc: Some(bmc),
        online: true,
        boot_mac_address: server.mac(),
        image: image.clone(),
        ..HostSpec::default()
    };
    let state = HostState::Provisioned.into();
    let status = HostStatus { state, image, powered_on: true, ..HostStatus::default() };
    let host = Some(Host { metadata: Some(metadata), spec: Some(spec), status: Some(status) });
    mesh.hosts().apply_host(ApplyHostRequest { host, validate_only: false }).await.unwrap();

    let same = lab.manifests_with_image();
    let (_, json) = plan_json(&mesh, &same).await;
    assert_eq!((&json["objects"][1]["effect"], &json["hosts"]), (&json!("unchanged"), &json!([])));

    let other = same.replace("os.raw", "other.raw");
    let claim = format!(
        "status: {{errorCount: 0, errorMessage: '', operationalStatus: OK, poweredOn: true, \
         lastUpdated: '2100-01-01T00:00:00Z', \
         provisioning: {{ID: x, state: provisioned, image: {{url: '{}'}}}}}}\n",
        lab.files.url("other.raw")
    );
    for manifests in [other.clone(), other + &claim] {
        let text = plan(&mesh, &manifests).exits_with(4).await.stdout;
        assert_mentions(&text, &["apply it with kubectl", "write the image", "DATA LOSS"]);
    }
}

#[tokio::test]
async fn a_rollout_is_planned_in_waves_and_rounds_and_bad_ones_are_blocked() {
    let (lab, mesh) = two_racks(5).await;
    let good = rollout(&format!(
        "selector: {{}}, biosSettings: {{SysProfile: Performance}}, strategy: {{waveSize: 4}}, \
         firmware: [{{model: RW-1000, updates: [{{component: bios, url: '{}', version: 2.0.0}}]}}]",
        lab.files.url("bios.bin")
    ));
    let json = eventually("every host to be read and linked", async || {
        let (code, json) = plan_json(&mesh, &good).await;
        let hosts = json["hosts"].as_array()?;
        (code == 2 && hosts.iter().filter(|it| it["node"].is_string()).count() == 5).then_some(json)
    })
    .await;
    let summary = &json["summary"];
    assert_eq!([&summary["changed"], &summary["reboots"], &summary["wipes"]], [5, 5, 0], "{json}");
    assert_eq!((&summary["rounds"], &summary["duration"]), (&json!(3), &Value::Null), "{json}");
    let hosts = json["hosts"].as_array().unwrap();
    let places = hosts.iter().map(|it| [&it["wave"], &it["round"]]);
    assert_eq!(Vec::from_iter(places), [[1, 1], [2, 2], [2, 2], [2, 3], [2, 3]], "{json}");
    let text = plan(&mesh, &good).exits_with(2).await.stdout;
    assert_mentions(
        &text,
        &["5 hosts", "1.0.0 -> 2.0.0", "SysProfile", "spring 2", "no similar window"],
    );

    let by_hand = "---\napiVersion: rackwright.io/v1alpha1\nkind: MaintenancePolicy\n\
                   metadata: {name: racks}\nspec: {approval: Manual}\n";
    for (manifests, cause) in [
        (good.clone() + by_hand, "approv"),
        (good.replace("RW-1000", "RW-9"), "RW-9"),
        (good.replace("SysProfile", "NoSuch"), "NoSuch"),
        (rollout("reboot: true, selector: {matchLabels: {rack: none}}"), "select"),
    ] {
        assert_mentions(&plan(&mesh, &manifests).exits_with(3).await.stdout, &[cause]);
    }
    assert_eq!(mesh.cli(words("get rollouts")).succeeds().await, "");
    assert_eq!(mesh.cli(words("get claims")).succeeds().await, "");
    assert!(lab.rack.hosts().iter().all(|server| server.counts().bios_patches == 0));
}

#[tokio::test]
async fn available_hosts_restart_in_waves_without_windows() {
    let (_lab, mesh) = available(2).await;
    let good = rollout("firmware: [{model: RW-1000, biosSettings: {SysProfile: Performance}}]");
    let text = eventually("both hosts to be read", async || {
        Some(plan(&mesh, &good).output().await.stdout).filter(|it| it.contains("2 hosts to change"))
    })
    .await;
    let text = words(&text).join(" ");
    assert_mentions(&text, &["0 drains, 2 reboots", "- spring 1 host-", "- spring 2 host-"]);

    let misspelt = plan(&mesh, &good.replace("RW-1000", "RW-9")).exits_with(3).await.stdout;
    assert!(!misspelt.contains("as wanted"), "{misspelt}");
}

#[tokio::test]
async fn a_policy_outside_any_rollout_gets_its_windows_and_a_duration_from_the_history() {
    let mesh = Mesh::builder().flags(Part::Network, ["--sriov-namespace", "nics"]).start().await;
    let object = |kind, name: &str, rest| {
        format!(
            "---\napiVersion: sriovnetwork.openshift.io/v1\nkind: {kind}\n\
             metadata: {{name: {name}, namespace: nics}}\n{rest}\n"
        )
    };
    let nics = "status: {syncStatus: Succeeded, interfaces: [{name: ens1f0, vendor: '8086', \
                pciAddress: '0000:3b:00.0', deviceID: 158b, totalvfs: 64, numVfs: 4, mtu: 1500}]}";
    let node = |name| {
        format!("---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\n")
            + &object("SriovNetworkNodeState", name, nics)
    };
    mesh.apply(&(node("w1") + &node("w2") + &object("SriovOperatorConfig", "default", "spec: {}")))
        .await;
    let spec =
        "spec: {resourceName: fast, nodeSelector: {}, numVfs: 8, nicSelector: {pfNames: [ens1f0]}}";
    let policy = object("SriovNetworkNodePolicy", "fast", spec);
    let json = eventually("both nodes", async || {
        Some(plan_json(&mesh, &policy).await.1).filter(|json| json["summary"]["changed"] == 2)
    })
    .await;
    let hosts = json["hosts"].as_array().unwrap().iter();
    let order = hosts.map(|it| json!([it["node"], it["round"], it["rollout"]]));
    assert_eq!(Vec::from_iter(order), [json!(["w1", 1, ""]), json!(["w2", 2, ""])], "{json}");
    assert_eq!(json["summary"]["duration"], Value::Null);

    mesh.cli(words("claim w1 -- true")).succeeds().await;
    eventually("a duration", async || {
        let text = plan(&mesh, &policy).output().await.stdout;
        text.contains("for 2 rounds, going by 1 recorded window").then_some(())
    })
    .await;
    assert_eq!(mesh.cli(words("get nodepolicies")).succeeds().await, "");
}

#[tokio::test]
async fn one_timeline_spans_the_services_and_tells_why_a_host_waits() {
    let (_lab, mesh) = two_racks(1).await;
    let describe = async || mesh.cli(words("describe host host-0")).succeeds().await;
    eventually("its node", async || describe().await.contains("Node:  ").then_some(())).await;
    mesh.cli(words("claim n0 --owner first --reason kernel -- true")).succeeds().await;

    let settings = "---\napiVersion: rackwright.io/v1alpha1\nkind: MaintenancePolicy\n\
                    metadata: {name: racks}\nspec: {approval: Manual}\n";
    mesh.apply(settings).await;
    let _second = mesh.cli(words("claim n0 --owner second -- true")).spawn();
    let sheet = eventually("a wait for approval", async || {
        Some(describe().await)
            .filter(|sheet| sheet.contains("second: ") && sheet.contains("approv"))
    })
    .await;
    let (timeline, waiting) =
        sheet.split_once("Timeline:").unwrap().1.split_once("Waiting:").unwrap();
    assert_mentions(
        timeline,
        &["inventory", "Registered", "maintenance", "Granted", "first: kernel"],
    );
    assert_mentions(waiting, &["Queued", "the claim of second", "approv"]);
    assert!(!sheet.contains("No answer") && !sheet.contains("Events:"), "{sheet}");
}
