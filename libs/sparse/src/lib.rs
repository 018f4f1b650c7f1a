//! The form in which disk images travel to agents, without their empty space.
//!
//! ```text
//! data      the bytes of each extent, one after another
//! extents   where each starts and ends in the image, in order     \
//! footer    the image's size, the number of extents, "RWSPARS1"   / the trailer
//! ```
//!
//! Numbers have 64 bits and are little-endian. Whatever no extent covers is zeros. The trailer comes
//! last so that a file is made in one pass; a reader fetches it first, and can then fetch any part
//! of the image by one range. An image without holes has no trailer, and so is its own file.

mod encoder;
mod map;
#[cfg(test)]
mod tests;

pub use encoder::Encoder;
pub use map::{Damaged, FOOTER_SIZE, Map, Run};

/// Holes start at multiples of this, and end there or with the image.
pub const BLOCK_SIZE: usize = 64 << 10;

/// Holds a trailer to 4 MiB, since readers keep it in memory.
const MOST_EXTENTS: usize = 1 << 18;

static ZEROS: [u8; BLOCK_SIZE] = [0; BLOCK_SIZE];

pub fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(BLOCK_SIZE).all(|chunk| *chunk == ZEROS[..chunk.len()])
}
