//! The bytes behind a URL.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use rustix::io::{ReadWriteFlags, preadv2};

use super::relay::RemoteFile;

const CHUNK: u64 = 256 << 10;
/// Used in turn, because fresh memory costs a page fault every 4 KiB. One is read into while the
/// other is sent.
type Buffers = [BytesMut; 2];

/// Parts of files and of memory, one after another. Nothing is read before it is sent.
#[derive(Clone)]
pub struct Content(Vec<Piece>);

#[derive(Clone)]
struct Piece {
    source: Source,
    range: Range<u64>,
}

#[derive(Clone)]
enum Source {
    Zeros,
    Memory(Bytes),
    Disk(Arc<File>),
    Remote(Arc<RemoteFile>),
}

impl Content {
    pub fn zeros(size: u64) -> Self {
        Self::of(Source::Zeros, size)
    }

    pub fn in_memory(bytes: Vec<u8>) -> Self {
        let size = bytes.len() as u64;
        Self::of(Source::Memory(bytes.into()), size)
    }

    pub fn on_disk(file: File, size: u64) -> Self {
        Self::of(Source::Disk(file.into()), size)
    }

    pub fn remote(file: RemoteFile) -> Self {
        let size = file.size;
        Self::of(Source::Remote(file.into()), size)
    }

    fn of(source: Source, size: u64) -> Self {
        Self(vec![Piece { source, range: 0..size }])
    }

    pub fn size(&self) -> u64 {
        self.0.iter().map(|piece| piece.range.end - piece.range.start).sum()
    }

    pub fn part(&self, wanted: Range<u64>) -> Self {
        let (mut pieces, mut offset) = (Vec::new(), 0);
        for Piece { source, range } in &self.0 {
            let in_source = |at: u64| range.end.min(range.start + at.saturating_sub(offset));
            let part = in_source(wanted.start)..in_source(wanted.end);
            if !part.is_empty() {
                pieces.push(Piece { source: source.clone(), range: part });
            }
            offset += range.end - range.start;
        }
        Self(pieces)
    }

    /// With `overlay` in place of as many bytes at `offset`.
    pub fn overlaid(&self, offset: u64, overlay: Self) -> Self {
        let (before, after) =
            (self.part(0..offset), self.part(offset + overlay.size()..self.size()));
        Self([before.0, overlay.0, after.0].concat())
    }

    /// Reads a chunk only when the one before it has been taken.
    pub fn stream(self) -> impl Stream<Item = io::Result<Bytes>> {
        stream::iter(self.0).flat_map(Piece::stream)
    }
}

impl Piece {
    fn stream(self) -> BoxStream<'static, io::Result<Bytes>> {
        let Range { start, end } = self.range;
        let starts = stream::iter((start..end).step_by(CHUNK as usize));
        let blank = move |start: u64| vec![0; CHUNK.min(end - start) as usize];
        match self.source {
            Source::Zeros => starts.map(move |start| Ok(blank(start).into())).boxed(),
            Source::Memory(bytes) => {
                stream::iter([Ok(bytes.slice(start as usize..end as usize))]).boxed()
            }
            Source::Disk(file) => {
                let next = move |(rest, buffers)| read_chunk(file.clone(), rest, buffers);
                stream::try_unfold((self.range, Buffers::default()), next).boxed()
            }
            Source::Remote(file) => file.stream(self.range).boxed(),
        }
    }
}

/// The first chunk of `rest`, and what the next one needs.
async fn read_chunk(
    file: Arc<File>,
    rest: Range<u64>,
    [mut buffer, other]: Buffers,
) -> io::Result<Option<(Bytes, (Range<u64>, Buffers))>> {
    if rest.is_empty() {
        return Ok(None);
    }
    let length = CHUNK.min(rest.end - rest.start);
    buffer.resize(length as usize, 0);
    // Handing each chunk to another thread costs more than to copy it from the page cache.
    let parts = &mut [IoSliceMut::new(&mut buffer)];
    let cached = preadv2(&*file, parts, rest.start, ReadWriteFlags::NOWAIT).unwrap_or(0);
    if cached < buffer.len() {
        let start = rest.start + cached as u64;
        let read = move || file.read_exact_at(&mut buffer[cached..], start).map(|()| buffer);
        buffer = tokio::task::spawn_blocking(read).await??;
    }
    Ok(Some((buffer.split().freeze(), (rest.start + length..rest.end, [other, buffer]))))
}
