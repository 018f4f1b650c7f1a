//! The one way to a disk: every write is noted, and none starts once the task is stopped.

use std::io::{self, SeekFrom};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use rackwright_proto::hardware::v1::Disk;

use crate::job::Job;
use crate::{BlockDevice, Machine};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// A disk, or the image of one.
pub trait ReadAt {
    /// Reads exactly `length` bytes. Whatever lies past the end reads as zeros.
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>>;
}

#[derive(Clone, Copy)]
pub struct Geometry {
    pub size: u64,
    pub sector_size: u64,
}

pub struct OpenDisk<'a> {
    pub name: &'a str,
    pub geometry: Geometry,
    device: Box<dyn BlockDevice>,
    job: &'a Job,
}

impl<'a> OpenDisk<'a> {
    pub fn open(machine: &dyn Machine, disk: &'a Disk, job: &'a Job) -> Result<Self> {
        Self::new(device_name(disk), machine.open_disk(disk), job)
    }

    pub fn new(
        name: &'a str,
        opened: io::Result<Box<dyn BlockDevice>>,
        job: &'a Job,
    ) -> Result<Self> {
        let failed = || format!("cannot open {name}");
        let mut device = opened.with_context(failed)?;
        let size = device.seek(SeekFrom::End(0)).with_context(failed)?;
        let sector_size = device.sector_size();
        ensure!(
            sector_size >= 512 && MIB.is_multiple_of(sector_size),
            "{name} has {sector_size}-byte sectors, which are not supported"
        );
        Ok(Self { name, geometry: Geometry { size, sector_size }, device, job })
    }

    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let failed = || format!("cannot write {} at byte {offset}", self.name);
        self.job.ensure_wanted()?;
        self.device.seek(SeekFrom::Start(offset)).with_context(failed)?;
        // Before the attempt, since a write that fails may have changed something.
        self.job.note_disk_write();
        self.device.write_all(bytes).with_context(failed)
    }

    /// Writes, and checks that the medium gives the same bytes back.
    pub fn write_verified(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.write_at(offset, bytes)?;
        self.sync()?;
        let intact = self.read_at(offset, bytes.len() as u64)? == bytes;
        ensure!(intact, "{} does not read back what was written at byte {offset}", self.name);
        Ok(())
    }

    pub fn zero(&mut self, area: Range<u64>) -> Result<()> {
        pieces(area)
            .try_for_each(|(offset, length)| self.write_at(offset, &vec![0; length as usize]))
    }

    /// Unlike [`Self::zero`], leaves the means to the device.
    pub fn write_zeros(&mut self, area: Range<u64>) -> Result<()> {
        let failed = format!("cannot zero {} at byte {}", self.name, area.start);
        self.job.ensure_wanted()?;
        self.job.note_disk_write();
        self.device.write_zeros(area).context(failed)
    }

    pub fn overwrite(&mut self, area: Range<u64>) -> Result<()> {
        let failed = format!("cannot overwrite {} from byte {}", self.name, area.start);
        self.job.ensure_wanted()?;
        self.job.note_disk_write();
        self.device.overwrite(area).context(failed)
    }

    pub fn sync(&mut self) -> Result<()> {
        self.device.sync().with_context(|| format!("cannot flush {}", self.name))
    }
}

impl ReadAt for OpenDisk<'_> {
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.job.ensure_wanted()?;
        let mut bytes = vec![0; length as usize];
        if let present @ 1.. = length.min(self.geometry.size.saturating_sub(offset)) {
            self.device
                .seek(SeekFrom::Start(offset))
                .and_then(|_| self.device.read_exact(&mut bytes[..present as usize]))
                .with_context(|| format!("cannot read {} at byte {offset}", self.name))?;
        }
        Ok(bytes)
    }
}

/// Cuts an area into offsets and lengths of at most 1 MiB.
pub fn pieces(area: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let end = area.end;
    area.step_by(MIB as usize).map(move |offset| (offset, MIB.min(end - offset)))
}

/// The kernel's name for a disk, such as `/dev/sda`.
pub fn device_name(disk: &Disk) -> &str {
    let mut names = disk.alternate_names.iter();
    names.find(|name| !name.starts_with("/dev/disk/")).unwrap_or(&disk.name)
}

pub fn show_size(bytes: u64) -> String {
    match bytes {
        GIB.. => format!("{:.1} GiB", bytes as f64 / GIB as f64),
        MIB.. => format!("{:.1} MiB", bytes as f64 / MIB as f64),
        _ => format!("{bytes} bytes"),
    }
}
