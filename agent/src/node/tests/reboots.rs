//! Reboots, failures, and what is remembered of them.

use std::io::ErrorKind;

use super::kernel::{VF_DRIVER, vf_address};
use super::*;
use crate::node::device::Device;
use crate::node::follow::RETRY_AFTER;
use crate::node::kernel::Kernel;
use crate::node::systemd::{Phase, apply_saved};

const LACK: &str = "the kernel lacks intel_iommu=on iommu=pt";

fn vfio() -> PfLayout {
    pf(1, 2, [group("1-1", "vfio-pci")])
}

fn rig_with_grubby() -> Rig {
    let rig = Rig::new();
    rig.kernel.put("/usr/sbin/grubby", "");
    rig.kernel.put("/proc/cmdline", "ro");
    rig
}

fn calls_of(rig: &Rig, start: &str) -> usize {
    rig.fake.take_calls().iter().filter(|call| call.starts_with(start)).count()
}

#[test]
fn the_saved_layout_is_back_before_any_orders() {
    let mut rig = Rig::new();
    let before = succeeded(rig.order([vfio()]));
    rig.reboot();
    let vfs = Device::pci(&rig.fake.host, &address(1)).vfs();
    let bound: Vec<_> = vfs.iter().filter_map(|(_, vf)| vf.driver()).collect();
    assert_eq!(bound, [VF_DRIVER, "vfio-pci"]);
    assert_ne!(succeeded(rig.look()).change_id, before.change_id);
}

#[test]
fn kernel_arguments_are_staged_and_the_layout_finished_after_the_reboot() {
    let mut rig = rig_with_grubby();
    expect(rig.order([vfio()]), Progress::NeedsReboot, LACK);
    assert_eq!(rig.look().kernel_arguments, [""; 0]);
    expect(rig.permit(Permit::Apply), Progress::NeedsReboot, LACK);
    assert_eq!(calls_of(&rig, "grubby --update"), 0);
    expect(rig.permit(Permit::Stage), Progress::Staged, LACK);
    rig.restart_agent();
    expect(rig.look(), Progress::Staged, LACK);
    assert_eq!(calls_of(&rig, "grubby --update"), 2);
    assert_eq!(rig.take_changes(), [""; 0]);

    rig.kernel.put("/proc/cmdline", "ro intel_iommu=on iommu=pt");
    rig.reboot();
    assert_eq!(drivers(&succeeded(rig.permit(Permit::Finish)), 1), [VF_DRIVER, "vfio-pci"]);
    assert_eq!(rig.look().kernel_arguments, ["intel_iommu=on", "iommu=pt"]);
}

#[test]
fn a_change_that_needs_a_drain_is_made_after_a_reboot_for_somebody_else() {
    let mut rig = Rig::new();
    succeeded(rig.order([pf(1, 2, [])]));
    assert_eq!(rig.order([pf(1, 4, [])]).progress(), Progress::NeedsDrain);
    rig.reboot();
    assert_eq!(rig.look().progress(), Progress::NeedsDrain);
    assert_eq!(drivers(&succeeded(rig.permit(Permit::Apply)), 1).len(), 4);
}

#[test]
fn a_change_that_did_not_take_after_one_reboot_stops_until_the_next_layout() {
    let mut rig = rig_with_grubby();
    rig.order([vfio()]);
    rig.permit(Permit::Stage);
    let failure = format!("a reboot did not help: {LACK}");
    for permit in [Permit::Stage, Permit::Finish, Permit::Unspecified] {
        rig.reboot();
        expect(rig.permit(permit), Progress::Failed, &failure);
    }
    expect(rig.order([vfio()]), Progress::NeedsReboot, LACK);
}

