//! The GUIDs of InfiniBand virtual functions: from the administrator's file, or at random.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::node::host::Host;

const FILE: &str = "/etc/sriov-operator/infiniband/guids";

/// By the ID of the virtual function.
pub type Guids = BTreeMap<u32, u64>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pool {
    pci_address: String,
    pf_guid: String,
    guids: Vec<String>,
    guids_range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    start: String,
    end: String,
}

pub fn choose(
    host: &Host,
    pci_address: &str,
    link_address: &str,
    ids: impl Iterator<Item = u32>,
) -> Result<Guids> {
    let Some(pools) = host.read_json::<Vec<Pool>>(FILE)? else {
        return Ok(ids.map(|id| (id, fastrand::u64(1..u64::MAX))).collect());
    };
    // An InfiniBand link's address ends in its port's GUID.
    let has_guid = |guid: &str| !guid.is_empty() && link_address.ends_with(&guid.to_lowercase());
    let pool = pools.iter().find(|it| it.pci_address == pci_address || has_guid(&it.pf_guid));
    let guid = |id| {
        let guid = pool.context("it has no entry for this NIC").and_then(|pool| pool.guid(id));
        Ok((id, guid.with_context(|| format!("{FILE} gives VF {id} no GUID"))?))
    };
    ids.map(guid).collect()
}

impl Pool {
    fn guid(&self, id: u32) -> Result<u64> {
        let guid = match (&self.guids[..], &self.guids_range) {
            ([], Some(Range { start, end })) => (parse(start)?..=parse(end)?).nth(id as usize),
            (guids, None) => guids.get(id as usize).map(|guid| parse(guid)).transpose()?,
            _ => bail!("the entry has both guids and guidsRange"),
        };
        guid.context("the entry has too few")
    }
}

fn parse(guid: &str) -> Result<u64> {
    let mut bytes = [0; 8];
    hex::decode_to_slice(guid.replace([':', '-', '.'], ""), &mut bytes)
        .with_context(|| format!("{guid:?} is no GUID"))?;
    Ok(u64::from_be_bytes(bytes))
}
