//! The lines of one agent's log that inventory has yet to get.
//!
//! This is no `tracing` layer, because many simulated agents share one subscriber.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tracing::{info, warn};

/// The oldest lines go if inventory is away for long. All of them fit in one check-in.
const MOST_LINES: usize = 500;
const LONGEST_LINE: usize = 1000;

#[derive(Default)]
pub struct Logbook {
    token: String,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    lines: VecDeque<String>,
    /// How many lines have ever been added.
    count: u64,
}

/// The end of some lines that were sent.
#[derive(Clone, Copy)]
pub struct Bookmark(u64);

impl Logbook {
    pub fn hiding(token: &str) -> Self {
        Self { token: token.into(), ..Self::default() }
    }

    pub fn info(&self, line: &str) {
        let line = self.censor(line);
        info!("{line}");
        self.keep(&format!("INFO {line}"));
    }

    pub fn warn(&self, line: &str) {
        let line = self.censor(line);
        warn!("{line}");
        self.keep(&format!("WARN {line}"));
    }

    /// Adds a line that has been logged already.
    pub fn keep(&self, line: &str) {
        let line = self.censor(line).chars().take(LONGEST_LINE).collect();
        let mut pages = self.pages.lock();
        if pages.lines.len() == MOST_LINES {
            pages.lines.pop_front();
        }
        pages.lines.push_back(line);
        pages.count += 1;
    }

    /// Takes out URLs, the token, and what could upset a terminal.
    pub fn censor(&self, text: &str) -> String {
        let is_secret = |word: &str| {
            word.contains("://") || (!self.token.is_empty() && word.contains(&self.token))
        };
        let words = text.split(|c: char| c == ' ' || c.is_control());
        words
            .map(|word| if is_secret(word) { "(hidden)" } else { word })
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn unsent(&self) -> (Vec<String>, Bookmark) {
        let pages = self.pages.lock();
        (pages.lines.iter().cloned().collect(), Bookmark(pages.count))
    }

    pub fn note_delivered(&self, Bookmark(delivered): Bookmark) {
        let mut pages = self.pages.lock();
        let newer = (pages.count - delivered) as usize;
        let older = pages.lines.len().saturating_sub(newer);
        pages.lines.drain(..older);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_stay_until_they_are_delivered_or_crowded_out() {
        let log = Logbook::default();
        log.info("first");
        let (lines, bookmark) = log.unsent();
        assert_eq!(lines, ["INFO first"]);
        log.warn("second");
        assert_eq!(log.unsent().0, ["INFO first", "WARN second"]);
        log.note_delivered(bookmark);
        let (lines, bookmark) = log.unsent();
        assert_eq!(lines, ["WARN second"]);

        (0..=MOST_LINES).for_each(|number| log.keep(&number.to_string()));
        log.note_delivered(bookmark);
        let lines = log.unsent().0;
        assert_eq!((lines.len(), &*lines[0]), (MOST_LINES, "1"));
    }

    #[test]
    fn lines_are_short_and_hold_no_secret() {
        let log = Logbook::hiding("s3cret");
        log.keep("GET <http://192.0.2.1/unguessable> with token=s3cret\x1bfailed");
        log.keep(&"é".repeat(5000));
        let lines = log.unsent().0;
        assert_eq!(lines[0], "GET (hidden) with (hidden) failed");
        assert_eq!(lines[1].chars().count(), LONGEST_LINE);
    }
}
