//! The kernel's arguments, and the distributions' ways of adding to them.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::node::host::Host;
use crate::node::programs::Call;

const IOMMU_KEYS: [&str; 2] = ["intel_iommu", "iommu"];
const GRUB_DROP_IN: &str = "/etc/default/grub.d/99-rackwright.cfg";
/// rpm-ostree writes a whole deployment, and update-grub probes every disk.
const TIMEOUT: Duration = Duration::from_mins(10);

enum Tool {
    RpmOstree,
    Grubby,
    UpdateGrub,
}

/// Those of `wanted` that the running kernel lacks and that [`add_kernel_arguments`] can add: none
/// on a host with no tool for that, and none for an IOMMU that works already. Changes nothing.
pub fn missing_kernel_arguments(host: &Host, wanted: &[&str]) -> Result<Vec<String>> {
    if wanted.is_empty() || tool(host).is_none() {
        return Ok(Vec::new());
    }
    let running = host.read("/proc/cmdline")?.context("the host has no /proc/cmdline")?;
    let iommu_works = fs::read_dir(host.path("/sys/kernel/iommu_groups"))
        .is_ok_and(|mut groups| groups.next().is_some());
    let is_needless = |argument| iommu_works && IOMMU_KEYS.contains(&split(argument).0);
    let missing = wanted.iter().filter(|&&it| !has(&running, it) && !is_needless(it));
    Ok(missing.map(|&argument| argument.to_owned()).collect())
}

/// Adds them from the next boot. May be repeated.
pub fn add_kernel_arguments(host: &Host, arguments: &[String]) -> Result<()> {
    if arguments.is_empty() {
        return Ok(());
    }
    for argument in arguments {
        // GRUB's settings are a shell script.
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-.,=".contains(it);
        ensure!(argument.chars().all(is_plain), "{argument:?} is no plain kernel argument");
    }
    match tool(host).context("the host has none of rpm-ostree, grubby and update-grub")? {
        Tool::RpmOstree => add_with_rpm_ostree(host, arguments),
        Tool::Grubby => arguments.iter().try_for_each(|argument| add_with_grubby(host, argument)),
        Tool::UpdateGrub => add_with_update_grub(host, arguments),
    }
}

fn tool(host: &Host) -> Option<Tool> {
    let exists = |path: &str| host.path(path).symlink_metadata().is_ok();
    let installed =
        |name| ["/usr/sbin", "/usr/bin", "/sbin"].iter().any(|it| exists(&format!("{it}/{name}")));
    if exists("/run/ostree-booted") {
        Some(Tool::RpmOstree)
    } else if installed("grubby") {
        Some(Tool::Grubby)
    } else if installed("update-grub") && exists("/boot/grub/grub.cfg") {
        Some(Tool::UpdateGrub)
    } else {
        None
    }
}

fn add_with_rpm_ostree(host: &Host, arguments: &[String]) -> Result<()> {
    let mut words = vec!["rpm-ostree".to_owned(), "kargs".to_owned()];
    let next_boot = host.run(&Call::on_host(&words).within(TIMEOUT))?;
    let absent = arguments.iter().filter(|argument| !has(&next_boot, argument));
    let appends: Vec<_> = absent.map(|argument| format!("--append={argument}")).collect();
    if !appends.is_empty() {
        words.extend(appends);
        host.run(&Call::on_host(words).within(TIMEOUT))?;
    }
    Ok(())
}

fn add_with_grubby(host: &Host, argument: &str) -> Result<()> {
    let entry = host.run(&Call::on_host(["grubby", "--info=DEFAULT"]))?;
    let next_boot = entry.lines().find_map(|line| line.strip_prefix("args="));
    let next_boot = next_boot.context("grubby shows no default kernel")?.trim_matches('"');
    if has(next_boot, argument) {
        return Ok(());
    }
    // grubby replaces an argument of the same name, which would lose the "noaer" of "pci=noaer".
    let (key, value) = split(argument);
    let kept: String = values(next_boot, key).map(|value| format!("{value},")).collect();
    let merged = if kept.is_empty() { argument.to_owned() } else { format!("{key}={kept}{value}") };
    let merged = format!("--args={merged}");
    host.run(&Call::on_host(["grubby", "--update-kernel=DEFAULT", &merged])).map(drop)
}

fn add_with_update_grub(host: &Host, arguments: &[String]) -> Result<()> {
    let mut settings = host.read(GRUB_DROP_IN)?.unwrap_or_default();
    for argument in arguments {
        let line = format!("GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX {argument}\"\n");
        if !settings.contains(&line) {
            settings += &line;
        }
    }
    host.write(GRUB_DROP_IN, settings)?;
    host.run(&Call::on_host(["update-grub"]).within(TIMEOUT)).map(drop)
}

/// "pci=noaer,realloc=on" has "pci=realloc".
fn has(command_line: &str, argument: &str) -> bool {
    let (key, wanted) = split(argument);
    values(command_line, key).any(|value| value.strip_suffix("=on").unwrap_or(value) == wanted)
}

fn values<'a>(command_line: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    // What follows "--" is for init.
    let arguments = command_line.split_whitespace().take_while(|&word| word != "--").map(split);
    arguments.filter(move |(name, _)| *name == key).flat_map(|(_, values)| values.split(','))
}

fn split(argument: &str) -> (&str, &str) {
    argument.split_once('=').unwrap_or((argument, ""))
}
