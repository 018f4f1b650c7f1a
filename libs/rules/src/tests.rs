use rackwright_proto::hardware::v1::{
    CleaningRules, DiskHints, HardwareRaid, HardwareRaidVolume, Raid, SoftwareRaid,
    SoftwareRaidVolume,
};
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Metadata;

use super::*;

const VIRTUAL_MEDIA: &str = "redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1";
const IPMI: &str = "ipmi://192.0.2.1";

fn host(address: &str, edit: impl FnOnce(&mut HostSpec)) -> Host {
    let bmc = Bmc { address: address.into(), ..Bmc::default() };
    let mut spec = HostSpec { bmc: Some(bmc), ..HostSpec::default() };
    edit(&mut spec);
    let metadata = Metadata { name: "n1".into(), ..Metadata::default() };
    Host { metadata: Some(metadata), spec: Some(spec), status: None }
}

fn rules(violations: Vec<Violation>) -> Vec<Rule> {
    violations.into_iter().map(|violation| violation.rule).collect()
}

fn broken(address: &str, edit: impl FnOnce(&mut HostSpec)) -> Vec<Rule> {
    rules(check_host(&host(address, edit)))
}

fn hardware_raid(volume: HardwareRaidVolume) -> Option<Raid> {
    Some(Raid { hardware: Some(HardwareRaid { volumes: vec![volume] }), software: None })
}

#[test]
fn macs_have_one_normal_form() {
    for text in ["52:54:00:AB:cd:EF", "52-54-00-ab-cd-ef", "5254.00ab.cdef", " 525400ABCDEF\n"] {
        assert_eq!(normal_mac(text).as_deref(), Some("52:54:00:ab:cd:ef"), "{text}");
    }
    for text in ["", "52:54:00:ab:cd", "52:54:00:ab:cd:ef:01:02", "52:54-00:ab:cd:ef", "éééééé"]
    {
        assert_eq!(normal_mac(text), None, "{text}");
    }
}

#[test]
fn a_name_is_plain_and_not_a_uuid() {
    for (name, expected) in [
        ("Rack_1.n-2", None),
        ("", Some(Rule::NameInvalid)),
        ("a/b", Some(Rule::NameInvalid)),
        ("00112233-4455-6677-8899-aabbccddeeff", Some(Rule::NameIsUuid)),
        ("00112233445566778899aabbccddeeff", Some(Rule::NameIsUuid)),
    ] {
        let metadata = Some(Metadata { name: name.into(), ..Metadata::default() });
        let found = rules(check_host(&Host { metadata, ..Host::default() }));
        assert_eq!(found, Vec::from_iter(expected), "{name}");
    }
}

#[test]
fn the_type_of_bmc_decides_what_is_needed_and_possible() {
    assert_eq!(broken(VIRTUAL_MEDIA, |_| {}), []);
    assert_eq!(broken("telnet://192.0.2.1", |_| {}), [Rule::BmcAddressInvalid]);
    assert_eq!(broken("redfish://192.0.2.1", |_| {}), [Rule::MacRequired]);
    let uninspected = |spec: &mut HostSpec| spec.set_inspection_mode(InspectionMode::Disabled);
    assert_eq!(broken(VIRTUAL_MEDIA, uninspected), [Rule::MacRequired]);
    assert_eq!(broken("", uninspected), []);

    let demanding = |spec: &mut HostSpec| {
        spec.set_boot_mode(BootMode::UefiSecureBoot);
        spec.raid = hardware_raid(HardwareRaidVolume { level: "1".into(), ..Default::default() });
    };
    assert_eq!(broken(VIRTUAL_MEDIA, demanding), []);
    assert_eq!(broken(IPMI, demanding), [Rule::SecureBootUnsupported, Rule::RaidUnsupported]);
}

#[test]
fn a_boot_mac_must_parse() {
    let with = |address, mac: &str| broken(address, |spec| spec.boot_mac_address = mac.into());
    assert_eq!(with(IPMI, "52:54:00:AB:CD:EF"), []);
    assert_eq!(with(IPMI, "52:54:00:ab:cd:ef:01:02"), []);
    assert_eq!(with(IPMI, "52:54:00:ab:cd:ef:01"), [Rule::MacInvalid]);
    assert_eq!(with("", "52:54:00:ab:cd:ef:01"), []);
    assert_eq!(with("", "eth0"), [Rule::MacInvalid]);
}

