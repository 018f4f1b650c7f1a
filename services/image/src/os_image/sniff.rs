//! Recognises files that are not raw disk images, and that no server would boot from.

/// Reaches past the signature of an ISO.
pub const NEEDED: usize = 33 << 10;

const SIGNATURES: [(usize, &[u8], &str); 14] = [
    (0, b"QFI\xfb", "a qcow2 image"),
    (0, b"KDMV", "a vmdk image"),
    (0, b"COWD", "a vmdk image"),
    (0, b"# Disk DescriptorFile", "a vmdk descriptor"),
    (0x40, b"\x7f\x10\xda\xbe", "a vdi image"),
    (0, b"conectix", "a vhd image"),
    (0, b"vhdxfile", "a vhdx image"),
    (0, b"\x1f\x8b\x08", "compressed with gzip"),
    (0, b"\xfd7zXZ\0", "compressed with xz"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4"),
    (0, b"BZh", "compressed with bzip2"),
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar", "a tar archive"),
];

const MARKUP: [&[u8]; 6] = [b"<!doctype", b"<html", b"<head", b"<body", b"<!--", b"<?xml"];

/// What a file that begins with `head` is, if it is known not to be a raw image.
pub fn other_format(head: &[u8]) -> Option<&'static str> {
    let has = |offset: usize, signature: &[u8]| {
        head.get(offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    if head.is_empty() {
        return Some("empty");
    }
    if let Some((.., format)) = SIGNATURES.iter().find(|(offset, magic, _)| has(*offset, magic)) {
        return Some(format);
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start();
    if MARKUP.iter().any(|tag| text.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag)))
    {
        return Some("an HTML or XML page");
    }
    // A hybrid ISO has a partition table, and does boot from a disk. GPT comes with an MBR too.
    let partitioned = has(510, b"\x55\xaa") && head[446..510].iter().any(|&byte| byte != 0);
    (has(0x8001, b"CD001") && !partitioned).then_some("an ISO without a partition table")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_iso_passes_only_with_a_partition_table() {
        let mut head = vec![0; NEEDED];
        assert_eq!(other_format(&head), None);
        head[0x8001..0x8006].copy_from_slice(b"CD001");
        head[510..512].copy_from_slice(b"\x55\xaa");
        assert_eq!(other_format(&head), Some("an ISO without a partition table"));
        head[450] = 0xee;
        assert_eq!(other_format(&head), None);
    }
}
