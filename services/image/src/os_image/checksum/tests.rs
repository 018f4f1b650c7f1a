use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::Algorithm::{Md5, Sha256, Sha512};
use super::*;

fn find(list: &str, declared: Option<Algorithm>) -> Result<String, ListError> {
    Checksum::from_list(list.as_bytes(), "os (1).raw", declared).map(|checksum| checksum.hex)
}

#[test]
fn every_form_of_list_gives_the_same_checksum() {
    let (ours, other, md5) = ("ab".repeat(32), "cd".repeat(32), "ef".repeat(16));
    for list in [
        format!("{ours}\n"),
        format!("{ours}  -\n"),
        format!("\u{feff}# made today\r\n\r\n{}\r\n", ours.to_uppercase()),
        format!("{other}  old-os (1).raw\n{ours}  os (1).raw\n{other}  os (1).raw.xz\n"),
        format!("{ours} *os (1).raw\n#{other} *os (1).raw\n"),
        format!("{other}  arm/os (1).raw\n{ours}  ./os (1).raw\n"),
        format!("{other}  old.raw\r{ours}  build/os (1).raw\r"),
        format!("{other}  arm/os (1).raw\n\u{feff}{ours}  os (1).raw\n"),
        format!("{ours}\t/build/os (1).raw"),
        format!("Hash: SHA256\n\nMD5 (os (1).raw) = {md5}\nSHA256 (os (1).raw) = {ours}\n"),
        format!("SHA3-256 (os (1).raw) = {other}\nSHA2-256(os (1).raw)= {ours}\n"),
    ] {
        assert_eq!(find(&list, None).as_ref(), Ok(&ours), "{list}");
    }
}

#[test]
fn a_list_that_leaves_doubt_is_refused() {
    let (one, other) = ("ab".repeat(32), "cd".repeat(32));
    assert!(matches!(find(&format!("{one}  b.raw"), None), Err(ListError::Unlisted(_))));
    assert!(matches!(find(&format!("{one}\n{other}"), None), Err(ListError::Unlisted(_))));
    let twice = format!("{one}  a/os (1).raw\n{other}  b/os (1).raw");
    assert!(matches!(find(&twice, None), Err(ListError::Ambiguous(_))));
    let mixed = format!("{}  a/os (1).raw\n{other}  b/os (1).raw", "ef".repeat(16));
    assert!(matches!(find(&mixed, None), Err(ListError::Ambiguous(_))));
    assert!(matches!(find(&one, Some(Md5)), Err(ListError::OtherAlgorithm { .. })));
}

const NAME: &str = "os.raw";
/// Only the first three may be the file that is asked for.
const PATHS: [&str; 9] = [
    NAME,
    "arm/os.raw",
    "x86/os.raw",
    "os.raw.xz",
    "old-os.raw",
    "my os.raw",
    "OS.raw",
    "os.raw/a",
    "(os.raw)",
];

/// Every file has its own.
fn checksum(file: usize, algorithm: Algorithm) -> Checksum {
    let hex = format!("a{file}").repeat(16 << algorithm as usize);
    Checksum { algorithm, hex }
}

/// A file, an algorithm, and the line in which some tool lists them.
fn entries() -> impl Strategy<Value = (usize, Algorithm, String)> {
    let files = prop_oneof![0..3_usize, 0..PATHS.len()];
    (files, select(&[Md5, Sha256, Sha512]), 0..5).prop_map(|(file, algorithm, form)| {
        let (path, hex) = (PATHS[file], checksum(file, algorithm).hex);
        let label = algorithm.to_string().replace('-', "");
        let line = match form {
            0 => format!("{hex}  {path}"),
            1 => format!("{} *{path}", hex.to_uppercase()),
            2 => format!("{hex}\t./{path}"),
            3 => format!("{label} ({path}) = {hex}"),
            _ => format!("{label}({path})= {hex}"),
        };
        (file, algorithm, line)
    })
}

proptest! {
    #[test]
    fn a_list_never_gives_the_checksum_of_another_file(
        entries in vec(entries(), 0..6),
        declared in proptest::option::of(select(&[Md5, Sha256, Sha512])),
    ) {
        let lists = |file| entries.iter().any(|entry| entry.0 == file);
        let meant = match [0, 1, 2].map(lists) {
            [true, _, _] => Some(0),
            [false, true, false] => Some(1),
            [false, false, true] => Some(2),
            _ => None,
        };
        let own = entries.iter().filter(|entry| Some(entry.0) == meant).map(|entry| entry.1);
        let algorithm = own.filter(|it| declared.is_none_or(|declared| declared == *it)).max();
        let expected = meant.zip(algorithm).map(|(file, algorithm)| checksum(file, algorithm));

        let list: String = entries.iter().map(|(.., line)| format!("{line}\n")).collect();
        prop_assert_eq!(Checksum::from_list(list.as_bytes(), NAME, declared).ok(), expected);
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved(
        lines in prop_oneof![vec(entries().prop_map(|it| it.2), 0..5), vec("[0-9a-f]{64}", 1)],
        line_end in "[ \t]?(\n|\r\n|\r)(\n|# os[.]raw\n|\u{feff})?",
        as_utf16: bool,
    ) {
        let text = format!("\u{feff}{}", lines.join(&line_end));
        let saved: Vec<u8> = match as_utf16 {
            true => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            false => (text + &line_end).into(),
        };
        let plain = Checksum::from_list(lines.join("\n").as_bytes(), NAME, None);
        prop_assert_eq!(Checksum::from_list(&saved, NAME, None), plain);
    }
}
