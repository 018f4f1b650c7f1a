//! The machine that this process is init of.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rackwright_proto::hardware::v1::{Disk, Hardware};
use rustix::fs::{Advice, Mode, OFlags, fadvise, ioctl_blksszget};
use rustix::time::{ClockId, clock_settime};
use tokio::runtime::Handle;

use super::hardware;
use super::network::Netlink;
use crate::disk::device_name;
use crate::{BlockDevice, Machine};

pub struct ThisMachine {
    pub netlink: Netlink,
}

impl Machine for ThisMachine {
    fn inventory(&self) -> io::Result<Hardware> {
        let addresses = Handle::current().block_on(self.netlink.addresses());
        hardware::read(Path::new("/"), &addresses.map_err(io::Error::other)?)
    }

    fn open_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        let flags = OFlags::RDWR | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(device_name(disk), flags, Mode::empty())?);
        Ok(Box::new(KernelDisk { sector_size: ioctl_blksszget(&file)?.into(), file }))
    }

    fn set_clock(&self, now: SystemTime) -> io::Result<()> {
        let since_epoch = now.duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
        Ok(clock_settime(ClockId::Realtime, since_epoch.try_into().map_err(io::Error::other)?)?)
    }
}

struct KernelDisk {
    file: File,
    sector_size: u64,
}

impl BlockDevice for KernelDisk {
    fn sector_size(&self) -> u64 {
        self.sector_size
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_all()?;
        Ok(fadvise(&self.file, 0, None, Advice::DontNeed)?)
    }
}

impl Read for KernelDisk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Write for KernelDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for KernelDisk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
