use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_proto::hardware::v1::{Disk, DiskHints, Hardware, Nic};
use tempfile::TempDir;
use tokio::sync::watch;

use super::arrays::FileArrays;
use super::drives::{FileDrive, Firmware};
use crate::{Arrays, BlockDevice, Controller, Machine};

pub const MAC: &str = "02:00:00:00:00:01";

pub fn by_serial(disk: usize) -> DiskHints {
    DiskHints { serial_number: format!("DISK-{disk}"), ..DiskHints::default() }
}

#[derive(Clone, Copy, Default)]
pub enum Fault {
    #[default]
    None,
    /// A write that starts here seems to work, but changes nothing.
    LosesWriteAt(u64),
    FailsWrites,
}

#[derive(Default)]
pub struct Activity {
    pub inventories: usize,
    pub open_disks: usize,
    pub writes: usize,
}

pub struct FileMachine {
    directory: TempDir,
    sizes: Vec<u64>,
    sector_size: u64,
    opened_to_write: Mutex<BTreeSet<usize>>,
    pub firmware: Vec<Arc<Mutex<Firmware>>>,
    pub arrays: FileArrays,
    pub fault: Mutex<Fault>,
    /// While this is locked, a task gets no further than reading the hardware.
    pub pause: Mutex<()>,
    pub activity: watch::Sender<Activity>,
    pub clock_settings: Mutex<Vec<SystemTime>>,
}

impl FileMachine {
    pub fn new(sizes: &[u64], sector_size: u64) -> Arc<Self> {
        let machine = Self {
            directory: TempDir::new().unwrap(),
            sizes: sizes.into(),
            sector_size,
            opened_to_write: Mutex::default(),
            firmware: sizes.iter().map(|_| Arc::default()).collect(),
            arrays: FileArrays::default(),
            fault: Mutex::default(),
            pause: Mutex::default(),
            activity: watch::Sender::default(),
            clock_settings: Mutex::default(),
        };
        for (disk, size) in sizes.iter().enumerate() {
            File::create(machine.path(disk)).unwrap().set_len(*size).unwrap();
        }
        Arc::new(machine)
    }

    pub fn path(&self, disk: usize) -> String {
        format!("{}/{disk}", self.directory.path().display())
    }

    pub fn read(&self, disk: usize, offset: u64, length: u64) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        File::open(self.path(disk)).unwrap().read_exact_at(&mut bytes, offset).unwrap();
        bytes
    }

    pub fn write(&self, disk: usize, offset: u64, bytes: &[u8]) {
        let file = File::options().write(true).open(self.path(disk)).unwrap();
        file.write_all_at(bytes, offset).unwrap();
    }

    pub fn writes(&self) -> usize {
        self.activity.borrow().writes
    }

    pub fn opened_to_write(&self) -> Vec<usize> {
        self.opened_to_write.lock().iter().copied().collect()
    }

    fn open_to_write(&self, disk: &Disk) -> io::Result<(usize, File)> {
        let bay = (0..self.sizes.len()).find(|&bay| self.path(bay) == disk.name).unwrap();
        self.opened_to_write.lock().insert(bay);
        Ok((bay, File::options().read(true).write(true).open(&disk.name)?))
    }

    fn device(&self, file: File) -> Box<dyn BlockDevice> {
        self.activity.send_modify(|activity| activity.open_disks += 1);
        let (fault, activity) = (*self.fault.lock(), self.activity.clone());
        Box::new(FileDisk { file, sector_size: self.sector_size, fault, activity })
    }

    pub async fn wait_for(&self, condition: impl Fn(&Activity) -> bool) {
        super::in_time(self.activity.subscribe().wait_for(condition)).await.unwrap();
    }
}

impl Machine for FileMachine {
    fn inventory(&self) -> io::Result<Hardware> {
        drop(self.pause.lock());
        self.activity.send_modify(|activity| activity.inventories += 1);
        let disk = |(disk, &size_bytes)| Disk {
            name: self.path(disk),
            size_bytes,
            serial_number: by_serial(disk).serial_number,
            ..Disk::default()
        };
        Ok(Hardware {
            nics: vec![Nic { mac: MAC.into(), ..Nic::default() }],
            disks: self.sizes.iter().enumerate().map(disk).collect(),
            ..Hardware::default()
        })
    }

    fn open_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        Ok(self.device(self.open_to_write(disk)?.1))
    }

    fn read_disk(&self, disk: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        Ok(self.device(File::open(&disk.name)?))
    }

    fn open_controller(&self, disk: &Disk) -> io::Result<Box<dyn Controller>> {
        let (bay, file) = self.open_to_write(disk)?;
        Ok(Box::new(FileDrive { file, firmware: self.firmware[bay].clone() }))
    }

    fn arrays(&self) -> Option<&dyn Arrays> {
        Some(&self.arrays)
    }

    fn deploy_programs(&self) -> Option<&Path> {
        Some(self.directory.path())
    }

    fn set_clock(&self, now: SystemTime) -> io::Result<()> {
        self.clock_settings.lock().push(now);
        Ok(())
    }
}

struct FileDisk {
    file: File,
    sector_size: u64,
    fault: Fault,
    activity: watch::Sender<Activity>,
}

impl BlockDevice for FileDisk {
    fn sector_size(&self) -> u64 {
        self.sector_size
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for FileDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.activity.send_modify(|activity| activity.writes += 1);
        match self.fault {
            Fault::LosesWriteAt(offset) if offset == self.file.stream_position()? => {
                Ok(bytes.len())
            }
            Fault::FailsWrites => Err(io::Error::other("medium error")),
            _ => self.file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for FileDisk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for FileDisk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Drop for FileDisk {
    fn drop(&mut self) {
        self.activity.send_modify(|activity| activity.open_disks -= 1);
    }
}
