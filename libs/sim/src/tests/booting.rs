use futures::future::BoxFuture;
use rackwright_proto::agent::v1::BootConfig;
use tokio::sync::mpsc;

use super::iso::agent_iso;
use super::*;
use crate::{Boot, BootSource, Guest, OsImage, Power};

fn install_os(server: &Server) {
    server.disk(0).write(0, &OsImage::generate("old").unwrap().bytes).unwrap();
}

#[tokio::test]
async fn power_changes_are_counted_once() {
    let (_rack, bmc) = plain_rack().await;
    let steps = [
        ("ForceOff", "Off", 0, 0),
        ("On", "On", 1, 0),
        ("On", "On", 1, 0),
        ("ForceRestart", "On", 2, 0),
        ("GracefulShutdown", "Off", 2, 1),
    ];
    for (kind, power, boots, power_offs) in steps {
        assert_eq!(bmc.reset(kind).await.status, 204);
        assert_eq!(bmc.get("").await.body["PowerState"], power);
        let counts = bmc.server.counts();
        assert_eq!((counts.boots, counts.power_offs), (boots, power_offs), "after {kind}");
    }
}

#[tokio::test]
async fn power_takes_its_time_and_a_later_order_overtakes() {
    let power_time = Duration::from_millis(10);
    let (_rack, bmc) = rack(RackOptions { power_time, ..RackOptions::default() }).await;
    bmc.server.power_on();
    assert_eq!(bmc.server.status().power, Power::PoweringOn);
    bmc.server.power_off();
    assert_eq!(bmc.server.status().power, Power::PoweringOff);
    assert_eq!(bmc.until(|status| status.power == Power::Off).await.counts.boots, 0);
    bmc.reset("On").await;
    assert_eq!(bmc.until(|status| status.power == Power::On).await.counts.boots, 1);
}

#[tokio::test]
async fn once_lasts_one_boot_and_continuous_lasts() {
    let (_rack, bmc) = plain_rack().await;
    let (_files, url) = serve_iso(vec![7; 100_000]).await;
    assert_eq!(bmc.boot_from(&url).await.running, Running::LiveIso);
    assert_eq!(bmc.get("").await.body["Boot"]["BootSourceOverrideEnabled"], "Disabled");
    assert_eq!(bmc.boot("ForceRestart").await.running, Running::Halted);
    install_os(&bmc.server);
    assert_eq!(bmc.boot("ForceRestart").await.running, Running::OperatingSystem);
    bmc.set_boot("Cd", "Continuous").await;
    for _ in 0..2 {
        assert_eq!(bmc.boot("ForceRestart").await.running, Running::LiveIso);
    }
}

#[tokio::test]
async fn insert_checks_the_url_and_needs_an_empty_drive() {
    let (_rack, bmc) = plain_rack().await;
    let (files, url) = serve_iso(vec![7; 10]).await;
    let refused = bmc.insert(&files.url("unguessable.iso")).await;
    assert_eq!(refused.refusal(), (400, "CouldNotEstablishConnection"));
    assert!(!refused.body.to_string().contains("unguessable"));
    assert_eq!(bmc.insert(&url).await.status, 204);
    assert_eq!((files.requests("cd.iso"), files.downloads("cd.iso")), (1, 0));
    assert_eq!(bmc.get("/VirtualMedia/CD1").await.body["Image"], url);
    assert_eq!(bmc.insert(&url).await.refusal(), (409, "ResourceInUse"));
    bmc.post("/VirtualMedia/CD1/Actions/VirtualMedia.EjectMedia", json!({})).await;
    assert_eq!(bmc.server.media_url(), None);
}

#[tokio::test]
async fn a_withdrawn_medium_falls_through_to_the_disk() {
    let (_rack, bmc) = plain_rack().await;
    let (files, url) = serve_iso(vec![7; 10]).await;
    install_os(&bmc.server);
    bmc.insert(&url).await;
    bmc.set_boot("Cd", "Once").await;
    files.remove("cd.iso");
    let status = bmc.boot("On").await;
    assert_eq!(status.running, Running::OperatingSystem);
    assert!(status.boot_note.unwrap().contains("404"));
}

#[tokio::test]
async fn a_medium_that_lacks_a_part_does_not_start_the_agent() {
    let parts =
        ["EFI/BOOT/BOOTX64.EFI", "vmlinuz", "initrd.img", rackwright_proto::BOOT_CONFIG_PATH];
    for part in parts {
        let (_rack, bmc) = plain_rack().await;
        let (_files, url) = serve_iso(agent_iso(&BootConfig::default(), part)).await;
        let status = bmc.boot_from(&url).await;
        assert_eq!((status.running, status.counts.agent_boots), (Running::LiveIso, 0));
        assert!(status.boot_note.as_ref().unwrap().contains(part), "{status:?}");
    }
}

#[tokio::test]
async fn the_agents_medium_needs_uefi() {
    let (_rack, bmc) = plain_rack().await;
    let (_files, url) = serve_iso(agent_iso(&BootConfig::default(), "")).await;
    bmc.patch("", json!({"Boot": {"BootSourceOverrideMode": "Legacy"}})).await;
    let status = bmc.boot_from(&url).await;
    assert_eq!(status.running, Running::Halted);
    assert!(status.boot_note.unwrap().contains("UEFI"));
}

#[derive(Debug, PartialEq)]
enum Told {
    On(BootSource, Option<String>),
    Off,
}

struct Recorder(mpsc::UnboundedSender<Told>);

impl Guest for Recorder {
    fn run(&self, boot: Boot) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            self.0.send(Told::On(boot.source, boot.media_url.clone())).unwrap();
            boot.report(Running::LiveIso);
            boot.powered_off().await;
            tokio::task::yield_now().await;
            self.0.send(Told::Off).unwrap();
        })
    }
}

#[tokio::test]
async fn a_guest_is_off_before_its_next_boot_and_when_the_rack_goes() {
    let (rack, bmc) = plain_rack().await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    let (sender, mut told) = mpsc::unbounded_channel();
    bmc.server.set_guest(Recorder(sender));
    bmc.boot_from(&url).await;
    bmc.boot("ForceRestart").await;
    drop(rack);
    for source in [BootSource::VirtualCd, BootSource::Disk] {
        assert_eq!(told.recv().await, Some(Told::On(source, Some(url.clone()))));
        assert_eq!(told.recv().await, Some(Told::Off));
    }
    assert!(bmc.request(Method::GET, "").send().await.is_err());
}

#[tokio::test]
async fn a_restarted_rack_is_the_same_rack() {
    let dir = tempfile::tempdir().unwrap();
    let options = RackOptions { disk_dir: Some(dir.path().into()), ..RackOptions::default() };
    let (first, bmc) = rack(options.clone()).await;
    assert_eq!(bmc.boot("On").await.running, Running::Halted);
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    install_os(&bmc.server);
    drop(first);

    let (_second, again) = rack(options).await;
    assert_eq!(again.server.hardware(), bmc.server.hardware());
    assert_eq!(again.server.password(), bmc.server.password());
    assert_eq!(again.boot("On").await.running, Running::OperatingSystem);
}
