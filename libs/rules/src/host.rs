//! The rules that hold for every version of a host.

use std::collections::HashSet;

use rackwright_bmc::{Address, Protocol};
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::image::v1::{ChecksumType, ImageFormat};
use rackwright_proto::inventory::v1::{
    BootMode, CleaningMode, Host, HostSpec, Image, InspectionMode, Reboot,
};
use url::Url;

use crate::violation::{Rule, Violation, Violations};
use crate::{disks, mac, raid, trust};

/// Checks a host's name and spec.
pub fn check_host(host: &Host) -> Vec<Violation> {
    let mut found = Violations::default();
    let (namespace, name) =
        host.metadata.as_ref().map_or(("", ""), |meta| (&meta.namespace, &meta.name));
    check_name(name, &mut found);
    let Some(spec) = &host.spec else { return found.0 };

    found.check_enum::<BootMode>("spec.boot_mode", spec.boot_mode);
    found.check_enum::<CleaningMode>("spec.cleaning_mode", spec.cleaning_mode);
    found.check_enum::<InspectionMode>("spec.inspection_mode", spec.inspection_mode);
    check_bmc(spec, &mut found);
    if let Some(bmc) = &spec.bmc {
        trust::check(bmc, &mut found);
    }
    check_boot_mac(spec, &mut found);
    if let Some(layout) = &spec.raid {
        raid::check(layout, &mut found);
    }
    if let Some(hints) = &spec.root_device_hints
        && let Err(message) = disks::check_device_name(&hints.device_name)
    {
        found.add(Rule::HintDeviceName, "spec.root_device_hints.device_name", message);
    }
    if let Some(rules) = &spec.cleaning {
        disks::check_cleaning(rules, &mut found);
    }
    if let Some(image) = &spec.image {
        check_image(image, &mut found);
    }
    check_secret_references(spec, namespace, &mut found);
    check_reboots(&spec.reboots, &mut found);
    if !spec.node.is_empty() && crate::split_node(&spec.node).is_none() {
        found.add(Rule::InvalidValue, "spec.node", "must be NODE or CLUSTER/NODE");
    }
    if spec.disable_power_off && !spec.online {
        let message = "must be true while powering off is disabled";
        found.add(Rule::PowerOffDisabled, "spec.online", message);
    }
    found.0
}

pub(crate) fn bmc_address(spec: &HostSpec) -> &str {
    spec.bmc.as_ref().map_or("", |bmc| &bmc.address)
}

fn check_name(name: &str, found: &mut Violations) {
    let field = "metadata.name";
    if name.is_empty() {
        found.add(Rule::NameInvalid, field, "is required");
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        found.add(Rule::NameInvalid, field, "may hold only letters, digits, '.', '_' and '-'");
    } else if is_uuid(name) {
        found.add(Rule::NameIsUuid, field, "must not be a UUID");
    }
}

fn is_uuid(name: &str) -> bool {
    let widths: Vec<usize> = name.split('-').map(str::len).collect();
    matches!(widths[..], [32] | [8, 4, 4, 4, 12])
        && name.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn check_bmc(spec: &HostSpec, found: &mut Violations) {
    let address = match bmc_address(spec) {
        "" => return,
        text => match text.parse::<Address>() {
            Ok(address) => address,
            Err(error) => {
                return found.add(Rule::BmcAddressInvalid, "spec.bmc.address", error.to_string());
            }
        },
    };
    if spec.boot_mac_address.is_empty() && !spec.discover_boot_mac {
        let field = "spec.boot_mac_address";
        if address.needs_boot_mac() {
            let message = "is required, because this type of BMC boots the host from the network";
            found.add(Rule::MacRequired, field, message);
        } else if spec.inspection_mode() == InspectionMode::Disabled {
            found.add(Rule::MacRequired, field, "is required while inspection is disabled");
        }
    }
    if matches!(address.protocol(), Protocol::Ipmi { .. }) {
        if spec.boot_mode() == BootMode::UefiSecureBoot {
            let message = "secure boot is not supported over IPMI";
            found.add(Rule::SecureBootUnsupported, "spec.boot_mode", message);
        }
        if spec.raid.as_ref().is_some_and(|layout| !raid::hardware_volumes(layout).is_empty()) {
            let message = "hardware RAID is not supported over IPMI";
            found.add(Rule::RaidUnsupported, "spec.raid.hardware.volumes", message);
        }
    }
}

fn check_boot_mac(spec: &HostSpec, found: &mut Violations) {
    let text = &spec.boot_mac_address;
    // Until a host has a BMC, Metal3 holds its MAC to the schema's pattern and no more.
    let tolerated = bmc_address(spec).is_empty() && mac::contains_mac(text);
    if !text.is_empty() && !mac::is_hardware_address(text) && !tolerated {
        let message = "is not a MAC address, such as 52:54:00:12:34:56";
        found.add(Rule::MacInvalid, "spec.boot_mac_address", message);
    }
}

fn check_image(image: &Image, found: &mut Violations) {
    found.check_enum::<ChecksumType>("spec.image.checksum_type", image.checksum_type);
    found.check_enum::<ImageFormat>("spec.image.format", image.format);

    if image.format() == ImageFormat::Firmware {
        found.add(Rule::InvalidValue, "spec.image.format", "firmware is no operating system");
    }

    let url = &image.url;
    // The URL parser would drop these silently.
    let stray = url.starts_with(' ') || url.contains(|c: char| c.is_ascii_control());
    if stray || !(url.starts_with('/') || Url::parse(url).is_ok()) {
        let message = "must be an absolute URL, such as https://example.com/os.raw";
        found.add(Rule::ImageUrlInvalid, "spec.image.url", message);
    }
    let needs_checksum = image.format() != ImageFormat::LiveIso && !url.starts_with("oci://");
    if needs_checksum && image.checksum.is_empty() {
        let message = "is required, except for a live ISO or an oci:// image";
        found.add(Rule::ChecksumRequired, "spec.image.checksum", message);
    }
}

fn check_secret_references(spec: &HostSpec, namespace: &str, found: &mut Violations) {
    let own = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
    for (field, reference) in [
        ("spec.user_data.namespace", &spec.user_data),
        ("spec.network_data.namespace", &spec.network_data),
        ("spec.meta_data.namespace", &spec.meta_data),
    ] {
        if reference.as_ref().is_some_and(|to| !to.namespace.is_empty() && to.namespace != own) {
            let message = format!("must be empty or the host's own namespace, {own:?}");
            found.add(Rule::SecretCrossNamespace, field, message);
        }
    }
}

fn check_reboots(reboots: &[Reboot], found: &mut Violations) {
    let mut seen = HashSet::new();
    for (index, Reboot { id, .. }) in reboots.iter().enumerate() {
        let field = format!("spec.reboots[{index}].id");
        if id.is_empty() {
            found.add(Rule::RebootIdInvalid, field, "is required");
        } else if !seen.insert(id) {
            found.add(Rule::RebootIdInvalid, field, "repeats the ID of an earlier reboot");
        }
    }
}
