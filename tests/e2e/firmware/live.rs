//! Hosts that run an operating system.

use rackwright_proto::inventory::v1::{ApplyHostRequest, Host, OperationalStatus, Reboot};
use rackwright_sim::{Component, Counts, HoldPoint, Running, Server, Vendor};

use super::site::{CHANGE, NEW_VERSION, Site, rack_of};
use crate::support::DEADLINE;

const BIOS: &[Component] = &[Component::Bios];

/// A provisioned host for which a setting and a BIOS image wait, and its counts before they did.
async fn waiting_host(vendor: Vendor) -> (Site, Server, Counts) {
    let site = Site::start(rack_of(vendor, 1)).await;
    site.provision(site.lab.rack.hosts()).await;
    let server = site.lab.rack.host(0).clone();
    let before = server.counts();
    site.allow_on_reboot(&server).await;
    site.want(&server, BIOS).await;
    site.until_claimed(&server).await;
    site.report("host-0", |it| it.verdict.as_ref().is_some_and(|it| it.change_detected)).await;
    (site, server, before)
}

/// Has the service read the BIOS once more, and so decide anew what to do.
async fn assert_untouched(site: &Site, server: &Server, marker: &str) {
    server.set_bios_setting("AssetTag", marker);
    let bios = site.bios("host-0", |bios| bios.settings["AssetTag"] == marker).await;
    assert_eq!(bios.drift.iter().map(|drift| &drift.name).collect::<Vec<_>>(), [CHANGE.0]);
    let counts = server.counts();
    assert_eq!((counts.update_requests, counts.bios_patches), (0, 0));
}

async fn assert_back_after_one_reboot(server: &Server, before: Counts) {
    let status = server.wait_until(DEADLINE, |it| it.running == Running::OperatingSystem).await;
    let after = status.unwrap().counts;
    assert_eq!(
        (after.boots, after.power_offs, after.disk_writes),
        (before.boots + 1, before.power_offs + 1, before.disk_writes)
    );
}

async fn set_reboots(site: &Site, reboots: Vec<Reboot>) {
    let mut host = Host { status: None, ..site.mesh.host("host-0").await.unwrap() };
    host.spec.as_mut().unwrap().reboots = reboots;
    let request = ApplyHostRequest { host: Some(host), validate_only: false };
    site.mesh.hosts().apply_host(request).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_wait_through_fencing_and_share_the_one_reboot_of_a_window() {
    let (site, server, before) = waiting_host(Vendor::Dell).await;
    assert_untouched(&site, &server, "waiting").await;
    assert_eq!(server.counts().boots, before.boots);

    let fence = Reboot { id: "fence".into(), hold: true, hard: true, force: false };
    set_reboots(&site, vec![fence]).await;
    site.mesh.wait_for("host-0", |host| !host.powered_on).await;
    assert_untouched(&site, &server, "fenced").await;
    set_reboots(&site, Vec::new()).await;
    site.mesh.wait_for("host-0", |host| host.powered_on).await;
    assert_untouched(&site, &server, "back").await;
    assert_back_after_one_reboot(&server, before).await;

    let before = server.counts();
    site.until_closed(&site.request_window(&server).await).await;
    assert_eq!(server.firmware_version(Component::Bios), NEW_VERSION);
    site.assert_done_once(&server, BIOS).await;
    assert_back_after_one_reboot(&server, before).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_users_own_reboot_takes_the_changes_along() {
    let (site, server, before) = waiting_host(Vendor::Supermicro).await;
    let flashing = server.hold(HoldPoint::Flash);
    set_reboots(&site, vec![Reboot { id: "mine".into(), ..Reboot::default() }]).await;
    flashing.reached(DEADLINE).await.unwrap();
    let is_servicing = |status| status == OperationalStatus::Servicing;
    let host = site.mesh.wait_for("host-0", |host| is_servicing(host.operational_status())).await;
    assert!(!host.powered_on);
    flashing.release();
    site.assert_done_once(&server, BIOS).await;
    assert_back_after_one_reboot(&server, before).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_policy_a_reboot_changes_nothing() {
    let site = Site::start(rack_of(Vendor::Generic, 1)).await;
    site.provision(site.lab.rack.hosts()).await;
    let server = site.lab.rack.host(0);
    let before = server.counts();
    site.want(server, BIOS).await;
    site.report("host-0", |it| it.verdict.as_ref().is_some_and(|it| it.change_detected)).await;
    site.until_closed(&site.request_window(server).await).await;
    assert_back_after_one_reboot(server, before).await;
    assert_untouched(&site, server, "rebooted").await;
}
