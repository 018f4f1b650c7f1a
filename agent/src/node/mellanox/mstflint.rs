//! Running mstconfig and mstfwreset, and reading what the former prints.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::node::host::Host;
use crate::node::programs::Call;

const TIMEOUT: Duration = Duration::from_mins(5);

/// A card's firmware settings, by name.
pub type Settings = BTreeMap<String, Setting>;

/// Values are the numbers that mstconfig prints, such as 2 for "ETH(2)".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    pub current: u32,
    pub next_boot: u32,
    pub read_only: bool,
}

/// `None` if mstconfig is not installed.
pub fn query(host: &Host, pci_address: &str) -> Result<Option<Settings>> {
    let printed = try_run(host, &["mstconfig", "-e", "-d", pci_address, "q"])?;
    Ok(printed.map(|table| table.lines().filter_map(parse_row).collect()))
}

pub fn set(host: &Host, pci_address: &str, settings: &[(String, u32)]) -> Result<()> {
    let assignments: Vec<_> =
        settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut words = vec!["mstconfig", "-d", pci_address, "-y", "set"];
    words.extend(assignments.iter().map(String::as_str));
    run(host, &words)
}

/// Level 3 resets the card over PCI. The driver is left alone, as a reboot follows.
pub fn reset(host: &Host, pci_address: &str) -> Result<()> {
    run(host, &["mstfwreset", "-d", pci_address, "--skip_driver", "-l", "3", "-y", "reset"])
}

pub fn not_installed(program: &str) -> anyhow::Error {
    anyhow::anyhow!("{program} (from mstflint) is neither in the agent's image nor on the host")
}

fn run(host: &Host, words: &[&str]) -> Result<()> {
    try_run(host, words)?.map(drop).ok_or_else(|| not_installed(words.first().unwrap_or(&"")))
}

fn try_run(host: &Host, words: &[&str]) -> Result<Option<String>> {
    for call in [Call::beside_agent(words), Call::on_host(words)] {
        let call = call.within(TIMEOUT);
        let Some(output) = host.try_run(&call)? else { continue };
        if output.status != 0 {
            // These programs mark the cause with "-E-", on either stream and amid their tables.
            let said = format!("{}\n{}", output.stderr, output.stdout);
            let cause = said.split_once("-E-").and_then(|(_, rest)| rest.lines().next());
            bail!("`{call}` failed: {}", cause.unwrap_or(&said).trim());
        }
        return Ok(Some(output.stdout));
    }
    Ok(None)
}

/// A row has the marks "*" and "RO", a name, and the default, current and next-boot values.
fn parse_row(row: &str) -> Option<(String, Setting)> {
    let words: Vec<_> = row.split_whitespace().collect();
    let [marks @ .., name, _default, current, next_boot] = words.as_slice() else { return None };
    let setting = Setting {
        current: parse_value(current)?,
        next_boot: parse_value(next_boot)?,
        read_only: marks.iter().any(|mark| mark.ends_with("RO")),
    };
    Some(((*name).to_owned(), setting))
}

fn parse_value(value: &str) -> Option<u32> {
    value.trim_end_matches(')').rsplit('(').next()?.parse().ok()
}
