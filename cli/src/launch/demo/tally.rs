//! Judges the demo by the simulated hardware, not by what the services claim.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rackwright_sim::{Component, Counts, Node, most_down_together};

use super::fleet::Fleet;
use crate::output::{self, Failures, Table, count};

/// What the example asks for.
const BIOS_VERSION: &str = "2.1.0";
const BIOS_SETTINGS: [(&str, &str); 2] =
    [("SriovGlobalEnable", "Enabled"), ("SysProfile", "Performance")];
const VFS: u32 = 8;

pub fn of_provisioning(fleet: &Fleet) -> Result<String> {
    let hosts = fleet.bmcs.hosts();
    for host in hosts {
        let disk = host.disk(0);
        ensure!(disk.holds(&fleet.samples.image)?, "{} does not hold the image", host.name());
        disk.config_drive()?.with_context(|| format!("{} has no config drive", host.name()))?;
    }
    let writes: u64 = hosts.iter().map(|host| host.counts().image_writes).sum();
    Ok(format!(
        "{} provisioned, with {} and {} of the image.",
        count(hosts.len(), "host"),
        count(writes as usize, "image write"),
        count(fleet.samples.downloads() as usize, "download"),
    ))
}

/// The counts before the rollout.
pub struct Baseline {
    time: Instant,
    counts: Vec<Counts>,
}

impl Baseline {
    pub fn take(fleet: &Fleet) -> Self {
        Self {
            time: Instant::now(),
            counts: fleet.bmcs.hosts().iter().map(|it| it.counts()).collect(),
        }
    }

    /// Prints what has happened since, and fails unless that is what a rollout promises.
    pub fn judge(&self, fleet: &Fleet, nodes: &[Node]) -> Result<()> {
        let mut failures = Failures::default();
        let titles = ["HOST", "RACK", "REBOOTS", "FLASHES", "BIOS", "SETTINGS", "VFS"];
        let mut rows = vec![titles.map(String::from).into()];
        for (((host, rack), node), before) in fleet.places().zip(nodes).zip(&self.counts) {
            let (name, now) = (host.name(), host.counts());
            let (reboots, flashes) = (now.boots - before.boots, now.flashes - before.flashes);
            let (bios, vfs) = (host.firmware_version(Component::Bios), node.vfs(0));
            let is_set = BIOS_SETTINGS.iter().all(|&(it, value)| host.bios_setting(it) == value);
            let settings = if is_set { "set" } else { "not set" };
            let cells: [&dyn ToString; _] =
                [&name, &rack, &reboots, &flashes, &bios, &settings, &vfs];
            rows.push(cells.map(ToString::to_string).into());
            if (reboots, flashes) != (1, 1) {
                failures.push(format!("{name} did not have exactly one reboot and one flash"));
            }
            if bios != BIOS_VERSION || !is_set || vfs != VFS {
                failures.push(format!("{name} is not as the rollout wanted it"));
            }
        }
        for (rack, servers) in fleet.racks() {
            let down = most_down_together(servers, self.time);
            if down > 1 {
                failures.push(format!("{down} servers of rack {rack} were down together"));
            }
        }
        output::print(Table::default().lines(rows).join("\n"))?;
        failures.into_result()?;
        output::print(format!(
            "\n{} changed in {:.1} s, with one reboot and one flash each.\n\
             The most down at once was {}, and never two of one rack.",
            count(nodes.len(), "host"),
            self.time.elapsed().as_secs_f64(),
            most_down_together(fleet.bmcs.hosts(), self.time),
        ))
    }
}
