//! Logging in and out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde_json::json;
use tracing::Instrument;

use super::account::Account;
use super::collection::expand_query;
use super::fault::Fault;
use super::quirks::{Quirk, Quirks};
use super::resource::{Json, Resource};
use super::retry::Retries;
use super::transport::{Reply, Request, local_part};
use super::vault::KeptSession;
use crate::error::{Error, ErrorKind};

const SERVICE_ROOT: &str = "/redfish/v1/";
const TOKEN: HeaderName = HeaderName::from_static("x-auth-token");

/// The shortest `SessionTimeout` that Redfish allows.
const MIN_SESSION_LIFE: Duration = Duration::from_secs(30);

/// A way into a BMC, and the little that is needed of its service root.
pub struct Session {
    pub authorization: (HeaderName, HeaderValue),
    /// What to delete in order to log out.
    location: Option<String>,
    /// The path at which the service root answered.
    pub root: String,
    pub systems: Option<String>,
    pub managers: Option<String>,
    pub registries: Option<String>,
    pub task_service: Option<String>,
    pub update_service: Option<String>,
    pub event_service: Option<String>,
    pub account_service: Option<String>,
    /// Set once the update service has been seen to take images.
    pub takes_images: AtomicBool,
    pub quirks: Quirks,
    pub expand: Option<&'static str>,
    /// Set once the BMC has ignored or failed the `$expand` that it advertises.
    pub expand_broken: AtomicBool,
}

impl Session {
    pub fn is_basic(&self) -> bool {
        self.authorization.0 == AUTHORIZATION
    }
}

impl Account {
    /// The present session, or a new one if there is none or it is the `rejected` one.
    /// The caller holds a turn in the queue, unless it uploads.
    pub(super) async fn open_session(
        self: &Arc<Self>,
        rejected: Option<&Arc<Session>>,
    ) -> Result<Arc<Session>, Error> {
        let usable =
            || self.current_session().filter(|s| !rejected.is_some_and(|r| Arc::ptr_eq(r, s)));
        if let Some(session) = usable() {
            return Ok(session);
        }
        let exclusive = self.logging_in.clone().lock_owned().await;
        if let Some(session) = usable() {
            return Ok(session);
        }
        // In a task of its own: a caller that gives up half way must not leak a session slot.
        let account = self.clone();
        let login = async move {
            let _exclusive = exclusive;
            account.replace_session().await.map_err(Error::preliminary)
        };
        let ended = tokio::spawn(login.in_current_span()).await;
        ended.map_err(|_| {
            Error::new(ErrorKind::Unreachable, "logging in to the BMC was cut short")
        })?
    }

    async fn replace_session(&self) -> Result<Arc<Session>, Error> {
        let old = self.session.lock().take();
        // One that cannot have expired yet may still hold a slot.
        let used_lately = self.last_accepted().is_some_and(|at| at.elapsed() < MIN_SESSION_LIFE);
        if let Some(old) = &old {
            if used_lately && let Some(location) = &old.location {
                self.delete_at(location, &old.authorization).await;
            }
            self.forget(&old.authorization.1).await;
        }
        self.shared.holds.check(self.login)?;
        // A 401 gets one more try, and that must be a real login.
        let vault = self.shared.vault.as_ref().filter(|_| old.is_none());
        let kept = vault.and_then(|vault| vault.find(&self.login.to_secret()));
        let session = Arc::new(self.log_in(kept).await?);
        *self.session.lock() = Some(session.clone());
        Ok(session)
    }

