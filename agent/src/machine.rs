//! The hardware that the agent works on.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use rackwright_proto::hardware::v1::{Disk, Hardware};

use crate::controller::NoController;
use crate::disk::{MIB, pieces};
use crate::{Arrays, Controller};

/// A host, as the agent sees it. Every method may block.
pub trait Machine: Send + Sync + 'static {
    /// Describes the hardware. `disks` holds only real, writable disks: no virtual or removable
    /// media, and no loop, zram or read-only devices. Cleaning erases all that are not spared.
    fn inventory(&self) -> io::Result<Hardware>;

    /// Opens one of the inventory's disks for reading and writing.
    fn open_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>>;

    /// Sets the clock. Called only when the system time is wrong.
    fn set_clock(&self, now: SystemTime) -> io::Result<()>;

    /// Opens a disk only for reading, which is all that is ever done to a spared one.
    fn read_disk(&self, _disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Reaches the controller of a disk that is open for writing.
    fn open_controller(&self, _disk: &Disk) -> io::Result<Box<dyn Controller>> {
        Ok(Box::new(NoController))
    }

    /// Its software RAID, if it has a kernel.
    fn arrays(&self) -> Option<&dyn Arrays> {
        None
    }

    /// The UUID in its SMBIOS tables.
    fn system_uuid(&self) -> Option<String> {
        None
    }

    /// The directory of the programs that a custom deploy may name.
    fn deploy_programs(&self) -> Option<&Path> {
        None
    }

    /// What was logged on the way to the first check-in.
    fn boot_log(&self) -> Vec<String> {
        Vec::new()
    }
}

/// An open disk. Seeking to its end gives its size; reads and writes need no alignment.
pub trait BlockDevice: Read + Write + Seek + Send {
    /// The logical sector size in bytes.
    fn sector_size(&self) -> u64;

    /// Flushes, and drops cached pages so that the next read comes from the medium.
    fn sync(&mut self) -> io::Result<()>;

    /// Makes an area read as zeros, by the quickest means that is sure to.
    fn write_zeros(&mut self, area: Range<u64>) -> io::Result<()> {
        crate::write::overwrite_with_zeros(self, area)
    }

    /// Replaces what the medium holds in an area with zeros, taking no shortcut.
    fn overwrite(&mut self, area: Range<u64>) -> io::Result<()> {
        let zeros = vec![0; MIB as usize];
        self.seek(SeekFrom::Start(area.start))?;
        pieces(area).try_for_each(|(_, length)| self.write_all(&zeros[..length as usize]))?;
        self.sync()
    }
}
