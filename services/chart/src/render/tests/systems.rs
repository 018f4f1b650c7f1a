use super::*;
use crate::cluster::NodeSight;

#[test]
fn an_image_tells_its_system() {
    let coreos = |build| format!("Red Hat Enterprise Linux CoreOS {build} (Plow)");
    for (image, system, openshift) in [
        (&*coreos("49.84.202110081407-0"), "rhel8.4", "4.9"),
        (&coreos("410.84.202201102104-0"), "rhel8.4", "4.10"),
        (&coreos("416.94.202407081958-0"), "rhel9.4", "4.16"),
        (&coreos("9.6.20250523-0"), "rhel9.6", ""),
        ("Red Hat Enterprise Linux 8.10 (Ootpa)", "rhel8.10", ""),
        ("Ubuntu 24.04.1 LTS", "ubuntu24.04", ""),
        ("Debian GNU/Linux 12 (bookworm)", "debian12", ""),
        ("Rocky Linux 9.3 (Blue Onyx)", "rocky9.3", ""),
        ("AlmaLinux 9.4 (Seafoam Ocelot)", "almalinux9.4", ""),
        ("CentOS Stream 9", "centos9", ""),
        ("Oracle Linux Server 8.9", "ol8.9", ""),
        ("SUSE Linux Enterprise Server 15 SP5", "sles15.5", ""),
        ("openSUSE Leap 15.6", "opensuse-leap15.6", ""),
        ("Flatcar Container Linux by Kinvolk 3815.2.0 (Oklo)", "flatcar3815.2", ""),
        ("Talos (v1.7.6)", "talos1.7", ""),
        ("Amazon Linux 2023.5.20240701", "amzn2023", ""),
        ("Fedora CoreOS 41.20241109.3.0", "fedora41", ""),
    ] {
        let node = NodeSight { os_image: image.into(), ..NodeSight::default() };
        let expected = Os { openshift: openshift.into(), ..Os::parse(system).unwrap() };
        assert_eq!(Os::of(&node), expected, "{image}");
    }
    assert_eq!(Os::of(&NodeSight::default()), Os::default());
    assert!(failure(Os::parse("24.04")).contains("ubuntu24.04"));
}

#[test]
fn labels_decide_except_on_coreos() {
    let labels = [("ID", "mine"), ("VERSION_ID.major", "4"), ("VERSION_ID.minor", "02")].map(
        |(key, value)| {
            (format!("feature.node.kubernetes.io/system-os_release.{key}"), value.into())
        },
    );
    let mut node =
        NodeSight { labels: labels.into(), os_image: "Other 1.1".into(), ..NodeSight::default() };
    let os = Os::of(&node);
    assert_eq!([os.major, os.major_minor, os.decimal], ["mine4", "mine4.02", "4.02"]);
    node.os_image = "Red Hat Enterprise Linux CoreOS 410.84.202201102104-0 (Ootpa)".into();
    assert_eq!(Os::of(&node).major_minor, "rhel8.4");
}

#[test]
fn names_and_labels_are_those_that_other_tools_give() {
    assert_eq!(kernel(OLD).name_suffix(), "bfb16b50984f16f0");
    assert_eq!(kernel(NEW).name_suffix(), "e383247e62b56585");
    assert_eq!(kernel("4.18.0-305.28.1.el8_4.x86_64").name_suffix(), "9fc22c2a546999c");
    assert_eq!(kernel(NEW).patch_version(), "4.18.0-305");
    assert_eq!(kernel("5.15.167.4").patch_version(), "5.15.167");
    assert_eq!(kernel_label(NEW), NEW);
    assert_eq!(kernel_label("6.6.31+rpt-rpi-v8+"), "6.6.31_rpt-rpi-v8");
}
