//! How the node boots: its kernel's arguments, the agent's systemd units, and restarting it.

mod kernel_arguments;
#[cfg(test)]
mod tests;
mod units;

use anyhow::Result;

pub use self::kernel_arguments::{add_kernel_arguments, missing_kernel_arguments};
pub use self::units::{install_units, remove_units};
use super::host::Host;
use super::programs::Call;

/// Stops the kubelet and reboots. Returns once that is under way.
pub fn restart(host: &Host) -> Result<()> {
    // A unit of its own outlives the agent's pod. It reboots even if the kubelet will not stop.
    let script = "systemctl stop kubelet.service; systemctl reboot";
    let description = "--description=Restart the node for Rackwright";
    host.run(&Call::on_host(["systemd-run", description, "/bin/sh", "-c", script])).map(drop)
}
