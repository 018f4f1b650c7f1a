//! DataImage, BMCEventSubscription and PreprovisioningImage.

use serde_json::{Value, json};

use super::{assert_mentions, available, unmanaged, words};
use crate::support::{Lab, Mesh, eventually};

fn object(kind: &str, name: &str, spec: Value) -> String {
    let object = json!({"apiVersion": "metal3.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    format!("---\n{object}\n")
}

#[tokio::test]
async fn a_data_image_stays_with_its_host_and_changes_when_that_is_powered_on() {
    let (lab, mesh) = (Lab::start(1).await, Mesh::builder().start().await);
    let cli = async |line| mesh.cli(words(line)).succeeds().await;
    let (server, url) = (lab.rack.host(0), lab.files.put("data.iso", vec![0; 4096]));
    let is_inserted = || [server.media_url(), server.data_media_url()].contains(&Some(url.clone()));
    let host = server.manifests() + "  externallyProvisioned: true\n";
    let image = object("DataImage", "host-0", json!({"url": url}));
    let alone = mesh.cli(words("apply -f -")).stdin(image.clone()).fails().await;
    assert_mentions(&alone, &["DataImage default/host-0", "no host of this name"]);

    assert_mentions(&mesh.apply(&(image + &host)).await, &["dataimage.metal3.io/host-0 created"]);
    cli("wait dataimage host-0 --for=state=attached --timeout 2m").await;
    assert!(is_inserted());
    assert_mentions(&mesh.apply(&host).await, &["baremetalhost.metal3.io/host-0 unchanged"]);
    let printed = cli("get dataimage host-0 -o yaml").await;
    assert_eq!(mesh.apply(&printed).await, "dataimage.metal3.io/host-0 unchanged\n");
    assert_mentions(&cli("describe host host-0").await, &["Data image:", &url]);

    mesh.wait_for("host-0", |status| status.powered_on).await;
    cli("delete dataimage host-0 --wait=false").await;
    assert_mentions(&cli("get dataimages").await, &["host-0", "detaching"]);
    let reboot = "\n  annotations: {reboot.metal3.io: '{\"mode\":\"hard\"}'}\nspec:\n";
    mesh.apply(&host.replace("\nspec:\n", reboot)).await;
    cli("wait dataimage host-0 --for=delete --timeout 2m").await;
    assert!(!is_inserted());
}

#[tokio::test]
async fn a_subscription_is_made_at_the_bmc_and_goes_before_its_host() {
    let (lab, mesh) = available(1).await;
    let cli = async |line| mesh.cli(words(line)).succeeds().await;
    let destination = lab.files.url("events");
    let at_the_bmc =
        || lab.rack.host(0).subscriptions().into_iter().find(|it| it.destination == destination);
    let spec = json!({"hostName": "host-0", "destination": destination, "context": "one"});
    let manifest = object("BMCEventSubscription", "alerts", spec);
    assert_eq!(mesh.apply(&manifest).await, "bmceventsubscription.metal3.io/alerts created\n");
    cli("wait bes alerts --for=state=subscribed --timeout 2m").await;
    let shown = mesh.cli(words("get bes alerts -o json")).json().await;
    assert_eq!(shown["status"]["subscriptionID"], at_the_bmc().unwrap().id);
    assert_mentions(&mesh.apply(&shown.to_string()).await, &["unchanged"]);
    assert_mentions(&cli("describe bmcevent alerts").await, &[&destination, "subscribed"]);
    let changed = mesh.cli(words("apply -f -")).stdin(manifest.replace("\"one\"", "\"two\""));
    assert_mentions(&changed.fails().await, &["cannot change"]);

    let everything = lab.rack.manifests() + &manifest;
    mesh.cli(words("delete -f -")).stdin(everything).succeeds().await;
    eventually("the BMC to drop it", async || at_the_bmc().is_none().then_some(())).await;
}

#[tokio::test]
async fn a_preprovisioning_image_is_checked_but_needs_kubernetes() {
    let mesh = Mesh::builder().start().await;
    let image = |format| object("PreprovisioningImage", "n1", json!({"acceptFormats": [format]}));
    let run = |line, manifests: String| mesh.cli(words(line)).stdin(manifests);
    let cause = ["only under Kubernetes"];
    assert_mentions(&run("check -f -", image("iso")).succeeds().await, &cause);
    assert_mentions(&run("check -f -", image("zip")).fails().await, &["spec.acceptFormats[0]"]);
    let applied = run("apply -f -", unmanaged("n1") + &image("iso")).exits_with(0).await;
    assert_mentions(&applied.stderr, &cause);
    assert_mentions(&mesh.cli(words("get ppimg")).fails().await, &cause);
}
