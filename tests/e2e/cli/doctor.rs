//! `doctor`, and the address of each service.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rackwright_mesh::Role;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_mentions, unmanaged, words};
use crate::support::{Cluster, Lab, Mesh, Port, PostgresServer, Process, Run, corpus, rackwright};

struct Findings(Vec<Value>);

impl Findings {
    async fn of(doctor: Run, exit_code: i32) -> Self {
        let printed = doctor.args(["-o", "json"]).exits_with(exit_code).await.stdout;
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(report["healthy"], exit_code == 0);
        Self(report["findings"].as_array().unwrap().clone())
    }

    /// Some finding has this verdict, and all of these words.
    #[track_caller]
    fn has(&self, verdict: &str, words: &[&str]) -> &Self {
        let fits = |it: &Value| words.iter().all(|word| it.to_string().contains(word));
        let found = self.0.iter().any(|it| it["verdict"] == verdict && fits(it));
        assert!(found, "no {verdict} with {words:?} in {:#}", json!(self.0));
        self
    }
}

fn doctor(area: &str) -> Run {
    rackwright(["doctor", "--only", area])
}

#[tokio::test]
async fn with_nothing_given_it_makes_nothing_and_says_what_it_skipped() {
    let directory = TempDir::new().unwrap();
    let bare = rackwright(["doctor", "--data-dir"]).arg(directory.path().join("data"));
    let text = bare.env("PATH", directory.path()).succeeds().await;
    let asked_for = ["--tls-dir", "--database-url", "--server", "--kubeconfig", "--boot-image"];
    assert_mentions(&text, &asked_for);
    assert_mentions(
        &text,
        &["--bmc", "install qemu-utils", "0 ok, 2 warnings, 0 failed, 6 skipped"],
    );
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[tokio::test]
async fn a_running_installation_is_healthy_until_it_is_broken() {
    let (lab, mesh) = tokio::join!(Lab::start(2), Mesh::builder().tls().start());
    lab.rack.host(1).set_password("changed-behind-its-back");
    let stale = lab.rack.host(1).manifests();
    lab.rack.host(1).set_password("and-once-more");
    mesh.apply(&(lab.rack.host(0).manifests() + &stale + &unmanaged("bare"))).await;
    mesh.cli(words("wait host host-0 --for=state=available --timeout 2m")).succeeds().await;
    mesh.wait_for("host-1", |status| status.error_count > 0).await;

    let all = mesh.cli(words("doctor --host host-0,bare --boot-image")).arg(lab.boot_image());
    let healthy = Findings::of(all, 0).await;
    for service in Role::SERVICES {
        healthy.has("ok", &[&format!("{service} at 127.0.0.1"), "answers"]);
    }
    healthy
        .has("ok", &["the role admin"])
        .has("ok", &["inventory", "all readable"])
        .has("ok", &["helm", "v4."])
        .has("ok", &["qemu-img version"])
        .has("ok", &["boots x86_64"])
        .has("ok", &["host-0", "its BMC answers"])
        .has("skipped", &["bare", "no BMC"]);

    let (scratch, dead) = (TempDir::new().unwrap(), Port::reserve());
    let [key, helm] = ["key", "helm"].map(|name| scratch.path().join(name));
    fs::write(&key, "ab".repeat(32)).unwrap();
    fs::write(&helm, "#!/bin/sh\necho v3.19.0\n").unwrap();
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).unwrap();
    let [admin, viewer, gateway] =
        [Role::Admin, Role::Viewer, Role::Gateway].map(|role| mesh.tls_dir(role));
    fs::create_dir(&gateway).unwrap();
    for file in ["ca.crt", "tls.crt", "tls.key"] {
        fs::copy(viewer.join(file), gateway.join(file)).unwrap();
    }
    fs::copy(admin.join("tls.key"), viewer.join("tls.key")).unwrap();
    let broken = mesh
        .cli(words("doctor --host host-1,nobody"))
        .env("RACKWRIGHT_STORE_KEY_FILE", &key)
        .env("RACKWRIGHT_HELM", &helm)
        .env("RACKWRIGHT_BOOT_IMAGE", scratch.path())
        .env("RACKWRIGHT_CHART_SERVER", format!("{},{dead}", mesh.address(Role::Chart)));
    Findings::of(broken, 1)
        .await
        .has("failed", &["pki/viewer", "key", "pki renew"])
        .has("failed", &["pki/gateway", "for the role viewer"])
        .has("failed", &["inventory", "no key in"])
        .has("ok", &["chart at"])
        .has("failed", &[&format!("chart at {dead}"), "--chart-server"])
        .has("failed", &["helm", "Helm 4"])
        .has("failed", &["boot image", "cmdline"])
        .has("failed", &["host-1", "401"])
        .has("failed", &["nobody", "not found"]);
}

#[tokio::test]
async fn a_bmc_is_only_read_and_no_password_is_shown() {
    let lab = Lab::start(1).await;
    let server = lab.rack.host(0);
    let with = |password: &str| {
        let doctor = doctor("bmc").args(["--bmc", &server.bmc_address(), "-u", &server.username()]);
        doctor.env("RACKWRIGHT_BMC_PASSWORD", password)
    };
    Findings::of(with(&server.password()), 0).await.has("ok", &["the power is Off"]);
    let status = server.status();
    assert_eq!((status.open_sessions, status.counts.boots), (0, 0));
    let refusal = with("not-the-one").exits_with(1).await.stdout;
    assert!(refusal.contains("check the account") && !refusal.contains("not-the-one"), "{refusal}");
}

