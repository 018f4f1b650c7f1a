//! A physical function's udev rules, in the files that sriov-network-operator uses for them.

use anyhow::{Result, ensure};

use crate::node::device::Link;
use crate::node::host::Host;
use crate::node::programs::Call;

const NETWORK_MANAGER: &str = "10-nm-disable";
const PF_NAME: &str = "10-pf-name";
const REPRESENTORS: &str = "20-switchdev";

pub fn remove_rules(host: &Host, address: &str) -> Result<()> {
    let kinds = [NETWORK_MANAGER, PF_NAME, REPRESENTORS];
    kinds.iter().try_for_each(|kind| host.remove(&file(kind, address)).map(drop))
}

pub fn hide_vfs_from_network_manager(host: &Host, address: &str) -> Result<()> {
    let rule = format!(
        "SUBSYSTEM==\"net\", ACTION==\"add|change|move\", TEST==\"device/physfn\", \
         PROGRAM==\"/bin/readlink %S%p/device/physfn\", RESULT==\"../{address}\", \
         ENV{{NM_UNMANAGED}}=\"1\"\n"
    );
    host.write(&file(NETWORK_MANAGER, address), rule).map(drop)
}

/// In switchdev mode the interface would otherwise be named after its port.
pub fn pin_name(host: &Host, address: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_plain, "the name {name:?} cannot go into a udev rule");
    let rule = format!(
        "SUBSYSTEM==\"net\", ACTION==\"add\", DRIVERS==\"?*\", KERNELS==\"{address}\", \
         ATTR{{phys_port_name}}!=\"*vf*\", NAME=\"{name}\"\n"
    );
    host.write(&file(PF_NAME, address), rule).map(drop)
}

pub fn name_representors(
    host: &Host,
    address: &str,
    name: &str,
    uplink: &Link,
    count: u32,
) -> Result<()> {
    let rule = |id| {
        let (switch, port) = (&uplink.switch_id, uplink.representor_port(id)?);
        Some(format!(
            "SUBSYSTEM==\"net\", ACTION==\"add|move\", ATTR{{phys_switch_id}}==\"{switch}\", \
             ATTR{{phys_port_name}}==\"{port}\", NAME=\"{name}_{id}\"\n"
        ))
    };
    let rules: String = (0..count).filter_map(rule).collect();
    host.write(&file(REPRESENTORS, address), rules).map(drop)
}

/// Applies the rules to the interfaces that exist.
pub fn reload(host: &Host) -> Result<()> {
    host.run(&Call::on_host(["udevadm", "control", "--reload-rules"]))?;
    let trigger = ["udevadm", "trigger", "--action", "add", "--subsystem-match", "net"];
    host.run(&Call::on_host(trigger)).map(drop)
}

fn file(kind: &str, address: &str) -> String {
    format!("/etc/udev/rules.d/{kind}-{address}.rules")
}
