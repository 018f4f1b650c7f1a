//! What becomes of NICs.

use rackwright_proto::network::v1::SupportedNic;
use serde_json::{Value, json};

use super::kernel::{VF_DRIVER, vf_address};
use super::*;
use crate::node::kernel::{Kernel, LinkChange};

const SAVED: &str = "/etc/sriov-operator/pci/0000:01:00.0";
const COUNT: &str = "/sys/bus/pci/devices/0000:01:00.0/sriov_numvfs";

fn mixed() -> PfLayout {
    let kernel = VfGroup { mtu: 9000, ..group("0-1", "netdevice") };
    PfLayout { mtu: 9000, ..pf(1, 4, [kernel, group("2-2", "vfio-pci")]) }
}

#[test]
fn a_nic_is_configured_without_a_drain_and_reset_with_one() {
    let mut rig = Rig::new();
    let report = succeeded(rig.order([mixed()]));
    assert_eq!(drivers(&report, 1), [VF_DRIVER, VF_DRIVER, "vfio-pci", VF_DRIVER]);
    let nic = &report.interfaces[0];
    assert_eq!((nic.mtu, &*nic.link_admin_state, nic.vfs[1].vlan), (9000, "up", 42));
    assert_eq!(nic.vfs.iter().map(|vf| vf.mtu).collect::<Vec<_>>(), [9000, 9000, 0, 1500]);
    let macs: Vec<_> = rig.kernel.state.lock().admin_macs.values().cloned().collect();
    assert_eq!(macs, ["020000000101", "020000000102", "020000000103"]);

    rig.take_changes();
    assert_eq!(rig.look(), report);
    expect(rig.order([]), Progress::NeedsDrain, "ens1 is no longer wanted");
    assert_eq!(rig.take_changes(), [""; 0]);

    rig.restart_agent();
    let reset = succeeded(rig.permit(Permit::Apply));
    assert_eq!((reset.interfaces[0].num_vfs, reset.interfaces[0].mtu), (0, 1500));
    assert_ne!(reset.change_id, report.change_id);
    assert_eq!(rig.file(SAVED), None);
    assert_eq!(rig.file("/etc/udev/rules.d/10-nm-disable-0000:01:00.0.rules"), None);
}

#[test]
fn an_unset_layout_changes_nothing_and_only_supported_nics_are_reported() {
    let mut rig = Rig::new();
    succeeded(rig.order([mixed()]));
    rig.take_changes();
    (rig.orders.layout, rig.orders.layout_id) = Default::default();
    rig.kernel.put("/sys/bus/pci/devices/0000:02:00.0/device", "0x0001");
    let (vendor, pf_device_id) = ("8086".into(), "1572".into());
    rig.settings().supported_nics =
        vec![SupportedNic { vendor, pf_device_id, ..Default::default() }];
    let report = expect(rig.permit(Permit::Apply), Progress::Unspecified, "");
    assert_eq!(report.interfaces.iter().map(|pf| &*pf.name).collect::<Vec<_>>(), ["ens1", "ens3"]);
    assert_eq!(rig.take_changes(), [""; 0]);
}

#[test]
fn a_migration_reconfigures_nothing_and_resets_only_what_was_configured() {
    let mut rig = Rig::new();
    rig.kernel.store(COUNT, "2").unwrap();
    rig.kernel.store(&COUNT.replace("01:00", "02:00"), "3").unwrap();
    rig.kernel.change_link(100, &LinkChange::Up).unwrap();
    let groups = json!([{"resourceName": "a", "vfRange": "0-1", "policyName": "p"}]);
    let theirs = json!({"pciAddress": address(1), "numVfs": 2, "name": "ens1", "vfGroups": groups});
    rig.kernel.put(SAVED, &theirs);
    rig.take_changes();

    let group = VfGroup { resource_name: "a".into(), policy_name: "p".into(), ..group("0-1", "") };
    assert_eq!(succeeded(rig.order([pf(1, 2, [group])])).change_id, "");
    assert_eq!(rig.take_changes(), [""; 0]);
    assert_eq!(rig.file(SAVED), Some(theirs.to_string()));

    rig.order([]);
    let report = succeeded(rig.permit(Permit::Apply));
    assert_eq!((report.interfaces[0].num_vfs, report.interfaces[1].num_vfs), (0, 3));
}