#[test]
fn failed_work_gets_no_second_drain() {
    let mut rig = Rig::new();
    succeeded(rig.order([pf(1, 2, [])]));
    rig.kernel.state.lock().ignored = Some("Mtu");
    rig.order([PfLayout { mtu: 9000, ..pf(1, 2, []) }]);
    let failure = "the change did not take: ens1 has the MTU 1500, not 9000";
    expect(rig.permit(Permit::Apply), Progress::Failed, failure);
    rig.take_changes();
    rig.restart_agent();
    expect(rig.look(), Progress::Failed, failure);
    expect(rig.permit(Permit::Unspecified), Progress::Failed, failure);
    assert_eq!(rig.take_changes(), [""; 0]);
}

#[test]
fn a_nic_that_failed_is_reset_and_tried_again_after_a_pause() {
    let mut rig = Rig::new();
    rig.kernel.state.lock().refusal = Some(("vfio-pci/bind", ErrorKind::InvalidInput));
    let report = rig.order([PfLayout { mtu: 9000, ..vfio() }]);
    let nic = &report.interfaces[0];
    assert_eq!((report.progress(), nic.num_vfs, nic.mtu), (Progress::Failed, 0, 1500));
    rig.kernel.state.lock().refusal = None;
    assert_eq!(rig.look(), report);
    rig.now += RETRY_AFTER;
    succeeded(rig.look());
}

#[test]
fn a_lack_of_pci_space_asks_for_the_kernel_argument() {
    let mut rig = rig_with_grubby();
    rig.kernel.state.lock().refusal = Some(("sriov_numvfs = 8", ErrorKind::OutOfMemory));
    expect(rig.order([pf(1, 8, [])]), Progress::NeedsReboot, "the kernel lacks pci=realloc");
}

#[test]
fn a_restart_is_carried_out_once_and_is_over_with_the_next_boot() {
    let mut rig = Rig::new();
    rig.orders.restart_id = "first".into();
    rig.look();
    rig.restart_agent();
    assert_eq!(rig.look().restarted_id, "");
    rig.reboot();
    assert_eq!(rig.look().restarted_id, "first");
    assert_eq!(calls_of(&rig, "systemd-run"), 1);
}

#[test]
fn in_systemd_mode_only_the_units_change_nics() {
    let mut rig = Rig::new();
    rig.settings().systemd_mode = true;
    let why = "ens1 has 0 virtual functions, not 2";
    expect(rig.order([vfio()]), Progress::NeedsReboot, why);
    expect(rig.permit(Permit::Stage), Progress::Staged, why);
    assert_eq!(rig.take_changes(), [""; 0]);

    rig.kernel.boot();
    apply_saved(&mut rig.machine(), Phase::Pre).unwrap();
    let vfs = Device::pci(&rig.fake.host, &address(1)).vfs();
    assert_eq!(vfs.iter().map(|(_, vf)| vf.driver()).collect::<Vec<_>>(), [None, None]);
    apply_saved(&mut rig.machine(), Phase::Post).unwrap();
    rig.restart_agent();
    assert_eq!(drivers(&succeeded(rig.permit(Permit::Finish)), 1), [VF_DRIVER, "vfio-pci"]);

    // What is undone after every boot must not cost a reboot each time.
    rig.kernel.store("/sys/bus/pci/drivers/vfio-pci/unbind", &vf_address(1, 1)).unwrap();
    expect(
        rig.permit(Permit::Unspecified),
        Progress::Failed,
        "a reboot did not help: ens1 has no driver for VF 1",
    );

    rig.order([pf(1, 3, [])]);
    rig.permit(Permit::Stage);
    rig.kernel.boot();
    rig.kernel.state.lock().refusal = Some(("sriov_numvfs = 3", ErrorKind::InvalidInput));
    apply_saved(&mut rig.machine(), Phase::Pre).unwrap_err();
    rig.restart_agent();
    let report = rig.permit(Permit::Finish);
    assert_eq!(report.progress(), Progress::Failed);
    assert!(report.message.starts_with("at boot: 0000:01:00.0: "), "{}", report.message);
}
