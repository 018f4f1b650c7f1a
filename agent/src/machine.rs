//! The hardware that the agent works on.

use std::io::{self, Read, Seek, Write};
use std::time::SystemTime;

use rackwright_proto::hardware::v1::{Disk, Hardware};

/// A host, as the agent sees it. Every method may block.
pub trait Machine: Send + Sync + 'static {
    /// Describes the hardware. `disks` holds only real, writable disks: no virtual or removable
    /// media, and no loop, zram or read-only devices. Cleaning erases every one of them.
    fn inventory(&self) -> io::Result<Hardware>;

    /// Opens one of the inventory's disks for reading and writing.
    fn open_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>>;

    /// Sets the clock. Called only when the system time is wrong.
    fn set_clock(&self, now: SystemTime) -> io::Result<()>;
}

/// An open disk. Seeking to its end gives its size; reads and writes need no alignment.
pub trait BlockDevice: Read + Write + Seek + Send {
    /// The logical sector size in bytes.
    fn sector_size(&self) -> u64;

    /// Flushes, and drops cached pages so that the next read comes from the medium.
    fn sync(&mut self) -> io::Result<()>;
}
