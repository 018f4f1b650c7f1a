//! Verified images on disk.
//!
//! ```text
//! images/<blake3>-<size>[-<expanded size>]   complete; its modification time is its last use
//! sources/<proof>   a link to the image that one URL gave, with one checksum or none
//! partial/          downloads and conversions under way, emptied at start
//! ```
//!
//! The directory is its own index, so a crash or a removed file leaves nothing to reconcile.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rackwright_store::Collection;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Image;
use super::checksum::Checksum;
use super::failure::Failure;
use super::source::{Purpose, Source};
use crate::metrics;

/// A file in the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub blake3: String,
    pub size: u64,
    /// The size of the disk that it stands for, if it is sparse.
    #[serde(default)]
    pub expanded: Option<u64>,
}

impl Blob {
    fn file_name(&self) -> String {
        let expanded = self.expanded.map(|size| format!("-{size}")).unwrap_or_default();
        format!("{}-{}{expanded}", self.blake3, self.size)
    }

    fn at(path: &Path) -> Option<Self> {
        let mut parts = path.file_name()?.to_str()?.splitn(3, '-');
        let (blake3, size) = (parts.next()?.to_owned(), parts.next()?.parse().ok()?);
        Some(Self { blake3, size, expanded: parts.next().map(str::parse).transpose().ok()? })
    }
}

/// Stands for "this URL has this checksum". A checksum alone would find the old image when somebody
/// changes the URL and forgets the checksum, and would open a private image to whoever knows its digest.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proof(String);

impl Proof {
    pub fn new(source: &Source, checksum: Option<&Checksum>) -> Self {
        // What was cached for another purpose has not been checked for this one.
        let purpose = match source.purpose {
            Purpose::Disk(None) => String::new(),
            Purpose::Disk(Some(format)) => format!("{format} "),
            Purpose::Firmware => "firmware ".into(),
        };
        let claim = format!("{purpose}{} {}", checksum.map_or("", |it| &it.hex), source.url);
        Self(hex::encode(digest(&SHA256, claim.as_bytes())))
    }
}

/// Keeps a file from eviction until a record does.
pub struct Pinned(Arc<Blob>);

impl Pinned {
    pub fn blob(&self) -> &Blob {
        &self.0
    }
}

type Pins = Vec<Weak<Blob>>;

pub struct Cache {
    images: PathBuf,
    sources: PathBuf,
    partial: PathBuf,
    capacity: u64,
    records: Collection<Image>,
    /// Locked for every change to the directory.
    pins: Mutex<Pins>,
    /// Bytes promised to downloads under way.
    reserved: AtomicU64,
}

impl Cache {
    pub fn open(directory: &Path, capacity: u64, records: Collection<Image>) -> io::Result<Self> {
        let cache = Self {
            images: directory.join("images"),
            sources: directory.join("sources"),
            partial: directory.join("partial"),
            capacity,
            records,
            pins: Mutex::default(),
            reserved: AtomicU64::default(),
        };
        if_present(fs::remove_dir_all(&cache.partial))?;
        cache.make_directories()?;
        cache.shrink_to(capacity, &Pins::new())?;
        cache.tidy()?;
        Ok(cache)
    }

