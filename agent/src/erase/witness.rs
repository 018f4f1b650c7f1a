//! Marks that an erase must remove, since some disks report success and do nothing.

use anyhow::{Result, ensure};
use uuid::Uuid;

use crate::disk::{OpenDisk, ReadAt};

const PLACES: u64 = 16;

pub struct Witnesses {
    mark: Uuid,
    offsets: Vec<u64>,
}

impl Witnesses {
    pub fn plant(disk: &mut OpenDisk<'_>) -> Result<Self> {
        let (mark, sector_size) = (Uuid::new_v4(), disk.geometry.sector_size);
        let stride = disk.geometry.size / sector_size / PLACES * sector_size;
        let offsets: Vec<_> = (0..PLACES).map(|place| place * stride).collect();
        offsets.iter().try_for_each(|&offset| disk.write_at(offset, mark.as_bytes()))?;
        disk.sync()?;
        Ok(Self { mark, offsets })
    }

    pub fn ensure_gone(&self, disk: &mut OpenDisk<'_>) -> Result<()> {
        disk.sync()?;
        let mark = self.mark.as_bytes();
        for &offset in &self.offsets {
            let is_gone = disk.read_at(offset, mark.len() as u64)? != mark;
            ensure!(is_gone, "it reported success, but still has its data at byte {offset}");
        }
        Ok(())
    }
}
