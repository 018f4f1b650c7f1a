//! Requests on behalf of one account: queued, authenticated and, if they only read, retried.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use tokio::time::Instant;
use url::Url;

use super::channel::Channel;
use super::holds::{Holds, LoginId};
use super::queue::Queue;
use super::quirks::Quirk;
use super::resource::Resource;
use super::retry::Retries;
use super::session::{Session, is_unauthorized};
use super::transport::{Peer, Reply, Request, Transport};
use super::vault::SessionVault;
use crate::error::{Error, ErrorKind};
use crate::fence::Fence;
use crate::settings::{Credentials, Settings, Trust};

/// What all accounts of a connector have in common.
pub struct Shared {
    pub transport: Transport,
    pub holds: Holds,
    pub vault: Option<Arc<dyn SessionVault>>,
}

/// Systems that are fenced differently each have their own, over one [`Standing`].
pub struct Account {
    standing: Arc<Standing>,
    fence: Fence,
}

/// An account's session and queue.
pub struct Standing {
    pub(super) shared: Arc<Shared>,
    pub(super) endpoint: String,
    pub(super) credentials: Credentials,
    pub(super) login: LoginId,
    pub(super) channel: Arc<Channel>,
    pub(super) queue: Queue,
    pub(super) session: Mutex<Option<Arc<Session>>>,
    /// Taken after a turn in the queue, never before.
    pub(super) logging_in: Arc<tokio::sync::Mutex<()>>,
    origin: Result<Url, url::ParseError>,
    last_accepted: Mutex<Option<Instant>>,
    /// The latest failure to reach the BMC at all.
    outage: Mutex<Option<(Instant, Error)>>,
}

impl Deref for Account {
    type Target = Standing;

    fn deref(&self) -> &Standing {
        &self.standing
    }
}

impl Account {
    pub fn new(
        shared: Arc<Shared>,
        endpoint: &str,
        credentials: Credentials,
        trust: Trust,
    ) -> Self {
        let standing = Standing {
            channel: shared.transport.channels.of(trust),
            shared,
            endpoint: endpoint.to_owned(),
            login: LoginId::new(endpoint, &credentials),
            credentials,
            queue: Queue::new(),
            session: Mutex::default(),
            logging_in: Arc::default(),
            origin: Url::parse(endpoint),
            last_accepted: Mutex::default(),
            outage: Mutex::default(),
        };
        Self { standing: Arc::new(standing), fence: Fence::default() }
    }

    pub fn fenced(self: &Arc<Self>, fence: &Fence) -> Arc<Self> {
        if !fence.is_set() {
            return self.clone();
        }
        Arc::new(Self { standing: self.standing.clone(), fence: fence.clone() })
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.transport.settings
    }

    /// What systems must have in common to share this account.
    pub fn key(&self) -> (LoginId, Trust) {
        (self.login, self.channel.trust.clone())
    }

