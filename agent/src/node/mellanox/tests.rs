use super::*;
use crate::node::fake_host::{FakeHost, fails, prints};

const FIRST: &str = "0000:3b:00.0";
const SECOND: &str = "0000:3b:00.1";

/// The marks, the name, and the current and next-boot values.
type Row = [&'static str; 4];

const ON: Row = ["*", "SRIOV_EN", "True(1)", "True(1)"];
const OFF: Row = ["", "SRIOV_EN", "False(0)", "False(0)"];
const EIGHT: Row = ["*", "NUM_OF_VFS", "8", "8"];
const NONE: Row = ["", "NUM_OF_VFS", "0", "0"];

fn firmware(rows: &[Row]) -> FakeHost {
    let mut table = String::from(
        "
Device #1:
----------

Device type:        ConnectX6
Device:             0000:3b:00.0

Configurations:                                         Default              Current              Next Boot
        PF_NUM_OF_VFS_VALID                             False(0)             False(0)             False(0)
        ESWITCH_HAIRPIN_DESCRIPTORS                     Array[0..7]          Array[0..7]          Array[0..7]
",
    );
    for [marks, name, current, next] in rows {
        table += &format!("{marks:<8}{name:<48}{:<21}{current:<21}{next:<21}\n", "N/A");
    }
    table += "The '*' shows parameters with next value different from default/current value.\n";
    FakeHost::new(move |words| prints(if words.ends_with(&["q"]) { &table } else { "" }))
}

fn ports() -> Vec<Pf> {
    let port = |address: &str, vendor: &str| Pf {
        pci_address: address.into(),
        vendor: vendor.into(),
        link_type: "ETH".into(),
        ..Pf::default()
    };
    vec![port(FIRST, VENDOR), port(SECOND, VENDOR), port("0000:5e:00.0", "8086")]
}

fn want(address: &str, num_vfs: u32) -> PfLayout {
    PfLayout { pci_address: address.into(), num_vfs, ..PfLayout::default() }
}

fn link(address: &str, link_type: &str) -> PfLayout {
    PfLayout { link_type: link_type.into(), ..want(address, 8) }
}

fn external(address: &str, num_vfs: u32) -> PfLayout {
    PfLayout { externally_managed: true, ..want(address, num_vfs) }
}

/// What gets set, and whether that takes a reboot.
fn outcome(rows: &[Row], wanted: &[PfLayout], configured: &[String]) -> Option<(String, bool)> {
    let fake = firmware(rows);
    let changes = changes(&fake.host, wanted, &ports(), configured).unwrap();
    assert!(fake.take_calls().iter().all(|call| call == "mstconfig -e -d 0000:3b:00.0 q"));
    stage(&fake.host, &changes).unwrap();
    let set = fake.take_calls().join("\n").replace("mstconfig -d 0000:3b:00.0 -y set ", "");
    changes.first().map(|change| (set, change.needs_reboot))
}

fn refusal(fake: &FakeHost, wanted: &[PfLayout]) -> String {
    format!("{:#}", changes(&fake.host, wanted, &ports(), &[]).unwrap_err())
}

#[test]
fn the_count_must_equal_that_of_the_larger_port() {
    let reboot = |set: &str| Some((set.to_owned(), true));
    let both = [want(FIRST, 4), want(SECOND, 8)];
    assert_eq!(outcome(&[OFF, NONE], &both, &[]), reboot("SRIOV_EN=1 NUM_OF_VFS=8"));
    assert_eq!(outcome(&[ON, EIGHT], &both, &[]), None);
    assert_eq!(outcome(&[ON, EIGHT], &[want(SECOND, 4)], &[]), reboot("NUM_OF_VFS=4"));
    assert_eq!(outcome(&[ON, EIGHT], &[want(FIRST, 0)], &[]), reboot("SRIOV_EN=0 NUM_OF_VFS=0"));
}

#[test]
fn a_staged_change_needs_a_reboot_until_it_is_current() {
    let fake = firmware(&[ON, ["*", "NUM_OF_VFS", "4", "8"]]);
    let changes = changes(&fake.host, &[want(FIRST, 8)], &ports(), &[]).unwrap();
    assert_eq!(changes[0].reason, "NUM_OF_VFS of 0000:3b:00.0 is 4, not 8");
    assert!(changes[0].needs_reboot);
}

#[test]
fn a_policy_that_returns_before_the_next_boot_needs_none() {
    let rows = [
        ["*", "SRIOV_EN", "True(1)", "False(0)"],
        ["*", "NUM_OF_VFS", "8", "0"],
        ["*", "LINK_TYPE_P1", "ETH(2)", "IB(1)"],
    ];
    let set = "SRIOV_EN=1 NUM_OF_VFS=8 LINK_TYPE_P1=2".to_owned();
    assert_eq!(outcome(&rows, &[link(FIRST, "eth")], &[]), Some((set, false)));
}

#[test]
fn each_port_has_its_own_link_type() {
    let rows = [
        ON,
        EIGHT,
        ["", "LINK_TYPE_P1", "VPI(3)", "VPI(3)"],
        ["", "LINK_TYPE_P2", "ETH(2)", "ETH(2)"],
    ];
    let wanted = [link(FIRST, "eth"), link(SECOND, "IB")];
    assert_eq!(outcome(&rows, &wanted, &[]), Some(("LINK_TYPE_P2=1".into(), true)));

    assert_eq!(outcome(&[ON, EIGHT], &wanted[..1], &[]), None);
    let ethernet_only = firmware(&[ON, EIGHT]);
    assert!(refusal(&ethernet_only, &wanted).contains("has no setting LINK_TYPE_P2"));
    assert!(refusal(&ethernet_only, &[link(FIRST, "fc")]).contains("must be eth or ib"));
}

#[test]
fn an_externally_managed_card_is_checked_and_never_changed() {
    let pending = ["*", "NUM_OF_VFS", "8", "2"];
    assert_eq!(outcome(&[ON, pending], &[want(FIRST, 2), external(SECOND, 4)], &[]), None);
    assert_eq!(
        refusal(&firmware(&[ON, EIGHT]), &[want(FIRST, 16), external(SECOND, 4)]),
        "NUM_OF_VFS of 0000:3b:00.0 is 8, not 16, and the card is externally managed"
    );
    assert!(refusal(&firmware(&[OFF, EIGHT]), &[external(FIRST, 4)]).contains("False, not True"));
}

#[test]
fn only_a_card_that_the_agent_configured_is_turned_off_and_without_a_reboot() {
    let ours = [SECOND.to_owned()];
    assert_eq!(outcome(&[ON, EIGHT], &[], &ours), Some(("SRIOV_EN=0 NUM_OF_VFS=0".into(), false)));
    let staged = [["*", "SRIOV_EN", "True(1)", "False(0)"], ["*", "NUM_OF_VFS", "8", "0"]];
    assert_eq!(outcome(&staged, &[], &ours), None);

    let fake = firmware(&[ON, EIGHT]);
    let mut shared = ports();
    shared[0].externally_managed = true;
    assert_eq!(changes(&fake.host, &[], &shared, &ours).unwrap(), []);
    assert_eq!(changes(&fake.host, &[want("0000:5e:00.0", 4)], &ports(), &[]).unwrap(), []);
    assert!(fake.take_calls().is_empty());
}

#[test]
fn lockdown_fails_only_a_layout_with_such_a_card() {
    let fake = firmware(&[ON, EIGHT]);
    let lockdown = "/sys/kernel/security/lockdown";
    fake.host.write(lockdown, "none [integrity] confidentiality\n").unwrap();
    assert!(refusal(&fake, &[want(FIRST, 8)]).starts_with("the kernel is locked down"));
    assert_eq!(changes(&fake.host, &[], &ports(), &[FIRST.into()]).unwrap(), []);
    assert!(fake.take_calls().is_empty());
    fake.host.write(lockdown, "[none] integrity confidentiality\n").unwrap();
    assert_eq!(changes(&fake.host, &[want(FIRST, 8)], &ports(), &[]).unwrap(), []);
}

#[test]
fn says_why_the_firmware_is_out_of_reach() {
    for (fake, expected) in [
        (FakeHost::new(|_| None), "mstconfig (from mstflint) is neither in"),
        (FakeHost::new(|_| fails("\nDevice #1:\n-E- Failed to open\n")), "failed: Failed to open"),
        (firmware(&[ON, ["", "NUM_OF_VFS", "N/A", "8"]]), "no current and next NUM_OF_VFS"),
        (firmware(&[ON, ["*RO", "NUM_OF_VFS", "8", "8"]]), "must become 4, but is read-only"),
    ] {
        let refusal = refusal(&fake, &[want(FIRST, 4)]);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_bluefield_is_reset_only_in_nic_mode() {
    let reset_call = "mstfwreset -d 0000:3b:00.0 --skip_driver -l 3 -y reset";
    for (manager, calls) in [("EXT_HOST_PF(1)", vec![reset_call]), ("ECPF(0)", vec![])] {
        let fake = firmware(&[
            ON,
            EIGHT,
            ["", "INTERNAL_CPU_MODEL", "EMBEDDED_CPU(1)", "EMBEDDED_CPU(1)"],
            ["", "INTERNAL_CPU_ESWITCH_MANAGER", manager, manager],
        ]);
        let changes = changes(&fake.host, &[want(FIRST, 4)], &ports(), &[]).unwrap();
        assert_eq!(changes[0].reason.contains("DPU mode"), calls.is_empty());
        fake.take_calls();
        reset(&fake.host, &changes).unwrap();
        assert_eq!(fake.take_calls(), calls);
    }
}

#[test]
fn one_failed_reset_does_not_stop_the_next() {
    let fake =
        FakeHost::new(|words| if words.contains(&FIRST) { fails("busy") } else { prints("") });
    let changes = [(FIRST, true), ("0000:5e:00.0", true), ("0000:af:00.0", false)].map(
        |(address, needs_reboot)| Change {
            pci_address: address.into(),
            needs_reboot,
            ..Change::default()
        },
    );
    assert!(reset(&fake.host, &changes).unwrap_err().to_string().ends_with("failed: busy"));
    assert_eq!(fake.take_calls().len(), 2);
}
