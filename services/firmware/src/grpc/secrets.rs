//! Keeping the secrets among wanted BIOS settings and updates out of the store and out of replies.

use std::collections::BTreeMap;

use rackwright_proto::firmware::v1::Update;
use rackwright_rules::{names_a_password, shown_value, without_credentials};
use rackwright_store::{Collection, Key};

use crate::record::FirmwareRecord;

type Settings = BTreeMap<String, String>;

/// Some passwords are known as such only from the host's registry, which may come later.
pub fn drop_passwords(hosts: &Collection<FirmwareRecord>, host: &Key, settings: &mut Settings) {
    let host = hosts.get(host);
    let bios = host.as_ref().and_then(|host| host.record.bios());
    let typed = bios.map_or(&[][..], |bios| &bios.description.passwords);
    for (name, value) in settings {
        if names_a_password(name) || typed.contains(name) {
            value.clear();
        }
    }
}

pub fn hide_secrets(hosts: &Collection<FirmwareRecord>, host: &Key, settings: &mut Settings) {
    drop_passwords(hosts, host, settings);
    for (name, value) in settings {
        *value = shown_value(name, value).into();
    }
}

pub fn hide_credentials(updates: &mut [Update]) {
    for url in updates.iter_mut().flat_map(|it| [&mut it.url, &mut it.checksum]) {
        *url = without_credentials(url);
    }
}
