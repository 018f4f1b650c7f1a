//! A host's life, and what bad input and bad hardware do to it.

use futures::future::join_all;
use rackwright_mesh::Role;
use rackwright_proto::hardware::v1::EraseMethod;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::{
    ErrorType, HostState, HostStatus, OperationalStatus, PreviewHostRequest,
};
use rackwright_sim::{
    Drive, Fault, HoldPoint, OsImage, RackOptions, Running, Server, Shape, Vendor,
};
use serde_json::{Value, json};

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

/// In separate processes, so that inventory can be killed alone.
async fn network_mesh(lab: &Lab, flags: &[&str]) -> Mesh {
    let builder = Mesh::builder().separate().boot_image(lab).flags(Part::Image, ["--network-boot"]);
    let mesh = builder.flags(Part::Inventory, flags).start().await;
    lab.rack.set_network_boot_url(format!("http://{}/boot.ipxe", mesh.http_port));
    mesh
}

/// The manifests of a server, with another type of BMC address.
fn by(scheme: &str, server: &Server) -> String {
    server.manifests().replace("redfish-virtualmedia", scheme)
}

fn without_boot_mac(manifests: &str, server: &Server) -> String {
    manifests.replace(&format!("  bootMACAddress: \"{}\"\n", server.mac()), "")
}

