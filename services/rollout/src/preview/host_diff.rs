//! How two specs of a host differ, with fields named as in its manifest.

use std::collections::BTreeSet;

use rackwright_proto::change::v1::Difference;
use rackwright_proto::hardware::v1::{DiskHints, Raid};
use rackwright_proto::inventory::v1::{Bmc, Host, HostSpec, Image, SecretReference};
use rackwright_rules::{normal_mac, without_credentials};

/// What is told of a new host. Its addresses and names would keep it from being told with others.
const OF_A_NEW_HOST: [&str; 6] = [
    "image.url",
    "customDeploy.method",
    "externallyProvisioned",
    "rootDeviceHints",
    "raid",
    "automatedCleaningMode",
];

pub(super) fn differences(stored: Option<&Host>, sent: &Host) -> Vec<Difference> {
    if let Some(stored) = stored {
        return between(stored, sent);
    }
    let new = Difference { subject: "host".into(), current: String::new(), wanted: "new".into() };
    let set = between(&Host::default(), sent).into_iter();
    let told = set.filter(|it| OF_A_NEW_HOST.contains(&&*it.subject));
    [new].into_iter().chain(told.map(|it| Difference { current: String::new(), ..it })).collect()
}

fn between(stored: &Host, sent: &Host) -> Vec<Difference> {
    let [current, wanted] = [stored, sent].map(|host| host.spec.clone().unwrap_or_default());
    let is_new_hardware = current.supplied_hardware != wanted.supplied_hardware;
    let pairs = fields(current).into_iter().zip(fields(wanted));
    let mut found: Vec<_> = pairs
        .filter(|((_, current), (_, wanted))| current != wanted)
        .map(|((subject, current), (_, wanted))| {
            let (current, mut wanted) = (current.shown(), wanted.shown());
            if current == wanted {
                wanted += " (with other credentials or another query)";
            }
            Difference { subject: subject.into(), current, wanted }
        })
        .collect();
    if is_new_hardware {
        let (subject, wanted) = ("supplied hardware".into(), "as in the manifest".into());
        found.push(Difference { subject, current: String::new(), wanted });
    }

    let [current, wanted] =
        [stored, sent].map(|host| host.metadata.clone().unwrap_or_default().labels);
    for key in BTreeSet::from_iter(current.keys().chain(wanted.keys())) {
        let [current, wanted] = [&current, &wanted].map(|it| it.get(key).cloned());
        if current != wanted {
            let [current, wanted] = [current, wanted].map(Option::unwrap_or_default);
            found.push(Difference { subject: format!("label {key}"), current, wanted });
        }
    }
    found
}

/// Empty if it is not set.
#[derive(PartialEq)]
enum Value {
    Plain(String),
    /// May hold credentials.
    Url(String),
}

impl Value {
    fn shown(self) -> String {
        match self {
            Self::Plain(text) => text,
            Self::Url(url) => without_credentials(&url),
        }
    }
}

/// Names every field, so that a new one cannot be left out of plans.
fn fields(spec: HostSpec) -> Vec<(&'static str, Value)> {
    use Value::{Plain, Url};
    let boot_mode = word(spec.boot_mode().as_str_name(), "BOOT_MODE_");
    let cleaning_mode = word(spec.cleaning_mode().as_str_name(), "CLEANING_MODE_");
    let inspection_mode = word(spec.inspection_mode().as_str_name(), "INSPECTION_MODE_");
    let HostSpec {
        bmc,
        online,
        boot_mac_address,
        image,
        root_device_hints,
        hardware_profile,
        user_data,
        network_data,
        meta_data,
        preprovisioning_network_data_name,
        inspection_order_id,
        reboots,
        externally_provisioned,
        disable_power_off,
        paused,
        detach,
        raid,
        custom_deploy_method,
        architecture,
        consumer,
        description,
        unreadable_settings,
        node,
        cleaning,
        discover_boot_mac,
        data_image_url,
        boot_mode: _,
        cleaning_mode: _,
        inspection_mode: _,
        // Too large to show.
        supplied_hardware: _,
        // The gateway's, not the user's.
        agent_image: _,
    } = spec;
    let Bmc {
        address,
        credentials_name,
        disable_certificate_verification,
        ca_secret_name,
        pinned_certificate_sha256,
    } = bmc.unwrap_or_default();
    let image = image.unwrap_or_default();
    let checksum_type = word(image.checksum_type().as_str_name(), "CHECKSUM_TYPE_");
    let format = word(image.format().as_str_name(), "IMAGE_FORMAT_");
    let Image { url, checksum, oci_auth_secret_name, checksum_type: _, format: _ } = image;
    let cleaning = cleaning.unwrap_or_default();
    let secret = |it: Option<SecretReference>| Plain(it.unwrap_or_default().name);
    let flag = |is_set: bool| Plain(is_set.to_string());
    let detach = detach.map(|it| {
        let options = [("delaying deletion", it.delay_deletion), ("by force", it.force)];
        let options = options.into_iter().filter_map(|(words, is_set)| is_set.then_some(words));
        list(["true"].into_iter().chain(options).map(String::from))
    });
    let consumer = consumer.map(|it| format!("{} {}/{}", it.kind, it.namespace, it.name));
    vec![
        ("online", flag(online)),
        ("image.url", Url(url)),
        ("image.checksum", if checksum.contains("://") { Url(checksum) } else { Plain(checksum) }),
        ("image.checksumType", checksum_type),
        ("image.format", format),
        ("image.ociAuthSecretName", Plain(oci_auth_secret_name)),
        ("customDeploy.method", Plain(custom_deploy_method)),
        ("externallyProvisioned", flag(externally_provisioned)),
        ("rootDeviceHints", Plain(root_device_hints.as_ref().map(hints).unwrap_or_default())),
        ("raid", Plain(raid.map(volumes).unwrap_or_default())),
        ("automatedCleaningMode", cleaning_mode),
        ("erase method", word(cleaning.erase().as_str_name(), "ERASE_METHOD_")),
        ("spared disks", Plain(list(cleaning.spared_disks.iter().map(hints)))),
        ("bmc.address", Url(address)),
        ("bmc.credentialsName", Plain(credentials_name)),
        ("bmc.disableCertificateVerification", flag(disable_certificate_verification)),
        ("BMC authority", Plain(ca_secret_name)),
        ("BMC certificate", Plain(pinned_certificate_sha256)),
        ("bootMACAddress", Plain(normal_mac(&boot_mac_address).unwrap_or(boot_mac_address))),
        ("discover the boot MAC", flag(discover_boot_mac)),
        ("bootMode", boot_mode),
        ("hardwareProfile", Plain(hardware_profile)),
        ("architecture", Plain(architecture)),
        ("userData", secret(user_data)),
        ("networkData", secret(network_data)),
        ("metaData", secret(meta_data)),
        ("preprovisioningNetworkDataName", Plain(preprovisioning_network_data_name)),
        ("data image", Url(data_image_url)),
        ("inspectionMode", inspection_mode),
        ("order to inspect", Plain(inspection_order_id)),
        ("orders to reboot", Plain(list(reboots.into_iter().map(|it| it.id)))),
        ("disablePowerOff", flag(disable_power_off)),
        ("paused", flag(paused)),
        ("detached", Plain(detach.unwrap_or_default())),
        ("consumerRef", Plain(consumer.unwrap_or_default())),
        ("node", Plain(node)),
        ("description", Plain(description)),
        ("unreadable settings", Plain(list(unreadable_settings))),
    ]
}

