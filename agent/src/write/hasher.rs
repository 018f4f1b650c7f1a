//! Computes a SHA-256 on a thread of its own.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use ring::digest::{self, Digest, SHA256};

const QUEUED_PIECES: usize = 4;

/// Dropping it ends the thread.
pub struct Hasher {
    pieces: SyncSender<Vec<u8>>,
    spares: Receiver<Vec<u8>>,
    thread: JoinHandle<Digest>,
}

impl Hasher {
    pub fn start() -> Result<Self> {
        let (pieces, queue) = sync_channel::<Vec<u8>>(QUEUED_PIECES);
        let (used, spares) = sync_channel(QUEUED_PIECES);
        let thread = thread::Builder::new().name("hash".into()).spawn(move || {
            let mut hash = digest::Context::new(&SHA256);
            for mut piece in queue {
                hash.update(&piece);
                piece.clear();
                // Fails if there are spares enough.
                let _ = used.try_send(piece);
            }
            hash.finish()
        });
        Ok(Self { pieces, spares, thread: thread.context("cannot start hashing")? })
    }

    /// A used one if possible, because fresh memory costs a page fault every 4 KiB.
    pub fn empty_buffer(&self) -> Vec<u8> {
        self.spares.try_recv().unwrap_or_default()
    }

    /// Blocks while the queue is full.
    pub fn add(&self, piece: Vec<u8>) {
        // Fails only if the thread has crashed, which `finish` reports.
        let _ = self.pieces.send(piece);
    }

    pub fn finish(self) -> Result<Digest> {
        drop(self.pieces);
        self.thread.join().ok().context("hashing crashed")
    }
}
