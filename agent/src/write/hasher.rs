//! Computes a SHA-256 on a thread of its own.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use bytes::Bytes;
use ring::digest::{self, Digest, SHA256};

const QUEUED_PIECES: usize = 4;

/// Dropping it ends the thread.
pub struct Hasher {
    pieces: SyncSender<Bytes>,
    thread: JoinHandle<Digest>,
}

impl Hasher {
    pub fn start() -> Result<Self> {
        let (pieces, queue) = sync_channel::<Bytes>(QUEUED_PIECES);
        let thread = thread::Builder::new().name("hash".into()).spawn(move || {
            let mut hash = digest::Context::new(&SHA256);
            queue.iter().for_each(|piece| hash.update(&piece));
            hash.finish()
        });
        Ok(Self { pieces, thread: thread.context("cannot start hashing")? })
    }

    /// Blocks while the queue is full.
    pub fn add(&self, piece: impl Into<Bytes>) {
        // Fails only if the thread has crashed, which `finish` reports.
        let _ = self.pieces.send(piece.into());
    }

    pub fn finish(self) -> Result<Digest> {
        drop(self.pieces);
        self.thread.join().ok().context("hashing crashed")
    }
}
