//! Following one gRPC call, from its request to its line.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use rackwright_proto::MAX_MESSAGE_BYTES;
use rackwright_proto::meta::v1::Effect;
use tonic::Code;
use tonic::transport::CertificateDer;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};

use super::subject::Subject;
use super::{Entry, LOG, Note};
use crate::{Caller, Role, status};

const READING_VERBS: [&str; 6] = ["Get", "List", "Watch", "Preview", "Review", "Read"];
const HEARTBEATS: [&str; 2] = ["/RenewClaim", "/ReportSync"];
/// How long a refusal waits for the request, to learn what it was about.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_METHOD: usize = 200;
/// A flag for compression, and the length of the message.
const PREFIX_BYTES: usize = 5;

/// Writes its line when it is dropped, so that a caller who hangs up leaves one too.
pub struct Call<'a> {
    path: &'a str,
    caller: Caller,
    chain: Option<Arc<Vec<CertificateDer<'static>>>>,
    peer: Option<SocketAddr>,
    sent: Arc<Mutex<Sent>>,
    code: Code,
    note: Option<Note>,
}

/// A copy of a request's body, as far as a message can reach.
#[derive(Default)]
struct Sent(Vec<u8>);

impl<'a> Call<'a> {
    pub fn begin(path: &'a str, caller: Caller, request: Request) -> (Self, Request) {
        let tls = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        let tcp = tls.map(TlsConnectInfo::get_ref).or_else(|| request.extensions().get());
        let call = Self {
            path,
            caller,
            chain: tls.and_then(TlsConnectInfo::peer_certs),
            peer: tcp.and_then(TcpConnectInfo::remote_addr),
            sent: Arc::default(),
            code: Code::Cancelled,
            note: None,
        };
        let sent = call.sent.clone();
        let request = request.map(|body| {
            Body::new(body.map_frame(move |frame| {
                if let Some(chunk) = frame.data_ref() {
                    sent.lock().add(chunk);
                }
                frame
            }))
        });
        (call, request)
    }

    /// For a request that no handler will read.
    pub async fn refuse(mut self, request: Request, code: Code) {
        self.code = code;
        let mut body = request.into_body();
        let read = async {
            while matches!(body.frame().await, Some(Ok(_))) && !self.sent.lock().is_full() {}
        };
        _ = tokio::time::timeout(PATIENCE, read).await;
    }

    pub fn end(mut self, response: &mut Response, code: Code) {
        (self.code, self.note) = (code, response.extensions_mut().remove());
    }

    fn is_wanted(&self, with_routine: bool) -> bool {
        if matches!(self.code, Code::PermissionDenied | Code::Unauthenticated) {
            return true;
        }
        may_change(self.path) && (with_routine || !self.is_routine())
    }

    fn is_routine(&self) -> bool {
        let tells_nothing = match &self.note {
            Some(Note::Applied { effect, .. }) => *effect == Effect::Unchanged,
            Some(Note::Heartbeat) => true,
            None => HEARTBEATS.iter().any(|method| self.path.ends_with(method)),
        };
        tells_nothing && self.code == Code::Ok && self.caller != Caller::Certified(Role::Admin)
    }

    fn write(&self) {
        let body = std::mem::take(&mut self.sent.lock().0);
        let subject = Subject::of(self.path, first_message(&body).unwrap_or_default());
        let (certificate, serial) =
            self.chain.as_ref().and_then(|chain| describe(chain.first()?)).unwrap_or_default();
        let (effect, name) = match &self.note {
            Some(Note::Applied { effect, name }) => (word_for(*effect), name.as_str()),
            _ => ("", subject.name),
        };
        let entry = Entry {
            role: match self.caller {
                Caller::Local => "local",
                Caller::Certified(role) => role.name(),
                Caller::Anonymous => "none",
            },
            certificate: &certificate,
            serial: &serial,
            actor: subject.actor,
            peer: self.peer,
            method: &status::cut(self.path.into(), LONGEST_METHOD),
            namespace: subject.namespace,
            name,
            dry_run: subject.dry_run,
            outcome: &format!("{:?}", self.code),
            effect,
        };
        entry.write();
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if LOG.get().is_some_and(|log| self.is_wanted(log.with_routine)) {
            self.write();
        }
    }
}

impl Sent {
    fn add(&mut self, chunk: &[u8]) {
        if !self.is_full() {
            self.0.extend_from_slice(chunk);
        }
    }

    fn is_full(&self) -> bool {
        self.0.len() >= PREFIX_BYTES + MAX_MESSAGE_BYTES
    }
}

/// A verb that nobody has listed counts as one that changes something.
pub fn may_change(path: &str) -> bool {
    let method = path.rsplit('/').next().unwrap_or_default();
    path.starts_with("rackwright.") && !READING_VERBS.iter().any(|verb| method.starts_with(verb))
}

/// No server here accepts a compressed one.
fn first_message(body: &[u8]) -> Option<&[u8]> {
    let ([0, length @ ..], rest) = body.split_first_chunk::<PREFIX_BYTES>()? else { return None };
    rest.get(..u32::from_be_bytes(*length) as usize)
}

/// The common name, and the serial number as `openssl x509 -serial` prints it.
fn describe(certificate: &[u8]) -> Option<(String, String)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let name = certificate.subject().iter_common_name().find_map(|name| name.as_str().ok());
    let serial = hex::encode_upper(certificate.serial.to_bytes_be());
    Some((name.unwrap_or_default().into(), serial))
}

fn word_for(effect: Effect) -> &'static str {
    match effect {
        Effect::Unspecified => "",
        Effect::Created => "created",
        Effect::Updated => "updated",
        Effect::Unchanged => "unchanged",
    }
}