    async fn log_in(&self, kept: Option<KeptSession>) -> Result<Session, Error> {
        let basic = self.basic_authorization()?;
        let root = self.service_root(&basic).await?;
        let mut session = Session {
            authorization: basic,
            location: None,
            root: root.path.clone(),
            systems: root["Systems"].link().map(str::to_owned),
            managers: root["Managers"].link().map(str::to_owned),
            registries: root["Registries"].link().map(str::to_owned),
            task_service: root["Tasks"].link().or(root["TaskService"].link()).map(str::to_owned),
            update_service: root["UpdateService"].link().map(str::to_owned),
            event_service: root["EventService"].link().map(str::to_owned),
            account_service: root["AccountService"].link().map(str::to_owned),
            takes_images: false.into(),
            quirks: Quirks::default().and(&root),
            expand: expand_query(&root),
            expand_broken: false.into(),
        };
        if let Some(kept) = kept {
            let authorization = (TOKEN, sensitive(kept.token())?);
            return Ok(Session { authorization, location: Some(kept.location), ..session });
        }
        let Some(sessions) = root["Links"]["Sessions"].link() else { return Ok(session) };
        let reply = match self.create_session(sessions, session.quirks).await {
            Ok(Some(reply)) => reply,
            Ok(None) => return Ok(session),
            // Each crash leaves a session behind until it expires. Most BMCs need no slot for Basic.
            Err(error) if error.fault().is_some_and(Fault::lacks_session_slot) => {
                let accepted = self.try_basic(&session, sessions).await.is_ok();
                return if accepted { Ok(session) } else { Err(self.hold(error)) };
            }
            // The session service may be broken for good.
            Err(error) if error.kind() == ErrorKind::Refused && error.status() >= Some(500) => {
                return match self.try_basic(&session, sessions).await {
                    Ok(_) => Ok(session),
                    // Each further try could count towards locking the account.
                    Err(refusal) if refusal.status() == Some(401) => {
                        let message = format!("{error}; and with Basic authentication, {refusal}");
                        Err(self.hold(Error::new(ErrorKind::Refused, message)))
                    }
                    Err(_) => Err(error),
                };
            }
            Err(error) => return Err(error),
        };

        let body = reply.json();
        if let Some(token) = reply.header(TOKEN.as_str()) {
            session.authorization = (TOKEN, sensitive(token)?);
        }
        let origin = self.origin()?;
        let location = reply.header("location").or(body.link());
        session.location = location.and_then(|location| local_part(origin, location));

        // Such a login succeeds, but its session is good for nothing else.
        let secrets = [self.password(), reply.header(TOKEN.as_str()).unwrap_or_default()];
        let fault = Fault::new(Some(reply.status.as_u16()), &body, &secrets);
        if fault.needs_password_change() {
            self.delete_session(&session).await;
            return Err(self.hold(Error::from_fault("logging in", fault)));
        }
        if let Some(vault) = &self.shared.vault
            && let Some((token, location)) =
                reply.header(TOKEN.as_str()).zip(session.location.clone())
        {
            let (endpoint, login) = (self.endpoint.clone(), self.login.to_secret());
            let (token, certificate_sha256) = (token.into(), reply.certificate_sha256());
            vault.put(KeptSession { endpoint, login, token, location, certificate_sha256 }).await;
        }
        Ok(session)
    }

    async fn try_basic(&self, session: &Session, sessions: &str) -> Result<Reply, Error> {
        let request = Request::get(session.systems.as_deref().unwrap_or(sessions));
        self.exchange(Some(&session.authorization), &request).await
    }

    async fn service_root(&self, basic: &(HeaderName, HeaderValue)) -> Result<Resource, Error> {
        let mut path = SERVICE_ROOT;
        let mut result = self.read_root(path, basic).await;
        if result.as_ref().is_err_and(Error::is_absence) {
            path = path.trim_end_matches('/');
            result = self.read_root(path, basic).await;
        }
        let not_redfish = |why: &str| {
            let message = format!("{} is not a Redfish service: {why}", self.endpoint);
            Error::new(ErrorKind::Protocol, message)
        };
        let root = match result {
            Ok(reply) => Resource::from_reply(path, &reply)?,
            Err(error) if error.status() == Some(401) => return Err(self.hold(error)),
            Err(error) if error.is_absence() => return Err(not_redfish("it has no /redfish/v1/")),
            Err(error) => return Err(error),
        };
        if root["Systems"].is_null() && root["RedfishVersion"].is_null() {
            return Err(not_redfish("its /redfish/v1/ is no service root"));
        }
        Ok(root)
    }

