//! `get`, `describe` and `wait`.

use rackwright_sim::Fault;
use serde_json::{Value, json};

use super::{assert_mentions, available, provisioned, unmanaged, words};
use crate::support::{Lab, Mesh, Part, eventually};

#[tokio::test]
async fn get_prints_tables_and_custom_resources() {
    let (lab, mesh) = available(2).await;
    mesh.apply(&unmanaged("far\n  namespace: other\n  labels: {rack: x}")).await;
    let get = async |line| mesh.cli(["get"]).args(words(line)).succeeds().await;

    let table = get("hosts").await;
    let rows: Vec<_> = table.lines().map(words).collect();
    assert_eq!(rows[0], words("NAME STATE CONSUMER ONLINE ERROR AGE"));
    assert_eq!((&rows[1][..3], rows.len()), (&["host-0", "available", "true"][..], 3));
    assert_mentions(&get("bmh -o wide").await, &["STEP", &lab.rack.host(1).bmc_address()]);
    assert_eq!(words(&get("bmh -A -l rack=x --no-headers").await)[..2], ["other", "far"]);
    let far = mesh.cli(words("-n other -o name get baremetalhosts.metal3.io")).succeeds().await;
    assert_eq!(far, "baremetalhost.metal3.io/far\n");

    let list = mesh.cli(words("get bmh -o json")).json().await;
    assert_eq!((&list["kind"], list["items"].as_array().unwrap().len()), (&json!("List"), 2));
    let host: Value = serde_saphyr::from_str(&get("bmh/host-1 -o yaml").await).unwrap();
    assert_eq!(host["kind"], "BareMetalHost");
    assert_eq!(host["status"]["provisioning"]["state"], "available");
    let data = mesh.cli(words("get hd host-1 -o json")).json().await;
    assert_eq!(data["spec"]["hardware"]["nics"][0]["mac"], lab.rack.host(1).mac());

    let partly = mesh.cli(words("get hosts host-0 nope")).exits_with(1).await;
    assert_mentions(&partly.stdout, &["host-0"]);
    assert_mentions(&partly.stderr, &["\"nope\" not found"]);
    assert_eq!(mesh.cli(words("get bmh -n empty -o json")).json().await["items"], json!([]));
}

#[tokio::test]
async fn get_takes_several_kinds_and_templates() {
    let (_lab, mesh) = available(2).await;
    let get = async |line| mesh.cli(["get"]).args(words(line)).succeeds().await;
    assert_mentions(
        &get("bmh,hd").await,
        &["\nbaremetalhost.metal3.io/host-1 ", "\n\nNAME ", "\nhardwaredata.metal3.io/host-1 "],
    );
    for line in [
        "bmh,hd host-0 -o jsonpath={.items[*].kind}",
        "bmh/host-0 hd/host-1 -o jsonpath={.items[*].kind}",
    ] {
        assert_eq!(get(line).await, "BareMetalHost HardwareData");
    }
    assert_eq!(get("bmh host-0 -o jsonpath={.status.provisioning.state}").await, "available");
    assert_mentions(&mesh.cli(words("get bmh,hd -w")).fails().await, &["one kind at a time"]);
}

#[tokio::test]
async fn describe_shows_all_that_is_known() {
    let (lab, mesh) = provisioned().await;
    let sheet = mesh.cli(words("describe host host-0")).succeeds().await;
    let (mac, url) = (lab.rack.host(0).mac(), lab.image_url());
    assert_mentions(
        &sheet,
        &["credentialsName:", &url, &mac, "Disks:", "Ready ", "ProvisioningComplete"],
    );

    let secret = mesh.cli(words("describe secret/host-0-bmc")).succeeds().await;
    assert_mentions(&secret, &["password,username"]);
    assert!(!secret.contains(&lab.rack.host(0).password()));
    assert_mentions(
        &mesh.cli(words("get images -A")).succeeds().await,
        &["ready", "2.00 MiB", &url],
    );
}

#[tokio::test]
async fn stored_text_cannot_steer_the_terminal() {
    let mesh = Mesh::builder().start().await;
    let odd = r#""a\e[2J\u009b\r""#;
    mesh.apply(
        &(unmanaged("n1") + &format!("  description: {odd}\n  consumerRef: {{name: {odd}}}\n")),
    )
    .await;
    for line in ["get hosts", "get hosts -o json", "get hosts -o yaml", "describe hosts"] {
        let printed = mesh.cli(words(line)).succeeds().await;
        assert_mentions(&printed, &["[2J"]);
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    }
}

#[tokio::test]
async fn a_timeout_says_what_each_host_waits_for() {
    let (lab, mesh) = available(1).await;
    let wrong = format!(
        "  bmc: {{address: '{}/x', credentialsName: lost}}\n",
        lab.rack.host(0).bmc_address()
    );
    mesh.apply(&(unmanaged("stuck") + &wrong)).await;
    mesh.wait_for("stuck", |status| status.error_count > 0).await;
    mesh.wait_for("host-0", |status| status.powered_on && status.activity.is_none()).await;

    let errors = mesh.cli(words("wait bmh --all --for condition=Ready --timeout 0")).fails().await;
    assert_mentions(
        &errors,
        &["host-0: available: it has no image", "stuck: registering", "secret doesn't exist"],
    );
    assert_mentions(
        &mesh.cli(words("describe bmh stuck")).succeeds().await,
        &["registration error", "Step:"],
    );

    for met in ["condition=Ready=False", "jsonpath={.status.provisioning.state}=available"] {
        let printed = mesh.cli(["wait", "bmh/host-0", "--for", met]).succeeds().await;
        assert_eq!(printed, "baremetalhost.metal3.io/host-0 condition met\n");
    }
    assert_mentions(
        &mesh.cli(words("wait bmh nope --for state=available")).fails().await,
        &["not found"],
    );
    assert_mentions(
        &mesh.cli(words("wait bmh -l a=b --for state=available")).fails().await,
        &["no matching"],
    );
}

#[tokio::test]
async fn wait_and_watch_outlast_a_restart_of_the_server() {
    let lab = Lab::start(2).await;
    let mut mesh = Mesh::builder().start().await;
    lab.rack.host(1).inject(Fault::Hang);
    mesh.apply(&lab.rack.manifests()).await;
    let mut wait = mesh.cli(words("wait hosts --all --for=state=available --timeout 2m")).spawn();
    let mut watch = mesh.cli(words("get host host-1 -w")).spawn();
    wait.line_after("host-0 condition met").await;
    watch.line_after("registering").await;

    mesh.process(Part::Inventory).kill();
    watch.line_after("reconnecting").await;
    lab.rack.host(1).clear(Fault::Hang);
    mesh.process(Part::Inventory).restart().await;

    assert!(wait.exit().await.success());
    assert_mentions(&wait.log(), &["host-1 condition met"]);
    eventually("a new row", async || watch.log().contains("available").then_some(())).await;
    assert_eq!(watch.log().matches("NAME").count(), 1);
}
