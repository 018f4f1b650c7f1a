//! Values in words.

use std::time::SystemTime;

use rackwright_proto::Timestamp;

/// Escapes control characters but the newline, in a way that JSON and YAML strings read back.
pub(super) fn printable(text: &str) -> String {
    escape(text, |character| character.is_control() && character != '\n')
}

/// Also escapes what could forge a line or reorder one.
pub fn one_line(text: &str) -> String {
    escape(text, |character| {
        character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    })
}

fn escape(text: &str, unwanted: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if unwanted(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Empty for zero, which means that the size is not known.
pub fn size(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { indicatif::HumanBytes(bytes).to_string() }
}

pub fn time(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

pub fn age(since: Option<Timestamp>) -> String {
    let now = Timestamp::from(SystemTime::now());
    since.map(|since| span(now.seconds.saturating_sub(since.seconds))).unwrap_or_default()
}

fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_nothing_that_a_terminal_obeys() {
        assert_eq!(
            one_line("Dell\u{1b}[2J\r\n\u{9b}1m\u{202e}é"),
            r"Dell\u001b[2J\u000d\u000a\u009b1m\u202eé"
        );
    }

    #[test]
    fn spans_take_the_unit_that_reads_best() {
        let spans = [-5, 119, 120, 10_799, 10_800, 172_800].map(span);
        assert_eq!(spans, ["0s", "119s", "2m", "179m", "3h", "2d"]);
    }
}
