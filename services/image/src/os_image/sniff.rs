//! Tells what a file is by how it begins.

use std::fmt;

use super::convert::Compression;

/// Reaches past the signature of an ISO.
pub const NEEDED: usize = 33 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Raw,
    Qcow2,
    Vdi,
    Vmdk,
}

/// As qemu-img and Metal3 name it.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Raw => "raw",
            Self::Qcow2 => "qcow2",
            Self::Vdi => "vdi",
            Self::Vmdk => "vmdk",
        })
    }
}

const FORMATS: [(usize, &[u8], Format); 3] = [
    (0, b"QFI\xfb", Format::Qcow2),
    (0, b"KDMV", Format::Vmdk),
    (0x40, b"\x7f\x10\xda\xbe", Format::Vdi),
];

const OTHERS: [(usize, &[u8], &str); 8] = [
    (0, b"COWD", "a VMware ESX snapshot"),
    (0, b"# Disk DescriptorFile", "a descriptor that refers to other files"),
    (0, b"QED\0", "a qed image"),
    (0, b"conectix", "a vhd image"),
    (0, b"vhdxfile", "a vhdx image"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4"),
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar", "a tar archive"),
];

const MARKUP: [&[u8]; 6] = [b"<!doctype", b"<html", b"<head", b"<body", b"<!--", b"<?xml"];

/// The format of a disk image that begins with `head`, or else what the file is instead.
pub fn format(head: &[u8]) -> Result<Format, &'static str> {
    let has = |offset: usize, signature: &[u8]| {
        head.get(offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    if head.is_empty() {
        return Err("empty");
    }
    if let Some((.., format)) = FORMATS.iter().find(|(offset, magic, _)| has(*offset, magic)) {
        return Ok(*format);
    }
    if let Some((.., other)) = OTHERS.iter().find(|(offset, magic, _)| has(*offset, magic)) {
        return Err(other);
    }
    if Compression::of(head).is_some() {
        return Err("compressed twice");
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start();
    if MARKUP.iter().any(|tag| text.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag)))
    {
        return Err("an HTML or XML page");
    }
    // A hybrid ISO has a partition table, and does boot from a disk. GPT comes with an MBR too.
    let partitioned = has(510, b"\x55\xaa") && head[446..510].iter().any(|&byte| byte != 0);
    if has(0x8001, b"CD001") && !partitioned {
        return Err("an ISO without a partition table");
    }
    Ok(Format::Raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_iso_passes_only_with_a_partition_table() {
        let mut head = vec![0; NEEDED];
        assert_eq!(format(&head), Ok(Format::Raw));
        head[0x8001..0x8006].copy_from_slice(b"CD001");
        head[510..512].copy_from_slice(b"\x55\xaa");
        assert_eq!(format(&head), Err("an ISO without a partition table"));
        head[450] = 0xee;
        assert_eq!(format(&head), Ok(Format::Raw));
    }
}
