//! Which nodes, NICs and virtual functions a policy selects.

use std::collections::{BTreeMap, BTreeSet};

use rackwright_proto::network::v1::{NicSelector, Pf};

use super::pf_name::PfName;

const VALUES_NAMED: usize = 8;

/// A field of a NIC selector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Vendor,
    DeviceId,
    RootDevices,
    PfNames,
    NetFilter,
}

impl<'a> PfName<'a> {
    /// The items that can be read.
    pub fn all(selector: &'a NicSelector) -> impl Iterator<Item = Self> {
        selector.pf_names.iter().filter_map(|item| Self::parse(item).ok())
    }
}

impl Field {
    /// The fields that a selector gives.
    pub fn given(selector: &NicSelector) -> impl Iterator<Item = Self> {
        [
            (Self::Vendor, selector.vendor.is_empty()),
            (Self::DeviceId, selector.device_id.is_empty()),
            (Self::RootDevices, selector.root_devices.is_empty()),
            (Self::PfNames, selector.pf_names.is_empty()),
            (Self::NetFilter, selector.net_filter.is_empty()),
        ]
        .into_iter()
        .filter_map(|(field, is_empty)| (!is_empty).then_some(field))
    }

    /// What a NIC has for this field.
    pub fn of(self, nic: &Pf) -> &str {
        match self {
            Self::Vendor => &nic.vendor,
            Self::DeviceId => &nic.device_id,
            Self::RootDevices => &nic.pci_address,
            Self::PfNames => &nic.name,
            Self::NetFilter => &nic.net_filter,
        }
    }

    pub fn matches(self, selector: &NicSelector, nic: &Pf) -> bool {
        match self {
            Self::Vendor => selector.vendor == nic.vendor,
            Self::DeviceId => selector.device_id == nic.device_id,
            Self::RootDevices => selector.root_devices.contains(&nic.pci_address),
            Self::PfNames => {
                selector.pf_names.iter().any(|item| item.split('#').next() == Some(&nic.name))
            }
            Self::NetFilter => matches_net_filter(&selector.net_filter, nic),
        }
    }

    /// The field as users wrote it, and its value.
    pub fn describe(self, selector: &NicSelector) -> String {
        let (name, value) = match self {
            Self::Vendor => ("vendor", selector.vendor.clone()),
            Self::DeviceId => ("deviceID", selector.device_id.clone()),
            Self::RootDevices => ("rootDevices", selector.root_devices.join(", ")),
            Self::PfNames => ("pfNames", selector.pf_names.join(", ")),
            Self::NetFilter => ("netFilter", selector.net_filter.clone()),
        };
        format!("nicSelector.{name} ({})", &value[..value.floor_char_boundary(200)])
    }
}

pub fn has_labels(labels: &BTreeMap<String, String>, selector: &BTreeMap<String, String>) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// An empty selector selects nothing.
pub fn selects_nic(selector: &NicSelector, nic: &Pf) -> bool {
    Field::given(selector).next().is_some()
        && Field::given(selector).all(|field| field.matches(selector, nic))
}

pub fn matches_net_filter(filter: &str, nic: &Pf) -> bool {
    fn parts(text: &str) -> Option<(&str, &str)> {
        text.rsplit_once(':').map(|(key, value)| (key.trim(), value.trim()))
    }
    parts(filter).is_some_and(|filter| parts(&nic.net_filter) == Some(filter))
}

/// Narrows the NICs down field by field, and names the field that leaves none.
pub fn why_no_nic<'a>(
    selector: &NicSelector,
    nics: impl Iterator<Item = &'a Pf>,
) -> Option<String> {
    let (mut left, mut passed): (Vec<_>, Vec<String>) = (nics.collect(), Vec::new());
    for field in Field::given(selector) {
        if left.iter().any(|nic| field.matches(selector, nic)) {
            left.retain(|nic| field.matches(selector, nic));
            passed.push(field.describe(selector));
            continue;
        }
        let values: BTreeSet<_> =
            left.iter().map(|nic| field.of(nic)).filter(|it| !it.is_empty()).collect();
        let values: Vec<_> = values.into_iter().take(VALUES_NAMED).collect();
        let values = if values.is_empty() { "none".into() } else { values.join(", ") };
        let among = if passed.is_empty() {
            "the NICs".into()
        } else {
            format!("those that match {}", passed.join(" and "))
        };
        return Some(format!("{} matches no NIC; {among} have {values}", field.describe(selector)));
    }
    None
}
