//! Two hosts that name one machine. Only one of them may touch it.

use std::collections::BTreeSet;

use rackwright_bmc::Protocol;
use rackwright_proto::inventory::v1::HostState;
use rackwright_store::{Collection, Key};

use crate::record::HostRecord;

pub fn terms(host: &HostRecord) -> impl Iterator<Item = String> {
    let system = host.system().map(|(endpoint, path)| system_term(&endpoint, &path));
    let nics = known_macs(host).into_iter().map(|mac| format!("nic:{mac}"));
    [mac_term(host), system, ipmi_term(host), uuid_term(host)].into_iter().flatten().chain(nics)
}

/// Says which other host has the better claim to this host's machine, if one has.
pub fn find(hosts: &Collection<HostRecord>, host: &HostRecord) -> Option<String> {
    let better_where = |term: String, same: &dyn Fn(&HostRecord) -> bool| {
        // A host that has not reached its BMC yet may simply have the wrong address.
        let others = hosts
            .find(&term)
            .into_iter()
            .filter(|other| other.key != host.key() && stake(&other.record) != Stake::Nothing);
        others
            .filter(|other| rank(&other.record) < rank(host) && same(&other.record))
            .map(|other| other.key.clone())
            .next()
    };
    let better = |term| better_where(term, &|_| true);
    if let Some(other) = mac_term(host).and_then(better) {
        return Some(format!(
            "the boot MAC address {} belongs to host {other}",
            host.spec.boot_mac_address
        ));
    }
    // One BMC can have many names. Its machine has the same cards under each.
    let mine: BTreeSet<_> = host.work.macs.iter().flatten().cloned().collect();
    let same_cards = |other: &HostRecord| {
        // One MAC in common proves nothing: some vendors give every machine's link to its BMC the same.
        let theirs = known_macs(other);
        mine.is_subset(&theirs)
            || theirs.is_subset(&mine)
            || mine.contains(&other.spec.boot_mac_address)
    };
    if let Some((mac, other)) =
        mine.iter().find_map(|mac| Some((mac, better_where(format!("nic:{mac}"), &same_cards)?)))
    {
        return Some(format!(
            "the server has the MAC address {mac}, so it belongs to host {other}"
        ));
    }
    if let Some(other) = ipmi_term(host).and_then(better) {
        return Some(format!("the server behind this IPMI address belongs to host {other}"));
    }
    // Some makers give all boards one UUID, so it counts only for a host that has nothing better.
    let has_only_uuid = known_macs(host).is_empty();
    if let Some(other) = uuid_term(host).filter(|_| has_only_uuid).and_then(better) {
        return Some(format!(
            "the server's system UUID belongs to host {other}; if it is another server, set its boot MAC address"
        ));
    }
    // A host that names no system, and has not yet found out which it is, might be any of its BMC's.
    let (endpoint, path) = host.system()?;
    let other =
        better(system_term(&endpoint, &path)).or_else(|| better(system_term(&endpoint, "")))?;
    Some(format!("the server at {endpoint}{path} belongs to host {other}"))
}

fn known_macs(host: &HostRecord) -> BTreeSet<String> {
    let inspected =
        host.status.hardware.iter().flat_map(|hardware| &hardware.nics).map(|nic| &nic.mac);
    let all = inspected.chain(host.work.macs.iter().flatten()).chain([&host.spec.boot_mac_address]);
    all.filter_map(|mac| rackwright_rules::normal_mac(mac)).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stake {
    OperatingSystem,
    DiskWork,
    Registration,
    Nothing,
}

fn stake(host: &HostRecord) -> Stake {
    use HostState::*;
    match host.status.state() {
        Provisioned | ExternallyProvisioned => Stake::OperatingSystem,
        Provisioning | Deprovisioning => Stake::DiskWork,
        Inspecting | Preparing | Available | PoweringOffBeforeDelete => Stake::Registration,
        Unspecified | Unmanaged | Registering | Deleting => Stake::Nothing,
    }
}

/// Lower is better: the host that has more to lose, then the older one.
fn rank(host: &HostRecord) -> (Stake, Option<(i64, i32)>, Key) {
    (stake(host), host.metadata.create_time.map(|time| (time.seconds, time.nanos)), host.key())
}

fn mac_term(host: &HostRecord) -> Option<String> {
    rackwright_rules::normal_mac(&host.spec.boot_mac_address).map(|mac| format!("mac:{mac}"))
}

fn ipmi_term(host: &HostRecord) -> Option<String> {
    let address = host.bound_address()?;
    let Protocol::Ipmi { port, .. } = address.protocol() else { return None };
    Some(format!("ipmi:{}:{port}", address.host()).to_lowercase())
}

fn uuid_term(host: &HostRecord) -> Option<String> {
    host.work.system_uuid.as_ref().map(|uuid| format!("uuid:{uuid}"))
}

fn system_term(endpoint: &str, path: &str) -> String {
    let default_port = if endpoint.starts_with("https:") { ":443" } else { ":80" };
    let endpoint = endpoint.strip_suffix(default_port).unwrap_or(endpoint);
    format!("system:{endpoint}{}", path.trim_end_matches('/')).to_lowercase()
}
