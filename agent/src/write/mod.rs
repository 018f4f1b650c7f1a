//! Writes an image from the image service to a disk.
//!
//! Three things go on at once: the runtime downloads, the caller's thread writes, and another
//! hashes. Short queues join them, so memory does not grow with the image.

mod file_device;
mod hasher;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rackwright_proto::agent::v1::Download;
use rackwright_sparse::{BLOCK_SIZE, FOOTER_SIZE, Map, Run, is_zero};

pub use self::file_device::FileDevice;
pub(crate) use self::file_device::overwrite_with_zeros;
use self::hasher::Hasher;
use crate::disk::{MIB, OpenDisk, ReadAt};
use crate::download::{RemoteFile, Stream};
use crate::job::Job;

/// The start of an image, which makes a disk bootable and so is left for the caller to write last.
pub const HEAD_SIZE: u64 = MIB;
/// Keeps the progress honest, and bounds what is still in flight when a task is stopped.
const SYNC_EVERY: u64 = 256 * MIB;

pub struct Image {
    /// On a disk, with its holes.
    pub size: u64,
    file: RemoteFile,
    map: Map,
    /// What the file has after its data.
    trailer: Vec<u8>,
    head: Vec<u8>,
    /// The download that brought the head, until the rest is taken from it.
    body: Option<Stream>,
    job: Arc<Job>,
}

impl Image {
    /// Fetches the head, and the map of a sparse image.
    pub fn open(download: &Download, job: &Arc<Job>) -> Result<Self> {
        let mut file = RemoteFile::new("image", download, job)?;
        let (map, trailer) = match download.expanded_bytes {
            0 => (Map::dense(file.size), Vec::new()),
            size => fetch_map(&mut file, size).context("cannot use the image")?,
        };
        let size = map.size();
        let mut body = file.stream(map.stored(0..size));
        let head = expand(&map, 0..HEAD_SIZE.min(size), &mut body)?;
        Ok(Self { size, file, map, trailer, head, body: Some(body), job: job.clone() })
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// Writes and syncs all but the head, and checks the checksum of what arrived.
    pub fn write(&mut self, disk: &mut OpenDisk<'_>, percent: Range<u64>) -> Result<()> {
        let message = format!("writing {}", disk.name);
        let (mut body, hasher) = (self.take_body(), self.hash_head()?);
        let mut unsynced = 0;
        for run in self.steps(self.size, SYNC_EVERY) {
            let mut data = match run {
                Run::Data(data) => data,
                Run::Hole(hole) => {
                    disk.write_zeros(hole.clone())?;
                    self.report(&message, &percent, hole.end);
                    continue;
                }
            };
            while !data.is_empty() {
                let piece = body.take_up_to(data.end - data.start)?;
                hasher.add(piece.clone());
                disk.write_at(data.start, &piece)?;
                data.start += piece.len() as u64;
                unsynced += piece.len() as u64;
                if unsynced >= SYNC_EVERY {
                    disk.sync()?;
                    unsynced = 0;
                }
                self.report(&message, &percent, data.start);
            }
        }
        disk.sync()?;
        self.verify(hasher)
    }

    /// Reads all the data from the disk again. Of a hole it reads only the ends, which is enough to
    /// expose a disk that ignores requests to zero.
    pub fn read_back(&self, disk: &mut OpenDisk<'_>, percent: Range<u64>) -> Result<()> {
        let message = format!("verifying {}", disk.name);
        let wrong = format!("{} does not read back what was written", disk.name);
        let hasher = self.hash_head()?;
        for run in self.steps(MIB, self.size) {
            let reached = match run {
                Run::Hole(Range { start, end }) => {
                    let length = (end - start).min(BLOCK_SIZE as u64);
                    for offset in [start, end - length] {
                        let is_blank = is_zero(&disk.read_at(offset, length)?);
                        ensure!(is_blank, "{wrong}: it has old data near byte {offset}");
                    }
                    end
                }
                Run::Data(Range { start, end }) => {
                    hasher.add(disk.read_at(start, end - start)?);
                    end
                }
            };
            self.report(&message, &percent, reached);
        }
        self.verify(hasher).context(wrong)
    }

    /// Gives the whole raw image to something that is no disk, and then checks its checksum.
    pub fn copy_to(&mut self, output: &mut impl Write) -> Result<()> {
        let (mut body, hasher) = (self.take_body(), self.hash_head()?);
        let mut put = |bytes: &[u8]| output.write_all(bytes).context("cannot pass the image on");
        put(&self.head)?;
        for run in self.steps(MIB, MIB) {
            self.job.ensure_wanted()?;
            match run {
                Run::Hole(hole) => put(&vec![0; (hole.end - hole.start) as usize])?,
                Run::Data(data) => {
                    let piece = body.take(data.end - data.start)?;
                    put(&piece)?;
                    hasher.add(piece);
                }
            }
        }
        self.verify(hasher)
    }

    /// The image as [`Self::write`] has left it: its head in memory, and the rest on the disk.
    pub fn written_on<'a>(&'a self, disk: &'a mut dyn ReadAt) -> impl ReadAt + 'a {
        Written { head: &self.head, disk }
    }

    fn after_head(&self) -> Range<u64> {
        self.head.len() as u64..self.size
    }

    fn take_body(&mut self) -> Stream {
        self.body.take().unwrap_or_else(|| self.file.stream(self.map.stored(self.after_head())))
    }

    /// All that follows the head, in pieces.
    fn steps(&self, longest_data: u64, longest_hole: u64) -> impl Iterator<Item = Run> {
        self.map.runs(self.after_head()).flat_map(move |run| {
            let (kind, area, longest): (fn(_) -> _, _, _) = match run {
                Run::Data(area) => (Run::Data, area, longest_data),
                Run::Hole(area) => (Run::Hole, area, longest_hole),
            };
            let end = area.end;
            let starts = area.step_by(longest as usize);
            starts.map(move |start| kind(start..start + longest.min(end - start)))
        })
    }

    fn hash_head(&self) -> Result<Hasher> {
        let hasher = Hasher::start()?;
        for run in self.map.runs(0..self.head.len() as u64) {
            if let Run::Data(data) = run {
                hasher.add(self.head[data.start as usize..data.end as usize].to_vec());
            }
        }
        Ok(hasher)
    }

    /// The checksum covers the map too, so it proves that each byte went to its place.
    fn verify(&self, hasher: Hasher) -> Result<()> {
        hasher.add(self.trailer.clone());
        self.file.verify(hasher.finish()?)
    }

    fn report(&self, message: &str, percent: &Range<u64>, reached: u64) {
        let share = reached as f64 / self.size as f64;
        self.job.announce(message);
        self.job.set_percent(
            (percent.start as f64 + (percent.end - percent.start) as f64 * share) as u32,
        );
    }
}

impl ReadAt for Image {
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        read_with_head(&self.head, offset, length, |offset, length| {
            let area = offset..offset.saturating_add(length);
            let mut bytes =
                expand(&self.map, area.clone(), &mut self.file.stream(self.map.stored(area)))?;
            bytes.resize(length as usize, 0);
            Ok(bytes)
        })
    }
}

