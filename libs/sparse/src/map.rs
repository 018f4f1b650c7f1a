//! Where the parts of an image are in its file.

use std::iter;
use std::ops::Range;

use crate::MOST_EXTENTS;

pub const FOOTER_SIZE: u64 = 24;
const EXTENT_SIZE: u64 = 16;
const MAGIC: [u8; 8] = *b"RWSPARS1";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("its map of empty space is damaged: {0}")]
pub struct Damaged(&'static str);

pub struct Map {
    size: u64,
    extents: Vec<Extent>,
}

struct Extent {
    area: Range<u64>,
    stored_at: u64,
}

/// A stretch of the image.
#[derive(Debug, PartialEq)]
pub enum Run {
    Data(Range<u64>),
    Hole(Range<u64>),
}

impl Map {
    /// Of a file that is the image itself.
    pub fn dense(size: u64) -> Self {
        Self { size, extents: vec![Extent { area: 0..size, stored_at: 0 }] }
    }

    /// How long the trailer is, given the end of a file.
    pub fn trailer_size(end: &[u8]) -> Result<u64, Damaged> {
        let (_, count) = footer(end)?;
        Ok(count * EXTENT_SIZE + FOOTER_SIZE)
    }

    /// Reads the trailer, which `end` must include, of a file of `file_size` bytes.
    pub fn parse(end: &[u8], file_size: u64) -> Result<Self, Damaged> {
        let ((size, count), trailer_size) = (footer(end)?, Self::trailer_size(end)?);
        let start =
            end.len().checked_sub(trailer_size as usize).ok_or(Damaged("it is cut short"))?;
        let pairs = end[start..].as_chunks::<8>().0.as_chunks::<2>().0;
        let (mut extents, mut reached, mut stored_at) = (Vec::new(), 0, 0);
        for pair in &pairs[..count as usize] {
            let [start, end] = pair.map(u64::from_le_bytes);
            if start < reached || end <= start || end > size {
                return Err(Damaged("its extents are out of order, or outside the image"));
            }
            extents.push(Extent { area: start..end, stored_at });
            (reached, stored_at) = (end, stored_at + (end - start));
        }
        if file_size.checked_sub(trailer_size) != Some(stored_at) {
            return Err(Damaged("its extents do not add up to the file"));
        }
        Ok(Self { size, extents })
    }

    /// The size of the image.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Where the file has the data of an area, all in one piece.
    pub fn stored(&self, area: Range<u64>) -> Range<u64> {
        self.stored_before(area.start)..self.stored_before(area.end)
    }

    /// Covers an area, in order. Whatever lies past the end of the image is a hole.
    pub fn runs(&self, area: Range<u64>) -> impl Iterator<Item = Run> {
        let Range { mut start, end } = area;
        iter::from_fn(move || {
            let from = start;
            let next = self.extents.get(self.extents.partition_point(|it| it.area.end <= from));
            let data = next.map_or(end..end, |extent| extent.area.clone());
            start = end.min(if data.start <= from { data.end } else { data.start });
            let kind = if data.start <= from { Run::Data } else { Run::Hole };
            (from < end).then(|| kind(from..start))
        })
    }

    fn stored_before(&self, offset: u64) -> u64 {
        let begun = &self.extents[..self.extents.partition_point(|it| it.area.start < offset)];
        begun.last().map_or(0, |it| it.stored_at + (it.area.end.min(offset) - it.area.start))
    }
}

/// The image's size, and the number of extents.
fn footer(end: &[u8]) -> Result<(u64, u64), Damaged> {
    let [.., size, count, MAGIC] = end.as_rchunks::<8>().1 else {
        return Err(Damaged("it is missing, or of an unknown version"));
    };
    match u64::from_le_bytes(*count) {
        count if count <= MOST_EXTENTS as u64 => Ok((u64::from_le_bytes(*size), count)),
        _ => Err(Damaged("it has too many extents")),
    }
}

pub(crate) fn trailer(extents: &[Range<u64>], size: u64) -> Vec<u8> {
    let bounds = extents.iter().flat_map(|extent| [extent.start, extent.end]);
    bounds.chain([size, extents.len() as u64]).flat_map(u64::to_le_bytes).chain(MAGIC).collect()
}
