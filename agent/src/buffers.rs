//! Memory from which a disk can take data directly.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::Bytes;
use memmap2::{Advice, MmapMut};

/// One huge page, which a disk takes as one request where 512 small ones need several.
pub const BUFFER_SIZE: usize = 2 << 20;

/// Gets each buffer back once it has been used, because fresh memory costs page faults.
pub struct Buffers {
    spare: Receiver<MmapMut>,
    home: Sender<MmapMut>,
}

pub struct Buffer {
    /// `None` only while it is dropped.
    memory: Option<MmapMut>,
    filled: usize,
    home: Sender<MmapMut>,
}

impl Buffers {
    pub fn new() -> Self {
        let (home, spare) = channel();
        Self { spare, home }
    }

    pub fn take(&mut self) -> io::Result<Buffer> {
        let memory = self.spare.try_recv().or_else(|_| {
            // A kernel without huge pages refuses the advice, and is only slower.
            MmapMut::map_anon(BUFFER_SIZE).inspect(|memory| drop(memory.advise(Advice::HugePage)))
        });
        Ok(Buffer { memory: Some(memory?), filled: 0, home: self.home.clone() })
    }
}

impl Buffer {
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.memory.as_deref_mut().unwrap_or_default()[self.filled..]
    }

    pub fn advance(&mut self, count: usize) {
        self.filled += count;
    }

    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.memory.as_deref().unwrap_or_default()[..self.filled]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // Fails only if the download is over.
        let _ = self.memory.take().map(|memory| self.home.send(memory));
    }
}
