//! Two hosts that name one machine. Only one of them may touch it.

use rackwright_proto::inventory::v1::HostState;
use rackwright_store::{Collection, Key};

use crate::record::HostRecord;

pub fn terms(host: &HostRecord) -> impl Iterator<Item = String> {
    let system = host.system().map(|(endpoint, path)| system_term(&endpoint, &path));
    mac_term(host).into_iter().chain(system)
}

/// Says which other host has the better claim to this host's machine, if one has.
pub fn find(hosts: &Collection<HostRecord>, host: &HostRecord) -> Option<String> {
    let better = |term: String| {
        // A host that has not reached its BMC yet may simply have the wrong address.
        let others =
            hosts.find(&term).into_iter().filter(|other| stake(&other.record) != Stake::Nothing);
        others
            .filter(|other| rank(&other.record) < rank(host))
            .map(|other| other.key.clone())
            .next()
    };
    if let Some(other) = mac_term(host).and_then(better) {
        return Some(format!(
            "the boot MAC address {} belongs to host {other}",
            host.spec.boot_mac_address
        ));
    }
    // A host that names no system, and has not yet found out which it is, might be any of its BMC's.
    let (endpoint, path) = host.system()?;
    let other =
        better(system_term(&endpoint, &path)).or_else(|| better(system_term(&endpoint, "")))?;
    Some(format!("the server at {endpoint}{path} belongs to host {other}"))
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

fn system_term(endpoint: &str, path: &str) -> String {
    let default_port = if endpoint.starts_with("https:") { ":443" } else { ":80" };
    let endpoint = endpoint.strip_suffix(default_port).unwrap_or(endpoint);
    format!("system:{endpoint}{}", path.trim_end_matches('/')).to_lowercase()
}
