//! Publishes events apart from the reconciles, which therefore never wait for one.
//!
//! An event's name follows from its content. The API server refuses a second one of that name,
//! which is what keeps a new gateway from repeating its predecessor.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_store::Backoff;
use ring::digest::{SHA256, digest};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, Object};
use crate::error::Error;
use crate::metrics;
use crate::patch::{FIELD_MANAGER, post_params};

const MOST_WAITING: usize = 4096;
/// A new host has six events. With fewer at once, they trail far behind a fleet's statuses.
const MOST_AT_ONCE: usize = 16;
const DEADLINE: Duration = Duration::from_secs(30);
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };

pub struct Outbox(mpsc::Sender<Box<Event>>);

impl Outbox {
    /// The outbox, and the work of emptying it.
    pub fn new(cluster: Cluster) -> (Self, impl Future<Output = Infallible>) {
        let (sender, mut waiting) = mpsc::channel(MOST_WAITING);
        let work = async move {
            stream::poll_fn(|context| waiting.poll_recv(context))
                .for_each_concurrent(MOST_AT_ONCE, |event| publish(&cluster, event))
                .await;
            std::future::pending().await
        };
        (Self(sender), work)
    }

    /// Returns false if there is no room now.
    pub fn offer(&self, event: Event) -> bool {
        self.0.try_send(Box::new(event)).is_ok()
    }
}

/// A Normal event. An object gets only one for each reason and `occasion`.
pub fn about<K: Object>(
    object: &ObjectMeta,
    reason: &str,
    message: &str,
    occasion: &str,
    at: SystemTime,
) -> Event {
    let identity = [object.uid.as_deref().unwrap_or_default(), occasion].join("\n");
    let suffix = hex::encode(&digest(&SHA256, identity.as_bytes()).as_ref()[..10]);
    let time = Timestamp::try_from(at).ok().map(Time);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{reason}-{suffix}")),
            namespace: object.namespace.clone().or_else(|| Some(DEFAULT_NAMESPACE.into())),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            uid: object.uid.clone(),
            ..ObjectReference::default()
        },
        reason: Some(reason.into()),
        message: Some(message.into()),
        type_: Some("Normal".into()),
        count: Some(1),
        first_timestamp: time.clone(),
        last_timestamp: time,
        source: Some(EventSource { component: Some(FIELD_MANAGER.into()), host: None }),
        reporting_component: Some(FIELD_MANAGER.into()),
        ..Event::default()
    }
}

async fn publish(cluster: &Cluster, event: Box<Event>) {
    let key = event.key();
    let events = cluster.within::<Event>(&key.namespace);
    for failures in 1.. {
        metrics::count_write::<Event>("create");
        let reply = timeout(DEADLINE, events.create(&post_params(), &event)).await;
        match reply.map(|reply| reply.map_err(Error::from)) {
            Ok(Ok(_) | Err(Error::Stale)) => return,
            Ok(Err(Error::Refused(cause))) => {
                return tracing::warn!(event = %key, cause, "an event was refused");
            }
            Ok(Err(Error::Failed(_))) | Err(_) => {
                sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
            }
        }
    }
}
