//! The rules for changing a host.

use rackwright_proto::inventory::v1::{Host, HostSpec, HostState, HostStatus, OperationalStatus};

use crate::host::bmc_address;
use crate::mac::same_mac;
use crate::violation::{Rule, Violation, Violations};

/// Checks that the spec of `old`, given its status, may become that of `new`.
///
/// `new` must also pass [`check_host`](crate::check_host), which this does not call.
pub fn check_host_update(old: &Host, new: &Host) -> Vec<Violation> {
    let unset = HostSpec::default();
    let before = old.spec.as_ref().unwrap_or(&unset);
    let after = new.spec.as_ref().unwrap_or(&unset);
    let state = old.status.as_ref().map(HostStatus::state);
    let detached = old.status.as_ref().map(HostStatus::operational_status)
        == Some(OperationalStatus::Detached);

    let mut found = Violations::default();
    let moved = !bmc_address(before).is_empty() && bmc_address(before) != bmc_address(after);
    if moved && !detached && state != Some(HostState::Registering) {
        let message = "can change only while the host is registering or detached";
        found.add(Rule::BmcAddressImmutable, "spec.bmc.address", message);
    }
    let mac = &before.boot_mac_address;
    if !mac.is_empty() && !same_mac(mac, &after.boot_mac_address) {
        found.add(Rule::MacImmutable, "spec.boot_mac_address", "cannot change once it is set");
    }
    let handed_over = after.externally_provisioned && !before.externally_provisioned;
    if handed_over && state != Some(HostState::Available) {
        let message = "can be turned on only while the host is available";
        found.add(Rule::ExternalNeedsAvailable, "spec.externally_provisioned", message);
    }
    found.0
}
