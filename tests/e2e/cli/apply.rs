//! `apply`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_mentions, unmanaged, words};
use crate::support::Mesh;

const SECRET: &str = "---
apiVersion: v1
kind: Secret
metadata:
  name: bmc
data:
  password: aHVudGVyMg==
";

fn hardware_data(name: &str, hostname: &str) -> String {
    format!(
        "---\napiVersion: metal3.io/v1alpha1\nkind: HardwareData\nmetadata: {{name: {name}}}\n\
         spec: {{hardware: {{hostname: {hostname}}}}}\n"
    )
}

#[tokio::test]
async fn each_object_is_reported_as_created_configured_or_unchanged() {
    let mesh = Mesh::builder().start().await;
    let (first, second) =
        (unmanaged("n1") + SECRET, unmanaged("n1") + "  description: new\n" + SECRET);

    let preview = mesh.cli(words("apply --dry-run -f -")).stdin(&*first).succeeds().await;
    assert_eq!(
        preview,
        "secret/bmc created (dry run)\nbaremetalhost.metal3.io/n1 created (dry run)\n"
    );
    assert_eq!(mesh.host("n1").await, None);

    assert_eq!(
        mesh.apply(&first).await,
        "secret/bmc created\nbaremetalhost.metal3.io/n1 created\n"
    );
    assert_eq!(
        mesh.apply(&second).await,
        "secret/bmc unchanged\nbaremetalhost.metal3.io/n1 configured\n"
    );
    assert_eq!(mesh.host("n1").await.unwrap().spec.unwrap().description, "new");
}

#[tokio::test]
async fn nothing_is_sent_if_anything_is_wrong() {
    let mesh = Mesh::builder().start().await;
    mesh.apply(&(unmanaged("old") + "  bootMACAddress: 02:00:00:00:00:aa\n")).await;
    for (wrong, flags, cause) in [
        (unmanaged("typo") + "  onlne: true\n", "", "spec.onlne"),
        (unmanaged("old") + "  bootMACAddress: 02:00:00:00:00:bb\n", "", "spec.bootMACAddress"),
        (hardware_data("stray", "a"), "", "no host of this name"),
        (unmanaged("far\n  namespace: other"), "-n default", "metadata.namespace"),
    ] {
        let manifests = SECRET.to_owned() + &unmanaged("good") + &wrong;
        let errors =
            mesh.cli(words("apply -f -")).args(words(flags)).stdin(manifests).fails().await;
        assert_mentions(&errors, &["standard input:", cause]);
        assert_eq!(mesh.host("good").await, None);
        assert_eq!(mesh.cli(words("get secrets")).succeeds().await, "");
    }
}

#[tokio::test]
async fn what_is_skipped_or_replaced_is_reported() {
    let mesh = Mesh::builder().start().await;
    let other = "---\napiVersion: metal3.io/v1alpha1\nkind: HostClaim\nmetadata: {name: n1}\n";
    let manifests = unmanaged("n1") + other + &unmanaged("n1") + "  description: later\n";
    let output = mesh.cli(words("apply -f -")).stdin(manifests).exits_with(0).await;
    assert_eq!(output.stdout, "baremetalhost.metal3.io/n1 created\n");
    assert_mentions(&output.stderr, &["HostClaim n1: skipped", "replaces the different one"]);
    assert_eq!(mesh.host("n1").await.unwrap().spec.unwrap().description, "later");
    assert_mentions(
        &mesh.cli(words("apply -f -")).stdin(other).fails().await,
        &["nothing to apply"],
    );
}

#[tokio::test]
async fn hardware_data_stays_with_its_host_until_it_is_replaced() {
    let mesh = Mesh::builder().start().await;
    let spec = async || mesh.host("n1").await.unwrap().spec.unwrap();
    let host = unmanaged("n1") + "  description: kept\n";
    let printed = mesh.apply(&(hardware_data("n1", "first") + &host)).await;
    assert_eq!(printed, "baremetalhost.metal3.io/n1 created\nhardwaredata.metal3.io/n1 created\n");

    assert_eq!(mesh.apply(&host).await, "baremetalhost.metal3.io/n1 unchanged\n");
    assert_eq!(spec().await.supplied_hardware.unwrap().hostname, "first");

    assert_eq!(
        mesh.apply(&hardware_data("n1", "second")).await,
        "hardwaredata.metal3.io/n1 configured\n"
    );
    let spec = spec().await;
    assert_eq!(
        (&*spec.supplied_hardware.unwrap().hostname, &*spec.description),
        ("second", "kept")
    );
}

#[tokio::test]
async fn manifests_as_people_save_them_mean_the_same() {
    let mesh = Mesh::builder().start().await;
    let host = unmanaged("n1") + "  bootMACAddress: 02:00:00:00:00:ab\n";
    let clean = SECRET.to_owned() + &host;
    mesh.apply(&clean).await;
    let unchanged = "secret/bmc unchanged\nbaremetalhost.metal3.io/n1 unchanged\n";

    let objects: Vec<Value> = serde_saphyr::from_multiple(&clean).unwrap();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("# rack a\n---\n---\n{}---\n", clean.replace("spec:", "spec: # wanted")),
        clean.replace(":ab", ":AB"),
        clean.replace("\ndata:", "\nstringData:").replace("aHVudGVyMg==", "hunter2"),
        host.clone() + SECRET,
        list.to_string(),
        serde_saphyr::to_string(&list).unwrap(),
    ] {
        assert_eq!(mesh.apply(&variant).await, unchanged, "{variant}");
    }

    let directory = TempDir::new().unwrap();
    let files = [directory.path().join("host.yml"), directory.path().join("secret.json")];
    fs::write(&files[0], host).unwrap();
    fs::write(&files[1], objects[0].to_string()).unwrap();
    fs::write(directory.path().join("notes.txt"), "not a manifest").unwrap();
    let apply = mesh.cli(["apply", "-f"]);
    assert_eq!(apply.clone().arg(directory.path()).succeeds().await, unchanged);
    assert_eq!(apply.arg(&files[0]).arg("-f").arg(&files[1]).succeeds().await, unchanged);
}

#[tokio::test]
async fn what_get_prints_can_be_applied_but_for_a_secret() {
    let mesh = Mesh::builder().start().await;
    mesh.apply(&(unmanaged("n1") + SECRET)).await;
    let hosts = mesh.cli(words("get hosts -o yaml")).succeeds().await;
    assert_eq!(mesh.apply(&hosts).await, "baremetalhost.metal3.io/n1 unchanged\n");

    let secret = mesh.cli(words("get secret bmc -o yaml")).succeeds().await;
    assert!(secret.contains("password") && !secret.contains("aHVudGVyMg"), "{secret}");
    let refusal = mesh.cli(words("apply -f -")).stdin(secret).fails().await;
    assert_mentions(&refusal, &["would empty the Secret"]);
}

#[tokio::test]
async fn more_hosts_than_fit_a_page_are_applied_and_listed() {
    let mesh = Mesh::builder().start().await;
    let manifests: String = (0..520).map(|index| unmanaged(&format!("n{index}"))).collect();
    assert_eq!(mesh.apply(&manifests).await.matches(" created\n").count(), 520);
    assert_eq!(mesh.cli(words("get bmh -o name")).succeeds().await.lines().count(), 520);
}
