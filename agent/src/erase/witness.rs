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
        // A worn-out disk may drop every write, and would then seem to have been erased.
        for &offset in &offsets {
            ensure!(
                bears(disk, offset, mark)?,
                "it does not keep what is written at byte {offset}"
            );
        }
        Ok(Self { mark, offsets })
    }

    pub fn ensure_gone(&self, disk: &mut OpenDisk<'_>) -> Result<()> {
        disk.sync()?;
        for &offset in &self.offsets {
            let is_gone = !bears(disk, offset, self.mark)?;
            ensure!(is_gone, "it reported success, but still has its data at byte {offset}");
        }
        Ok(())
    }
}

fn bears(disk: &mut OpenDisk<'_>, offset: u64, mark: Uuid) -> Result<bool> {
    Ok(disk.read_at(offset, size_of::<Uuid>() as u64)? == mark.as_bytes())
}
