//! The machine that this process is init of.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rackwright_proto::hardware::v1::{Disk, Hardware};
use rustix::time::{ClockId, clock_settime};
use tokio::runtime::Handle;

use super::network::Netlink;
use super::{drive, hardware, kernel_log, mdadm, sysfs};
use crate::disk::device_name;
use crate::{Arrays, BlockDevice, Controller, Machine};

pub struct ThisMachine {
    pub netlink: Netlink,
}

impl Machine for ThisMachine {
    fn inventory(&self) -> io::Result<Hardware> {
        let addresses = Handle::current().block_on(self.netlink.addresses());
        hardware::read(Path::new("/"), &addresses.map_err(io::Error::other)?)
    }

    fn open_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        drive::open_to_write(device_name(disk))
    }

    fn read_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        drive::open_to_read(device_name(disk))
    }

    fn open_controller(&self, disk: &Disk) -> io::Result<Box<dyn Controller>> {
        Ok(Box::new(drive::Drive::open(device_name(disk))?))
    }

    fn arrays(&self) -> Option<&dyn Arrays> {
        Some(&mdadm::Mdadm)
    }

    fn system_uuid(&self) -> Option<String> {
        Some(sysfs::text("/sys/class/dmi/id/product_uuid")).filter(|uuid| !uuid.is_empty())
    }

    fn deploy_programs(&self) -> Option<&Path> {
        Some(Path::new("/etc/rackwright/deploy"))
    }

    fn boot_log(&self) -> Vec<String> {
        kernel_log::warnings().unwrap_or_default()
    }

    fn set_clock(&self, now: SystemTime) -> io::Result<()> {
        let since_epoch = now.duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
        Ok(clock_settime(ClockId::Realtime, since_epoch.try_into().map_err(io::Error::other)?)?)
    }
}
