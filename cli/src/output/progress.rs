//! Progress bars on standard error. They show only on a terminal.

use std::fmt;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::one_line;

/// Fits the smallest usual terminal.
const MOST_BARS: usize = 16;
const TOTAL: &str = "{spinner} {pos}/{len} {msg} [{wide_bar}] {elapsed}";
const MEASURED: &str = "  {prefix} [{bar:20}] {pos:>3}% {wide_msg}";
const UNMEASURED: &str = "  {prefix} {wide_msg}";

/// What one object is busy with or waiting for.
#[derive(Clone, Default, PartialEq)]
pub struct Progress {
    pub words: String,
    pub percent: Option<u32>,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)?;
        self.percent.map_or(Ok(()), |percent| write!(f, " ({percent}%)"))
    }
}

/// One bar for the whole, and one each for the first objects that are not done.
pub struct Bars {
    screen: MultiProgress,
    total: ProgressBar,
    rows: Vec<ProgressBar>,
}

impl Bars {
    pub fn new(total: usize, goal: &str) -> Self {
        let screen = MultiProgress::new();
        let total = ProgressBar::new(total as u64).with_message(one_line(goal));
        let total = screen.add(total);
        total.set_style(style(TOTAL));
        if !screen.is_hidden() {
            total.enable_steady_tick(Duration::from_millis(100));
        }
        Self { screen, total, rows: Vec::new() }
    }

    pub fn are_shown(&self) -> bool {
        !self.screen.is_hidden()
    }

    pub fn show(&mut self, done: usize, pending: impl Iterator<Item = (String, Progress)>) {
        if !self.are_shown() {
            return;
        }
        self.total.set_position(done as u64);
        let pending: Vec<_> = pending.take(MOST_BARS).collect();
        for spare in self.rows.split_off(pending.len().min(self.rows.len())) {
            self.screen.remove(&spare);
        }
        self.rows.resize_with(pending.len(), || self.screen.add(ProgressBar::new(100)));
        for (bar, (name, progress)) in self.rows.iter().zip(pending) {
            bar.set_style(style(if progress.percent.is_some() { MEASURED } else { UNMEASURED }));
            bar.set_position(progress.percent.unwrap_or(0).into());
            bar.set_prefix(one_line(&name));
            bar.set_message(one_line(&progress.words));
        }
    }

    /// Takes the bars off the screen while `print` runs.
    pub fn above<T>(&self, print: impl FnOnce() -> T) -> T {
        self.screen.suspend(print)
    }
}

impl Drop for Bars {
    fn drop(&mut self) {
        self.rows.iter().chain([&self.total]).for_each(ProgressBar::finish_and_clear);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}