#[tokio::test]
async fn a_database_shows_its_replicas_and_who_leads() {
    let (mut database, directory) = (PostgresServer::start().await, TempDir::new().unwrap());
    fs::write(directory.path().join("store.key"), "ab".repeat(32)).unwrap();
    let url = database.url().replace('@', ":hush@");
    let at_database = |run: Run| {
        run.env("RACKWRIGHT_DATABASE_URL", &url).env("RACKWRIGHT_DATA_DIR", directory.path())
    };
    let check = async |exit_code| Findings::of(at_database(doctor("stores")), exit_code).await;
    check(0).await.has("warning", &["has no store"]);

    let ports = [Port::reserve(), Port::reserve()];
    let replica = async |port: &Port| {
        let serve = format!("serve maintenance --insecure --replica-lease 1m --listen {port}");
        Process::launch(at_database(rackwright(words(&serve)))).await
    };
    let (mut leader, mut standby) = (replica(&ports[0]).await, replica(&ports[1]).await);
    check(0)
        .await
        .has("ok", &["replicas of maintenance", "2 live", &format!("{} leads", ports[0])]);
    standby.terminate().await;
    leader.terminate().await;
    check(1).await.has("failed", &["none is live"]);

    database.stop();
    let lost = check(1).await;
    lost.has("failed", &["check that PostgreSQL runs"]);
    assert!(!json!(lost.0).to_string().contains("hush"));
}

fn doctor_of(cluster: &Cluster) -> Run {
    doctor("cluster").arg("--kubeconfig").arg(cluster.kubeconfig("admin"))
}

#[tokio::test]
async fn a_cluster_shows_missing_and_foreign_crds_and_a_rival() {
    let cluster = Cluster::start().await;
    let crds = rackwright_manifests::crds();
    let named = |name: &str| json!(crds.iter().find(|it| it.spec.names.kind == name).unwrap());
    let (mut host, mut image) = (named("BareMetalHost"), named("DataImage"));
    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    host.pointer_mut(status).unwrap().as_object_mut().unwrap().remove("lastUpdated").unwrap();
    image["spec"]["versions"][0]["name"] = json!("v9");
    let labels = json!({"app": "bmo"});
    let container = json!({"name": "a", "image": "registry.example/baremetal-operator:v1"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let rival = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "bmo"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    let objects = [host, image, named("NodeMaintenance"), rival].map(|it| it.to_string());
    cluster.kubectl("create -f -").stdin(objects.concat()).succeeds().await;
    cluster.crds_are_established().await;

    Findings::of(doctor_of(&cluster).arg("--ignore-charts"), 1)
        .await
        .has("ok", &["maintenance.nvidia.com"])
        .has("skipped", &["sro.openshift.io"])
        .has("failed", &["no CRD for", "MaintenanceWindow"])
        .has("failed", &["baremetalhosts.metal3.io", ".status.lastUpdated"])
        .has("failed", &["dataimages.metal3.io", "does not serve v1alpha1"])
        .has("failed", &["kubectl -n default scale deployment bmo"]);
    Findings::of(doctor_of(&cluster).arg("--shared-fleet"), 1).await.has("ok", &["default/bmo"]);
    cluster.kubectl("scale deployment bmo --replicas=0").succeeds().await;
    Findings::of(doctor_of(&cluster), 1).await.has("ok", &["other operators"]);
    let nobody = doctor("cluster").arg("--kubeconfig").arg(cluster.kubeconfig("gateway"));
    Findings::of(nobody, 0).await.has("skipped", &["metal3.io", "may not read"]);
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_upstream_crds_are_healthy() {
    let cluster = Cluster::start().await;
    for group in ["metal3", "sriov", "special-resources", "machines"] {
        cluster.kubectl("create -f").arg(corpus(group).join("crds")).succeeds().await;
    }
    cluster.crds_are_established().await;
    let findings = Findings::of(doctor_of(&cluster), 1).await;
    for group in ["metal3.io", "sriovnetwork.openshift.io", "sro.openshift.io", "cluster.x-k8s.io"]
    {
        findings.has("ok", &[group]);
    }
}

#[tokio::test]
async fn one_command_reaches_each_service_at_its_own_address() {
    let (mesh, dead) = (Mesh::builder().separate().start().await, Port::reserve());
    let cli = |line: &str| {
        let run = rackwright(words(line)).arg("--insecure");
        run.env("RACKWRIGHT_SERVER", mesh.address(Role::Inventory))
            .env("RACKWRIGHT_MAINTENANCE_SERVER", mesh.address(Role::Maintenance))
            .env("RACKWRIGHT_FIRMWARE_SERVER", mesh.address(Role::Firmware))
    };
    let policy = "---\n{apiVersion: rackwright.io/v1alpha1, kind: MaintenancePolicy, \
                  metadata: {name: calm}, spec: {}}\n";
    cli("apply -f -").stdin(unmanaged("bare") + policy).succeeds().await;
    assert_mentions(&cli("get hosts,policies -o name").succeeds().await, &["bare", "calm"]);
    let wrong = cli(&format!("get policies --maintenance-server {dead}")).fails().await;
    assert_mentions(&wrong, &[&dead.to_string(), "--maintenance-server"]);
    // What is typed outweighs the variables.
    let typed = cli(&format!("get policies --server {}", mesh.address(Role::Inventory)));
    assert_mentions(&typed.fails().await, &["another service listens there"]);

    Findings::of(cli("doctor --only services"), 0)
        .await
        .has("ok", &["maintenance at"])
        .has("skipped", &["give --image-server"]);
}
