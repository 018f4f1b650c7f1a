//! Wording that the kinds share.

/// The progress of an object whose status is about an earlier spec.
pub const UNSEEN: &str = "its latest change has not been looked at yet";

/// As many nodes as a cell names.
const MOST_NAMES: usize = 5;

/// `TIMING_AFTER_REBOOT` less its prefix, as "after reboot". Empty for "unspecified".
pub fn plain_word(constant: &str, prefix: &str) -> String {
    let word = constant.trim_start_matches(prefix).trim_start_matches("UNSPECIFIED");
    word.to_lowercase().replace('_', " ")
}

pub fn word_for<E: PartialEq>(words: &[(E, &'static str)], value: E) -> &'static str {
    words.iter().find(|(known, _)| *known == value).map_or("", |(_, word)| word)
}

/// Such as "draining: waiting for 3 evicted pods to go".
pub fn with_detail(state: &str, detail: &str) -> String {
    if detail.is_empty() { state.into() } else { format!("{state}: {detail}") }
}

/// Such as "2 (n1,n2)".
pub fn some_of<'a>(total: usize, names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().take(MOST_NAMES).map(String::as_str).collect();
    let more = if total > names.len() { ",..." } else { "" };
    if names.is_empty() {
        total.to_string()
    } else {
        format!("{total} ({}{more})", names.join(","))
    }
}
