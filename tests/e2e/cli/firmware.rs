//! The firmware kinds, `get firmware` and `diff bios`.

use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{BIOS_PASSWORD_HASH, Component, Fault};
use serde_json::json;

use super::{assert_mentions, available, words};
use crate::support::{Lab, Mesh, Part, eventually};

fn manifest(kind: &str, host: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: metal3.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {host}}}\nspec: {spec}\n"
    )
}

fn settings(host: &str, values: &str) -> String {
    manifest("HostFirmwareSettings", host, &format!("{{settings: {{{values}}}}}"))
}

#[tokio::test]
async fn one_file_sets_a_hosts_firmware_whatever_its_order_and_deletes_it_again() {
    let (lab, mesh) = (Lab::start(1).await, Mesh::builder().start().await);
    let cli = async |line| mesh.cli(words(line)).succeeds().await;
    lab.files.put("bios.bin", b"a new BIOS".to_vec());
    let updates =
        format!("{{updates: [{{component: bios, url: '{}'}}]}}", lab.files.url("bios.bin"));
    let file = lab.rack.manifests()
        + &settings("host-0", "SysProfile: Performance, NetworkBootRetryCount: 7")
        + &manifest("HostFirmwareComponents", "host-0", &updates)
        + &manifest("HostUpdatePolicy", "host-0", "{firmwareSettings: onReboot}");
    let applied = mesh.apply(&file).await;
    assert!(applied.ends_with("baremetalhost.metal3.io/host-0 created\n"), "{applied}");

    cli("wait hfs host-0 --for=condition=ChangeDetected=False --timeout 2m").await;
    cli("wait hfc host-0 --for=state=applied --timeout 2m").await;
    let server = lab.rack.host(0);
    let version = server.firmware_version(Component::Bios);
    assert_eq!(server.bios_setting("SysProfile"), "Performance");
    assert_ne!(version, Component::Bios.factory_version());

    let hfs = mesh.cli(words("get hfs host-0 -o json")).json().await;
    assert_eq!(hfs["kind"], "HostFirmwareSettings");
    assert_eq!(hfs["status"]["settings"]["NetworkBootRetryCount"], "7");
    let schema = hfs["status"]["schema"]["name"].as_str().unwrap();
    assert_mentions(&cli("get firmwareschemas").await, &[schema]);
    let sheets = cli("describe firmwareschemas").await + &cli("describe hfs").await;
    assert_mentions(&sheets, &["0 to 20", "read-only", "Wanted:", "applied"]);
    assert!(!sheets.contains(BIOS_PASSWORD_HASH));
    assert_mentions(&cli("describe hfc").await, &[&version, "bios.bin"]);
    assert_mentions(&cli("describe host").await, &["Firmware:", &version]);
    assert_mentions(&cli("get hostupdatepolicies").await, &["onReboot", "onPreparing"]);

    // What is printed can be applied again.
    let printed = cli("get hfs,hfc,hostupdatepolicies -o yaml").await;
    assert_eq!(mesh.apply(&printed).await.matches(" unchanged\n").count(), 3);

    mesh.cli(words("delete -f -")).stdin(file).succeeds().await;
    cli("wait hfs host-0 --for=delete").await;
    assert_eq!(cli("get hostupdatepolicies -o name").await, "");
}

#[tokio::test]
async fn refused_settings_are_told_at_once_and_on_their_host() {
    let (lab, mesh) = available(1).await;
    let cli = async |line| mesh.cli(words(line)).exits_with(0).await;
    let both = "hostfirmwaresettings.metal3.io/host-0\nhostfirmwarecomponents.metal3.io/host-0\n";
    assert_eq!(cli("get hfs,hfc -o name").await.stdout, both);

    let wrong = settings("host-0", "SysProfile: Turbo, NoSuch: x, LogicalProc: Disabled");
    let warnings = mesh.cli(words("apply -f -")).stdin(wrong).exits_with(0).await.stderr;
    assert_mentions(&warnings, &["NoSuch is not a setting", "SysProfile", "\"PowerSaving\""]);
    assert_eq!(warnings.lines().count(), 2, "{warnings}");

    cli("wait hfs host-0 --for=condition=Valid=False --timeout 2m").await;
    mesh.wait_for("host-0", |status| !status.warnings.is_empty()).await;
    assert_mentions(&cli("get hosts").await.stderr, &["warning: host-0: ", "NoSuch"]);
    assert_mentions(&cli("describe host host-0").await.stdout, &["Warnings:"]);
    assert_eq!(lab.rack.host(0).counts().bios_patches, 0);

    cli("delete hfs host-0").await;
    cli("wait hfs host-0 --for=state=applied --timeout 2m").await;
}

