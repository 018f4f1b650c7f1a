//! A host's life, and what bad input and bad hardware do to it.

use futures::future::join_all;
use rackwright_proto::inventory::v1::{ErrorType, HostState, HostStatus};
use rackwright_sim::{Drive, Fault, OsImage, RackOptions, Running, Server, Shape, Vendor};

use crate::support::{DEADLINE, Lab, Mesh, Part, Port};

const GIB: u64 = 1 << 30;
const KEEPSAKE: &[u8] = b"a partition table";

async fn impatient_mesh(lab: &Lab, flags: &[&str]) -> Mesh {
    let backoff = ["--first-backoff", "500ms", "--longest-backoff", "1s"];
    Mesh::builder()
        .boot_image(lab)
        .flags(Part::Inventory, backoff.iter().chain(flags))
        .start()
        .await
}

async fn error_naming(mesh: &Mesh, server: &Server, cause: &str) -> HostStatus {
    mesh.wait_for(&server.name(), |status| status.error_message.contains(cause)).await
}

async fn assert_provisioned(mesh: &Mesh, server: &Server, image: &OsImage) {
    let status = mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
    assert_eq!((status.error_type(), status.error_count), (ErrorType::Unspecified, 0));
    server.wait_until(DEADLINE, |status| status.running == Running::OperatingSystem).await.unwrap();
    assert!(server.disks().any(|disk| disk.holds(image).unwrap()));
}