#[test]
fn an_image_needs_a_url_and_usually_a_checksum() {
    let with = |url: &str, checksum: &str, format: ImageFormat| {
        let (url, checksum, format) = (url.into(), checksum.into(), format.into());
        broken("", |spec| spec.image = Some(Image { url, checksum, format, ..Image::default() }))
    };
    assert_eq!(with("/os.raw", "ab", ImageFormat::Raw), []);
    assert_eq!(with("oci://example.com/os:1", "", ImageFormat::Raw), []);
    assert_eq!(with("http://example.com/os.iso", "", ImageFormat::LiveIso), []);
    assert_eq!(with("http://example.com/os", "", ImageFormat::Raw), [Rule::ChecksumRequired]);
    for url in ["", "example.com/os", "http://example.com/os\n", " http://example.com/os"] {
        assert_eq!(with(url, "ab", ImageFormat::Raw), [Rule::ImageUrlInvalid], "{url:?}");
    }
}

#[test]
fn every_violation_is_reported_with_its_field() {
    let reboot = |id: &str| Reboot { id: id.into(), ..Reboot::default() };
    let secret =
        |namespace: &str| SecretReference { name: "s".into(), namespace: namespace.into() };
    let found = check_host(&host(VIRTUAL_MEDIA, |spec| {
        spec.cleaning_mode = 9;
        spec.raid = hardware_raid(HardwareRaidVolume {
            level: "7".into(),
            physical_disks: vec!["a".into()],
            number_of_physical_disks: Some(2),
            ..Default::default()
        });
        spec.root_device_hints =
            Some(DiskHints { device_name: "sda".into(), ..Default::default() });
        spec.user_data = Some(secret("default"));
        spec.meta_data = Some(secret("other"));
        spec.reboots = vec![reboot("a"), reboot(""), reboot("a")];
        spec.disable_power_off = true;
    }));
    assert_eq!(found[0].to_string(), "spec.cleaning_mode: 9 is not a known value");
    assert_eq!(
        Vec::from_iter(found[1..].iter().map(|violation| &violation.field)),
        [
            "spec.raid.hardware.volumes[0].level",
            "spec.raid.hardware.volumes[0].controller",
            "spec.raid.hardware.volumes[0].number_of_physical_disks",
            "spec.root_device_hints.device_name",
            "spec.meta_data.namespace",
            "spec.reboots[1].id",
            "spec.reboots[2].id",
            "spec.online",
        ]
    );
}

#[test]
fn software_raid_has_limits_of_its_own() {
    let volume = |level: &str, disks| SoftwareRaidVolume {
        level: level.into(),
        physical_disks: vec![DiskHints::default(); disks],
        size_gibibytes: None,
    };
    let volumes = vec![volume("1", 2), volume("5", 0), volume("0", 1)];
    let raid = Raid { hardware: None, software: Some(SoftwareRaid { volumes }) };
    assert_eq!(
        broken(IPMI, |spec| spec.raid = Some(raid)),
        [Rule::RaidLimit, Rule::RaidLevelInvalid, Rule::RaidDiskCount]
    );
}

#[test]
fn what_may_change_depends_on_the_old_status() {
    use HostState::{Available, Provisioned, Registering};
    use OperationalStatus::{Detached, Ok};
    let change = |old: &Host, state: HostState, operational: OperationalStatus, new: &Host| {
        let (state, operational_status) = (state.into(), operational.into());
        let status = Some(HostStatus { state, operational_status, ..HostStatus::default() });
        rules(check_host_update(&Host { status, ..old.clone() }, new))
    };
    let (plain, moved) = (host(IPMI, |_| {}), host(VIRTUAL_MEDIA, |_| {}));
    assert_eq!(change(&plain, Provisioned, Ok, &moved), [Rule::BmcAddressImmutable]);
    assert_eq!(change(&plain, Provisioned, Detached, &moved), []);
    assert_eq!(change(&plain, Registering, Ok, &moved), []);
    assert_eq!(change(&host("", |_| {}), Provisioned, Ok, &moved), []);

    let mac = |mac: &str| host(IPMI, |spec| spec.boot_mac_address = mac.into());
    let set = mac("52:54:00:ab:cd:ef");
    assert_eq!(change(&plain, Available, Ok, &set), []);
    assert_eq!(change(&set, Available, Ok, &mac("52:54:00:AB:CD:EF")), []);
    assert_eq!(change(&set, Registering, Ok, &plain), [Rule::MacImmutable]);

    let external = host(IPMI, |spec| spec.externally_provisioned = true);
    assert_eq!(change(&plain, Available, Ok, &external), []);
    assert_eq!(change(&plain, Provisioned, Ok, &external), [Rule::ExternalNeedsAvailable]);
    // As in Metal3 v0.14. Its v0.13 refuses this.
    assert_eq!(change(&external, HostState::ExternallyProvisioned, Ok, &plain), []);
}

