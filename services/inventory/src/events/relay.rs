//! From the replica that gets an event to those that have the BMC's hosts, through the store.

use std::collections::HashMap;

use rackwright_store::{Edit, Error, Event};

use super::feed::Feed;
use super::prompts::Events;
use super::source::Source;

impl Events {
    pub(super) async fn relay(&self, source: &Source) {
        let count = |feed: Option<&Feed>| {
            Ok::<_, Error>(feed.map_or(Edit::Keep, |feed| {
                Edit::Put(Feed { relayed: Some(feed.relayed.unwrap_or(0) + 1), ..feed.clone() })
            }))
        };
        if let Err(error) = self.feeds.update(&Feed::key_of(source), count).await {
            tracing::warn!(%error, "an event is lost, and its hosts wait for their next poll");
        }
    }

    pub(super) async fn follow_relayed(self) {
        loop {
            let (feeds, mut changes) = self.feeds.snapshot();
            let mut seen: HashMap<_, _> =
                feeds.into_iter().map(|feed| (feed.key.clone(), feed.record.relayed)).collect();
            while let Ok(change) = changes.next().await {
                match change {
                    Event::Put(feed) => {
                        let relayed = feed.record.relayed;
                        if seen.insert(feed.key.clone(), relayed).flatten() < relayed {
                            self.note_relayed(&feed.record.source());
                        }
                    }
                    Event::Removed(key, _) => {
                        seen.remove(&key);
                        self.forget(&Source(key.name));
                    }
                }
            }
        }
    }
}
