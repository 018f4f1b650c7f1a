//! What a working task shares with the check-in loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rackwright_proto::agent::v1::Progress;
use rackwright_proto::hardware::v1::Erasure;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::logbook::Logbook;

pub const STOPPED: &str = "the task was stopped before it ended";

pub struct Job {
    /// Runs the downloads, while the task itself blocks on disks.
    pub runtime: Handle,
    pub stop: CancellationToken,
    pub log: Arc<Logbook>,
    progress: Mutex<Progress>,
    erasures: Mutex<Vec<Erasure>>,
    disks_touched: AtomicBool,
}

impl Job {
    pub fn new() -> Self {
        Self {
            runtime: Handle::current(),
            stop: CancellationToken::new(),
            progress: Mutex::new(Progress { message: "starting".into(), percent: 0 }),
            log: Arc::default(),
            erasures: Mutex::default(),
            disks_touched: AtomicBool::new(false),
        }
    }

    pub fn logging_to(log: Arc<Logbook>) -> Self {
        Self { log, ..Self::new() }
    }

    pub fn ensure_wanted(&self) -> Result<()> {
        ensure!(!self.stop.is_cancelled(), STOPPED);
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    pub fn announce(&self, message: &str) {
        let mut progress = self.progress.lock();
        if progress.message != message {
            self.log.info(message);
            message.clone_into(&mut progress.message);
        }
    }

    pub fn set_percent(&self, percent: u32) {
        self.progress.lock().percent = percent.min(100);
    }

    pub fn record(&self, erasure: Erasure) {
        self.erasures.lock().push(erasure);
    }

    /// By name, whichever disk was done first.
    pub fn erasures(&self) -> Vec<Erasure> {
        let mut erasures = self.erasures.lock().clone();
        erasures.sort_by_key(|erasure| erasure.disk.as_ref().map(|disk| disk.name.clone()));
        erasures
    }

    pub fn note_disk_write(&self) {
        self.disks_touched.store(true, Ordering::Relaxed);
    }

    pub fn disks_touched(&self) -> bool {
        self.disks_touched.load(Ordering::Relaxed)
    }
}
