//! Disks, as sparse files that exist only once something is stored in them.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};

use crate::OsImage;

pub(crate) const SECTOR_BYTES: u64 = 512;
pub(crate) const BOOT_SIGNATURE: [u8; 2] = [0x55, 0xaa];
pub(crate) const BOOT_SIGNATURE_OFFSET: u64 = 510;

/// A server's disk, seen from outside: nothing done here is counted, held or faulty.
#[derive(Clone, Debug)]
pub struct Disk {
    path: PathBuf,
    size_bytes: u64,
}

impl Disk {
    pub(crate) fn new(path: PathBuf, size_bytes: u64) -> Self {
        Self { path, size_bytes }
    }

    /// Its capacity.
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// Its raw file, which this creates if need be.
    pub fn file(&self) -> io::Result<&Path> {
        self.create()?;
        Ok(&self.path)
    }

    /// Reads `len` bytes.
    pub fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.check_range(offset, len)?;
        let mut bytes = vec![0; len];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Stores `bytes`.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.check_range(offset, bytes.len())?;
        // Cleaning a rack of blank disks should take no space.
        if !self.path.exists() && bytes.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        self.create()?.write_all_at(bytes, offset)
    }

    /// Makes an area read as zeros, and take no space.
    pub(crate) fn clear(&self, area: Range<u64>) -> io::Result<()> {
        if area.is_empty() || !self.path.exists() {
            return Ok(());
        }
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(fallocate(self.create()?, punch, area.start, area.end - area.start)?)
    }

    /// Whether firmware would boot it.
    pub fn is_bootable(&self) -> io::Result<bool> {
        Ok(self.read(BOOT_SIGNATURE_OFFSET, BOOT_SIGNATURE.len())? == BOOT_SIGNATURE)
    }

    /// Whether it boots, and has the root partition of `image` intact.
    pub fn holds(&self, image: &OsImage) -> io::Result<bool> {
        let (offset, root) = image.root_partition();
        Ok(self.is_bootable()? && self.read(offset, root.len())? == root)
    }

    /// The ISO 9660 file system labelled `config-2`, if one of its GPT partitions has it.
    pub fn config_drive(&self) -> io::Result<Option<Vec<u8>>> {
        const VOLUME_DESCRIPTOR: u64 = 16 * 2048;
        if !self.is_bootable()? {
            return Ok(None);
        }
        let table = gptman::GPT::read_from(&mut File::open(&self.path)?, SECTOR_BYTES)
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        for (_, partition) in table.iter().filter(|(_, partition)| partition.is_used()) {
            let start = partition.starting_lba.saturating_mul(SECTOR_BYTES);
            let volume = self.read(start.saturating_add(VOLUME_DESCRIPTOR), 84)?;
            if volume.starts_with(b"\x01CD001") && volume[40..48].eq_ignore_ascii_case(b"config-2")
            {
                let blocks = u32::from_le_bytes([volume[80], volume[81], volume[82], volume[83]]);
                return self.read(start, blocks as usize * 2048).map(Some);
            }
        }
        Ok(None)
    }

    pub(crate) fn read_into(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.fill(0);
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => file?,
        };
        // The file is short while it is being created.
        let stored = file.metadata()?.len().saturating_sub(offset).min(bytes.len() as u64);
        file.read_exact_at(&mut bytes[..stored as usize], offset)
    }

    fn create(&self) -> io::Result<File> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        if file.metadata()?.len() < self.size_bytes {
            file.set_len(self.size_bytes)?;
        }
        Ok(file)
    }

    fn check_range(&self, offset: u64, len: usize) -> io::Result<()> {
        if offset.saturating_add(len as u64) > self.size_bytes {
            let message = format!("{len} bytes at {offset} lie past the end of the disk");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(())
    }
}
