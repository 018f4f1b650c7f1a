//! Arrays on files. Whatever the level, the data is mirrored and no superblock is written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;
use rackwright_proto::hardware::v1::Disk;

use crate::raid::arrays::DATA_OFFSET;
use crate::{Array, ArrayKind, Arrays, BlockDevice};

#[derive(Default)]
pub struct FileArrays {
    /// The name and kind of each, and its members as DISK:PARTITION.
    pub created: Mutex<Vec<(String, ArrayKind, String)>>,
    pub running: Mutex<bool>,
}

impl Arrays for FileArrays {
    fn stop(&self, _: &[&Disk]) -> io::Result<()> {
        *self.running.lock() = false;
        Ok(())
    }

    fn create(&self, arrays: &[Array<'_>]) -> io::Result<()> {
        *self.running.lock() = true;
        for Array { name, kind, members, .. } in arrays {
            let members = members.iter().map(|(disk, number)| {
                format!("{}:{number}", disk.name.rsplit('/').next().unwrap())
            });
            self.created.lock().push((name.clone(), *kind, members.collect::<Vec<_>>().join(" ")));
        }
        Ok(())
    }

    fn open(&self, array: &Array<'_>) -> io::Result<Box<dyn BlockDevice>> {
        let (offset, size) = match array.kind {
            ArrayKind::Mirror(size) => (DATA_OFFSET, size),
            ArrayKind::BootMirror(size) => (0, size),
            ArrayKind::Stripe | ArrayKind::StripedMirrors => (DATA_OFFSET, DATA_OFFSET),
        };
        let members = array.members.iter().map(|(disk, number)| {
            let mut file = File::options().read(true).write(true).open(&disk.name).unwrap();
            let partition = &gptman::GPT::read_from(&mut file, 512).unwrap()[*number as u32];
            assert!(offset + size <= partition.size().unwrap() * 512, "{array:?} does not fit");
            (file, partition.starting_lba * 512 + offset)
        });
        Ok(Box::new(Mirror { members: members.collect(), size, position: 0 }))
    }
}

struct Mirror {
    members: Vec<(File, u64)>,
    size: u64,
    position: u64,
}

impl Mirror {
    /// Returns where the transfer begins.
    fn advance(&mut self, length: usize) -> u64 {
        self.position += length as u64;
        assert!(self.position <= self.size);
        self.position - length as u64
    }
}

impl BlockDevice for Mirror {
    fn sector_size(&self) -> u64 {
        512
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Mirror {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let at = self.advance(buffer.len());
        let (file, start) = &self.members[0];
        file.read_exact_at(buffer, start + at).map(|()| buffer.len())
    }
}

impl Write for Mirror {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let at = self.advance(bytes.len());
        self.members.iter().try_for_each(|(file, start)| file.write_all_at(bytes, start + at))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Mirror {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = if let SeekFrom::Start(position) = to { position } else { self.size };
        Ok(self.position)
    }
}
