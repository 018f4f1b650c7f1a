//! The Range header (RFC 9110, section 14).

use std::ops::Range;

use http_range_header::{EndPosition, RangeUnsatisfiableError, StartPosition, parse_range_header};

#[derive(Debug, PartialEq)]
pub enum Wanted {
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

impl Wanted {
    /// A header that is malformed or names several ranges is ignored, as the standard allows.
    pub fn of(header: Option<&str>, size: u64) -> Self {
        let ranges = match header.map(parse_range_header) {
            Some(Ok(parsed)) => parsed.ranges,
            Some(Err(RangeUnsatisfiableError::ZeroSuffix)) => return Self::Unsatisfiable,
            _ => return Self::Whole,
        };
        let [range] = ranges[..] else { return Self::Whole };
        // The parser's own validation refuses a suffix that is longer than the file.
        let start = match range.start {
            StartPosition::Index(first) => first,
            StartPosition::FromLast(length) => size.saturating_sub(length),
        };
        let end = match range.end {
            EndPosition::Index(last) => size.min(last.saturating_add(1)),
            EndPosition::LastByte => size,
        };
        if start < end { Self::Part(start..end) } else { Self::Unsatisfiable }
    }
}
