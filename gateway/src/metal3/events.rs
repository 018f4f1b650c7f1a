//! The events of a host, in the form that Metal3's users filter on.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::keys::REBOOT_ANNOTATION;
use rackwright_manifests::metal3::{BareMetalHost, admit_host};
use rackwright_proto::inventory::v1 as api;

use crate::events::{self, Outbox};

/// How long an API server keeps an event by default. An older one may have been published and have
/// expired, and its name would no longer keep it from being published again.
const LIFETIME: Duration = Duration::from_secs(60 * 60);

/// Metal3 gives its two warnings another source than all other events.
const AUTH_SOURCE: &str = "baremetalhost-controller";

/// What keeps the gateway from passing something on. Inventory cannot report these itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Refused,
    SecretRefused,
    Unreadable,
    DeletionHeld,
    ImageAuthFormat,
    ImageAuthParse,
}

/// Offers each event of one host once.
#[derive(Default)]
pub struct Announcer {
    /// The names of those among the current events that have been handed over.
    announced: HashSet<String>,
    reported: HashSet<String>,
}

impl Announcer {
    /// Returns false if the outbox had no room for some.
    pub fn announce(
        &mut self,
        outbox: &Outbox,
        host: &BareMetalHost,
        events: &[api::Event],
        now: SystemTime,
    ) -> bool {
        let before = std::mem::take(&mut self.announced);
        let mut complete = true;
        for event in current_events(host, events, now) {
            let name = event.name_any();
            if before.contains(&name) || outbox.offer(event) {
                self.announced.insert(name);
            } else {
                complete = false;
            }
        }
        complete
    }

    pub fn report(&mut self, outbox: &Outbox, host: &ObjectMeta, trouble: Trouble, message: &str) {
        let reason = match trouble {
            Trouble::Refused => "HostRefused",
            Trouble::SecretRefused => "SecretRefused",
            Trouble::Unreadable => "HostUnreadable",
            Trouble::DeletionHeld => "DeletionHeld",
            Trouble::ImageAuthFormat => "ImageAuthFormatUnsupported",
            Trouble::ImageAuthParse => "ImageAuthParseError",
        };
        let mut event = Event {
            type_: Some("Warning".into()),
            ..event(host, reason, message, "", SystemTime::now())
        };
        if matches!(trouble, Trouble::ImageAuthFormat | Trouble::ImageAuthParse) {
            event.source = Some(EventSource { component: Some(AUTH_SOURCE.into()), host: None });
            event.reporting_component = Some(AUTH_SOURCE.into());
        }
        let name = event.name_any();
        if !self.reported.contains(&name) && outbox.offer(event) {
            tracing::warn!(namespace = host.namespace, host = host.name, "{reason}: {message}");
            self.reported.insert(name);
        }
    }
}

pub fn current_events(host: &BareMetalHost, events: &[api::Event], now: SystemTime) -> Vec<Event> {
    let recent = events.iter().filter_map(|it| {
        let stamp = it.time?;
        let time = SystemTime::try_from(stamp).ok()?;
        // A new store counts from the start again, so the sequence alone is not unique.
        let occasion = format!("{} {}", it.sequence, stamp.seconds);
        (now.duration_since(time).unwrap_or_default() < LIFETIME)
            .then(|| event(&host.metadata, &it.reason, &it.message, &occasion, time))
    });
    let invalid = invalid_reboots(host)
        .into_iter()
        .map(|message| event(&host.metadata, "InvalidAnnotationValue", &message, "", now));
    recent.chain(invalid).map(|event| Event { related: consumer(host), ..event }).collect()
}

/// Tells of a write that the gateway has just made, whose result is `host`.
pub fn tell(outbox: &Outbox, host: &BareMetalHost, reason: &str, message: &str) {
    let version = host.resource_version().unwrap_or_default();
    let event = event(&host.metadata, reason, message, &version, SystemTime::now());
    outbox.offer(Event { related: consumer(host), ..event });
}

fn consumer(host: &BareMetalHost) -> Option<ObjectReference> {
    let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    host.spec.consumer_ref.as_ref().map(|consumer| ObjectReference {
        api_version: text(&consumer.api_version),
        kind: text(&consumer.kind),
        namespace: text(&consumer.namespace),
        name: text(&consumer.name),
        uid: text(&consumer.uid),
        ..ObjectReference::default()
    })
}

/// Inventory never sees these values: it is sent a soft reboot in their place.
fn invalid_reboots(host: &BareMetalHost) -> Vec<String> {
    if !host.annotations().keys().any(|key| key.starts_with(REBOOT_ANNOTATION)) {
        return Vec::new();
    }
    let problems = admit_host(host).into_iter();
    problems
        .filter(|problem| problem.field.contains(REBOOT_ANNOTATION))
        .map(|problem| format!("{problem}; taken as a soft reboot"))
        .collect()
}

/// `occasion` tells apart events that read the same.
fn event(host: &ObjectMeta, reason: &str, message: &str, occasion: &str, at: SystemTime) -> Event {
    Event {
        source: Some(EventSource {
            component: Some("metal3-baremetal-controller".into()),
            host: None,
        }),
        reporting_component: Some("metal3.io/baremetal-controller".into()),
        ..events::about::<BareMetalHost>(
            host,
            reason,
            message,
            &format!("{occasion}\n{message}"),
            at,
        )
    }
}
