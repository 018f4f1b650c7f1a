//! The maintenance commands, with no Kubernetes: direct nodes and simulated hosts.

use std::fs;
use std::path::Path;

use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::maintenance::v1::{
    ApplyNodeRequest, GetLimitRequest, Node, NodeSpec, Readiness,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Lab, Mesh, Part, Process, Run, eventually, rackwright};

const LIMIT: &str = "---
apiVersion: repairman.k8s.io/v1
kind: MaintenanceLimit
metadata: {name: node}
spec: {limit: 50}
";

fn policy(spec: &str) -> String {
    format!(
        "---
apiVersion: rackwright.io/v1alpha1
kind: MaintenancePolicy
metadata: {{name: all}}
spec: {spec}
"
    )
}

/// The services, with the nodes n1 and n2.
async fn two_nodes() -> Mesh {
    let mesh = Mesh::builder().tls().start().await;
    for name in ["n1", "n2"] {
        let origin = Origin::Direct.into();
        let node = Node {
            metadata: Some(Metadata { name: name.into(), origin, ..Metadata::default() }),
            spec: Some(NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() }),
        };
        let request = ApplyNodeRequest { node: Some(node), validate_only: false };
        mesh.nodes().apply_node(request).await.unwrap();
    }
    mesh
}

fn cli(mesh: &Mesh, line: &str) -> Run {
    mesh.maintenance_cli(line.split(' ')).env("USER", "ops")
}

async fn items(mesh: &Mesh, kind: &str) -> Vec<Value> {
    cli(mesh, &format!("get {kind} -o json")).json().await["items"].as_array().unwrap().clone()
}

/// A claim at work, and the process that its command has started.
async fn working(mesh: &Mesh, line: &str) -> (Process, Pid) {
    let mut claim = cli(mesh, line).args(["--", "sh", "-c", "echo pid $$; exec sleep 600"]).spawn();
    let id = claim.line_after("pid ").await.parse().unwrap();
    (claim, Pid::from_raw(id).unwrap())
}

