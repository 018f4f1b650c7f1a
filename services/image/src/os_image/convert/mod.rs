//! Turns a download into the file that is served.
//!
//! ```text
//! download -> decompress -+-> raw ------------------------------+-> leave out zeros -> cache
//!                         +-> qcow2, vdi or vmdk -> qemu-img ---+
//! ```
//!
//! Raw images pass through without touching the disk on the way. The files before and after
//! qemu-img count against the cache's size.

mod compression;
mod header;
mod qemu_img;

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rackwright_sparse::Encoder;
use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;

pub use self::compression::Compression;
pub use self::qemu_img::note_if_missing;
use super::cache::{Partial, Pinned, Proof};
use super::failure::Failure;
use super::sniff::{self, Format};
use super::source::Purpose;
use super::{Cache, partitions};

/// Zeros take no room in the cache, so this is what ends a file that unpacks to endless zeros.
pub const LARGEST_DISK: u64 = 2 << 40;
const PIECE: usize = 1 << 20;

/// A download that is complete, but not verified yet.
pub enum Arrival {
    Finished(Finished),
    Wrapped(Format, Partial),
}

/// A file that lacks only its place in the cache.
pub struct Finished {
    stored: Stored,
    expanded: Option<u64>,
}

impl Finished {
    pub fn commit(self, proof: &Proof) -> io::Result<Pinned> {
        let Stored { partial, hasher } = self.stored;
        partial.commit(hasher.finalize().to_string(), self.expanded, proof)
    }
}

#[derive(Clone)]
pub struct Converter {
    pub cache: Arc<Cache>,
    /// Ends the work that blocks, which dropping a future does not.
    pub abandoned: CancellationToken,
}

impl Converter {
    /// Reads all of a download, which may have announced its length. Blocks.
    pub fn receive(
        &self,
        download: &mut impl BufRead,
        length: Option<u64>,
        purpose: Purpose,
    ) -> Result<Arrival, Failure> {
        let head = read_head(download)?;
        let stated = match purpose {
            Purpose::Disk(stated) => stated,
            Purpose::Firmware if head.is_empty() => return Err(Failure::Empty),
            Purpose::Firmware => {
                let mut stored = Stored::new(self.stage(length)?);
                self.copy(&mut head.chain(download), |piece| Ok(stored.write_all(piece)?))?;
                return Ok(Arrival::Finished(Finished { stored, expanded: None }));
            }
        };
        let compression = Compression::of(&head);
        let mut whole = head.chain(download);
        match compression {
            Some(compression) => self.receive_disk(&mut compression.undo(whole), None, stated),
            None => self.receive_disk(&mut whole, length, stated),
        }
    }

    /// For what has been verified: no program sees any other file.
    pub async fn finish(self, arrival: Arrival) -> Result<Finished, Failure> {
        let (format, wrapped) = match arrival {
            Arrival::Finished(finished) => return Ok(finished),
            Arrival::Wrapped(format, wrapped) => (format, wrapped),
        };
        let data_size = qemu_img::examine(format, wrapped.path(), wrapped.size()).await?;
        let converter = self.clone();
        let raw = blocking(move || converter.stage(Some(data_size))).await?;
        qemu_img::convert(format, wrapped.path(), raw.path()).await?;
        blocking(move || {
            drop(wrapped);
            self.pack_file(&File::open(raw.path())?)
        })
        .await
    }

    fn receive_disk(
        &self,
        image: &mut impl Read,
        length: Option<u64>,
        stated: Option<Format>,
    ) -> Result<Arrival, Failure> {
        let head = read_head(image)?;
        let found = sniff::format(&head).map_err(Failure::NotADisk)?;
        if let Some(stated) = stated.filter(|stated| *stated != found) {
            return Err(Failure::OtherFormat { stated, found });
        }
        let mut whole = head.chain(image);
        if found == Format::Raw {
            let mut packer = self.packer(&head, length)?;
            self.copy(&mut whole, |piece| packer.push(piece))?;
            return packer.finish().map(Arrival::Finished);
        }
        header::check(found, &head)?;
        let mut wrapped = self.stage(length)?;
        self.copy(&mut whole, |piece| wrapped.append(piece))?;
        Ok(Arrival::Wrapped(found, wrapped))
    }

    /// Skips the file's holes, which may be far larger than its data.
    fn pack_file(&self, mut raw: &File) -> Result<Finished, Failure> {
        let size = raw.metadata()?.len();
        let mut packer = self.packer(&read_head(&mut raw)?, Some(size))?;
        let mut buffer = vec![0; PIECE];
        while packer.size() < size {
            self.ensure_wanted()?;
            let start = match seek(raw, SeekFrom::Data(packer.size())) {
                Err(Errno::NXIO) => size,
                start => start.map_err(io::Error::from)?,
            };
            let piece = &mut buffer[..(size - start).min(PIECE as u64) as usize];
            raw.read_exact_at(piece, start)?;
            packer.encoder.push_zeros(start - packer.size())?;
            packer.push(piece)?;
        }
        packer.finish()
    }

    fn packer(&self, head: &[u8], size: Option<u64>) -> Result<Packer, Failure> {
        let needed = partitions::end(head).ok_or(Failure::NoPartitions)?;
        size.map(|size| check_size(size, needed)).transpose()?;
        let stored = BufWriter::with_capacity(PIECE, Stored::new(self.stage(None)?));
        Ok(Packer { encoder: Encoder::new(stored), needed })
    }

    fn stage(&self, size: Option<u64>) -> Result<Partial, Failure> {
        let mut partial = self.cache.stage()?;
        partial.reserve(size.unwrap_or(0))?;
        Ok(partial)
    }

    fn copy(
        &self,
        source: &mut impl Read,
        mut put: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut piece = Vec::with_capacity(PIECE);
        while source.take(PIECE as u64).read_to_end(&mut piece)? > 0 {
            self.ensure_wanted()?;
            put(&piece)?;
            piece.clear();
        }
        Ok(())
    }

    fn ensure_wanted(&self) -> Result<(), Failure> {
        if self.abandoned.is_cancelled() { Err(Failure::Abandoned) } else { Ok(()) }
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?
}

fn read_head(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    source.take(sniff::NEEDED as u64).read_to_end(&mut head)?;
    Ok(head)
}

fn check_size(size: u64, needed: u64) -> Result<(), Failure> {
    match size {
        _ if size < needed => Err(Failure::CutShort { size, needed }),
        _ if size > LARGEST_DISK => Err(Failure::TooLarge),
        _ => Ok(()),
    }
}

/// Takes a raw image, and stores it without its zeros.
struct Packer {
    encoder: Encoder<BufWriter<Stored>>,
    /// Where its last partition ends.
    needed: u64,
}

impl Packer {
    fn size(&self) -> u64 {
        self.encoder.size()
    }

    fn push(&mut self, piece: &[u8]) -> Result<(), Failure> {
        self.encoder.push(piece)?;
        check_size(self.size(), 0)
    }

    fn finish(self) -> Result<Finished, Failure> {
        check_size(self.size(), self.needed)?;
        let (stored, expanded) = self.encoder.finish()?;
        Ok(Finished { stored: stored.into_inner().map_err(io::Error::from)?, expanded })
    }
}

/// A file on its way into the cache, and the digest that agents are given for it.
struct Stored {
    partial: Partial,
    hasher: Box<blake3::Hasher>,
}

impl Stored {
    fn new(partial: Partial) -> Self {
        Self { partial, hasher: Box::default() }
    }
}

impl Write for Stored {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.partial.append(bytes).map_err(io::Error::other)?;
        self.hasher.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
