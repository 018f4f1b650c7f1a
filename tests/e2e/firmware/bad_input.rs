//! Settings and images that are wrong, and hardware that does not do as it says.

use rackwright_proto::firmware::v1::Update;
use rackwright_proto::inventory::v1::{ErrorType, HostState};
use rackwright_sim::{Component, Fault, Server, Vendor};

use super::site::{CHANGE, Site, rack_of};

/// No failure may cost a host more flashes or boots than this.
const MOST_TRIES: u64 = 3;

/// Waits until work has stopped for good, and returns the reason that the host shows.
async fn failure_of(site: &Site, server: &Server) -> String {
    let name = server.name();
    let report = site.report(&name, |report| !report.failure.is_empty()).await;
    let host = site.mesh.wait_for(&name, |host| host.error_type() == ErrorType::Preparation).await;
    assert_eq!((host.state(), &host.error_message), (HostState::Preparing, &report.failure));
    let counts = server.counts();
    assert!(counts.update_requests.max(counts.boots) <= MOST_TRIES, "{name}: {counts:?}");
    assert_eq!(counts.disk_writes, 0, "{name}");
    report.failure
}

#[tokio::test(flavor = "multi_thread")]
async fn invalid_settings_are_named_and_not_sent_and_the_host_says_so() {
    let site = Site::start(rack_of(Vendor::Generic, 1)).await;
    let server = site.lab.rack.host(0);
    let invalid = [
        ("Turbo", "On", ""),
        ("L2Cache", "none", "read-only"),
        ("NetworkBootRetryCount", "21", "20"),
        ("BootMode", "Legacy", "Uefi"),
        ("SysPassword", "hunter2", "password"),
    ];
    let settings = invalid.iter().map(|&(name, value, _)| (name, value)).chain([CHANGE]);
    site.want_settings(server, &settings.collect::<Vec<_>>()).await;
    site.provision(site.lab.rack.hosts()).await;

    let bios = site.bios("host-0", |bios| bios.registered).await;
    let violations = &bios.verdict.as_ref().unwrap().violations;
    assert_eq!(violations.len(), invalid.len(), "{violations:?}");
    for (name, _, allowed) in invalid {
        let is_told = violations.iter().any(|it| it.contains(name) && it.contains(allowed));
        assert!(is_told, "{name}: {violations:?}");
    }
    assert_eq!(server.counts().bios_patches, 0);
    let host = site.mesh.wait_for("host-0", |host| !host.warnings.is_empty()).await;
    assert!(host.events.iter().any(|event| event.reason == "FirmwareWarning"), "{host:?}");
    assert!(!format!("{bios:?}{host:?}{}", site.mesh.logs()).contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_image_stops_the_host_until_a_good_one_is_asked_for() {
    let site = Site::start(rack_of(Vendor::Dell, 2)).await;
    let [corrupt, mismatched] = site.lab.rack.hosts() else { unreachable!() };
    let image = site.image(Component::Bios, "bad.bin", "version=2 corrupt".into());
    site.want_updates(corrupt, vec![image]).await;
    let image = Update { checksum: "0".repeat(64), ..site.good_image(Component::Bios) };
    site.want_updates(mismatched, vec![image]).await;
    site.enrol(site.lab.rack.hosts(), &site.lab.image_yaml()).await;

    let failure = failure_of(&site, corrupt).await;
    assert!(failure.contains("The image's signature is not valid."), "{failure}");
    let failure = failure_of(&site, mismatched).await;
    assert!(failure.contains("checksum"), "{failure}");
    assert_eq!((corrupt.counts().flashes, mismatched.counts().update_requests), (0, 0));

    for server in site.lab.rack.hosts() {
        site.want(server, &[Component::Bios]).await;
    }
    for server in site.lab.rack.hosts() {
        site.mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
        site.assert_done_once(server, &[Component::Bios]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_does_not_take_stops_the_host_until_it_is_retried() {
    let site = Site::start(rack_of(Vendor::Generic, 3)).await;
    let [rejecting, silent, unflashed] = site.lab.rack.hosts() else { unreachable!() };
    for (server, fault) in [(rejecting, Fault::RejectsSettings), (silent, Fault::LiesAboutSettings)]
    {
        server.inject(fault);
        site.want_settings(server, &[CHANGE]).await;
    }
    unflashed.inject(Fault::LiesAboutFirmware);
    site.want_updates(unflashed, vec![site.good_image(Component::Bios)]).await;
    site.enrol(site.lab.rack.hosts(), &site.lab.image_yaml()).await;

    let failure = failure_of(&site, rejecting).await;
    assert!(failure.contains("The BIOS rejected ProcVirtualization"), "{failure}");
    let failure = failure_of(&site, silent).await;
    assert!(failure.contains(CHANGE.0), "{failure}");
    let failure = failure_of(&site, unflashed).await;
    assert!(failure.contains(Component::Bios.factory_version()), "{failure}");
    assert_eq!(unflashed.counts().flashes, 1);

    rejecting.clear(Fault::RejectsSettings);
    site.mesh.cli(["retry", &rejecting.name()]).succeeds().await;
    site.mesh.wait_for_state(&rejecting.name(), HostState::Provisioned).await;
    assert_eq!(rejecting.bios_setting(CHANGE.0), CHANGE.1);
}
