//! A remote CD image, for parsers that block.
//!
//! They run over the blocks fetched so far, and start again whenever they touch one that is
//! missing. A few rounds do, and no thread waits.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::machine::seek_target;
use super::media::{FetchError, MediaClient};

const BLOCK_BYTES: u64 = 64 << 10;
/// 4 MiB: more than the structures of any medium of the agent.
const MAX_BLOCKS: usize = 64;
const CD_SECTOR_BYTES: u64 = 2048;

/// The blocks of an image that have been fetched, and the first that was asked for in vain.
#[derive(Default)]
pub(super) struct Fetched {
    blocks: HashMap<u64, Vec<u8>>,
    missing: Option<u64>,
}

impl Fetched {
    /// What `parse` makes of the image at `url`, unless it needs too much of it.
    pub async fn parse<T>(
        client: &MediaClient,
        url: &str,
        parse: impl Fn(&mut Self) -> T,
    ) -> Result<Option<T>, FetchError> {
        let mut image = Self::default();
        while image.blocks.len() < MAX_BLOCKS {
            let result = parse(&mut image);
            let Some(block) = image.missing.take() else { return Ok(Some(result)) };
            let bytes = client.read(url, block * BLOCK_BYTES, BLOCK_BYTES as usize).await?;
            image.blocks.insert(block, bytes);
        }
        Ok(None)
    }

    pub fn view(&mut self, sector: u32) -> View<'_> {
        View { image: self, start: u64::from(sector) * CD_SECTOR_BYTES, position: 0 }
    }

    pub fn sector(&mut self, sector: u32) -> io::Result<[u8; CD_SECTOR_BYTES as usize]> {
        let mut bytes = [0; _];
        self.view(sector).read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// An image from some sector on.
pub(super) struct View<'a> {
    image: &'a mut Fetched,
    start: u64,
    position: u64,
}

impl Read for View<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.start + self.position;
        let Some(block) = self.image.blocks.get(&(offset / BLOCK_BYTES)) else {
            self.image.missing.get_or_insert(offset / BLOCK_BYTES);
            return Err(io::ErrorKind::WouldBlock.into());
        };
        let len = block.get((offset % BLOCK_BYTES) as usize..).unwrap_or_default().read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for View<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = seek_target(to, self.position, None)?;
        Ok(self.position)
    }
}

/// `fatfs` asks for this even to read.
impl Write for View<'_> {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
