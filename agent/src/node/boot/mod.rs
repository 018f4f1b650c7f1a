//! How the node boots: its kernel's arguments, the agent's systemd units, and restarting it.

use anyhow::{Result, bail};

use super::host::Host;

/// Those of `wanted` that the running kernel lacks and that [`add_kernel_arguments`] can add: none
/// on a host with no tool for that. Changes nothing.
pub fn missing_kernel_arguments(_host: &Host, _wanted: &[&str]) -> Result<Vec<String>> {
    Ok(Vec::new())
}

/// Adds them from the next boot. May be repeated.
pub fn add_kernel_arguments(_host: &Host, _arguments: &[String]) -> Result<()> {
    bail!("kernel arguments are not supported")
}

/// Puts the running agent's program on the host, and installs and enables the units that run
/// `rackwright-agent apply-saved --phase pre` (before networking) and `--phase post` (after it and
/// OVS, before the kubelet). Disrupts nothing, and may be repeated.
pub fn install_units(_host: &Host) -> Result<()> {
    bail!("systemd mode is not supported")
}

/// Undoes [`install_units`]. Runs no program if there is nothing to undo.
pub fn remove_units(_host: &Host) -> Result<()> {
    Ok(())
}

/// Stops the kubelet and reboots. Returns once that is under way.
pub fn restart(_host: &Host) -> Result<()> {
    bail!("restarts are not supported")
}
