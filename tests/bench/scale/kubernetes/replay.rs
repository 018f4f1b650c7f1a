//! Sends the writes that succeeded to another API server. A write waits only for the one before it
//! on its object, and for the creation of the objects whose UIDs it names.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::CONTENT_LENGTH;
use serde_json::Value;
use tokio::sync::{Semaphore, SetOnce};

use super::relay::{Identity, Write};
use super::{Author, Clients};

struct Replay<'a> {
    clients: &'a Clients,
    slots: Semaphore,
    /// By the UID that each object had at first.
    uids: HashMap<&'a str, SetOnce<String>>,
}

pub async fn time(clients: &Clients, writes: &[Write], at_once: usize) -> Duration {
    let mut accepted =
        Vec::from_iter(writes.iter().filter_map(|it| Some((it.result.as_ref()?, it))));
    accepted.sort_by_key(|(result, _)| result.resource_version.parse::<u64>().unwrap());
    let mut histories = HashMap::<&str, Vec<_>>::new();
    for (result, write) in accepted {
        let body: Value = serde_json::from_slice(write.request.body()).unwrap();
        histories.entry(&result.uid).or_default().push((write, body));
    }
    let uids = histories.keys().map(|uid| (*uid, SetOnce::new())).collect();
    let replay = Replay { clients, slots: Semaphore::new(at_once), uids };

    let started = Instant::now();
    let objects = histories.into_iter().map(|(uid, history)| replay.object(uid, history));
    FuturesUnordered::from_iter(objects).count().await;
    started.elapsed()
}

impl Replay<'_> {
    async fn object(&self, old_uid: &str, history: Vec<(&Write, Value)>) {
        let mut version = String::new();
        for (write, mut body) in history {
            if let Some(required) = body.pointer_mut("/metadata/resourceVersion") {
                *required = version.into();
            }
            for uid in uids_in(&mut body) {
                *uid = self.uids[uid.as_str()].wait().await.clone();
            }
            let Identity { uid, resource_version } = self.send(write, &body).await;
            // Only the first write sets it.
            let _ = self.uids[old_uid].set(uid);
            version = resource_version;
        }
    }

    async fn send(&self, write: &Write, body: &Value) -> Identity {
        let mut request = write.request.clone().map(|_| body.to_string().into_bytes());
        request.headers_mut().remove(CONTENT_LENGTH);
        let client = match write.author {
            Author::User => &self.clients.user,
            Author::Gateway => &self.clients.gateway,
        };
        let _slot = self.slots.acquire().await;
        Identity::of(client.request_text(request).await.unwrap().as_bytes())
    }
}

fn uids_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(uids_in).collect(),
        Value::Object(fields) => {
            let found = fields.iter_mut().flat_map(|(name, value)| match value {
                Value::String(text) => Vec::from_iter((name == "uid").then_some(text)),
                other => uids_in(other),
            });
            found.collect()
        }
        _ => Vec::new(),
    }
}