    /// The session, after logging in if need be.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>, Error> {
        let mut retries = Retries::new(self.settings());
        loop {
            if let Some(session) = self.current_session() {
                return Ok(session);
            }
            match self.in_turn(false, self.open_session(None)).await {
                Ok(session) => return Ok(session),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    pub async fn get(self: &Arc<Self>, link: &str) -> Result<Resource, Error> {
        Resource::from_reply(link, &self.read(&Request::get(link)).await?)
    }

    /// None if the BMC says that there is no such resource. Any other failure is an error.
    pub async fn find(self: &Arc<Self>, link: &str) -> Result<Option<Resource>, Error> {
        match self.get(link).await {
            Err(error) if error.is_absence() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Sends a request that is safe to repeat.
    pub async fn read(self: &Arc<Self>, request: &Request<'_>) -> Result<Reply, Error> {
        let mut retries = Retries::new(self.settings());
        loop {
            match self.send(request).await {
                Ok(reply) => return Ok(reply),
                Err(error) => retries.after(error).await?,
            }
        }
    }

    /// Sends a request once, or again only after a 401, which proves that nothing was done.
    pub async fn send(self: &Arc<Self>, request: &Request<'_>) -> Result<Reply, Error> {
        // It takes minutes, for which it must not keep a power-off waiting.
        if request.upload.is_some() {
            return Box::pin(self.authenticated(request)).await;
        }
        self.in_turn(request.urgent, Box::pin(self.authenticated(request))).await
    }

    async fn in_turn<T>(
        &self,
        urgent: bool,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let queued = Instant::now();
        let _turn = self.queue.turn(urgent).await;
        // Otherwise a hundred systems behind one dead BMC would time out one after another.
        if !urgent
            && let Some((_, error)) = self.outage.lock().as_ref().filter(|(at, _)| *at > queued)
        {
            return Err(error.clone());
        }
        let started = Instant::now();
        let result = work.await;
        // If other requests got through meanwhile, it is one resource that hangs, not the BMC.
        let silent = self.last_accepted().is_none_or(|at| at < started);
        *self.outage.lock() = match &result {
            Err(error)
                if silent && error.kind() == ErrorKind::Unreachable && !error.is_transient() =>
            {
                Some((Instant::now(), error.clone().preliminary()))
            }
            _ => None,
        };
        result
    }

    async fn authenticated(self: &Arc<Self>, request: &Request<'_>) -> Result<Reply, Error> {
        let mut session = self.open_session(None).await?;
        let mut result = self.exchange_in(&session, request).await;
        let worked_before = session.is_basic() && self.last_accepted().is_some();
        if is_unauthorized(&result)
            && (worked_before || session.quirks.has(Quirk::SpuriousUnauthorized))
        {
            tokio::time::sleep(self.settings().retry_pause).await;
            result = self.exchange_in(&session, request).await;
        }
        if is_unauthorized(&result) && !session.is_basic() {
            session = self.open_session(Some(&session)).await?;
            result = self.exchange_in(&session, request).await;
        }
        match result {
            Err(error) if error.status() == Some(401) && session.is_basic() => {
                let error = self.hold(error);
                self.session.lock().take_if(|current| Arc::ptr_eq(current, &session));
                *self.last_accepted.lock() = None;
                Err(error)
            }
            Err(error) if error.status() == Some(401) => {
                // The login worked, so this session holds a slot and must be deleted in its turn.
                *self.last_accepted.lock() = Some(Instant::now());
                let what = request.describe();
                let message =
                    format!("the BMC accepts the login, but then gives HTTP 401 for {what}");
                Err(Error::new(ErrorKind::Unauthorized, message))
            }
            Err(error) => Err(error),
            Ok(reply) => {
                *self.last_accepted.lock() = Some(Instant::now());
                self.shared.holds.lift(self.login);
                Ok(reply)
            }
        }
    }

    async fn exchange_in(&self, session: &Session, request: &Request<'_>) -> Result<Reply, Error> {
        let peer = Peer { fence: Some(&self.fence), ..self.peer(Some(&session.authorization))? };
        self.shared.transport.exchange(&peer, request).await
    }

    /// For logging in and out, which no fence stops.
    pub(super) async fn exchange(
        &self,
        authorization: Option<&(HeaderName, HeaderValue)>,
        request: &Request<'_>,
    ) -> Result<Reply, Error> {
        self.shared.transport.exchange(&self.peer(authorization)?, request).await
    }

    pub(super) fn peer<'a>(
        &'a self,
        authorization: Option<&'a (HeaderName, HeaderValue)>,
    ) -> Result<Peer<'a>, Error> {
        Ok(Peer {
            origin: self.origin()?,
            channel: &self.channel,
            authorization,
            password: self.password(),
            fence: None,
        })
    }

    pub(super) fn origin(&self) -> Result<&Url, Error> {
        self.origin.as_ref().map_err(|why| {
            Error::new(ErrorKind::Unreachable, format!("{} is no usable URL: {why}", self.endpoint))
        })
    }

    /// Says that the BMC may restart, and refuse good credentials while it does.
    pub fn expect_restart(&self) {
        self.shared.holds.expect_restart(self.login);
    }

    pub(super) fn current_session(&self) -> Option<Arc<Session>> {
        self.session.lock().clone()
    }

    /// When the BMC last took these credentials.
    pub(super) fn last_accepted(&self) -> Option<Instant> {
        *self.last_accepted.lock()
    }
}