/// The manifests of a server, whose host gets annotations.
fn annotated(manifests: &str, annotations: Value) -> String {
    let (secret, host) = manifests.split_once("kind: BareMetalHost").unwrap();
    let host =
        host.replacen("metadata:\n", &format!("metadata:\n  annotations: {annotations}\n"), 1);
    format!("{secret}kind: BareMetalHost{host}")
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
    let flags =
        ["--power-timeout", "1s", "--boot-timeout", "10s", "--max-provisioning-retries", "0"];
    let mesh = impatient_mesh(&lab, &flags).await;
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

#[tokio::test(flavor = "multi_thread")]
async fn every_boot_path_and_mode_ends_in_a_running_system() {
    let lab = Lab::start(7).await;
    let mesh = network_mesh(&lab, &[]).await;
    let [ipxe, http, legacy, secure, nameless, live_ipxe, live_http] =
        std::array::from_fn(|index| lab.rack.host(index));
    let discover = json!({"rackwright.io/discover-boot-mac": "true"});
    let installed = [
        by("redfish", ipxe),
        by("redfish-uefihttp", http),
        legacy.manifests() + "  bootMode: legacy\n",
        secure.manifests() + "  bootMode: UEFISecureBoot\n",
        annotated(&without_boot_mac(&by("redfish", nameless), nameless), discover),
    ];
    let iso = lab.files.put("live.iso", vec![1; 1 << 16]);
    let live = [by("redfish", live_ipxe), by("redfish-uefihttp", live_http)]
        .map(|host| format!("{host}  image: {{url: '{iso}', format: live-iso}}\n"));
    mesh.apply(&(installed.map(|host| host + &lab.image_yaml()).concat() + &live.concat())).await;

    for server in [ipxe, http, legacy, secure, nameless] {
        assert_provisioned(&mesh, server, &lab.image).await;
        assert_eq!(server.counts().agent_boots, 1, "{}", server.name());
    }
    assert_eq!([ipxe, http].map(|server| server.counts().media_writes), [0, 0]);
    assert_eq!([ipxe.uefi(), legacy.uefi()], [true, false]);
    assert_eq!([ipxe.secure_boot(), secure.secure_boot()], [false, true]);
    for server in [live_ipxe, live_http] {
        mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
        server.wait_until(DEADLINE, |status| status.running == Running::LiveIso).await.unwrap();
    }

    mesh.cli(["delete", "host", &ipxe.name(), &secure.name()]).succeeds().await;
    assert!(!secure.secure_boot());
    assert_eq!([ipxe, secure].map(|server| server.disk(0).is_bootable().unwrap()), [false; 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_over_the_provisioning_limit_waits_through_a_restart() {
    let lab = Lab::start(2).await;
    let mut mesh = network_mesh(&lab, &["--provisioning-limit", "1"]).await;
    let [first, second] = [0, 1].map(|index| lab.rack.host(index));
    let writing = first.hold(HoldPoint::DiskWrite);
    mesh.apply(&(by("redfish", first) + &lab.image_yaml())).await;
    writing.reached(DEADLINE).await.unwrap();
    mesh.apply(&(by("redfish", second) + &lab.image_yaml())).await;
    let is_delayed =
        |status: &HostStatus| status.operational_status() == OperationalStatus::Delayed;
    mesh.wait_for("host-1", is_delayed).await;

    mesh.process(Part::Inventory).kill();
    mesh.process(Part::Inventory).restart().await;
    mesh.apply(&(by("redfish", second) + &lab.image_yaml() + "  description: again\n")).await;
    assert!(is_delayed(&mesh.wait_for("host-1", |status| status.observed_generation == 2).await));
    assert_eq!(second.counts().boots, 0);

    writing.release();
    for server in [first, second] {
        assert_provisioned(&mesh, server, &lab.image).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hosts_cannot_share_an_ipmi_bmc() {
    let lab = Lab::with(RackOptions { ipmi: true, ..RackOptions::default() }).await;
    let (server, mesh) = (lab.rack.host(0), network_mesh(&lab, &[]).await);
    let host = without_boot_mac(&server.manifests(), server);
    mesh.apply(&(host.clone() + &lab.image_yaml())).await;
    assert_provisioned(&mesh, server, &lab.image).await;
    let boots = server.counts().boots;

    let copy = |name: &str| host.replace("\"host-0", &format!("\"{name}"));
    mesh.apply(&(copy("copy") + &copy("alias").replace("127.0.0.1", "localhost"))).await;
    for name in ["copy", "alias"] {
        mesh.wait_for(name, |it| it.error_message.contains("belongs to host default/host-0")).await;
    }
    assert_eq!(server.counts().boots, boots);
}

#[tokio::test(flavor = "multi_thread")]
async fn hardware_raid_is_built_refused_and_deleted() {
    let prepare = async |raid_on_reset| {
        let shape = Shape { raid_drives: vec![Drive::ssd(100 * GIB); 2], ..Shape::default() };
        let lab = Lab::with(RackOptions { shape, raid_on_reset, ..RackOptions::default() }).await;
        let (server, mesh) = (lab.rack.host(0), impatient_mesh(&lab, &[]).await);
        let apply = async |volumes: Value| {
            let raid = json!({"hardwareRAIDVolumes": volumes});
            mesh.apply(&format!("{}  raid: {raid}\n", server.manifests())).await;
        };
        let is_ready_with = |count| {
            move |status: &HostStatus| {
                let built = status.raid.as_ref().and_then(|raid| raid.hardware.as_ref());
                status.state() == HostState::Available
                    && built.is_some_and(|raid| raid.volumes.len() == count)
            }
        };

        apply(json!([{"name": "root", "level": "1"}])).await;
        mesh.wait_for("host-0", is_ready_with(1)).await;
        let built = server.volumes();
        assert_eq!((built.len(), built[0].raid_type), (1, "RAID1"));

        apply(json!([{"name": "wide", "level": "6"}])).await;
        let status = error_naming(&mesh, server, "impossible RAID layout").await;
        assert_eq!((status.error_type(), server.volumes()), (ErrorType::Preparation, built));

        apply(json!([])).await;
        mesh.wait_for("host-0", is_ready_with(0)).await;
        assert_eq!((server.volumes().len(), server.counts().volume_writes), (0, 2));
    };
    join_all([false, true].map(prepare)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spared_disk_outlasts_a_tenant_and_a_data_image_does_not() {
    let shape =
        Shape { drives: vec![Drive::ssd(16 * GIB), Drive::hdd(64 * GIB)], ..Shape::default() };
    let lab = Lab::with(RackOptions { shape, ..RackOptions::default() }).await;
    let (server, mesh) = (lab.rack.host(0), Mesh::builder().tls().boot_image(&lab).start().await);
    server.disk(1).write(0, KEEPSAKE).unwrap();
    let spared = json!({"rackwright.io/spare-disks": r#"[{"rotational": true}]"#});
    let host = annotated(&server.manifests(), spared);
    mesh.apply(&(host.clone() + &lab.image_yaml())).await;
    assert_provisioned(&mesh, server, &lab.image).await;

    let url = lab.files.put("data.iso", vec![2; 1 << 16]);
    let data_image = json!({"apiVersion": "metal3.io/v1alpha1", "kind": "DataImage",
        "metadata": {"name": "host-0"}, "spec": {"url": url}});
    mesh.apply(&data_image.to_string()).await;
    mesh.cli(["power", "reboot", "host-0"]).succeeds().await;
    mesh.wait_for("host-0", |it| it.data_image.as_ref().is_some_and(|it| it.attached_url == url))
        .await;
    assert!([server.media_url(), server.data_media_url()].contains(&Some(url)));

    let mut released = mesh.host("host-0").await.unwrap();
    released.spec.as_mut().unwrap().image = None;
    let mut viewer = HostServiceClient::new(mesh.channel(Role::Viewer, Role::Inventory));
    let preview = viewer.preview_host(PreviewHostRequest { host: Some(released) }).await.unwrap();
    assert!(preview.get_ref().consequences.iter().any(|it| it.erases), "{preview:?}");
    assert!(mesh.host("host-0").await.unwrap().spec.unwrap().image.is_some());

    mesh.apply(&host).await;
    let status = mesh.wait_for_state("host-0", HostState::Available).await;
    let erasures = status.last_cleaning.unwrap().erasures;
    let done: Vec<_> = erasures.iter().map(|it| (it.method(), it.skip_reason.as_str())).collect();
    assert_eq!(done, [(EraseMethod::Metadata, ""), (EraseMethod::Unspecified, "spared")]);
    assert!(!server.disk(0).is_bootable().unwrap());
    assert_eq!(server.disk(1).read(0, KEEPSAKE.len()).unwrap(), KEEPSAKE);
    assert_eq!(
        (status.data_image, server.media_url(), server.data_media_url()),
        (None, None, None)
    );
}
