//! Erases the disks that are not spared, and records what became of each.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use anyhow::{Context, Result};
use rackwright_proto::hardware::v1::{CleaningRules, Disk, EraseMethod, Erasure};
use tracing::Span;

use crate::Machine;
use crate::claim::{Claimed, claim};
use crate::disk::device_name;
use crate::erase::{self, Eraser, metadata};
use crate::job::Job;
use crate::spared::{Spared, may_be_one_disk, share_a_drive};

pub fn clean(
    rules: &CleaningRules,
    machine: &dyn Machine,
    disks: &[Disk],
    job: &Job,
) -> Result<()> {
    let method = EraseMethod::try_from(rules.erase).ok();
    let method =
        method.context("this agent does not know the erase method: rebuild the boot image")?;
    let spared = Spared::find(&rules.spared_disks, disks)?;
    let mut claimed =
        claim(machine, disks.iter().filter(|disk| !spared.includes(disk)), &spared, job)?;
    if matches!(method, EraseMethod::Unspecified | EraseMethod::Metadata) {
        record_spared(&spared, job);
        let count = claimed.len();
        let mut outcome = Ok(());
        for (done, disk) in claimed.iter_mut().enumerate() {
            job.ensure_wanted()?;
            job.set_percent((100 * done / count) as u32);
            outcome = outcome.and(erase_metadata(disk, job));
        }
        return outcome;
    }
    let planned = claimed.into_iter().map(|mut disk| {
        let eraser = Eraser::choose(method, &mut disk, job);
        let eraser = eraser.with_context(|| cannot_erase(&disk, method))?;
        Ok((disk, eraser))
    });
    let planned = planned.collect::<Result<Vec<_>>>()?;
    record_spared(&spared, job);
    erase_data(planned, method == EraseMethod::Auto, job)
}

pub fn record_spared(spared: &Spared<'_>, job: &Job) {
    for disk in &spared.disks {
        job.log.info(&format!("sparing {}", device_name(disk)));
        job.record(not_erased(disk, "spared".into()));
    }
}

pub fn erase_metadata(disk: &mut Claimed<'_>, job: &Job) -> Result<()> {
    job.announce(&format!("cleaning {}", disk.open.name));
    record(disk.disk, metadata::erase(&mut disk.open).map(|()| EraseMethod::Metadata), job)
}

/// All drives at once, since each can take a day. One that fails does not stop the others.
fn erase_data(planned: Vec<(Claimed<'_>, Eraser)>, may_overwrite: bool, job: &Job) -> Result<()> {
    let steps = planned
        .iter()
        .map(|(disk, eraser)| format!("{} by {}", disk.open.name, erase::show(eraser.method())));
    job.announce(&format!("erasing {}", steps.collect::<Vec<_>>().join(", ")));
    let total: u64 = planned.iter().map(|(disk, _)| disk.open.geometry.size).sum();
    let done = AtomicU64::new(0);
    let advance = |bytes| {
        let done = done.fetch_add(bytes, Ordering::Relaxed) + bytes;
        job.set_percent((100 * done / total.max(1)) as u32);
    };
    let span = Span::current();
    let erase_drive = |drive: Vec<(Claimed<'_>, Eraser)>| {
        let _span = span.enter();
        drive.into_iter().try_for_each(|(mut disk, eraser)| {
            let erased = eraser.run(&mut disk, may_overwrite, job, &advance);
            record(disk.disk, erased, job).with_context(|| cannot_erase(&disk, eraser.method()))
        })
    };
    thread::scope(|scope| {
        let drives = by_drive(planned).into_iter();
        let workers: Vec<_> = drives.map(|drive| scope.spawn(|| erase_drive(drive))).collect();
        workers.into_iter().try_for_each(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
    })
}

/// The paths and namespaces of one drive take turns: it does nothing else while it erases itself.
fn by_drive(planned: Vec<(Claimed<'_>, Eraser)>) -> Vec<Vec<(Claimed<'_>, Eraser)>> {
    let mut drives: Vec<Vec<(Claimed<'_>, Eraser)>> = Vec::new();
    for (claimed, eraser) in planned {
        let is_sibling = |other: &Disk| {
            share_a_drive(claimed.disk, other) || may_be_one_disk(claimed.disk, other)
        };
        match drives.iter_mut().find(|drive| is_sibling(drive[0].0.disk)) {
            Some(drive) => drive.push((claimed, eraser)),
            None => drives.push(vec![(claimed, eraser)]),
        }
    }
    drives
}

fn cannot_erase(disk: &Claimed<'_>, method: EraseMethod) -> String {
    format!("cannot erase {} by {}", disk.open.name, erase::show(method))
}

fn record(disk: &Disk, outcome: Result<EraseMethod>, job: &Job) -> Result<()> {
    job.record(match &outcome {
        Ok(method) => {
            job.log.info(&format!("erased {} by {}", device_name(disk), erase::show(*method)));
            Erasure { disk: Some(disk.clone()), method: (*method).into(), ..Erasure::default() }
        }
        Err(error) => not_erased(disk, format!("failed: {error:#}")),
    });
    outcome.map(drop)
}

fn not_erased(disk: &Disk, skip_reason: String) -> Erasure {
    Erasure { disk: Some(disk.clone()), skip_reason, ..Erasure::default() }
}