fn word(constant: &str, prefix: &str) -> Value {
    let word = constant.trim_start_matches(prefix).trim_start_matches("UNSPECIFIED");
    Value::Plain(word.to_lowercase().replace('_', " "))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// Those that are set, as a YAML flow mapping.
fn mapping<const N: usize>(fields: [(&str, String); N]) -> String {
    let set = fields.into_iter().filter(|(_, value)| !value.is_empty());
    format!("{{{}}}", list(set.map(|(name, value)| format!("{name}: {value}"))))
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

fn hints(hints: &DiskHints) -> String {
    let hints = hints.clone();
    mapping([
        ("deviceName", hints.device_name),
        ("hctl", hints.hctl),
        ("model", hints.model),
        ("vendor", hints.vendor),
        ("serialNumber", hints.serial_number),
        ("minSizeGigabytes", text(Some(hints.min_size_gibibytes).filter(|size| *size > 0))),
        ("wwn", hints.wwn),
        ("wwnWithExtension", hints.wwn_with_extension),
        ("wwnVendorExtension", hints.wwn_vendor_extension),
        ("rotational", text(hints.rotational)),
    ])
}

fn volumes(Raid { hardware, software }: Raid) -> String {
    let hardware = hardware.map(|raid| {
        let volumes = raid.volumes.into_iter().map(|it| {
            mapping([
                ("name", it.name),
                ("level", it.level),
                ("sizeGibibytes", text(it.size_gibibytes)),
                ("rotational", text(it.rotational)),
                ("numberOfPhysicalDisks", text(it.number_of_physical_disks)),
                ("controller", it.controller),
                ("physicalDisks", it.physical_disks.join(" ")),
            ])
        });
        format!("hardware [{}]", list(volumes))
    });
    let software = software.map(|raid| {
        let volumes = raid.volumes.into_iter().map(|it| {
            mapping([
                ("level", it.level),
                ("sizeGibibytes", text(it.size_gibibytes)),
                ("physicalDisks", list(it.physical_disks.iter().map(hints))),
            ])
        });
        format!("software [{}]", list(volumes))
    });
    list([hardware, software].into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(url: &str) -> Host {
        let image = Some(Image { url: url.into(), ..Image::default() });
        Host { spec: Some(HostSpec { image, ..HostSpec::default() }), ..Host::default() }
    }

    #[test]
    fn new_hosts_with_one_image_have_equal_diffs() {
        let [a, b] = ["02:00:00:00:00:01", "02:00:00:00:00:02"].map(|mac| {
            let mut host = host("https://192.0.2.1/os");
            host.spec.get_or_insert_default().boot_mac_address = mac.into();
            differences(None, &host)
        });
        assert_eq!(a, b);
        assert_eq!(Vec::from_iter(a.iter().map(|it| &*it.wanted)), ["new", "https://192.0.2.1/os"]);
    }

    #[test]
    fn a_change_of_credentials_in_a_url_is_told_but_not_shown() {
        let stored = host("https://me:hunter2@192.0.2.1/os?token=a");
        assert_eq!(differences(Some(&stored), &stored), []);
        let found = differences(Some(&stored), &host("https://me:hunter3@192.0.2.1/os?token=b"));
        let [Difference { subject, current, wanted }] = &found[..] else { panic!("{found:?}") };
        assert_eq!((&**subject, &**current), ("image.url", "https://192.0.2.1/os"));
        assert_eq!(wanted, "https://192.0.2.1/os (with other credentials or another query)");
    }
}
