//! The events of one object.

use std::collections::HashMap;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::Event;
use kube::api::ObjectMeta;

use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::events::{Outbox, about};
use crate::guard::Guard;

/// The name of the last event for each reason, so that a state which lasts is told once.
#[derive(Default)]
pub struct Notices(HashMap<&'static str, Option<String>>);

impl Notices {
    /// A Normal event, unless there has been one for this `occasion`.
    pub fn tell<K: Object>(
        &mut self,
        outbox: &Outbox,
        object: &ObjectMeta,
        reason: &'static str,
        message: &str,
        occasion: &str,
    ) {
        self.offer(
            outbox,
            reason,
            about::<K>(object, reason, message, occasion, SystemTime::now()),
        );
    }

    /// A Warning event, once for each generation and message.
    pub fn warn<K: Object>(
        &mut self,
        outbox: &Outbox,
        object: &ObjectMeta,
        reason: &'static str,
        message: &str,
    ) {
        self.warn_of::<K>(outbox, object, reason, message, message);
    }

    /// A Warning event, once for each generation and `subject`.
    pub fn warn_of<K: Object>(
        &mut self,
        outbox: &Outbox,
        object: &ObjectMeta,
        reason: &'static str,
        message: &str,
        subject: &str,
    ) {
        let occasion = format!("{:?} {subject}", object.generation);
        let event = about::<K>(object, reason, message, &occasion, SystemTime::now());
        if self.offer(outbox, reason, Event { type_: Some("Warning".into()), ..event }) {
            tracing::warn!(namespace = object.namespace, name = object.name, "{reason}: {message}");
        }
    }

    /// An object that cannot be decoded gets a warning.
    pub fn read<'a, K: Object>(&mut self, outbox: &Outbox, object: &'a Guard<K>) -> Result<&'a K> {
        object.0.as_ref().map_err(|invalid| {
            self.warn::<K>(outbox, &invalid.metadata, "Unreadable", &invalid.error);
            Error::Refused(invalid.error.clone())
        })
    }

    /// So does one for which a call was refused.
    pub fn refusal<K: Object, T>(
        &mut self,
        outbox: &Outbox,
        object: &ObjectMeta,
        reply: Result<T>,
    ) -> Result<T> {
        if let Err(Error::Refused(cause)) = &reply {
            self.warn::<K>(outbox, object, "Refused", cause);
        }
        reply
    }

    fn offer(&mut self, outbox: &Outbox, reason: &'static str, event: Event) -> bool {
        let name = event.metadata.name.clone();
        let offered = self.0.get(reason) != Some(&name) && outbox.offer(event);
        if offered {
            self.0.insert(reason, name);
        }
        offered
    }
}
