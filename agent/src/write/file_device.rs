//! A disk that the kernel presents as a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rackwright_sparse::is_zero;
use rustix::fs::{Advice, FallocateFlags, OFlags, fadvise, fallocate, fcntl_setfl};

use crate::BlockDevice;
use crate::disk::{MIB, pieces};

const PAGE: u64 = 4096;

/// A block device, or a plain file of the disk's size.
pub struct FileDevice {
    file: File,
    sector_size: u64,
}

impl FileDevice {
    pub fn new(file: File, sector_size: u64) -> Self {
        Self { file, sector_size }
    }

    /// Whether the disk can take these bytes straight from memory.
    fn is_aligned(&mut self, bytes: &[u8]) -> io::Result<bool> {
        let unit = self.sector_size.max(PAGE);
        let edges = [bytes.as_ptr().addr() as u64, bytes.len() as u64, self.stream_position()?];
        Ok(edges.iter().all(|edge| edge.is_multiple_of(unit)))
    }

    /// On a block device both ways promise zeros, unlike a discard. The first works only where the
    /// device does the zeroing, and lets it free the blocks; with the second the kernel may write.
    fn have_kernel_zero(&self, area: &Range<u64>) -> bool {
        [FallocateFlags::PUNCH_HOLE, FallocateFlags::ZERO_RANGE].into_iter().any(|way| {
            let flags = way | FallocateFlags::KEEP_SIZE;
            fallocate(&self.file, flags, area.start, area.end - area.start).is_ok()
        })
    }
}

impl BlockDevice for FileDevice {
    fn sector_size(&self) -> u64 {
        self.sector_size
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_all()?;
        Ok(fadvise(&self.file, 0, None, Advice::DontNeed)?)
    }

    fn write_zeros(&mut self, area: Range<u64>) -> io::Result<()> {
        let sectors =
            area.start.next_multiple_of(self.sector_size)..area.end - area.end % self.sector_size;
        if sectors.is_empty() || !self.have_kernel_zero(&sectors) {
            return overwrite_with_zeros(self, area);
        }
        overwrite_with_zeros(self, area.start..sectors.start)?;
        overwrite_with_zeros(self, sectors.end..area.end)
    }
}

/// Leaves alone what is zero already, so that thin storage stays thin.
pub fn overwrite_with_zeros(
    device: &mut (impl Read + Write + Seek + ?Sized),
    area: Range<u64>,
) -> io::Result<()> {
    let mut buffer = vec![0; MIB.min(area.end - area.start) as usize];
    for (offset, length) in pieces(area) {
        let piece = &mut buffer[..length as usize];
        device.seek(SeekFrom::Start(offset))?;
        device.read_exact(piece)?;
        if !is_zero(piece) {
            piece.fill(0);
            device.seek(SeekFrom::Start(offset))?;
            device.write_all(piece)?;
        }
    }
    Ok(())
}

impl Read for FileDevice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Write for FileDevice {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The page cache would cost more CPU than all else in writing an image. Only files on some
        // file systems refuse to go past it.
        if !self.is_aligned(bytes)? || fcntl_setfl(&self.file, OFlags::DIRECT).is_err() {
            return self.file.write(bytes);
        }
        let written = self.file.write(bytes);
        fcntl_setfl(&self.file, OFlags::empty())?;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for FileDevice {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
