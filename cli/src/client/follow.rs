//! A watch that outlives its connection.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use rackwright_mesh::status;
use rackwright_store::Key;
use tonic::{Code, Status};

use super::{Query, Server};
use crate::kinds::{Item, Kind, Notice, Notices};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

pub enum Update {
    Put(Item),
    /// With the object as it was last seen.
    Removed(Item),
    /// All that exists has been reported. Comes again after each interruption.
    Synced,
    /// The server was lost, for this reason. Changes meanwhile are reported once it is back.
    Interrupted(String),
}

/// After an interruption it reads the whole state again and reports the difference, which is right
/// even if the server has lost its store.
pub struct Follower {
    server: Server,
    kind: &'static Kind,
    query: Query,
    notices: Option<Notices>,
    known: HashMap<Key, Item>,
    /// Known before an interruption, and not seen since.
    unconfirmed: HashSet<Key>,
    ready: VecDeque<Update>,
}

impl Follower {
    /// Fails if the server cannot be reached now, since the address may well be wrong.
    pub async fn start(server: &Server, kind: &'static Kind, query: Query) -> Result<Self> {
        let notices =
            kind.verbs.watch(server, &query).await.map_err(|e| server.explain(kind.service, e))?;
        Ok(Self {
            server: server.clone(),
            kind,
            query,
            notices: Some(notices),
            known: HashMap::new(),
            unconfirmed: HashSet::new(),
            ready: VecDeque::new(),
        })
    }

    pub async fn next(&mut self) -> Result<Update> {
        loop {
            if let Some(update) = self.ready.pop_front() {
                return Ok(update);
            }
            let Some(notices) = &mut self.notices else {
                self.reconnect().await?;
                continue;
            };
            match notices.next().await.unwrap_or(Err(Status::unavailable("the watch ended"))) {
                Ok(notice) => self.take(notice),
                Err(failure) => {
                    self.notices = None;
                    self.unconfirmed = self.known.keys().cloned().collect();
                    return Ok(Update::Interrupted(status::describe(&failure)));
                }
            }
        }
    }

    async fn reconnect(&mut self) -> Result<()> {
        tokio::time::sleep(RECONNECT_PAUSE).await;
        match self.kind.verbs.watch(&self.server, &self.query).await {
            Ok(notices) => self.notices = Some(notices),
            Err(failure) if is_refusal(&failure) => {
                return Err(self.server.explain(self.kind.service, failure));
            }
            Err(_) => {}
        }
        Ok(())
    }

    fn take(&mut self, notice: Notice) {
        match notice {
            Notice::Put(item) => {
                let key = item.key();
                self.unconfirmed.remove(&key);
                match self.known.insert(key, item.clone()) {
                    Some(old) if item.repeats(&*old) => return,
                    Some(old) if old.metadata().uid != item.metadata().uid => {
                        self.ready.push_back(Update::Removed(old));
                    }
                    _ => {}
                }
                self.ready.push_back(Update::Put(item));
            }
            Notice::Removed(key) => self.ready.extend(self.known.remove(&key).map(Update::Removed)),
            Notice::Synced => {
                let gone = self.unconfirmed.drain().filter_map(|key| self.known.remove(&key));
                self.ready.extend(gone.map(Update::Removed).chain([Update::Synced]));
            }
        }
    }
}

fn is_refusal(failure: &Status) -> bool {
    [Code::PermissionDenied, Code::Unauthenticated, Code::Unimplemented].contains(&failure.code())
}