    /// Does work that may wait for the disk, off the async threads.
    pub(super) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let cache = self.clone();
        tokio::task::spawn_blocking(move || work(&cache)).await?
    }

    pub(super) fn contains(&self, blob: &Blob) -> bool {
        self.path(blob).metadata().is_ok_and(|file| file.len() == blob.size)
    }

    /// Opens a file and notes its use. `None` if it has vanished or been cut short.
    pub fn read(&self, blob: &Blob) -> io::Result<Option<File>> {
        match if_present(File::open(self.path(blob)))? {
            Some(file) if file.metadata()?.len() == blob.size => {
                // A disk that takes no more writes can still be served from.
                let _ = file.set_modified(SystemTime::now());
                Ok(Some(file))
            }
            _ => Ok(None),
        }
    }

    /// With `within`, only what was downloaded no longer ago than that.
    pub(super) fn find(
        &self,
        proof: &Proof,
        within: Option<Duration>,
    ) -> io::Result<Option<Pinned>> {
        let mut pins = self.pins.lock();
        let link = self.sources.join(&proof.0);
        let target = if_present(fs::read_link(&link))?;
        let Some(blob) = target.as_deref().and_then(Blob::at) else { return Ok(None) };
        if let Some(within) = within
            && !link.symlink_metadata()?.modified()?.elapsed().is_ok_and(|age| age < within)
        {
            return Ok(None);
        }
        Ok(self.read(&blob)?.map(|_| pin(&mut pins, blob)))
    }

    pub(super) fn stage(self: &Arc<Self>) -> io::Result<Partial> {
        self.make_directories()?;
        let file = NamedTempFile::new_in(&self.partial)?;
        Ok(Partial { cache: self.clone(), file, written: 0, reserved: 0 })
    }

    /// Removes those of `blobs` that nothing uses.
    pub(super) fn discard(&self, blobs: &[Blob]) -> io::Result<()> {
        let pins = self.pins.lock();
        for blob in blobs.iter().filter(|blob| !self.is_in_use(blob, &pins)) {
            if_present(fs::remove_file(self.path(blob)))?;
        }
        self.tidy()
    }

    fn reserve(&self, bytes: u64) -> Result<(), Failure> {
        let pins = self.pins.lock();
        let promised = self.reserved.load(Ordering::SeqCst).saturating_add(bytes);
        let in_use = self.list()?.into_iter().filter(|blob| self.is_in_use(blob, &pins));
        // Nothing is evicted for an image that would not fit anyway.
        if promised.saturating_add(in_use.map(|blob| blob.size).sum()) > self.capacity {
            return Err(Failure::CacheInUse(self.capacity));
        }
        self.shrink_to(self.capacity - promised, &pins)?;
        self.reserved.fetch_add(bytes, Ordering::SeqCst);
        Ok(())
    }

    /// Evicts unused images, least recently used first, until the rest fit in `size`.
    fn shrink_to(&self, size: u64, pins: &Pins) -> io::Result<()> {
        let blobs = self.list()?;
        let mut total: u64 = blobs.iter().map(|blob| blob.size).sum();
        for blob in blobs {
            if total > size && !self.is_in_use(&blob, pins) {
                if_present(fs::remove_file(self.path(&blob)))?;
                total -= blob.size;
                metrics::EVICTIONS.inc();
                tracing::info!(blake3 = blob.blake3, "evicted an image");
                self.tidy()?;
            }
        }
        Ok(())
    }

    /// Looks at the pins first: one is released only after its record is saved.
    fn is_in_use(&self, blob: &Blob, pins: &Pins) -> bool {
        pins.iter().filter_map(Weak::upgrade).any(|pinned| *pinned == *blob)
            || !self.records.find(&blob.blake3).is_empty()
    }

    /// Every image, least recently used first.
    fn list(&self) -> io::Result<Vec<Blob>> {
        let mut blobs = Vec::new();
        for entry in fs::read_dir(&self.images)? {
            let entry = entry?;
            let last_use = entry.metadata()?.modified()?;
            blobs.extend(Blob::at(&entry.path()).map(|blob| (last_use, blob)));
        }
        blobs.sort_by_key(|(last_use, _)| *last_use);
        Ok(blobs.into_iter().map(|(_, blob)| blob).collect())
    }

    /// Brings the links and the gauge in line with the images.
    fn tidy(&self) -> io::Result<()> {
        for link in fs::read_dir(&self.sources)? {
            let link = link?.path();
            if !link.try_exists()? {
                fs::remove_file(link)?;
            }
        }
        metrics::CACHE_BYTES.set(self.list()?.iter().map(|blob| blob.size.cast_signed()).sum());
        Ok(())
    }

    fn make_directories(&self) -> io::Result<()> {
        [&self.images, &self.sources, &self.partial].into_iter().try_for_each(fs::create_dir_all)
    }

    fn path(&self, blob: &Blob) -> PathBuf {
        self.images.join(blob.file_name())
    }
}

/// A file in the making. Dropping it removes its file and frees its room.
pub struct Partial {
    cache: Arc<Cache>,
    file: NamedTempFile,
    written: u64,
    reserved: u64,
}

impl Partial {
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn size(&self) -> u64 {
        self.written
    }

    /// Makes room for the file to grow to `size`.
    pub fn reserve(&mut self, size: u64) -> Result<(), Failure> {
        if size > self.cache.capacity {
            return Err(Failure::LargerThanCache(self.cache.capacity));
        }
        if size > self.reserved {
            self.cache.reserve(size - self.reserved)?;
            self.reserved = size;
        }
        Ok(())
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.written += bytes.len() as u64;
        self.reserve(self.written)?;
        let written = self.file.as_file().write_all(bytes);
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::StorageFull) {
            // The disk is smaller than the cache. Without this, no later attempt would fit either.
            self.cache.shrink_to(0, &self.cache.pins.lock())?;
        }
        Ok(written?)
    }

    /// Moves the file, which has been verified, into the cache.
    pub fn commit(
        mut self,
        blake3: String,
        expanded: Option<u64>,
        proof: &Proof,
    ) -> io::Result<Pinned> {
        let blob = Blob { blake3, size: self.written, expanded };
        self.file.as_file().sync_all()?;

        let cache = self.cache.clone();
        let mut pins = cache.pins.lock();
        fs::rename(self.file.path(), cache.path(&blob))?;
        self.release();
        let link = cache.sources.join(&proof.0);
        if_present(fs::remove_file(&link))?;
        symlink(Path::new("../images").join(blob.file_name()), link)?;
        cache.tidy()?;
        Ok(pin(&mut pins, blob))
    }

    fn release(&mut self) {
        self.cache.reserved.fetch_sub(std::mem::take(&mut self.reserved), Ordering::SeqCst);
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        self.release();
    }
}

fn pin(pins: &mut Pins, blob: Blob) -> Pinned {
    let blob = Arc::new(blob);
    pins.retain(|pin| pin.strong_count() > 0);
    pins.push(Arc::downgrade(&blob));
    Pinned(blob)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
