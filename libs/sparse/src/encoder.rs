//! Makes a sparse file in one pass.

use std::io::{self, Write};
use std::mem;
use std::ops::Range;

use crate::{BLOCK_SIZE, MOST_EXTENTS, ZEROS, is_zero, map};

/// Takes the bytes of an image in order. The file depends on them alone, not on how they are cut.
pub struct Encoder<W> {
    output: W,
    extents: Vec<Range<u64>>,
    /// How much of the image has been stored or left out.
    offset: u64,
    /// The start of the next block.
    pending: Vec<u8>,
}

impl<W: Write> Encoder<W> {
    pub fn new(output: W) -> Self {
        Self { output, extents: Vec::new(), offset: 0, pending: Vec::new() }
    }

    /// How much of the image it has been given.
    pub fn size(&self) -> u64 {
        self.offset + self.pending.len() as u64
    }

    pub fn push(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if !self.pending.is_empty() {
            let rest;
            (rest, bytes) = bytes.split_at(bytes.len().min(BLOCK_SIZE - self.pending.len()));
            self.pending.extend_from_slice(rest);
            if self.pending.len() == BLOCK_SIZE {
                self.add_pending()?;
            }
        }
        let (blocks, rest) = bytes.as_chunks::<BLOCK_SIZE>();
        blocks.iter().try_for_each(|block| self.add(block))?;
        self.pending.extend_from_slice(rest);
        Ok(())
    }

    /// Like pushing that many zeros, but a long run takes no longer than a short one.
    pub fn push_zeros(&mut self, mut count: u64) -> io::Result<()> {
        while count > 0 {
            if self.pending.is_empty() && !self.is_full() {
                let whole = count - count % BLOCK_SIZE as u64;
                (self.offset, count) = (self.offset + whole, count - whole);
            }
            let some = count.min((BLOCK_SIZE - self.pending.len()) as u64);
            self.push(&ZEROS[..some as usize])?;
            count -= some;
        }
        Ok(())
    }

    /// Returns the image's size too, unless the file is the image itself.
    pub fn finish(mut self) -> io::Result<(W, Option<u64>)> {
        self.add_pending()?;
        let stored: u64 = self.extents.iter().map(|extent| extent.end - extent.start).sum();
        if stored == self.offset {
            return Ok((self.output, None));
        }
        self.output.write_all(&map::trailer(&self.extents, self.offset))?;
        Ok((self.output, Some(self.offset)))
    }

    fn add_pending(&mut self) -> io::Result<()> {
        let block = mem::take(&mut self.pending);
        self.add(&block)
    }

    fn add(&mut self, block: &[u8]) -> io::Result<()> {
        let area = self.offset..self.offset + block.len() as u64;
        self.offset = area.end;
        if is_zero(block) && !self.is_full() {
            return Ok(());
        }
        match self.extents.last_mut() {
            Some(last) if last.end == area.start => last.end = area.end,
            _ => self.extents.push(area),
        }
        self.output.write_all(block)
    }

    /// Then the last extent takes in all the rest, zeros too.
    fn is_full(&self) -> bool {
        self.extents.len() == MOST_EXTENTS
    }
}
