//! Reads `multipart/form-data`.

use std::str;

pub(super) struct Part<'a> {
    pub name: &'a str,
    /// Empty if it has none.
    pub file_name: &'a str,
    pub content: &'a [u8],
}

/// None unless `body` is a whole form.
pub(super) fn parts<'a>(content_type: &str, body: &'a [u8]) -> Option<Vec<Part<'a>>> {
    let boundary = parameter(content_type.strip_prefix("multipart/form-data")?, "boundary")?;
    let delimiter = format!("\r\n--{boundary}");
    let (_preamble, mut rest) = split(body, delimiter.trim_start())?;
    let mut parts = Vec::new();
    while !rest.starts_with(b"--") {
        let (head, below) = split(rest, "\r\n\r\n")?;
        let disposition = str::from_utf8(head).ok()?.lines().find_map(|line| {
            let (name, value) = line.split_once(':')?;
            name.eq_ignore_ascii_case("content-disposition").then_some(value)
        })?;
        let content;
        (content, rest) = split(below, &delimiter)?;
        let file_name = parameter(disposition, "filename").unwrap_or_default();
        parts.push(Part { name: parameter(disposition, "name")?, file_name, content });
    }
    Some(parts)
}

fn parameter<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = header.split(';').filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(own, _)| *own == name).map(|(_, value)| value.trim_matches('"'))
}

fn split<'a>(bytes: &'a [u8], at: &str) -> Option<(&'a [u8], &'a [u8])> {
    let start = bytes.windows(at.len()).position(|window| window == at.as_bytes())?;
    Some((&bytes[..start], &bytes[start + at.len()..]))
}
