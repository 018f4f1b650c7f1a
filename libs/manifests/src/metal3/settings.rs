//! Rackwright's own settings of a host. They are annotations, since Metal3's schema has no place
//! for them.

use std::sync::LazyLock;

use rackwright_proto::hardware::v1::{DiskHints, EraseMethod};
use rackwright_proto::inventory::v1::HostSpec;
use serde_json::{Value, json};

use super::RootDeviceHints;
use super::annotations::join;
use super::keys::{
    BMC_CA_SECRET_ANNOTATION, BMC_CERTIFICATE_ANNOTATION, DISCOVER_BOOT_MAC_ANNOTATION,
    ERASE_ANNOTATION, NODE_ANNOTATION, SPARE_DISKS_ANNOTATION,
};
use crate::Spelling;
use crate::kubernetes::is_subdomain;
use crate::manifest::decode;
use crate::schema::{Schema, Strictness};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    Node,
    SpareDisks,
    Erase,
    CaSecret,
    Certificate,
    DiscoverBootMac,
}

impl Setting {
    pub const ALL: [Self; 6] = [
        Self::Node,
        Self::SpareDisks,
        Self::Erase,
        Self::CaSecret,
        Self::Certificate,
        Self::DiscoverBootMac,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Node => NODE_ANNOTATION,
            Self::SpareDisks => SPARE_DISKS_ANNOTATION,
            Self::Erase => ERASE_ANNOTATION,
            Self::CaSecret => BMC_CA_SECRET_ANNOTATION,
            Self::Certificate => BMC_CERTIFICATE_ANNOTATION,
            Self::DiscoverBootMac => DISCOVER_BOOT_MAC_ANNOTATION,
        }
    }

    /// Puts `value` into its field of `spec`.
    pub fn take(self, value: &str, spec: &mut HostSpec) -> Result<(), String> {
        let value = value.trim();
        match self {
            Self::Node => {
                rackwright_rules::split_node(value).ok_or("must be NODE or CLUSTER/NODE")?;
                spec.node = value.into();
            }
            Self::SpareDisks => {
                spec.cleaning.get_or_insert_default().spared_disks = parse_spared_disks(value)?;
            }
            Self::Erase => {
                let method = parse_erase_method(value)?;
                spec.cleaning.get_or_insert_default().set_erase(method);
            }
            Self::CaSecret if !is_subdomain(value) => {
                return Err("must be the name of a Secret in the host's namespace".into());
            }
            Self::CaSecret => spec.bmc.get_or_insert_default().ca_secret_name = value.into(),
            Self::Certificate => {
                let pin = rackwright_rules::normal_fingerprint(value)
                    .ok_or("must be a SHA-256 of 64 hex digits, with or without colons")?;
                spec.bmc.get_or_insert_default().pinned_certificate_sha256 = pin;
            }
            Self::DiscoverBootMac => {
                spec.discover_boot_mac =
                    value.parse().map_err(|_| "must be \"true\" or \"false\"")?;
            }
        }
        Ok(())
    }

    /// The value that says what `spec` holds, unless that is the default.
    pub fn restore(self, spec: &HostSpec) -> Option<String> {
        let value = match self {
            Self::Node => spec.node.clone(),
            Self::SpareDisks => {
                let disks = &spec.cleaning.as_ref()?.spared_disks;
                let hints = Vec::from_iter(disks.iter().map(RootDeviceHints::from));
                (!hints.is_empty()).then(|| json!(hints).to_string())?
            }
            Self::Erase => spec.cleaning.as_ref()?.erase().spelling().into(),
            Self::CaSecret => spec.bmc.as_ref()?.ca_secret_name.clone(),
            Self::Certificate => spec.bmc.as_ref()?.pinned_certificate_sha256.clone(),
            Self::DiscoverBootMac => spec.discover_boot_mac.then(|| true.to_string())?,
        };
        (!value.is_empty()).then_some(value)
    }
}

/// Strict even where there is no admission: a hint that was skipped is a disk that is erased.
fn parse_spared_disks(value: &str) -> Result<Vec<DiskHints>, String> {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Vec<RootDeviceHints>>);
    let mut list: Value = serde_json::from_str(value).map_err(|error| {
        format!(r#"must be a JSON list of hints, such as [{{"serialNumber":"S1"}}]: {error}"#)
    })?;
    let problems = SCHEMA.conform(&mut list, Strictness::Values);
    if !problems.is_empty() {
        return Err(join(problems));
    }
    let list: Vec<RootDeviceHints> = decode(list).map_err(|problem| problem.to_string())?;
    let disks = list.iter().map(DiskHints::from).enumerate().map(|(index, hints)| {
        rackwright_rules::check_spared_disk(&hints).map_err(|why| format!("[{index}]: {why}"))?;
        Ok(hints)
    });
    disks.collect()
}

fn parse_erase_method(value: &str) -> Result<EraseMethod, String> {
    EraseMethod::from_spelling(value).ok_or_else(|| {
        let words = Vec::from_iter(EraseMethod::WORDS.iter().map(|(word, _)| *word));
        format!("must be one of {}", words.join(", "))
    })
}
