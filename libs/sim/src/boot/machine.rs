//! A simulated server as the agent sees it.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use rackwright_agent::{BlockDevice, Controller, Machine};
use rackwright_proto::hardware::v1::{self as hardware, Hardware};

use super::Boot;
use crate::disk::{BOOT_SIGNATURE, BOOT_SIGNATURE_OFFSET, SECTOR_BYTES};
use crate::{Disk, Fault, HoldPoint};

const SLOW_BYTES_PER_SECOND: f64 = (1 << 20) as f64;
/// A slow write is cut into short ones, so that it never delays a power-off for long.
const SLOW_WRITE_BYTES: usize = 64 << 10;
const EIO: i32 = 5;

pub(super) struct SimulatedMachine(pub Boot);

impl SimulatedMachine {
    fn open(&self, disk: &hardware::Disk) -> io::Result<OpenDisk> {
        let bay = self.inventory()?.disks.iter().position(|own| own.name == disk.name);
        Ok(OpenDisk {
            boot: self.0.clone(),
            disk: self.0.server.disk(bay.ok_or(ErrorKind::NotFound)?),
            position: 0,
            written: false,
            boot_sector_written: false,
        })
    }
}

impl Machine for SimulatedMachine {
    fn inventory(&self) -> io::Result<Hardware> {
        Ok(self.0.server.hardware())
    }

    fn open_disk(&self, disk: &hardware::Disk) -> io::Result<Box<dyn BlockDevice>> {
        Ok(Box::new(self.open(disk)?))
    }

    fn read_disk(&self, disk: &hardware::Disk) -> io::Result<Box<dyn BlockDevice>> {
        self.open_disk(disk)
    }

    fn open_controller(&self, disk: &hardware::Disk) -> io::Result<Box<dyn Controller>> {
        Ok(Box::new(self.open(disk)?))
    }

    fn system_uuid(&self) -> Option<String> {
        Some(self.0.server.uuid())
    }

    /// Simulated servers share the clock of the process, which is not theirs to set.
    fn set_clock(&self, _: SystemTime) -> io::Result<()> {
        Err(ErrorKind::PermissionDenied.into())
    }
}

/// The agent's threads outlive a power-off, so from then on everything here fails.
struct OpenDisk {
    boot: Boot,
    disk: Disk,
    position: u64,
    written: bool,
    boot_sector_written: bool,
}

impl OpenDisk {
    /// How many of `wanted` bytes lie before the end.
    fn room(&self, wanted: usize) -> usize {
        self.disk.size_bytes().saturating_sub(self.position).min(wanted as u64) as usize
    }

    fn check_power(&self) -> io::Result<()> {
        if self.boot.power_off.is_cancelled() { Err(io_error()) } else { Ok(()) }
    }

    fn wait_if_held(&self) -> io::Result<()> {
        let Boot { server, power_off, .. } = &self.boot;
        let Some(gate) = server.state().gates.take(HoldPoint::DiskWrite) else { return Ok(()) };
        match server.site().runtime.block_on(power_off.run_until_cancelled(gate.pass())) {
            Some(Ok(())) => Ok(()),
            _ => Err(io_error()),
        }
    }
}

impl Read for OpenDisk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check_power()?;
        let len = self.room(buffer.len());
        self.disk.read_into(self.position, &mut buffer[..len])?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Write for OpenDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        self.check_power()?;
        self.wait_if_held()?;
        let conditions = self.boot.server.conditions();
        if conditions.has(Fault::FailingDisk) {
            return Err(io_error());
        }
        let mut len = self.room(bytes.len());
        if len == 0 {
            return Err(ErrorKind::StorageFull.into());
        }
        if conditions.has(Fault::SlowDisk) {
            len = len.min(SLOW_WRITE_BYTES);
            std::thread::sleep(Duration::from_secs_f64(len as f64 / SLOW_BYTES_PER_SECOND));
        }
        let has_boot_signature = BOOT_SIGNATURE_OFFSET
            .checked_sub(self.position)
            .and_then(|at| bytes[..len].get(at as usize..))
            .is_some_and(|rest| rest.starts_with(&BOOT_SIGNATURE));
        let mut stored = Cow::from(&bytes[..len]);
        if conditions.has(Fault::CorruptingDisk) {
            stored.to_mut()[len / 2] ^= 0xff;
        }

        let write = self.boot.while_powered(|state| {
            self.disk.write(self.position, &stored)?;
            state.counts.disk_bytes_written += len as u64;
            state.counts.disk_writes += u64::from(!self.written);
            state.counts.image_writes += u64::from(has_boot_signature && !self.boot_sector_written);
            Ok(())
        });
        write.unwrap_or_else(|| Err(io_error()))?;
        self.written = true;
        self.boot_sector_written |= has_boot_signature;
        self.position += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check_power()
    }
}

impl Seek for OpenDisk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = seek_target(to, self.position, Some(self.disk.size_bytes()))?;
        Ok(self.position)
    }
}

impl BlockDevice for OpenDisk {
    fn sector_size(&self) -> u64 {
        SECTOR_BYTES
    }

    fn sync(&mut self) -> io::Result<()> {
        self.flush()
    }

    fn overwrite(&mut self, area: Range<u64>) -> io::Result<()> {
        self.discard(area)
    }
}

impl Controller for OpenDisk {
    fn can_discard(&self) -> bool {
        true
    }

    fn discard(&mut self, area: Range<u64>) -> io::Result<()> {
        if self.boot.server.conditions().has(Fault::FailingDisk) {
            return Err(io_error());
        }
        self.boot.while_powered(|_| self.disk.clear(area)).unwrap_or_else(|| Err(io_error()))
    }
}

fn io_error() -> io::Error {
    io::Error::from_raw_os_error(EIO)
}

pub(super) fn seek_target(to: SeekFrom, position: u64, end: Option<u64>) -> io::Result<u64> {
    let target = match to {
        SeekFrom::Start(offset) => Some(offset),
        SeekFrom::Current(offset) => position.checked_add_signed(offset),
        SeekFrom::End(offset) => end.and_then(|end| end.checked_add_signed(offset)),
    };
    target.ok_or_else(|| ErrorKind::InvalidInput.into())
}
