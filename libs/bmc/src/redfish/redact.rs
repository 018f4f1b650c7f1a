//! Removes secrets from text that a BMC wrote. BMCs quote requests back in their errors.

const HIDDEN: &str = "[hidden]";

/// Shorter secrets are hidden only as whole words, or no sentence would survive.
const MIN_EMBEDDED_SECRET: usize = 4;

/// Shorter parts of a URL, such as `boot.iso`, are not what makes it unguessable.
const MIN_URL_PART: usize = 9;

/// A segment this long, in a path that is not the BMC's own, may be an image's token.
const MIN_TOKEN: usize = 16;

/// `text` without any of `secrets`, without the long parts of those that are URLs, and without
/// any URL or unguessable path at all.
pub fn redact(text: &str, secrets: &[&str]) -> String {
    let urls = secrets.iter().filter_map(|secret| secret.split_once("://"));
    let parts = urls.flat_map(|(_, rest)| rest.split(['/', '?', '&', '=', '@', '.']));
    let whole = secrets.iter().copied().filter(|secret| secret.len() >= MIN_EMBEDDED_SECRET);
    let text = whole
        .chain(parts.filter(|part| part.len() >= MIN_URL_PART))
        .fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
    let words = text.split_whitespace().map(|word| {
        let bare = word.trim_matches(|c: char| c.is_ascii_punctuation());
        let is_url = word.contains("://") || word.to_ascii_lowercase().contains("%3a%2f%2f");
        let is_secret = secrets.iter().any(|s| !s.is_empty() && (*s == word || *s == bare));
        if is_url || is_secret || is_unguessable_path(bare) { HIDDEN } else { word }
    });
    words.collect::<Vec<_>>().join(" ")
}

fn is_unguessable_path(word: &str) -> bool {
    word.contains('/')
        && !word.starts_with("redfish/")
        && !word.starts_with("Attributes/")
        && word.split('/').any(|segment| segment.len() >= MIN_TOKEN)
}
