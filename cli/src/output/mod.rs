//! Everything that reaches the user's terminal. Much of it was written by a BMC, so no control
//! character gets through.

mod document;
mod progress;
mod table;
mod template;
mod text;

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

pub use document::Syntax;
pub use progress::{Bars, Progress};
pub use table::{Sheet, Table};
pub use template::{Template, json_path};
pub use text::{age, count, one_line, size, time};

static READER_LEFT: AtomicBool = AtomicBool::new(false);

/// Writes lines to standard output. A reader that has left, as `head` does, interrupts no work.
pub fn print(lines: impl AsRef<str>) -> Result<()> {
    print_script((text::printable(lines.as_ref()) + "\n").as_bytes())
}

/// Like [`print`], for our own text, whose tabs must stay.
pub fn print_script(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            READER_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.context("cannot write to standard output"),
    }
}

pub fn reader_left() -> bool {
    READER_LEFT.load(Ordering::Relaxed)
}

/// Writes one line to standard error.
pub fn note(line: impl Display) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(io::stderr(), "{}", one_line(&line.to_string()));
}

pub fn report(error: &anyhow::Error) {
    if let Some(Failures(failures)) = error.downcast_ref() {
        return failures.iter().for_each(|failure| note(format_args!("error: {failure}")));
    }
    // Many errors quote their source as well as returning it.
    let mut line = String::from("error");
    for cause in error.chain().map(ToString::to_string) {
        if !line.ends_with(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    note(line);
}

/// Independent errors, reported one a line.
#[derive(Debug, Default)]
pub struct Failures(Vec<String>);

impl Failures {
    pub fn push(&mut self, failure: impl Display) {
        self.0.push(failure.to_string());
    }

    pub fn absorb(&mut self, error: anyhow::Error) {
        match error.downcast() {
            Ok(Self(more)) => self.0.extend(more),
            Err(error) => self.push(format_args!("{error:#}")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_result(self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.into()) }
    }
}

impl<T: Display> FromIterator<T> for Failures {
    fn from_iter<I: IntoIterator<Item = T>>(failures: I) -> Self {
        Self(failures.into_iter().map(|failure| failure.to_string()).collect())
    }
}

impl Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("; "))
    }
}

impl std::error::Error for Failures {}
