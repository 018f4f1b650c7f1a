//! The bytes behind a URL.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, stream};

const CHUNK: u64 = 256 << 10;

/// A file, part of which may be replaced by bytes from memory; or those bytes alone.
pub struct Content {
    pub size: u64,
    file: Option<File>,
    overlay: Vec<u8>,
    overlay_offset: u64,
}

impl Content {
    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, file: None, overlay: bytes, overlay_offset: 0 }
    }

    pub fn on_disk(file: File, size: u64) -> Self {
        Self { size, file: Some(file), overlay: Vec::new(), overlay_offset: 0 }
    }

    pub fn overlaid(self, overlay_offset: u64, overlay: Vec<u8>) -> Self {
        Self { overlay, overlay_offset, ..self }
    }

    /// Reads a chunk only when the one before it has been taken.
    pub fn stream(self, range: Range<u64>) -> impl Stream<Item = io::Result<Bytes>> {
        let content = Arc::new(self);
        stream::try_unfold(range, move |Range { start, end }| {
            let content = content.clone();
            async move {
                if start == end {
                    return Ok(None);
                }
                let next = end.min(start + CHUNK);
                let chunk =
                    tokio::task::spawn_blocking(move || content.read(start..next)).await??;
                Ok(Some((chunk, next..end)))
            }
        })
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut chunk = vec![0; (range.end - range.start) as usize];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut chunk, range.start)?;
        }
        let start = range.start.max(self.overlay_offset);
        let end = range.end.min(self.overlay_offset + self.overlay.len() as u64);
        if start < end {
            let from = |origin: u64| (start - origin) as usize..(end - origin) as usize;
            chunk[from(range.start)].copy_from_slice(&self.overlay[from(self.overlay_offset)]);
        }
        Ok(chunk.into())
    }
}