struct Written<'a> {
    head: &'a [u8],
    disk: &'a mut dyn ReadAt,
}

impl ReadAt for Written<'_> {
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        read_with_head(self.head, offset, length, |offset, length| {
            self.disk.read_at(offset, length)
        })
    }
}

fn read_with_head(
    head: &[u8],
    offset: u64,
    length: u64,
    read_rest: impl FnOnce(u64, u64) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let held = head.get(offset as usize..).unwrap_or_default();
    let mut bytes = held[..held.len().min(length as usize)].to_vec();
    let taken = bytes.len() as u64;
    if taken < length {
        bytes.extend(read_rest(offset + taken, length - taken)?);
    }
    Ok(bytes)
}

fn fetch_map(file: &mut RemoteFile, size: u64) -> Result<(Map, Vec<u8>)> {
    let file_size = file.size;
    let mut last = |count: u64| file.read_at(file_size.saturating_sub(count), count.min(file_size));
    let trailer_size = Map::trailer_size(&last(FOOTER_SIZE)?)?;
    let trailer = last(trailer_size)?;
    let map = Map::parse(&trailer, file_size)?;
    ensure!(map.size() == size, "it stands for {} bytes, not the expected {size}", map.size());
    Ok((map, trailer))
}

/// The bytes of an area, whose data comes next in the stream.
fn expand(map: &Map, area: Range<u64>, stream: &mut Stream) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for run in map.runs(area) {
        match run {
            Run::Hole(hole) => bytes.resize(bytes.len() + (hole.end - hole.start) as usize, 0),
            Run::Data(data) => stream.append_to(&mut bytes, data.end - data.start)?,
        }
    }
    Ok(bytes)
}
