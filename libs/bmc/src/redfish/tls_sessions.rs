//! What it takes to resume TLS with each BMC.
//!
//! Each poll makes a new connection, and checking a signature can cost more than all the rest of
//! it. The cache of rustls has a fixed size: too small for a fleet, or too large for one pin.

use std::collections::HashMap;
use std::fmt;

use parking_lot::Mutex;
use rustls::NamedGroup;
use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;

#[derive(Default)]
pub struct TlsSessions(Mutex<HashMap<ServerName<'static>, Peer>>);

#[derive(Default)]
struct Peer {
    group: Option<NamedGroup>,
    tls12: Option<Box<Tls12ClientSessionValue>>,
    /// Only the newest, since each holds a copy of the certificates. A connection brings the next.
    ticket: Option<Box<Tls13ClientSessionValue>>,
}

impl TlsSessions {
    fn with<T>(&self, name: &ServerName<'_>, look: impl FnOnce(&mut Peer) -> T) -> T {
        look(self.0.lock().entry(name.to_owned()).or_default())
    }
}

impl ClientSessionStore for TlsSessions {
    fn set_kx_hint(&self, name: ServerName<'static>, group: NamedGroup) {
        self.with(&name, |peer| peer.group = Some(group));
    }

    fn kx_hint(&self, name: &ServerName<'_>) -> Option<NamedGroup> {
        self.with(name, |peer| peer.group)
    }

    fn set_tls12_session(&self, name: ServerName<'static>, value: Tls12ClientSessionValue) {
        self.with(&name, |peer| peer.tls12 = Some(Box::new(value)));
    }

    fn tls12_session(&self, name: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.with(name, |peer| peer.tls12.as_deref().cloned())
    }

    fn remove_tls12_session(&self, name: &ServerName<'static>) {
        self.with(name, |peer| peer.tls12 = None);
    }

    fn insert_tls13_ticket(&self, name: ServerName<'static>, value: Tls13ClientSessionValue) {
        self.with(&name, |peer| peer.ticket = Some(Box::new(value)));
    }

    fn take_tls13_ticket(&self, name: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.with(name, |peer| peer.ticket.take().map(|ticket| *ticket))
    }
}

/// Its contents are keys.
impl fmt::Debug for TlsSessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TlsSessions")
    }
}
