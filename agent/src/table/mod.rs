//! Partition tables. Their content comes from outside, so every number in them is suspect.

pub mod gpt;
pub mod mbr;

use std::ops::Range;

/// Bytes to put at an offset of the disk.
pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Patch {
    pub fn zeros(area: Range<u64>) -> Self {
        Self { offset: area.start, bytes: vec![0; (area.end - area.start) as usize] }
    }
}

pub struct Partition {
    /// In bytes.
    pub area: Range<u64>,
    /// Empty in an MBR.
    pub name: String,
}
