//! The kernel's block devices.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, ioctl_blksszget};

use super::{ioctl, sysfs};
use crate::{BlockDevice, Controller, FileDevice, NvmeCommand, Protocol, Transfer};

/// Fails if the device is mounted, in an array or open like this already.
pub fn open_to_write(path: &str) -> io::Result<Box<dyn BlockDevice>> {
    open(path, OFlags::RDWR | OFlags::EXCL)
}

pub fn open_to_read(path: &str) -> io::Result<Box<dyn BlockDevice>> {
    open(path, OFlags::RDONLY)
}

fn open(path: &str, flags: OFlags) -> io::Result<Box<dyn BlockDevice>> {
    let file = File::from(rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())?);
    let sector_size = ioctl_blksszget(&file)?.into();
    Ok(Box::new(FileDevice::new(file, sector_size)))
}

pub struct Drive {
    file: File,
    protocol: Protocol,
    can_discard: bool,
}

impl Drive {
    pub fn open(path: &str) -> io::Result<Self> {
        let block = Path::new("/sys/block").join(sysfs::base_name(Path::new(path)));
        let protocol = match sysfs::number(block.join("nsid")) {
            Some(namespace) => Protocol::Nvme { namespace },
            // Whatever translates SCSI to ATA must give this as the vendor.
            None if sysfs::text(block.join("device/vendor")) == "ATA" => Protocol::Ata,
            None => Protocol::Other,
        };
        let longest_discard = sysfs::number::<u64>(block.join("queue/discard_max_bytes"));
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { file, protocol, can_discard: longest_discard.is_some_and(|bytes| bytes > 0) })
    }
}

impl Controller for Drive {
    fn protocol(&self) -> Protocol {
        self.protocol
    }

    fn nvme_admin(&mut self, command: NvmeCommand, reply: &mut [u8]) -> io::Result<()> {
        ioctl::nvme_admin(&self.file, command, reply)
    }

    fn scsi(&mut self, command: [u8; 16], data: Transfer<'_>, limit: Duration) -> io::Result<()> {
        ioctl::scsi(&self.file, command, data, limit)
    }

    fn can_discard(&self) -> bool {
        self.can_discard
    }

    fn discard(&mut self, area: Range<u64>) -> io::Result<()> {
        ioctl::discard(&self.file, area)
    }
}