    async fn read_root(
        &self,
        path: &str,
        basic: &(HeaderName, HeaderValue),
    ) -> Result<Reply, Error> {
        let request = Request::get(path);
        let result = self.exchange(None, &request).await;
        if is_unauthorized(&result) { self.exchange(Some(basic), &request).await } else { result }
    }

    /// None if the BMC turns out to have no session service.
    async fn create_session(&self, sessions: &str, quirks: Quirks) -> Result<Option<Reply>, Error> {
        let body = json!({"UserName": self.credentials.username, "Password": self.password()});
        let request = Request::post(sessions, &body);
        let mut result = self.exchange(None, &request).await;
        if is_unauthorized(&result) && quirks.has(Quirk::SpuriousUnauthorized) {
            tokio::time::sleep(self.settings().retry_pause).await;
            result = self.exchange(None, &request).await;
        }
        match result {
            Ok(reply) => Ok(Some(reply)),
            Err(error) if error.kind() == ErrorKind::Unauthorized => Err(self.hold(error)),
            Err(error) if error.fault().is_some_and(Fault::lacks_session_slot) => Err(error),
            Err(error) if error.is_refusal() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Keeps this login from being tried for a while.
    pub(super) fn hold(&self, error: Error) -> Error {
        let error = error.preliminary();
        let base = match error.kind() {
            ErrorKind::Busy => self.settings().busy_pause,
            _ => self.settings().login_backoff,
        };
        self.shared.holds.impose(self.login, &error, base);
        error
    }

    pub async fn log_out(&self) {
        let _turn = self.queue.turn(true).await;
        let _exclusive = self.logging_in.lock().await;
        let session = self.session.lock().take();
        if let Some(session) = session {
            self.delete_session(&session).await;
        }
    }

    /// One try at a session that nobody will use again.
    pub(super) async fn end(&self, kept: &KeptSession) {
        let Ok(token) = sensitive(kept.token()) else { return };
        let authorization = (TOKEN, token);
        let deleting = self.delete_at(&kept.location, &authorization);
        let _ = tokio::time::timeout(self.settings().close_timeout, deleting).await;
        self.forget(&authorization.1).await;
    }

    /// One that may still be open stays in the vault, for the next process.
    async fn delete_session(&self, session: &Session) {
        let Some(location) = &session.location else { return };
        if self.delete_at(location, &session.authorization).await {
            self.forget(&session.authorization.1).await;
        }
    }

    /// Returns whether the BMC has given its last word on the session.
    async fn delete_at(&self, location: &str, authorization: &(HeaderName, HeaderValue)) -> bool {
        // Some BMCs name a session after its token.
        let request =
            Request { alias: Some("(session)"), ..Request::new(Method::DELETE, location, None) };
        let mut retries = Retries::new(self.settings());
        while let Err(error) = self.exchange(Some(authorization), &request).await {
            if let Err(error) = retries.after(error).await {
                tracing::debug!(%error, "the BMC session is not logged out");
                return error.status().is_some() && !error.is_transient();
            }
        }
        true
    }

    async fn forget(&self, token: &HeaderValue) {
        if let Some((vault, token)) = self.shared.vault.as_ref().zip(token.to_str().ok()) {
            vault.remove(&self.endpoint, token).await;
        }
    }

    fn basic_authorization(&self) -> Result<(HeaderName, HeaderValue), Error> {
        let pair =
            BASE64_STANDARD.encode(format!("{}:{}", self.credentials.username, self.password()));
        Ok((AUTHORIZATION, sensitive(&format!("Basic {pair}"))?))
    }

    pub(super) fn password(&self) -> &str {
        self.credentials.password.expose_secret()
    }
}

pub fn is_unauthorized(result: &Result<Reply, Error>) -> bool {
    result.as_ref().is_err_and(|error| error.status() == Some(401))
}

fn sensitive(text: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::new(ErrorKind::Protocol, "the BMC's token is no valid header value"))?;
    value.set_sensitive(true);
    Ok(value)
}
