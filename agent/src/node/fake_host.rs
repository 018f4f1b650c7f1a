//! A host in a temporary directory, whose programs are a function.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::host::Host;
use super::programs::{Call, Output, Programs};
pub use super::tests::kernel::{fails, prints};

pub struct FakeHost {
    pub host: Host,
    programs: Arc<Script>,
    _root: TempDir,
}

type Answer = dyn Fn(&[&str]) -> Option<Output> + Send + Sync;

struct Script {
    answer: Box<Answer>,
    calls: Mutex<Vec<String>>,
}

impl FakeHost {
    /// `answer` gets each call's words, and gives `None` for a program that is not installed.
    pub fn new(answer: impl Fn(&[&str]) -> Option<Output> + Send + Sync + 'static) -> Self {
        // In memory, since the agent syncs each file that it writes.
        let root = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new());
        let root = root.expect("a temporary directory");
        let programs = Arc::new(Script { answer: Box::new(answer), calls: Mutex::default() });
        Self { host: Host::new(root.path(), programs.clone()), programs, _root: root }
    }

    /// The calls since this was last asked, each with its words joined by spaces.
    pub fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.programs.calls.lock())
    }
}

impl Programs for Script {
    fn run(&self, call: &Call) -> Result<Option<Output>> {
        self.calls.lock().push(call.to_string());
        Ok((self.answer)(&call.words.iter().map(String::as_str).collect::<Vec<_>>()))
    }
}
