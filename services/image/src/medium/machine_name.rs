//! The names by which a machine without a secret asks for its medium.

use std::collections::BTreeSet;
use std::fmt;

use rackwright_mesh::status;
use rackwright_proto::image::v1::NetworkIdentity;
use serde::{Deserialize, Serialize};
use tonic::Status;
use uuid::Uuid;

/// What SMBIOS has for "none", and what many boards leave the factory with.
const SHARED_UUIDS: [Uuid; 3] =
    [Uuid::nil(), Uuid::max(), Uuid::from_u128(0x03000200_0400_0500_0006_000700080009)];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MachineName {
    Mac(String),
    /// In whichever byte order sorts first, since BMCs and firmware disagree on it.
    Uuid(Uuid),
}

impl MachineName {
    pub fn of(identity: &NetworkIdentity) -> Result<BTreeSet<Self>, Status> {
        let invalid =
            |field, cause| status::invalid(format!("spec.network_identity{field}"), cause);
        let mut names = BTreeSet::new();
        for mac in &identity.macs {
            names.insert(Self::mac(mac).ok_or_else(|| invalid(".macs", "must be MAC addresses"))?);
        }
        if !identity.system_uuid.is_empty() {
            let uuid = identity.system_uuid.parse();
            names.extend(Self::uuid(uuid.map_err(|_| invalid(".system_uuid", "must be a UUID"))?));
        }
        if names.is_empty() {
            return Err(invalid("", "needs a MAC, or a UUID that is not shared by many machines"));
        }
        Ok(names)
    }

    /// From `mac=...&mac=...&uuid=...`. iPXE leaves empty what it does not know.
    pub fn in_query(query: &str) -> BTreeSet<Self> {
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        let names = pairs.filter_map(|(key, value)| match &*key {
            "mac" => Self::mac(&value),
            "uuid" => Self::uuid(value.parse().ok()?),
            _ => None,
        });
        names.collect()
    }

    /// An Ethernet, EUI-64 or InfiniBand address.
    fn mac(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.replace([':', '-', '.'], "")).ok()?;
        let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        matches!(pairs.len(), 6 | 8 | 20).then(|| Self::Mac(pairs.join(":")))
    }

    fn uuid(uuid: Uuid) -> Option<Self> {
        let swapped = Uuid::from_bytes(uuid.to_bytes_le());
        let is_shared = SHARED_UUIDS.contains(&uuid) || SHARED_UUIDS.contains(&swapped);
        (!is_shared).then(|| Self::Uuid(uuid.min(swapped)))
    }
}

impl fmt::Display for MachineName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mac(mac) => write!(formatter, "MAC {mac}"),
            Self::Uuid(uuid) => write!(formatter, "UUID {uuid}"),
        }
    }
}
