//! What the network does to requests and watches, for both peers.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use rackwright_faults::{Fault, Point, Reply, Trial};
use tokio::time::Instant;

/// Until a watch that has fallen silent is known to be broken.
const SILENCE: Duration = Duration::from_secs(30);

pub enum Fate<T> {
    Prompt(Reply<T>),
    /// Both peers read consistently, so an answer is stale only by being slow.
    Late(T),
}

impl<T> Fate<T> {
    pub fn sure(answer: T) -> Self {
        Self::Prompt(Reply::Came(answer))
    }

    pub fn of_read(trial: &Trial, step: &str, answer: T) -> Self {
        match trial.at(Point::Read, step) {
            None => Self::sure(answer),
            Some(Fault::StaleRead) => Self::Late(answer),
            Some(Fault::LostReply) => Self::Prompt(Reply::Lost),
            Some(_) => Self::Prompt(Reply::Crash),
        }
    }
}

/// A stream never skips: one that drops an event delivers nothing more, and in the end breaks.
#[derive(Default)]
pub struct Watches(Vec<Watch>);

struct Watch {
    kind: String,
    sender: UnboundedSender<Vec<u8>>,
    silent_since: Option<Instant>,
}

impl Watches {
    pub fn open(&mut self, kind: &str, backlog: Vec<u8>) -> Body {
        let (sender, receiver) = unbounded();
        sender.unbounded_send(backlog).unwrap();
        self.0.push(Watch { kind: kind.into(), sender, silent_since: None });
        Body::from_stream(receiver.map(Ok::<_, Infallible>))
    }

    pub fn tell(&mut self, trial: &Trial, kind: &str, event: &[u8]) {
        self.0.retain(|watch| !watch.sender.is_closed());
        for watch in self.0.iter_mut().filter(|it| it.kind == kind && it.silent_since.is_none()) {
            match trial.at(Point::Event, kind) {
                Some(_) => watch.silent_since = Some(Instant::now()),
                None => watch.sender.unbounded_send(event.into()).unwrap(),
            }
        }
    }

    pub fn break_silent(&mut self, last_words: &[u8]) {
        let is_due = |it: &mut Watch| it.silent_since.is_some_and(|at| at.elapsed() >= SILENCE);
        for watch in self.0.extract_if(.., is_due) {
            let _ = watch.sender.unbounded_send(last_words.into());
        }
    }
}
