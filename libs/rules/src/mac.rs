//! The spellings of hardware addresses.

/// A 6-byte MAC in lower case with colons, from pairs with colons or hyphens, groups of four with
/// dots, or twelve bare digits.
pub fn normal_mac(text: &str) -> Option<String> {
    let digits = hex_digits(text.trim()).filter(|digits| digits.len() == 12)?;
    let pairs: Vec<&str> = (0..12).step_by(2).map(|at| &digits[at..at + 2]).collect();
    Some(pairs.join(":"))
}

/// Whether six pairs with colons appear anywhere in `text`, which is all that Metal3's schemas ask.
pub fn contains_mac(text: &str) -> bool {
    text.as_bytes().windows(17).any(|window| {
        let fits = |(at, byte): (usize, &u8)| match at % 3 {
            2 => *byte == b':',
            _ => byte.is_ascii_hexdigit(),
        };
        window.iter().enumerate().all(fits)
    })
}

/// Whether `text` is an Ethernet (6 bytes), EUI-64 (8) or InfiniBand (20) address.
pub(crate) fn is_hardware_address(text: &str) -> bool {
    hex_digits(text).is_some_and(|digits| matches!(digits.len(), 12 | 16 | 40))
}

pub(crate) fn same_mac(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
        || hex_digits(one).is_some_and(|digits| Some(digits) == hex_digits(other))
}

fn hex_digits(text: &str) -> Option<String> {
    [(':', 2), ('-', 2), ('.', 4), (':', 12)].into_iter().find_map(|(separator, width)| {
        text.split(separator)
            .all(|group| group.len() == width && group.bytes().all(|b| b.is_ascii_hexdigit()))
            .then(|| text.replace(separator, "").to_ascii_lowercase())
    })
}
