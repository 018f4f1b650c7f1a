//! Logging in and out.
//!
//! A session has two secrets. Its cookie is hidden from scripts, but browsers send it to every
//! port of the host. Its proof is kept by the page, where no other port can read it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, State};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use http::header::{COOKIE, SET_COOKIE};
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::refusal::Refusal;
use crate::tokens::{Access, digest, random_secret};
use crate::{App, Scheme};

pub const PROOF_HEADER: &str = "x-session-proof";
/// Of each role, so that viewers cannot push admins out.
const MOST_SESSIONS: usize = 256;
const LONGEST_NAME: usize = 64;

#[derive(Clone)]
pub struct Session {
    cookie: blake3::Hash,
    proof: blake3::Hash,
    pub access: Access,
    /// What the person calls themselves. Nothing vouches for it.
    pub name: String,
    started: Instant,
    lifetime: Duration,
    closed: CancellationToken,
}

impl Session {
    pub async fn ended(&self) {
        let left = self.lifetime.saturating_sub(self.started.elapsed());
        self.closed.run_until_cancelled(tokio::time::sleep(left)).await;
    }

    fn is_open(&self) -> bool {
        !self.closed.is_cancelled() && self.started.elapsed() < self.lifetime
    }
}

pub struct Sessions {
    /// Oldest first.
    open: Mutex<VecDeque<Session>>,
    lifetime: Duration,
    cookie_name: String,
    scheme: Scheme,
}

impl Sessions {
    pub fn new(lifetime: Duration, scheme: Scheme, port: u16) -> Self {
        // The port keeps two dashboards on one host from overwriting each other's cookie.
        let prefix = if scheme == Scheme::Https { "__Host-" } else { "" };
        let cookie_name = format!("{prefix}rackwright-{port}");
        Self { open: Mutex::default(), lifetime, cookie_name, scheme }
    }

    fn add(&self, session: Session) {
        let mut open = self.open.lock();
        open.retain(Session::is_open);
        let mut peers = open.iter().filter(|it| it.access == session.access);
        if let Some(oldest) = peers.next().filter(|_| peers.count() + 1 >= MOST_SESSIONS) {
            oldest.closed.cancel();
        }
        open.push_back(session);
    }

    pub fn find(&self, headers: &HeaderMap) -> Option<Session> {
        let proof = digest(headers.get(PROOF_HEADER)?.to_str().ok()?);
        let session = self.open.lock().iter().find(|it| it.proof == proof)?.clone();
        let has_cookie = (headers.get_all(COOKIE).iter())
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
            .any(|(name, value)| name == self.cookie_name && digest(value) == session.cookie);
        (has_cookie && session.is_open()).then_some(session)
    }

    fn cookie(&self, value: &str, lifetime: Duration) -> String {
        let secure = if self.scheme == Scheme::Https { "; Secure" } else { "" };
        let (name, seconds) = (&self.cookie_name, lifetime.as_secs());
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
    }
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let session = app.sessions.find(&parts.headers);
        session.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "log in first"))
    }
}

/// A request of somebody who may give orders.
pub struct Admin {
    /// For the services' history.
    pub actor: String,
}

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        match Session::from_request_parts(parts, app).await? {
            Session { access: Access::Viewer, .. } => {
                Err(Refusal::new(StatusCode::FORBIDDEN, "this needs the admin token"))
            }
            Session { name, .. } if name.is_empty() => Ok(Self { actor: "dashboard".into() }),
            Session { name, .. } => Ok(Self { actor: format!("{name} via dashboard") }),
        }
    }
}

#[derive(Deserialize)]
pub struct Login {
    token: String,
    #[serde(default)]
    name: String,
}

pub async fn log_in(
    State(app): State<Arc<App>>,
    Json(login): Json<Login>,
) -> Result<impl IntoResponse, Refusal> {
    let access = app.tokens.check(&login.token).ok_or_else(|| {
        Refusal::new(StatusCode::UNAUTHORIZED, "that is neither the admin nor the viewer token")
    })?;
    let name = login.name.trim().to_owned();
    if name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
        let cause = format!("a name is one line of at most {LONGEST_NAME} characters");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, cause));
    }
    let secret =
        || random_secret().map_err(|it| Refusal(StatusCode::INTERNAL_SERVER_ERROR, it.to_string()));
    let (cookie, proof, lifetime) = (secret()?, secret()?, app.sessions.lifetime);
    let session = Session {
        cookie: digest(&cookie),
        proof: digest(&proof),
        access,
        name,
        started: Instant::now(),
        lifetime,
        closed: CancellationToken::new(),
    };
    app.sessions.add(session.clone());
    let cookie = [(SET_COOKIE, app.sessions.cookie(&cookie, lifetime))];
    Ok((cookie, Extension(session), Json(json!({ "proof": proof }))))
}

pub async fn log_out(State(app): State<Arc<App>>, session: Session) -> impl IntoResponse {
    session.closed.cancel();
    ([(SET_COOKIE, app.sessions.cookie("", Duration::ZERO))], Json(json!({})))
}

pub async fn describe(State(app): State<Arc<App>>, session: Session) -> Json<Value> {
    Json(json!({ "access": session.access, "name": session.name, "rackLabel": app.rack_label }))
}
