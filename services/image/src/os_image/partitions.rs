//! Reads enough of a partition table to refuse an image before any host is restarted for it.
//! The agent, which knows the disk, has the last word.

const PROTECTIVE: u8 = 0xee;
const GPT_ENTRY: usize = 128;

/// Where the last partition ends, or `None` if an image that begins with `head` has none.
pub fn end(head: &[u8]) -> Option<u64> {
    let entries = mbr_entries(head);
    if entries.is_empty() || entries.iter().any(|entry| entry[4] == PROTECTIVE) {
        return [512, 4096].into_iter().find_map(|sector_size| gpt_end(head, sector_size));
    }
    // An MBR does not record its sector size, so this is the least that it can mean.
    entries.iter().map(|entry| (number(&entry[8..12]) + number(&entry[12..])) * 512).max()
}

fn mbr_entries(head: &[u8]) -> Vec<&[u8; 16]> {
    let Some([table @ .., 0x55, 0xaa]) = head.get(446..512) else { return Vec::new() };
    let entries = table.as_chunks::<16>().0;
    // The boot sector of a file system has the signature too, but code where the entries go.
    let plausible = entries.iter().all(|entry| matches!(entry[0], 0 | 0x80));
    entries.iter().filter(|entry| plausible && number(&entry[12..]) > 0).collect()
}

fn gpt_end(head: &[u8], sector_size: usize) -> Option<u64> {
    let header =
        head.get(sector_size..sector_size + 92).filter(|it| it.starts_with(b"EFI PART"))?;
    let offset = |sector: u64| sector.saturating_mul(sector_size as u64);
    let (start, count) = (offset(number(&header[72..80])), number(&header[80..84]) as usize);
    let entries = head.get(start as usize..).unwrap_or_default().as_chunks::<GPT_ENTRY>().0;
    let used = entries.iter().take(count).filter(|entry| entry[..16] != [0; 16]);
    let end = used.map(|entry| offset(number(&entry[40..48]).saturating_add(1))).max();
    // Some images keep their entries further in, to make room for a boot loader.
    end.or((entries.len() < count).then_some(start))
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os_image::sniff::NEEDED;

    #[test]
    fn a_gpt_ends_with_its_last_partition() {
        for sector in [512, 4096] {
            let mut head = vec![0; NEEDED];
            (head[450], head[458], head[510], head[511]) = (PROTECTIVE, 0xff, 0x55, 0xaa);
            assert_eq!(end(&head), None);
            head[sector..][..8].copy_from_slice(b"EFI PART");
            (head[sector + 72], head[sector + 80]) = (2, 128);
            assert_eq!(end(&head), None);
            let entry = 2 * sector + 5 * GPT_ENTRY;
            (head[entry], head[entry + 41]) = (1, 1);
            assert_eq!(end(&head), Some(257 * sector as u64));
            head[sector + 72] = 200;
            assert_eq!(end(&head), Some(200 * sector as u64));
            head[sector + 72..][..12].fill(0xff);
            assert_eq!(end(&head), Some(u64::MAX));
        }
    }

    #[test]
    fn a_boot_signature_alone_is_no_table() {
        for filler in [0, 7] {
            assert_eq!(end(&[&[filler; 510][..], &[0x55, 0xaa]].concat()), None);
        }
    }
}
