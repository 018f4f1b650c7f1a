use rackwright_proto::network::v1::{Pf, PfLayout, Vf, VfGroup};

use super::*;
use crate::node::journal::Journal;
use crate::node::saved::Saved;

const ADDRESS: &str = "0000:3b:00.0";

/// It starts with a NIC that is as wanted.
struct Case {
    wanted: PfLayout,
    found: Pf,
    journal: Journal,
    boot: BootChanges,
    permit: Permit,
    bridges_differ: bool,
}

fn plan_after(change: impl FnOnce(&mut Case)) -> Plan {
    let group = VfGroup { vf_range: "0-0".into(), mtu: 1500, ..VfGroup::default() };
    let vf = |id| Vf { id, driver: "iavf".into(), mtu: 1500, ..Vf::default() };
    let pci_address = String::from(ADDRESS);
    let mut case = Case {
        wanted: PfLayout {
            pci_address: pci_address.clone(),
            num_vfs: 2,
            vf_groups: vec![group],
            ..PfLayout::default()
        },
        found: Pf {
            pci_address: pci_address.clone(),
            name: "ens1".into(),
            mtu: 1500,
            num_vfs: 2,
            total_vfs: 8,
            vfs: vec![vf(0), vf(1)],
            ..Pf::default()
        },
        journal: Journal::default(),
        boot: BootChanges::default(),
        permit: Permit::Unspecified,
        bridges_differ: false,
    };
    change(&mut case);
    let saved = Saved::from([(pci_address, case.wanted.clone())]);
    plan(&Facts {
        layout: &NodeLayout { interfaces: vec![case.wanted], bridges: vec![] },
        systemd_mode: false,
        permit: case.permit,
        permit_id: "turn",
        nics: Nics {
            found: &[case.found],
            saved: &saved,
            journal: &case.journal,
            are_virtual: false,
        },
        bridges_differ: case.bridges_differ,
        boot: &case.boot,
        may_retry: true,
    })
}

type Change = fn(&mut Case);

#[test]
fn these_need_a_drain() {
    let cases: [(Change, &str); 11] = [
        (|it| it.wanted.mtu = 9000, "has the MTU 1500, not 9000"),
        (|it| it.wanted.num_vfs = 1, "has 2 virtual functions, not 1"),
        (|it| it.wanted.eswitch_mode = "switchdev".into(), "is in legacy mode, not switchdev"),
        (|it| it.found.link_admin_state = "down".into(), "is down"),
        (|it| it.found.vfs[0].driver.clear(), "has no driver for VF 0"),
        (|it| it.found.vfs[0].driver = VFIO.into(), "has VF 0 on vfio-pci, not its kernel driver"),
        (|it| it.wanted.vf_groups[0].device_type = VFIO.into(), "has VF 0 on iavf, not vfio-pci"),
        (|it| it.found.vfs[0].mtu = 1400, "has VF 0 with the MTU 1400, not 1500"),
        (|it| it.found.vfs[0].vdpa_type = "vhost".into(), r#"has VF 0 with vDPA "vhost", not """#),
        (|it| _ = it.journal.unfinished.insert(ADDRESS.into()), "was left half configured"),
        (
            |it| {
                it.found.link_type = "IB".into();
                it.found.vfs[0].guid = "0000:0000:0000:0000".into();
            },
            "has no GUID for VF 0",
        ),
    ];
    for (change, why) in cases {
        assert_eq!(plan_after(change), Plan::NeedsDrain(format!("ens1 {why}")));
    }
    let bridges = Plan::NeedsDrain("the OVS bridges differ".into());
    assert_eq!(plan_after(|it| it.bridges_differ = true), bridges);
}

#[test]
fn these_need_nothing() {
    let cases: [Change; 6] = [
        |it| it.wanted.mtu = 1400,
        // In a pod.
        |it| it.found.vfs[0].mtu = 0,
        // In no group.
        |it| it.found.vfs[1].driver.clear(),
        |it| it.found.vfs[0].guid = "0000:0000:0000:0000".into(),
        |it| (it.wanted.externally_managed, it.wanted.num_vfs) = (true, 1),
        |it| (it.wanted.vf_groups[0].vf_range, it.found.vfs[0].mtu) = ("0--1".into(), 1400),
    ];
    for (number, change) in cases.into_iter().enumerate() {
        assert_eq!(plan_after(change), Plan::Succeeded, "case {number}");
    }
}

#[test]
fn what_cannot_be_done_is_not_begun_even_with_a_permit() {
    let cases: [(Change, &str); 3] = [
        (|it| it.wanted.num_vfs = 9, "can have 8 virtual functions, not 9"),
        (
            |it| (it.wanted.externally_managed, it.wanted.mtu) = (true, 9000),
            "is externally managed, and has the MTU 1500, not 9000",
        ),
        (
            |it| it.wanted.vf_groups[0].device_type = "../x".into(),
            r#"cannot have device type "../x" with vDPA """#,
        ),
    ];
    for (change, why) in cases {
        let plan = plan_after(|it| {
            it.permit = Permit::Apply;
            change(it);
        });
        assert_eq!(plan, Plan::Blocked(format!("ens1 {why}")));
    }
}

#[test]
fn firmware_that_lifts_the_limit_needs_one_reboot() {
    let plan = |permit| {
        plan_after(|it| {
            (it.permit, it.wanted.num_vfs) = (permit, 16);
            it.boot.firmware.push(mellanox::Change::default());
            let change = &mut it.boot.firmware[0];
            (change.pci_address, change.reason) = ("0000:3b:00.1".into(), "too few".into());
            change.needs_reboot = true;
        })
    };
    assert_eq!(plan(Permit::Unspecified), Plan::NeedsReboot("too few".into()));
    assert_eq!(plan(Permit::Apply), Plan::NeedsReboot("too few".into()));
    assert_eq!(plan(Permit::Stage), Plan::Stage("too few".into()));
    let failure = Failure { message: "a reboot did not help: too few".into(), disrupted: true };
    assert_eq!(plan(Permit::Finish), Plan::Failed(failure));
}