fn touching(mesh: &Mesh, line: &str, file: &Path) -> Process {
    cli(mesh, line).args(["--", "touch"]).arg(file).spawn()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[tokio::test]
async fn a_command_runs_in_its_turn_and_the_tables_say_why_it_waits() {
    let (mesh, directory) = (two_nodes().await, TempDir::new().unwrap());
    let file = directory.path().join("ran");
    let (mut first, command) = working(&mesh, "claim n1 --owner first --reason kernel").await;
    let mut second = touching(&mesh, "claim n2", &file);
    assert_mentions(&second.line_after("queued: waiting for").await, &["1 of 1 in use", "n1"]);
    assert!(!file.exists());

    let claims = cli(&mesh, "get claims").succeeds().await;
    assert_mentions(&claims, &["first", "working", "ops/", "queued", "1 of 1 in use"]);
    let windows = cli(&mesh, "get windows -n another").succeeds().await;
    assert_mentions(&windows, &["n1", "waiting for first to stage"]);
    assert_mentions(&cli(&mesh, "describe windows").succeeds().await, &["first", "kernel"]);
    assert_mentions(&cli(&mesh, "describe claims").succeeds().await, &["before reboot"]);
    let window = &items(&mesh, "windows").await[0];
    assert_eq!(window["kind"], "MaintenanceWindow");
    let delete = format!("delete window {}", window["metadata"]["name"].as_str().unwrap());
    assert_mentions(&cli(&mesh, &delete).fails().await, &["rackwright abort"]);
    assert_mentions(&cli(&mesh, "claim n1 --owner first -- true").fails().await, &["already has"]);

    first.signal(Signal::INT);
    assert_eq!(first.exit().await.code(), Some(130));
    assert!(test_kill_process(command).is_err());
    assert!(second.exit().await.success());
    assert!(file.exists());
    assert!(items(&mesh, "claims").await.is_empty());

    let history = cli(&mesh, "history --node n1 -o wide").succeeds().await;
    assert_mentions(&history, &["granted", "kernel", "1 of 1 in use", "first failed: interrupted"]);
    assert!(!history.contains("n2"), "{history}");
}

#[tokio::test]
async fn the_exit_code_tells_how_a_claim_ended() {
    let mesh = two_nodes().await;
    assert_eq!(cli(&mesh, "claim n1 -- echo hello").succeeds().await, "hello\n");
    let failed = cli(&mesh, "claim n1 -- sh -c").arg("exit 7").exits_with(3).await;
    assert_mentions(&failed.stderr, &["exit status: 7"]);
    let missing = cli(&mesh, "claim n1 -- ./no-such-program").exits_with(3).await;
    assert_mentions(&missing.stderr, &["cannot run ./no-such-program"]);
    assert_mentions(&cli(&mesh, "claim n3 -- true").fails().await, &["node n3"]);
    assert_mentions(&cli(&mesh, "claim n1 --reboot").fails().await, &["reboot"]);
    assert_mentions(&cli(&mesh, "claim n1").fails().await, &["--reboot, or a command"]);

    for (order, outcome) in [("abort", "aborted"), ("release", "released")] {
        let (mut claim, command) = working(&mesh, "claim n1").await;
        cli(&mesh, &format!("{order} n1")).exits_with(2).await;
        assert_mentions(&cli(&mesh, &format!("{order} n2 --reason x")).fails().await, &["n2"]);
        cli(&mesh, &format!("{order} n1 --reason stuck")).succeeds().await;
        assert_eq!(claim.exit().await.code(), Some(5));
        assert_mentions(&claim.log(), &[&format!("{outcome} by ops"), "stuck"]);
        assert!(test_kill_process(command).is_err());
    }
    assert!(items(&mesh, "claims").await.is_empty());
}

#[tokio::test]
async fn a_claim_is_renewed_and_its_command_is_stopped_once_it_cannot_be() {
    let mut mesh = two_nodes().await;
    let (mut claim, command) = working(&mesh, "claim n1 --lease 4s").await;
    let expiry = async || items(&mesh, "claims").await[0]["status"]["expireTime"].clone();
    let first = expiry().await;
    eventually("a renewal", async || (expiry().await != first).then_some(())).await;

    mesh.process(Part::Maintenance).kill();
    assert_eq!(claim.exit().await.code(), Some(5));
    assert_mentions(&claim.log(), &["could not be renewed", "could not be deleted"]);
    assert!(test_kill_process(command).is_err());
}

#[tokio::test]
async fn people_approve_deny_and_expedite_claims_on_the_record() {
    let (mesh, directory) = (two_nodes().await, TempDir::new().unwrap());
    mesh.apply(&policy("{maxUnavailable: 2, approval: Manual}")).await;
    let file = |name| directory.path().join(name);
    let mut claims = [("claim n1", "a"), ("claim n1", "b"), ("claim n2", "c")]
        .map(|(line, name)| touching(&mesh, line, &file(name)));
    for claim in &mut claims {
        claim.line_after("waiting for approval").await;
    }

    assert_mentions(&cli(&mesh, "expedite n2 --reason cve --for 2d").fails().await, &["a day"]);
    cli(&mesh, "expedite n2 --reason cve --for 5m").succeeds().await;
    let on_n2 = items(&mesh, "claims").await.pop().unwrap();
    assert_ne!(on_n2["status"]["emergencyUntil"], "");
    let name = on_n2["metadata"]["name"].as_str().unwrap();
    cli(&mesh, &format!("deny claim/{name} --reason busy --actor night-shift")).succeeds().await;
    assert_eq!(cli(&mesh, "approve n1").succeeds().await.matches(" approved\n").count(), 2);

    for (claim, code) in claims.iter_mut().zip([0, 0, 4]) {
        assert_eq!(claim.exit().await.code(), Some(code));
    }
    assert_eq!(["a", "b", "c"].map(|name| file(name).exists()), [true, true, false]);
    assert_mentions(&cli(&mesh, "approve n1").fails().await, &["queued"]);
    let history = cli(&mesh, "history --node n2 -o json").json().await;
    let [expedited, denied] = [0, 1].map(|index| history[index].to_string());
    assert_mentions(&expedited, &["expedited", "cve", r#""actor":"ops"#]);
    assert_mentions(&denied, &["denied", "busy", "night-shift"]);
}

#[tokio::test]
async fn policies_and_limits_are_applied_read_back_and_deleted() {
    let mesh = two_nodes().await;
    let manifests = policy("{maxUnavailable: 50%, paused: true}") + LIMIT;
    let checked = rackwright(["check", "-f", "-"]).stdin(&*manifests).succeeds().await;
    assert_eq!(checked.matches(" valid\n").count(), 2, "{checked}");
    let applied = cli(&mesh, "apply -n another -f -").stdin(&*manifests).succeeds().await;
    assert_eq!(applied.matches(" created\n").count(), 2, "{applied}");
    cli(&mesh, "wait policy all --for=state=closed").succeeds().await;
    cli(&mesh, "wait limit node --for=jsonpath={.status.limit}=1").succeeds().await;
    let request = GetLimitRequest { namespace: String::new(), name: "node".into() };
    let limit = mesh.limits().get_limit(request).await.unwrap().into_inner().limit.unwrap();
    assert_eq!(limit.spec.unwrap().percent, 50);
    let tables = cli(&mesh, "get policies,limits,nodes,clusters").succeeds().await;
    assert_mentions(&tables, &["policy all is paused", "PERCENT", "n2", "ready"]);

    let printed = cli(&mesh, "get policies,limits -o yaml").succeeds().await;
    assert_eq!(mesh.apply(&printed).await.matches(" unchanged\n").count(), 2);
    cli(&mesh, "delete -f -").stdin(manifests).succeeds().await;
    assert!(items(&mesh, "policies,limits").await.is_empty());

    let request = "---
apiVersion: repairman.k8s.io/v1
kind: MaintenanceRequest
metadata: {name: n1}
spec: {name: n1, type: node, state: Pending}
";
    rackwright(["check", "-f", "-"]).stdin(request).succeeds().await;
    let refusal = cli(&mesh, "apply -f -").stdin(LIMIT.to_owned() + request).fails().await;
    assert_mentions(&refusal, &["gateway", "kubectl"]);
    assert!(items(&mesh, "limits").await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_is_rebooted_alone_or_after_a_command() {
    let (lab, directory) = (Lab::start(1).await, TempDir::new().unwrap());
    let mesh = Mesh::builder().separate().tls().boot_image(&lab);
    let mesh = mesh.flags(Part::Maintenance, ["--gather-time", "1ms"]).start().await;
    mesh.apply(&lab.manifests_with_image()).await;
    mesh.wait_for("host-0", |status| status.state() == HostState::Provisioned && status.powered_on)
        .await;
    let reboot = || cli(&mesh, "claim --host host-0 --reboot --skip-drain");
    let boots = || lab.rack.host(0).counts().boots;
    let before = boots();

    // Inventory tells of the host a moment after it is provisioned.
    let mut ended = None;
    eventually("a claim that is accepted", async || {
        (ended.insert(reboot().output().await).code != Some(1)).then_some(())
    })
    .await;
    assert_eq!(ended.as_ref().unwrap().code, Some(0), "{ended:?}");
    assert_eq!(boots(), before + 1);

    let file = directory.path().join("staged");
    reboot().args(["--", "touch"]).arg(&file).succeeds().await;
    assert!(fs::exists(file).unwrap());
    assert_eq!(boots(), before + 2);
    reboot().args(["--", "false"]).exits_with(3).await;
    assert_eq!(boots(), before + 2);
    let history = cli(&mesh, "history --host host-0").succeeds().await;
    assert_eq!(history.matches("completed").count(), 2, "{history}");
}