#[test]
fn a_boot_mac_that_is_to_be_discovered_may_be_left_out() {
    let discovered = |spec: &mut HostSpec| {
        spec.set_inspection_mode(InspectionMode::Disabled);
        spec.discover_boot_mac = true;
    };
    assert_eq!(broken("redfish://192.0.2.1", discovered), []);
    assert_eq!(broken(VIRTUAL_MEDIA, discovered), []);
}

#[test]
fn cleaning_rules_name_disks_and_a_known_method() {
    let named = |name: &str| DiskHints { device_name: name.into(), ..DiskHints::default() };
    let spared_disks = vec![named("/dev/sdb"), named(""), named("/dev/disk/by-id/x")];
    let cleaning = Some(CleaningRules { spared_disks, erase: 99 });
    let found = check_host(&host(IPMI, |spec| spec.cleaning = cleaning));
    assert_eq!(
        Vec::from_iter(found.iter().map(|violation| &violation.field)),
        ["spec.cleaning.erase", "spec.cleaning.spared_disks[1]", "spec.cleaning.spared_disks[2]"]
    );
}

#[test]
fn a_certificate_is_trusted_in_one_way() {
    let with = |pin: &str, ca: &str| {
        broken(VIRTUAL_MEDIA, |spec| {
            let bmc = spec.bmc.as_mut().unwrap();
            (bmc.pinned_certificate_sha256, bmc.ca_secret_name) = (pin.into(), ca.into());
        })
    };
    let pin = "ab".repeat(32);
    assert_eq!([with(&pin, ""), with("", "ca")], [[], []]);
    for (pin, ca) in [(&*pin, "ca"), (&pin.to_uppercase(), ""), ("ab", "")] {
        assert_eq!(with(pin, ca), [Rule::TrustInvalid], "{pin} {ca}");
    }
    assert_eq!(normal_fingerprint(&["AB"; 32].join(":")), Some(pin));
}

#[test]
fn a_subscription_has_a_host_and_a_destination_for_good() {
    let with = |host_name: &str, destination: &str| {
        let (host_name, destination) = (host_name.into(), destination.into());
        let spec = Some(SubscriptionSpec { host_name, destination, ..Default::default() });
        Subscription { spec, ..Subscription::default() }
    };
    let good = with("n1", "https://example.com/");
    assert_eq!(subscription::check(&good), []);
    assert_eq!(subscription::check_update(&good, &good), []);
    for destination in ["", "https://example.com", "https://example.com?to=/", "http://a/\n"] {
        let bad = with("", destination);
        let expected = [Rule::InvalidValue, Rule::DestinationInvalid];
        assert_eq!(rules(subscription::check(&bad)), expected, "{destination}");
        assert_eq!(rules(subscription::check_update(&good, &bad)), [Rule::SpecImmutable]);
    }
}

#[test]
fn a_secret_among_the_bios_settings_is_never_quoted() {
    use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
    let text = BiosAttribute {
        r#type: AttributeType::String.into(),
        max_length: Some(4),
        ..Default::default()
    };
    let refusal = check_setting("ChapSecret", "hunter2", &text).unwrap_err();
    assert_eq!(refusal, "ChapSecret cannot have 7 characters: it takes a length of at most 4");
    assert_eq!(["ChapSecret", "AssetTag"].map(|name| shown_value(name, "x")), ["(hidden)", "x"]);
}
