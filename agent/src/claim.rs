//! Takes hold of the disks that a task will write. Changes no data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use rackwright_proto::hardware::v1::Disk;

use crate::disk::{OpenDisk, device_name};
use crate::erase::ata;
use crate::job::Job;
use crate::spared::Spared;
use crate::{Controller, Machine, pools};

/// A disk that is not spared, and that nothing else has open.
pub struct Claimed<'a> {
    pub disk: &'a Disk,
    pub open: OpenDisk<'a>,
    pub controller: Box<dyn Controller>,
}

/// All before any is written, so that one that cannot be had leaves the others as they were.
pub fn claim<'a>(
    machine: &dyn Machine,
    disks: impl IntoIterator<Item = &'a Disk>,
    spared: &Spared<'_>,
    job: &'a Job,
) -> Result<Vec<Claimed<'a>>> {
    let disks: Vec<_> = disks.into_iter().collect();
    disks.iter().try_for_each(|disk| spared.forbid(disk, "written"))?;
    if let Some(arrays) = machine.arrays() {
        arrays.stop(&disks).context("cannot stop the running RAID arrays")?;
    }
    let claimed = disks.into_iter().map(|disk| claim_one(machine, disk, job));
    let mut claimed = claimed.collect::<Result<Vec<_>>>()?;
    if !spared.disks.is_empty() {
        ensure_no_shared_pool(machine, &mut claimed, spared, job)?;
    }
    Ok(claimed)
}

fn claim_one<'a>(machine: &dyn Machine, disk: &'a Disk, job: &'a Job) -> Result<Claimed<'a>> {
    let open = OpenDisk::open(machine, disk, job)?;
    let controller = machine.open_controller(disk);
    let mut controller = controller.with_context(|| format!("cannot open {}", open.name))?;
    if ata::recover(&mut *controller).with_context(|| format!("cannot use {}", open.name))? {
        job.log
            .warn(&format!("removed the password that an unfinished erase left on {}", open.name));
    }
    Ok(Claimed { disk, open, controller })
}

/// What is on a spared disk may be worthless without the other members of its array.
fn ensure_no_shared_pool(
    machine: &dyn Machine,
    claimed: &mut [Claimed<'_>],
    spared: &Spared<'_>,
    job: &Job,
) -> Result<()> {
    let mut at_risk = BTreeMap::new();
    for Claimed { open, .. } in claimed {
        at_risk.extend(pools::of(open)?.into_iter().map(|pool| (pool, open.name)));
    }
    if at_risk.is_empty() {
        return Ok(());
    }
    for disk in &spared.disks {
        let name = device_name(disk);
        let pools = pools::of(&mut OpenDisk::new(name, machine.read_disk(disk), job)?)?;
        if let Some((pool, other)) = pools.iter().find_map(|pool| at_risk.get_key_value(pool)) {
            bail!("{name} is spared, but is in {pool} with {other}: spare all its members or none");
        }
    }
    Ok(())
}
