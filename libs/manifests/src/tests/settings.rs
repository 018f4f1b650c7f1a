//! Rackwright's own annotations of a host.

use rackwright_proto::hardware::v1::EraseMethod;
use rackwright_proto::inventory::v1::HostSpec;
use rackwright_proto::meta::v1::Origin;

use super::annotated;
use crate::metal3::keys::*;
use crate::metal3::{BareMetalHost, admit_host, host_from_proto, host_to_proto};

fn spec(host: &BareMetalHost) -> HostSpec {
    host_to_proto(host, None, Origin::Direct).spec.unwrap()
}

#[test]
fn each_setting_becomes_a_field_and_comes_back() {
    let as_openssl_prints_it = ["AB"; 32].join(":");
    let host = annotated(&[
        (SPARE_DISKS_ANNOTATION, "[{\"wwn\": \"0x5\"},\n {\"minSizeGigabytes\": 900}]\n"),
        (ERASE_ANNOTATION, "ata-secure-erase"),
        (BMC_CERTIFICATE_ANNOTATION, &as_openssl_prints_it),
        (DISCOVER_BOOT_MAC_ANNOTATION, "true"),
    ]);
    assert_eq!(admit_host(&host), []);
    let stored = host_to_proto(&host, None, Origin::Direct);
    let wanted = stored.spec.clone().unwrap();
    assert_eq!(spec(&host_from_proto(&stored)), wanted);

    let cleaning = wanted.cleaning.unwrap();
    assert_eq!(cleaning.erase(), EraseMethod::AtaSecureErase);
    let hints = cleaning.spared_disks.iter().map(|disk| (&*disk.wwn, disk.min_size_gibibytes));
    assert_eq!(Vec::from_iter(hints), [("0x5", 0), ("", 900)]);
    assert_eq!(wanted.bmc.unwrap().pinned_certificate_sha256, "ab".repeat(32));
    assert!(wanted.discover_boot_mac && wanted.unreadable_settings.is_empty());
}

#[test]
fn a_setting_that_cannot_be_read_is_refused_and_otherwise_keeps_every_disk() {
    let spared = r#"[{"serialNumber":"S1"}]"#;
    for (key, value, cause) in [
        (SPARE_DISKS_ANNOTATION, "", "must be a JSON list"),
        (SPARE_DISKS_ANNOTATION, "null", "must be a list"),
        (SPARE_DISKS_ANNOTATION, "/dev/sdb", "must be a JSON list"),
        (SPARE_DISKS_ANNOTATION, r#"{"serialNumber":"S1"}"#, "must be a list"),
        (SPARE_DISKS_ANNOTATION, r#"[{"wwn":"1"},{"serialnumber":"S1"}]"#, "\"serialNumber\"?"),
        (SPARE_DISKS_ANNOTATION, r#"[{"wwn":"1"},{"wwn":null}]"#, "[1]: must have at least one"),
        (SPARE_DISKS_ANNOTATION, r#"[{"serialNumber":7}]"#, "must be a string"),
        (SPARE_DISKS_ANNOTATION, r#"[{"minSizeGigabytes":-1}]"#, "at least 0"),
        (SPARE_DISKS_ANNOTATION, r#"[{"deviceName":"sdb"}]"#, "must be /dev/NAME"),
        (ERASE_ANNOTATION, "", "must be one of metadata, auto"),
        (ERASE_ANNOTATION, "shred", "must be one of metadata, auto"),
        (BMC_CA_SECRET_ANNOTATION, "other/ca", "the name of a Secret"),
        (BMC_CERTIFICATE_ANNOTATION, "abc", "64 hex digits"),
        (DISCOVER_BOOT_MAC_ANNOTATION, "yes", "\"true\" or \"false\""),
        ("rackwright.io/spare-disk", spared, "did you mean \"rackwright.io/spare-disks\""),
        ("rackwrigth.io/spare-disks", spared, "did you mean"),
        ("rackwright.com/erase", "auto", "did you mean"),
        ("Rackwright.io/Erase", "auto", "did you mean"),
        ("baremetalhost.metal3.io/spare-disks", spared, "did you mean"),
        ("spare-disks", spared, "did you mean"),
        ("spare-disk", spared, "did you mean"),
        ("rackwrite.io/spare_disks", spared, "did you mean"),
        ("baremetalhost.metal3.io/erase", "auto", "did you mean"),
        ("metal3.io/detached", "", "did you mean \"baremetalhost.metal3.io/detached\""),
    ] {
        let host = annotated(&[(key, value)]);
        let problems = admit_host(&host);
        assert!(
            problems.len() == 1 && problems[0].message.contains(cause),
            "{value}: {problems:?}"
        );
        let stored = host_to_proto(&host, None, Origin::Kubernetes);
        assert_eq!(host_from_proto(&stored).metadata.annotations, host.metadata.annotations);
        let HostSpec { unreadable_settings, cleaning, .. } = stored.spec.unwrap();
        assert!(unreadable_settings[0].contains(key), "{unreadable_settings:?}");
        assert!(cleaning.is_none_or(|rules| rules == Default::default()));
    }
    assert_eq!(admit_host(&annotated(&[("example.com/spare-disks", "2"), ("node", "a")])), []);
}

#[test]
fn a_certificate_that_cannot_be_read_does_not_fall_back_to_any() {
    let mut host = annotated(&[(BMC_CERTIFICATE_ANNOTATION, "abc")]);
    host.spec.bmc.disable_certificate_verification = true;
    assert!(!spec(&host).bmc.unwrap().disable_certificate_verification);

    let pin = "ab".repeat(32);
    let both = annotated(&[(BMC_CERTIFICATE_ANNOTATION, &pin), (BMC_CA_SECRET_ANNOTATION, "ca")]);
    let field = admit_host(&both).remove(0).field;
    assert_eq!(field, "metadata.annotations[rackwright.io/bmc-certificate-sha256]");
}
