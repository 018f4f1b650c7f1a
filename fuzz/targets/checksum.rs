//! A checksum comes from a line that names the file, or from a list that holds nothing else.
#![no_main]

#[path = "../../services/image/src/os_image/checksum/mod.rs"]
mod checksum;

use checksum::Checksum;

const NAME: &str = "os.raw";

libfuzzer_sys::fuzz_target!(|list: &[u8]| {
    let found = Checksum::from_list(list, NAME, None);
    let (text, ..) = encoding_rs::UTF_8.decode(list);
    let resaved = format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(Checksum::from_list(resaved.as_bytes(), NAME, None), found);

    let Ok(found) = found else { return };
    assert_eq!(Checksum::from_list(list, NAME, Some(found.algorithm)).as_ref(), Ok(&found));
    let is_nameless = Checksum::from_list(list, "never\nlisted", None).is_ok();
    let lists_it = |line: &str| line.contains(NAME) && line.to_lowercase().contains(&found.hex);
    assert!(is_nameless || text.split(['\r', '\n']).any(lists_it));
});