#[test]
fn drift_is_mended_under_a_drain() {
    let mut rig = Rig::new();
    succeeded(rig.order([mixed()]));
    rig.kernel.store("/sys/bus/pci/drivers/vfio-pci/unbind", &vf_address(1, 2)).unwrap();
    expect(rig.look(), Progress::NeedsDrain, "ens1 has no driver for VF 2");
    rig.take_changes();
    assert_eq!(drivers(&succeeded(rig.permit(Permit::Apply)), 1)[2], "vfio-pci");
    assert!(!rig.take_changes().iter().any(|change| change.contains("sriov_numvfs")));
}

#[test]
fn an_externally_managed_nic_is_drained_once_and_never_reset() {
    let mut rig = Rig::new();
    let external = PfLayout { externally_managed: true, ..pf(1, 2, [group("0-1", "netdevice")]) };
    let obstacle = "ens1 is externally managed, and has 0 virtual functions, not 2";
    expect(rig.order([external]), Progress::Failed, obstacle);
    rig.kernel.store(COUNT, "4").unwrap();
    expect(rig.look(), Progress::NeedsDrain, "ens1 is down");
    assert!(succeeded(rig.permit(Permit::Apply)).interfaces[0].externally_managed);
    rig.restart_agent();
    succeeded(rig.permit(Permit::Unspecified));

    // After a reboot its owner has made them again, and a pod has the first.
    rig.kernel.boot();
    rig.kernel.store(COUNT, "4").unwrap();
    rig.kernel.remove("/sys/bus/pci/devices/0000:01:01.0/net");
    rig.restart_agent();
    assert_eq!(rig.kernel.state.lock().admin_macs.keys().collect::<Vec<_>>(), [&(1, 1)]);

    assert_eq!(succeeded(rig.order([])).interfaces[0].num_vfs, 4);
    assert_eq!(rig.file(SAVED), None);
}

#[test]
fn switchdev_names_representors_makes_vdpa_devices_and_is_undone() {
    let mut rig = Rig::new();
    let vdpa = VfGroup { vdpa_type: "vhost".into(), ..group("1-1", "netdevice") };
    let layout = PfLayout { eswitch_mode: "switchdev".into(), ..pf(1, 2, [vdpa]) };
    let nic = succeeded(rig.order([layout.clone()])).interfaces.remove(0);
    assert_eq!(nic.eswitch_mode, "switchdev");
    let vfs: Vec<_> = nic.vfs.iter().map(|vf| (&*vf.representor_name, &*vf.vdpa_type)).collect();
    assert_eq!(vfs, [("ens1_0", ""), ("ens1_1", "vhost")]);
    let rules = rig.file("/etc/udev/rules.d/20-switchdev-0000:01:00.0.rules").unwrap();
    assert!(rules.ends_with("ATTR{phys_port_name}==\"pf0vf1\", NAME=\"ens1_1\"\n"), "{rules}");
    assert!(rig.fake.take_calls().contains(&"ethtool -K ens1 hw-tc-offload on".into()));
    let saved: Value = serde_json::from_str(&rig.file(SAVED).unwrap()).unwrap();
    assert_eq!(saved["eSwitchMode"], "switchdev");
    assert_eq!(saved["vfGroups"][0]["vdpaType"], "vhost");

    rig.order([PfLayout { vf_groups: vec![group("0-2", "")], num_vfs: 3, ..layout }]);
    let nic = succeeded(rig.permit(Permit::Apply)).interfaces.remove(0);
    assert_eq!((nic.num_vfs, &*nic.eswitch_mode, &*nic.vfs[1].vdpa_type), (3, "switchdev", ""));
    rig.order([]);
    assert_eq!(succeeded(rig.permit(Permit::Apply)).interfaces[0].eswitch_mode, "legacy");
}

#[test]
fn guids_come_from_the_file_and_a_short_file_leaves_the_nic_alone() {
    let mut rig = Rig::new();
    let range = json!({"start": "02:00:00:00:00:00:00:ff", "end": "02:00:00:00:00:00:01:00"});
    let pools = json!([{"pciAddress": address(3), "guidsRange": range}]);
    rig.kernel.put("/etc/sriov-operator/infiniband/guids", pools);
    let failure = "0000:03:00.0: /etc/sriov-operator/infiniband/guids gives VF 2 no GUID: \
                   the entry has too few";
    expect(rig.order([pf(3, 3, [group("0-2", "")])]), Progress::Failed, failure);
    assert_eq!(rig.take_changes(), [""; 0]);

    let report = succeeded(rig.order([pf(3, 3, [group("0-1", "")])]));
    let guids: Vec<_> = report.interfaces[2].vfs.iter().map(|vf| &*vf.guid).collect();
    assert_eq!(guids[..2], ["02000000000000ff", "0200000000000100"]);
    rig.order([]);
    assert_eq!(succeeded(rig.permit(Permit::Apply)).interfaces[2].mtu, 2048);
}

