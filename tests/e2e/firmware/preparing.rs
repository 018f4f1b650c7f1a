//! Hosts that have no operating system yet.

use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{Component, Rack, RackOptions, Vendor};
use serde_json::json;

use super::site::{CHANGE, Site, rack_of};

#[tokio::test(flavor = "multi_thread")]
async fn every_vendor_takes_three_images_and_a_setting_in_one_boot() {
    let site = Site::start(RackOptions::default()).await;
    let pulling = Vendor::ALL.iter().map(|&vendor| (vendor, false));
    let pushed_to = [Vendor::Generic, Vendor::Dell].map(|vendor| (vendor, true));
    let (mut racks, mut servers) = (Vec::new(), Vec::new());
    // Each rack lends another of its servers, so that no name or MAC comes twice.
    for (index, (vendor, push_only)) in pulling.chain(pushed_to).enumerate() {
        let options = RackOptions { push_only, ..rack_of(vendor, index + 1) };
        let server = racks.push_mut(Rack::start(options).await.unwrap()).host(index).clone();
        site.want(&server, Component::ALL).await;
        servers.push((vendor, server));
    }
    site.enrol(servers.iter().map(|(_, server)| server), "").await;

    for (vendor, server) in &servers {
        site.assert_done_once(server, Component::ALL).await;
        site.mesh.wait_for_state(&server.name(), HostState::Available).await;
        // An iLO shows its adapters, and so takes their images, only once the server has booted.
        let (counts, boots) = (server.counts(), if *vendor == Vendor::Hpe { 2 } else { 1 });
        assert_eq!(
            (counts.boots, counts.bmc_restarts, counts.update_requests),
            (boots, 1, 3),
            "{vendor}"
        );
    }
    assert_eq!(site.lab.files.downloads("bios.bin"), 1, "BMCs get images from the cache");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_has_one_registry_and_each_host_gets_only_what_differs() {
    let site = Site::start(rack_of(Vendor::Dell, 5)).await;
    let servers = site.lab.rack.hosts();
    let [changed, right, .., newer] = servers else { unreachable!() };
    newer.set_firmware_version(Component::Bios, "1.1.0");
    let wanted =
        [CHANGE, ("BootMode", "Uefi"), ("NetworkBootRetryCount", "20"), ("QuietBoot", "false")];
    site.want_settings(changed, &wanted).await;
    site.want_settings(right, &[("BootMode", "Uefi")]).await;
    site.provision(servers).await;

    let attributes = json!({CHANGE.0: CHANGE.1, "NetworkBootRetryCount": 20, "QuietBoot": false});
    let patch =
        json!({"Attributes": attributes, "@Redfish.SettingsApplyTime": {"ApplyTime": "OnReset"}});
    assert_eq!((changed.bios_patches(), right.bios_patches()), (vec![patch], vec![]));
    assert_eq!(changed.bios_setting("NetworkBootRetryCount"), 20);
    for server in servers {
        site.bios(&server.name(), |bios| !bios.schema.is_empty()).await;
    }
    let fetches: u64 = servers.iter().map(|server| server.counts().registry_fetches).sum();
    assert_eq!((fetches, newer.counts().registry_fetches), (2, 1), "one for each BIOS version");
}
