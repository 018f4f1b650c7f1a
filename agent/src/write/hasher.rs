//! Computes a BLAKE3 hash on a thread of its own.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use blake3::Hash;
use bytes::Bytes;

const QUEUED_PIECES: usize = 4;

/// Dropping it ends the thread.
pub struct Hasher {
    pieces: SyncSender<Bytes>,
    thread: JoinHandle<Hash>,
}

impl Hasher {
    pub fn start() -> Result<Self> {
        let (pieces, queue) = sync_channel::<Bytes>(QUEUED_PIECES);
        let thread = thread::Builder::new().name("hash".into()).spawn(move || {
            let mut hasher = blake3::Hasher::new();
            for piece in queue {
                hasher.update(&piece);
            }
            hasher.finalize()
        });
        Ok(Self { pieces, thread: thread.context("cannot start hashing")? })
    }

    /// Blocks while the queue is full.
    pub fn add(&self, piece: impl Into<Bytes>) {
        // Fails only if the thread has crashed, which `finish` reports.
        let _ = self.pieces.send(piece.into());
    }

    pub fn finish(self) -> Result<Hash> {
        drop(self.pieces);
        self.thread.join().ok().context("hashing crashed")
    }
}