#[test]
fn in_parallel_one_nic_fails_alone_and_rdma_gets_its_guids() {
    let mut rig = Rig::new();
    rig.settings().parallel = true;
    rig.kernel.state.lock().refusal =
        Some(("link 100 Mtu(9000)", std::io::ErrorKind::InvalidInput));
    let rdma = VfGroup { is_rdma: true, ..group("0-1", "netdevice") };
    let report = rig.order([mixed(), pf(2, 2, [rdma.clone()]), pf(3, 2, [rdma])]);
    assert!(report.message.starts_with("0000:01:00.0: cannot set the MTU of ens1 to 9000"));
    assert_eq!(report.interfaces.iter().map(|pf| pf.num_vfs).collect::<Vec<_>>(), [0, 2, 2]);
    let mut guids: Vec<_> =
        report.interfaces.iter().flat_map(|pf| &pf.vfs).map(|vf| &vf.guid).collect();
    guids.sort();
    guids.dedup();
    assert_eq!(guids.len(), 4);
}

#[test]
fn the_device_plugin_restarts_once_its_file_and_the_nics_have_changed() {
    let mut rig = Rig::new();
    let before = succeeded(rig.order([pf(1, 2, [])])).change_id;
    rig.orders.device_plugin_config = "{}".into();
    assert_eq!(rig.order([pf(1, 3, [])]).change_id, before);
    let after = succeeded(rig.permit(Permit::Apply)).change_id;
    assert_ne!(after, before);
    rig.orders.device_plugin_config.clear();
    rig.restart_agent();
    assert_eq!(rig.look().change_id, after);
    assert_eq!(rig.file("/var/lib/rackwright/pcidp/node-1").unwrap(), "{}");
}

#[test]
fn a_damaged_saved_file_is_named_and_nothing_is_changed() {
    let mut rig = Rig::new();
    rig.kernel.put(SAVED, "{");
    let report = rig.order([mixed()]);
    assert!(report.message.starts_with(&format!("{SAVED} is damaged")), "{}", report.message);
    assert_eq!((report.progress(), report.interfaces.len()), (Progress::Failed, 3));
    assert_eq!(rig.take_changes(), [""; 0]);
}

#[test]
fn a_virtual_nic_keeps_its_network_under_vfio_and_across_a_reboot() {
    let mut rig = Rig::new();
    rig.settings().virtual_nics = true;
    let agent = rig.agent.as_mut().unwrap();
    agent.follow(&rig.orders, rig.now, &mut |_| panic!("no NICs are known without metadata"));

    let wiring = json!({
        "links": [{"id": "tap0", "ethernet_mac_address": "02:00:00:00:02:00"}],
        "networks": [{"link": "tap0", "network_id": "blue"}],
    });
    rig.kernel.put("/var/config/openstack/2018-08-27/network_data.json", wiring);
    rig.kernel.put("/var/config/openstack/2018-08-27/meta_data.json", "{}");
    rig.order([PfLayout { mtu: 9000, ..pf(2, 1, [group("0-0", "vfio-pci")]) }]);
    let report = succeeded(rig.permit(Permit::Apply));
    let [nic] = &report.interfaces[..] else { panic!("{report:?}") };
    assert_eq!((&*nic.net_filter, &*nic.vfs[0].driver), ("openstack/NetworkID:blue", "vfio-pci"));
    assert!(rig.take_changes().iter().all(|change| change.contains("driver")));
    rig.reboot();
    assert_eq!(succeeded(rig.permit(Permit::Unspecified)).interfaces, report.interfaces);
}

#[test]
fn a_nic_that_is_back_is_reported_before_a_layout_that_was_made_without_it_is_followed() {
    let mut rig = Rig::new();
    succeeded(rig.order([mixed()]));
    rig.settings().supported_nics = vec![Default::default()];
    assert_eq!(rig.order([]).interfaces, []);

    rig.settings().supported_nics.clear();
    rig.take_changes();
    expect(rig.permit(Permit::Apply), Progress::Working, "its NICs have changed");
    succeeded(rig.order([mixed()]));
    assert_eq!(rig.take_changes(), [""; 0]);
}