#[tokio::test(flavor = "multi_thread")]
async fn hints_choose_the_disk_and_deletion_cleans_them_all() {
    let shape =
        Shape { drives: vec![Drive::hdd(64 * GIB), Drive::ssd(16 * GIB)], ..Shape::default() };
    let lab = Lab::with(RackOptions { hosts: 1, shape, ..RackOptions::default() }).await;
    let (server, mesh) = (lab.rack.host(0), Mesh::builder().tls().boot_image(&lab).start().await);
    server.disk(0).write(0, KEEPSAKE).unwrap();
    let user_data = "---\n{apiVersion: v1, kind: Secret, metadata: {name: user}, stringData: {userData: tiger-lily}}\n";
    let host = server.manifests()
        + &lab.image_yaml()
        + "  rootDeviceHints: {rotational: false}\n  userData: {name: user}\n";
    mesh.apply(&format!("{user_data}{host}  automatedCleaningMode: disabled\n")).await;

    assert_provisioned(&mesh, server, &lab.image).await;
    assert_eq!(server.disk(0).read(0, KEEPSAKE.len()).unwrap(), KEEPSAKE);
    let drive =
        String::from_utf8_lossy(&server.disk(1).config_drive().unwrap().unwrap()).into_owned();
    let uid = mesh.host("host-0").await.unwrap().metadata.unwrap().uid;
    assert!(drive.contains("tiger-lily") && drive.contains(&format!(r#""uuid":"{uid}""#)));

    mesh.apply(&host).await;
    mesh.cli(["delete", "host", "host-0"]).succeeds().await;
    assert_eq!(server.disk(0).read(0, KEEPSAKE.len()).unwrap(), [0; KEEPSAKE.len()]);
    assert!(!server.disk(1).is_bootable().unwrap());
    let left_alone = |status: &rackwright_sim::Status| {
        status.running == Running::Nothing && !status.media_inserted && status.open_sessions == 0
    };
    server.wait_until(DEADLINE, left_alone).await.unwrap();
    assert!(!mesh.logs().contains("tiger-lily") && !mesh.logs().contains(&server.password()));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_vendor_installs_and_boots_a_live_iso_twice() {
    let provision = async |vendor| {
        let options =
            RackOptions { hosts: 2, vendor, tls: true, page_size: 1, ..RackOptions::default() };
        let lab = Lab::with(options).await;
        let mesh = impatient_mesh(&lab, &[]).await;
        let (installed, live) = (lab.rack.host(0), lab.rack.host(1));
        let iso = lab.files.put("live.iso", vec![1; 1 << 16]);
        let live_host =
            format!("{}  image: {{url: '{iso}', format: live-iso}}\n", live.manifests());
        mesh.apply(&(installed.manifests() + &lab.image_yaml() + &live_host)).await;

        assert_provisioned(&mesh, installed, &lab.image).await;
        mesh.wait_for_state("host-1", HostState::Provisioned).await;
        let boots = live.counts().boots;
        mesh.cli(["power", "reboot", "host-1"]).succeeds().await;
        let again = live
            .wait_until(DEADLINE, |it| it.counts.boots > boots && it.running == Running::LiveIso)
            .await;
        assert!(again.is_ok() && live.counts().disk_writes == 0, "{vendor}");
    };
    join_all(Vendor::ALL.iter().copied().map(provision)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_mistake_in_a_manifest_is_named_touches_no_disk_and_heals() {
    let lab = Lab::start(9).await;
    let (mesh, closed) = (impatient_mesh(&lab, &[]).await, Port::reserve());
    let good = |server: &Server| server.manifests() + &lab.image_yaml();
    let replace = |index, from: &str, to: &str| good(lab.rack.host(index)).replace(from, to);
    let not_a_disk = vec![7; 1 << 21];
    let digest = ring::digest::digest(&ring::digest::SHA256, &not_a_disk);
    let broken = format!(
        "  image: {{url: '{}', checksum: '{}'}}\n",
        lab.files.put("broken.raw", not_a_disk),
        hex::encode(digest)
    );
    let mistakes = [
        (replace(0, &lab.rack.address().to_string(), &closed.to_string()), "refused"),
        (replace(1, &lab.rack.host(1).system_path(), "/redfish/v1/Systems/Nope"), "Nope"),
        (replace(2, "type: Opaque", "stringData: {password: wrong}"), "password"),
        (
            replace(3, "credentialsName: \"host-3-bmc\"", "credentialsName: absent"),
            "secret doesn't exist",
        ),
        (replace(4, &lab.image.sha256, &"ab".repeat(32)), "checksum"),
        (replace(5, Lab::IMAGE_FILE, "absent.raw"), "404"),
        (good(lab.rack.host(6)) + "  rootDeviceHints: {serialNumber: absent}\n", "no disk matches"),
        (lab.rack.host(7).manifests() + &broken, "partition table"),
    ];
    let bystander = lab.rack.host(8);
    mesh.apply(
        &(mistakes.iter().map(|(manifests, _)| manifests.as_str()).collect::<String>()
            + &good(bystander)),
    )
    .await;

    assert_provisioned(&mesh, bystander, &lab.image).await;
    for (server, (_, cause)) in lab.rack.hosts().iter().zip(&mistakes) {
        error_naming(&mesh, server, cause).await;
        assert_eq!(server.counts().disk_writes, 0, "{cause}");
    }
    mesh.apply(&lab.manifests_with_image()).await;
    for server in lab.rack.hosts() {
        assert_provisioned(&mesh, server, &lab.image).await;
        assert_eq!(server.counts().disk_writes, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_of_the_hardware_is_named_and_heals_by_itself() {
    let faults = [
        (Fault::Unreachable, "connection"),
        (Fault::Unavailable, "503"),
        (Fault::Garbage, "JSON"),
        (Fault::Html, "HTML"),
        (Fault::Oversized, "16 MiB"),
        (Fault::LiesAboutPower, "agreed to power on"),
        (Fault::LiesAboutBoot, "boot"),
        (Fault::NeverFetchesIso, "the boot ISO was never fetched"),
        (Fault::AgentNeverStarts, "the boot ISO was fetched"),
        (Fault::FailingDisk, "/dev/sda"),
        (Fault::CorruptingDisk, "does not read back"),
    ];
    let lab = Lab::start(faults.len()).await;
    let mesh = impatient_mesh(&lab, &["--power-timeout", "1s", "--boot-timeout", "10s"]).await;
    let cases = || lab.rack.hosts().iter().zip(faults);
    cases().for_each(|(server, (fault, _))| server.inject(fault));
    mesh.apply(&lab.manifests_with_image()).await;

    join_all(cases().map(async |(server, (fault, cause))| {
        error_naming(&mesh, server, cause).await;
        assert!(!server.disk(0).is_bootable().unwrap(), "{fault}");
        server.clear(fault);
        assert_provisioned(&mesh, server, &lab.image).await;
    }))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_that_leads_to_another_server_harms_nothing() {
    let lab = Lab::start(3).await;
    let [owned, running, idle] = [0, 1, 2].map(|index| lab.rack.host(index));
    let mesh = impatient_mesh(&lab, &[]).await;
    mesh.apply(&(owned.manifests() + &lab.image_yaml())).await;
    assert_provisioned(&mesh, owned, &lab.image).await;
    running.power_on();
    let disturbances =
        || [owned, running].map(|server| (server.counts().boots, server.counts().power_offs));
    let before = disturbances();

    let copy = |name: &str| {
        owned.manifests().replace("\"host-0", &format!("\"{name}")).replace(&owned.mac(), "")
    };
    let without_mac = |manifests: String| manifests.replace("  bootMACAddress: \"\"\n", "");
    let mistakes = [
        without_mac(copy("copy")),
        without_mac(copy("alias")).replace("127.0.0.1", "localhost"),
        running.manifests().replace(&running.mac(), "02:00:00:00:99:98"),
        idle.manifests().replace(&idle.mac(), "02:00:00:00:99:99") + "  inspectionMode: disabled\n",
    ];
    mesh.apply(&mistakes.map(|manifests| manifests + &lab.image_yaml()).concat()).await;
    for name in ["copy", "alias"] {
        mesh.wait_for(name, |status| {
            status.error_message.contains("belongs to host default/host-0")
        })
        .await;
    }
    error_naming(&mesh, running, "does not list the boot MAC address").await;
    error_naming(&mesh, idle, "not the expected machine").await;

    mesh.cli(["delete", "host", "copy", "alias", "host-1"]).succeeds().await;
    assert_eq!(disturbances(), before);
    assert_eq!([owned, running, idle].map(|server| server.counts().disk_writes), [1, 0, 0]);
    mesh.apply(&(idle.manifests() + &lab.image_yaml())).await;
    assert_provisioned(&mesh, idle, &lab.image).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn stopping_logs_out_of_every_bmc() {
    let lab = Lab::start(3).await;
    let mut mesh = Mesh::builder().start().await;
    mesh.apply(&lab.rack.manifests()).await;
    for server in lab.rack.hosts() {
        mesh.wait_for(&server.name(), |status| status.powered_on).await;
    }
    assert!(
        mesh.process(Part::Inventory)
            .metrics()
            .await
            .contains(r#"rackwright_host_events_total{reason="PowerOn"} 3"#)
    );
    assert!(mesh.process(Part::Inventory).terminate().await.success());
    assert!(
        lab.rack
            .hosts()
            .iter()
            .all(|server| server.counts().logins == 1 && server.status().open_sessions == 0)
    );
}
