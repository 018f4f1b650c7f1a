//! The forms that Kubernetes allows names and labels.

const LONGEST_LABEL: usize = 63;

pub(crate) fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_value(name),
        None => is_label_value(key),
    }
}

pub(crate) fn is_label_value(text: &str) -> bool {
    let is_word = |character: char| character.is_ascii_alphanumeric();
    text.len() <= LONGEST_LABEL
        && text.starts_with(is_word)
        && text.ends_with(is_word)
        && text.chars().all(|character| is_word(character) || "-_.".contains(character))
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    is_label_value(text) && !text.contains(|it: char| it.is_ascii_uppercase() || "_.".contains(it))
}

pub(crate) fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}
