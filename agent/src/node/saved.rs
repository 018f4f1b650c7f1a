//! What was last applied to each physical function, in the files that sriov-network-operator
//! keeps for that. Either daemon can take over from the other.

use std::collections::BTreeMap;

use anyhow::Result;
use rackwright_proto::network::v1::{Pf, PfLayout, VfGroup};
use serde::{Deserialize, Serialize};

use super::host::Host;

/// By PCI address.
pub type Saved = BTreeMap<String, PfLayout>;

pub fn load(host: &Host, pfs: &[Pf]) -> Result<Saved> {
    let mut saved = Saved::new();
    for pf in pfs {
        if let Some(Entry(layout)) = host.read_json(&file(&pf.pci_address))? {
            let pci_address = pf.pci_address.clone();
            saved.insert(pci_address.clone(), PfLayout { pci_address, ..layout });
        }
    }
    Ok(saved)
}

pub fn save(host: &Host, layout: &PfLayout) -> Result<()> {
    host.write_json(&file(&layout.pci_address), &Entry(layout.clone())).map(drop)
}

pub fn exists(host: &Host, address: &str) -> bool {
    host.path(&file(address)).exists()
}

pub fn forget(host: &Host, address: &str) -> Result<()> {
    host.remove(&file(address)).map(drop)
}

fn file(address: &str) -> String {
    format!("/etc/sriov-operator/pci/{address}")
}

#[derive(Deserialize, Serialize)]
struct Entry(#[serde(with = "PfFields")] PfLayout);

#[derive(Deserialize, Serialize)]
struct Group(#[serde(with = "GroupFields")] VfGroup);

#[derive(Deserialize, Serialize)]
#[serde(remote = "PfLayout", rename_all = "camelCase", default = "PfLayout::default")]
struct PfFields {
    pci_address: String,
    num_vfs: u32,
    mtu: u32,
    name: String,
    link_type: String,
    #[serde(rename = "eSwitchMode")]
    eswitch_mode: String,
    #[serde(with = "groups")]
    vf_groups: Vec<VfGroup>,
    externally_managed: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "VfGroup", rename_all = "camelCase", default = "VfGroup::default")]
struct GroupFields {
    resource_name: String,
    device_type: String,
    vf_range: String,
    policy_name: String,
    mtu: u32,
    is_rdma: bool,
    vdpa_type: String,
}

mod groups {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Group, VfGroup};

    pub fn serialize<S: Serializer>(groups: &[VfGroup], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(groups.iter().cloned().map(Group))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<VfGroup>, D::Error> {
        Ok(Vec::<Group>::deserialize(from)?.into_iter().map(|group| group.0).collect())
    }
}
