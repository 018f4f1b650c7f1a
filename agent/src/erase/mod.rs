//! The ways to erase one disk.

pub mod ata;
pub mod metadata;
mod nvme;
mod witness;

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rackwright_proto::hardware::v1::EraseMethod;

use self::ata::SecureErase;
use self::nvme::Format;
use self::witness::Witnesses;
use crate::Protocol;
use crate::claim::Claimed;
use crate::disk::{GIB, MIB};
use crate::job::Job;

/// How much goes by between two looks at whether the task is still wanted.
const OVERWRITE_STEP: u64 = 64 * MIB;
const DISCARD_STEP: u64 = GIB;

/// A way to erase all of a disk's data, which that disk has been found to offer.
#[derive(Clone, Copy)]
pub enum Eraser {
    Nvme(Format),
    Ata(SecureErase),
    Discard,
    Overwrite,
}

impl Eraser {
    /// Changes nothing. The error says why the disk cannot be erased in that way.
    pub fn choose(method: EraseMethod, disk: &mut Claimed<'_>, job: &Job) -> Result<Self> {
        let controller = &mut *disk.controller;
        match method {
            EraseMethod::NvmeFormat => Format::offered_by(controller).map(Self::Nvme),
            EraseMethod::AtaSecureErase => SecureErase::offered_by(controller).map(Self::Ata),
            EraseMethod::Discard => {
                ensure!(controller.can_discard(), "it cannot discard blocks");
                Ok(Self::Discard)
            }
            EraseMethod::Auto => {
                let own = match controller.protocol() {
                    Protocol::Nvme { .. } => EraseMethod::NvmeFormat,
                    Protocol::Ata => EraseMethod::AtaSecureErase,
                    Protocol::Other => return Ok(Self::Overwrite),
                };
                Ok(Self::choose(own, disk, job).unwrap_or_else(|why| {
                    job.log.info(&format!("{} cannot erase itself: {why:#}", disk.open.name));
                    Self::Overwrite
                }))
            }
            EraseMethod::Overwrite => Ok(Self::Overwrite),
            EraseMethod::Unspecified | EraseMethod::Metadata => {
                bail!("that leaves its data")
            }
        }
    }

    pub fn method(self) -> EraseMethod {
        match self {
            Self::Nvme(_) => EraseMethod::NvmeFormat,
            Self::Ata(_) => EraseMethod::AtaSecureErase,
            Self::Discard => EraseMethod::Discard,
            Self::Overwrite => EraseMethod::Overwrite,
        }
    }

    /// Returns the method that worked. With `may_overwrite`, that is overwriting if the disk fails
    /// to erase itself. `advance` is told of the bytes that are done.
    pub fn run(
        self,
        disk: &mut Claimed<'_>,
        may_overwrite: bool,
        job: &Job,
        advance: &dyn Fn(u64),
    ) -> Result<EraseMethod> {
        let Claimed { open, controller, .. } = disk;
        let size = open.geometry.size;
        // First, so that a disk whose erase is cut short neither boots nor seems to be in use.
        metadata::erase(open)?;
        let witnesses = Witnesses::plant(open)?;
        job.ensure_wanted()?;
        let erased = match self {
            Self::Nvme(format) => format.run(&mut **controller, time_limit(size)),
            Self::Ata(erase) => erase.run(&mut **controller, time_limit(size))?,
            Self::Discard => in_steps(size, DISCARD_STEP, advance, |area| {
                job.ensure_wanted()?;
                controller.discard(area).context("discarding failed")
            }),
            Self::Overwrite => in_steps(size, OVERWRITE_STEP, advance, |area| open.overwrite(area)),
        };
        let by_itself = matches!(self, Self::Nvme(_) | Self::Ata(_));
        match erased.and_then(|()| witnesses.ensure_gone(open)) {
            Err(error) if by_itself && may_overwrite => {
                job.log.warn(&format!(
                    "overwriting {}, as it did not erase itself: {error:#}",
                    open.name
                ));
                return Self::Overwrite.run(disk, false, job, advance);
            }
            erased => erased?,
        }
        if by_itself {
            advance(size);
        }
        Ok(self.method())
    }
}

/// As in "erased by …".
pub fn show(method: EraseMethod) -> &'static str {
    match method {
        EraseMethod::Unspecified | EraseMethod::Metadata => "removing its metadata",
        EraseMethod::Auto => "the best method",
        EraseMethod::NvmeFormat => "NVMe format",
        EraseMethod::AtaSecureErase => "ATA secure erase",
        EraseMethod::Discard => "discarding",
        EraseMethod::Overwrite => "overwriting",
    }
}

/// Far more than any disk needs, since the kernel resets one that overruns.
fn time_limit(size: u64) -> Duration {
    Duration::from_hours(2) + Duration::from_secs(size / (20 * MIB))
}

fn in_steps(
    size: u64,
    step: u64,
    advance: &dyn Fn(u64),
    mut erase: impl FnMut(Range<u64>) -> Result<()>,
) -> Result<()> {
    for start in (0..size).step_by(step as usize) {
        let end = size.min(start + step);
        erase(start..end)?;
        advance(end - start);
    }
    Ok(())
}
