//! `delete`.

use rackwright_sim::{Fault, Power};

use super::{assert_mentions, available, provisioned, unmanaged, words};
use crate::support::Mesh;

#[tokio::test]
async fn a_host_is_erased_before_its_secret_goes() {
    let (lab, mesh) = provisioned().await;
    let delete = mesh.cli(words("delete -f -")).stdin(lab.manifests_with_image());
    let printed = delete.clone().succeeds().await;
    assert_eq!(
        printed,
        "baremetalhost.metal3.io \"host-0\" deleted\nsecret \"host-0-bmc\" deleted\n"
    );
    assert_eq!(mesh.host("host-0").await, None);
    assert!(!lab.rack.host(0).disk(0).is_bootable().unwrap());
    assert_eq!(lab.rack.host(0).status().power, Power::Off);

    assert_mentions(
        &delete.clone().fails().await,
        &["\"host-0\" not found", "\"host-0-bmc\" not found"],
    );
    assert_eq!(delete.arg("--ignore-not-found").succeeds().await, "");
}

#[tokio::test]
async fn a_secret_is_kept_while_its_host_is_still_going() {
    let (lab, mesh) = available(1).await;
    mesh.wait_for("host-0", |status| status.powered_on).await;
    lab.rack.inject(Fault::Hang);
    let delete = mesh.cli(words("delete -f -")).stdin(lab.rack.manifests());

    let impatient = delete.clone().arg("--wait=false").exits_with(0).await;
    assert_mentions(&impatient.stderr, &["secret/host-0-bmc is kept"]);
    let late = delete.arg("--timeout=100ms").fails().await;
    assert_mentions(&late, &["timed out waiting for baremetalhost.metal3.io/host-0"]);
    assert_mentions(&mesh.cli(words("delete secret host-0-bmc")).fails().await, &["is kept"]);
    mesh.cli(words("get secret host-0-bmc")).succeeds().await;

    lab.rack.clear(Fault::Hang);
    mesh.cli(words("wait host host-0 --for=delete --timeout 2m")).succeeds().await;
    mesh.cli(words("delete secret host-0-bmc")).succeeds().await;
}

#[tokio::test]
async fn forgetting_a_host_leaves_it_running() {
    let (lab, mesh) = provisioned().await;
    mesh.cli(words("delete bmh/host-0 --forget")).succeeds().await;
    assert_eq!(mesh.host("host-0").await, None);
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
    assert_eq!(lab.rack.host(0).status().power, Power::On);
}

#[tokio::test]
async fn only_what_is_named_is_deleted() {
    let mesh = Mesh::builder().start().await;
    let manifests = unmanaged("a\n  labels: {rack: x}") + &unmanaged("b");
    mesh.apply(&manifests).await;
    for vague in [
        "delete",
        "delete hosts",
        "delete hosts -A",
        "delete hosts --selector=",
        "delete hosts/",
        "delete hd b",
        "delete host b -f -",
    ] {
        mesh.cli(words(vague)).fails().await;
    }
    let refusal = mesh.cli(words("delete hosts --all")).exits_with(2).await.stderr;
    assert!(refusal.contains("names, or -l") && !refusal.contains("namespaces"), "{refusal}");
    mesh.cli(words("delete hosts,secrets b")).fails().await;
    let printed = mesh.cli(words("delete -f - -l rack=x")).stdin(manifests).succeeds().await;
    assert_eq!(printed, "baremetalhost.metal3.io \"a\" deleted\n");
    assert_eq!(mesh.cli(words("delete hosts -l rack")).succeeds().await, "");
    assert_eq!(mesh.host("b").await.unwrap().metadata.unwrap().delete_time, None);
}
