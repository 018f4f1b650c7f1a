//! Credentials and sessions.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::AUTHORIZATION;
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Refusal;
use crate::http::{Request, header};
use crate::identity::Identity;

pub(crate) const SESSIONS_PATH: &str = "/redfish/v1/SessionService/Sessions";

/// Who a request says that it is from.
pub(crate) enum Credentials {
    Login(Account),
    Basic(Account),
    Token(String),
}

#[derive(PartialEq, serde::Deserialize)]
pub(crate) struct Account {
    #[serde(rename = "UserName")]
    pub username: String,
    #[serde(rename = "Password")]
    pub password: String,
}

impl Credentials {
    pub fn of(request: &Request) -> Option<Self> {
        if request.method() == Method::POST && super::path_of(request) == SESSIONS_PATH {
            return serde_json::from_slice(request.body()).ok().map(Self::Login);
        }
        if let Some(token) = header(request, "x-auth-token") {
            return Some(Self::Token(token.into()));
        }
        let encoded = header(request, AUTHORIZATION)?.strip_prefix("Basic ")?;
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (username, password) = decoded.split_once(':')?;
        Some(Self::Basic(Account { username: username.into(), password: password.into() }))
    }

    /// Which of a listener's BMCs they are meant for, valid or not.
    pub fn addressee(&self) -> Option<Identity> {
        match self {
            Self::Login(account) | Self::Basic(account) => Identity::of_username(&account.username),
            Self::Token(token) => token.split_once('-')?.0.parse().ok().map(Identity),
        }
    }
}

/// The sessions of one BMC.
#[derive(Default)]
pub(crate) struct Sessions {
    sessions: Vec<Session>,
    last_id: u64,
}

pub(crate) struct Session {
    pub id: u64,
    token: String,
    expiry: Instant,
    uses: u32,
}

impl Sessions {
    pub fn open(&self) -> impl Iterator<Item = &Session> {
        let now = Instant::now();
        self.sessions.iter().filter(move |session| session.expiry > now)
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.open().map(|session| session.expiry).min()
    }

    pub fn create(&mut self, bmc: Identity, timeout: Duration) -> &Session {
        let now = Instant::now();
        self.sessions.retain(|session| session.expiry > now);
        self.last_id += 1;
        self.sessions.push_mut(Session {
            id: self.last_id,
            token: format!("{}-{:032x}", bmc.0, fastrand::u128(..)),
            expiry: now + timeout,
            uses: 0,
        })
    }

    /// Accepts a token and extends its session, which ends if this is the last of `max_uses`.
    pub fn renew(&mut self, token: &str, timeout: Duration, max_uses: u32) -> Result<(), Refusal> {
        let now = Instant::now();
        let session = self.sessions.iter_mut().find(|s| s.token == token && s.expiry > now);
        let session = session.ok_or_else(Refusal::unauthorized)?;
        session.uses = session.uses.saturating_add(1);
        session.expiry = if session.uses < max_uses { now + timeout } else { now };
        Ok(())
    }

    /// Logs out the session at `path`, if that is one.
    pub fn close(&mut self, path: &str) -> bool {
        self.sessions.extract_if(.., |session| session.path() == path).count() > 0
    }

    pub fn close_all(&mut self) {
        self.sessions.clear();
    }
}

impl Session {
    pub fn path(&self) -> String {
        format!("{SESSIONS_PATH}/{}", self.id)
    }

    pub fn resource(&self, username: &str) -> Value {
        json!({
            "@odata.id": self.path(),
            "@odata.type": "#Session.v1_6_0.Session",
            "Id": self.id.to_string(),
            "Name": "Session",
            "UserName": username,
        })
    }

    /// The answer to the login that opened it.
    pub fn created(&self, username: &str) -> Response {
        let headers = [("x-auth-token", self.token.clone()), ("location", self.path())];
        (StatusCode::CREATED, headers, Json(self.resource(username))).into_response()
    }
}
