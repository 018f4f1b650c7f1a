//! A range is never dropped or empty, and prints as one that means the same.
#![no_main]

#[path = "../../libs/rules/src/sriov/pf_name.rs"]
mod pf_name;

use pf_name::PfName;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(item @ PfName { name, range }) = PfName::parse(text) else { return };
    assert_eq!(range.is_some(), text.contains('#'));
    let Some(range) = range else { return assert_eq!(name, text) };
    assert!(range.contains(range.first) && range.overlaps(range));
    assert_eq!(PfName::parse(&format!("{name}#{range}")), Ok(item));
});
