//! Undoes compression. Files may have several streams, as parallel compressors write them.

use std::fmt;
use std::io::{self, BufRead, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use rackwright_oci::Zstd;

use crate::os_image::failure::Failure;

/// Twice what `xz -9` needs. The zstd decoder has the same limit of its own.
const XZ_MEMORY_KIB: u32 = 130 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    pub(super) fn undo<'a>(self, source: impl BufRead + 'a) -> impl Read + 'a {
        let decoder: Box<dyn Read + 'a> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(source)),
            Self::Xz => Box::new(XzReader::new_mem_limit(source, true, XZ_MEMORY_KIB)),
            Self::Zstd => Box::new(Zstd::new(source)),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(source)),
        };
        Decoding { compression: self, decoder }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
        })
    }
}

/// Keeps a decoder's errors from being taken for the disk's.
struct Decoding<'a> {
    compression: Compression,
    decoder: Box<dyn Read + 'a>,
}

impl Read for Decoding<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failure = |cause: io::Error| Failure::BadStream(self.compression, cause.to_string());
        self.decoder.read(buffer).map_err(|cause| io::Error::other(failure(cause)))
    }
}