#[tokio::test]
async fn the_fleet_view_marks_the_odd_one_out_and_keeps_hosts_that_do_not_answer() {
    let lab = Lab::start(4).await;
    lab.rack.host(1).set_firmware_version(Component::Bios, "0.9\u{1b}[2J");
    lab.rack.host(3).inject(Fault::Unreachable);
    let builder = Mesh::builder().separate().tls().env("RACKWRIGHT_FIRMWARE_REFRESH", "1s");
    let mesh = builder.flags(Part::Firmware, ["--idle-firmware-refresh", "1s"]).start().await;
    let mut watch = mesh.firmware_cli(words("get firmware -w")).spawn();
    mesh.apply(&lab.rack.manifests()).await;
    for host in ["host-0", "host-1", "host-2"] {
        mesh.wait_for_state(host, HostState::Available).await;
    }
    watch.line_after("(*) differs").await;
    lab.rack.host(1).inject(Fault::Unreachable);
    let cli = async |line| mesh.firmware_cli(words(line)).exits_with(0).await;
    cli("wait firmware host-1 --for=state=unreachable --timeout 2m").await;

    let table = cli("get firmware -o wide").await.stdout;
    let rows: Vec<_> = table.lines().collect();
    assert_eq!((rows.len(), table.matches("(*)").count()), (5, 1), "{table}");
    assert_mentions(rows[2], &["host-1", r"0.9", "(*)", "unreachable", "bios=1.0.0"]);
    assert_mentions(rows[4], &["host-3", "unread"]);
    assert!(!table.contains('\u{1b}'));

    // A host that is named alone is still compared with the rest.
    let odd = mesh.firmware_cli(words("get firmware host-1 -o json")).json().await;
    let bios = &odd["status"]["components"][0];
    assert_eq!((&bios["fit"], &bios["usualVersions"]), (&json!("odd"), &json!(["1.0.0"])));
    assert_eq!(cli("get firmware -A -l rack=none").await.stdout, "");

    assert_mentions(&cli("diff bios host-0 host-1").await.stderr, &["last known settings"]);
    let unread = mesh.firmware_cli(words("diff bios host-0 host-3")).exits_with(2).await;
    assert_mentions(&unread.stderr, &["has not been read"]);
    // Inventory alone describes the rest.
    assert_mentions(&mesh.cli(words("describe host host-0")).succeeds().await, &["Hardware:"]);
}

#[tokio::test]
async fn diff_tells_what_differs_and_exits_as_diff_does() {
    let (lab, mesh) = (Lab::start(3).await, Mesh::builder().start().await);
    lab.rack.host(1).set_bios_setting("AssetTag", "b");
    lab.rack.host(2).set_bios_setting("SysProfile", "Performance");
    lab.rack.host(2).set_bios_setting("Extra", "x");
    mesh.apply(&lab.rack.manifests()).await;
    eventually("every host's settings", async || {
        let names = mesh.cli(words("get hfs -o name")).succeeds().await;
        (names.lines().count() == 3).then_some(())
    })
    .await;
    let diff = |line| mesh.cli(words("diff bios")).args(words(line));

    let alike = diff("host-0 host-1").exits_with(0).await;
    assert_eq!(alike.stdout, "");
    assert_mentions(&alike.stderr, &["1 per-server setting left out"]);
    assert_mentions(&diff("host-0 host-1 --unique").exits_with(1).await.stdout, &["AssetTag"]);

    let table = diff("host-0 bmh/host-2").exits_with(1).await.stdout;
    let rows = "SETTING host-0 host-2 Extra <absent> x SysProfile Balanced Performance";
    assert_eq!(words(&table), words(rows));
    let printed = diff("host-0 host-2 -o json").exits_with(1).await.stdout;
    let document: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(document["differences"][0], json!({"setting": "Extra", "left": null, "right": "x"}));
    assert_mentions(&diff("host-0 nope").exits_with(2).await.stderr, &["no host \"nope\""]);
}
