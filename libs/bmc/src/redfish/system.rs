//! One server behind a BMC, and its `ComputerSystem` document.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::account::Account;
use super::connector::Lease;
use super::discovery;
use super::quirks::Quirks;
use super::raid::LastWrite;
use super::resource::{Json, Resource};
use super::transport::Request;
use crate::error::{Error, ErrorKind};

/// For how long a document counts as just read.
const RECENT: Duration = Duration::from_secs(10);

/// One server. Dropping it logs out in the background; [`System::close`] waits for that.
pub struct System {
    lease: Lease,
    /// Once found it never changes: another system must not take this one's place.
    path: OnceLock<String>,
    /// The same path, with or without its final slash, if the BMC insists on that.
    respelled: OnceLock<String>,
    last: Mutex<Option<LastRead>>,
    /// As last listed by the Reset action's `ActionInfo`.
    pub(super) reset_types: Mutex<Vec<String>>,
    pub(super) last_raid_write: Mutex<Option<Box<LastWrite>>>,
}

/// Kept as bytes, which are several times smaller than the parsed document.
struct LastRead {
    at: Instant,
    body: Box<[u8]>,
}

impl System {
    pub(super) fn new(lease: Lease, path: Option<&str>) -> Self {
        let path = path.filter(|path| !matches!(path.trim_matches('/'), "" | "redfish/v1"));
        Self {
            lease,
            path: path.map(|path| OnceLock::from(path.to_owned())).unwrap_or_default(),
            respelled: OnceLock::new(),
            last: Mutex::default(),
            reset_types: Mutex::default(),
            last_raid_write: Mutex::default(),
        }
    }

    /// Logs out, if no other system uses the same account.
    pub async fn close(self) {
        self.lease.close().await;
    }

    pub(super) fn account(&self) -> &Arc<Account> {
        &self.lease.account
    }

    /// Reads the system's document from the BMC.
    pub(super) async fn fetch(&self) -> Result<Resource, Error> {
        let path = match self.path() {
            Some(path) => path,
            None => {
                let found = Box::pin(discovery::only_host(self.account())).await?;
                self.path.get_or_init(|| found)
            }
        };
        if let Some(document) = self.fetch_at(path).await? {
            return Ok(document);
        }
        let listed = Box::pin(discovery::respell(self.account(), path)).await?;
        let document = Box::pin(self.fetch_at(&listed)).await?;
        let document = document.ok_or_else(|| discovery::no_such_system(path, ", yet lists it"))?;
        self.respelled.get_or_init(|| listed);
        Ok(document)
    }

    pub(super) fn path(&self) -> Option<&str> {
        self.respelled.get().or(self.path.get()).map(String::as_str)
    }

    /// None if no system is there.
    async fn fetch_at(&self, path: &str) -> Result<Option<Resource>, Error> {
        let reply = match self.account().read(&Request::get(path)).await {
            Err(error) if error.is_absence() => return Ok(None),
            reply => reply?,
        };
        let document = Resource::from_reply(path, &reply)?;
        if !discovery::is_system(&document) {
            return Ok(None);
        }
        *self.last.lock() = Some(LastRead { at: Instant::now(), body: reply.body.into() });
        Ok(Some(document))
    }

    /// The document, without a request if it has just been read.
    pub(super) async fn recent(&self) -> Result<Resource, Error> {
        self.no_older_than(RECENT).await
    }

    /// The document as last read, however long ago: good for its links, not for its state.
    pub(super) async fn known(&self) -> Result<Resource, Error> {
        self.no_older_than(Duration::MAX).await
    }

    async fn no_older_than(&self, age: Duration) -> Result<Resource, Error> {
        let body = self
            .last
            .lock()
            .as_ref()
            .filter(|last| last.at.elapsed() < age)
            .and_then(|last| serde_json::from_str(&String::from_utf8_lossy(&last.body)).ok());
        match self.path().zip(body) {
            Some((path, body)) => Ok(Resource::new(path, body)),
            None => self.fetch().await,
        }
    }

    /// The resource at `link`, if there is a link and the BMC has something there.
    pub(super) async fn find(&self, link: Option<&str>) -> Result<Option<Resource>, Error> {
        let Some(link) = link else { return Ok(None) };
        self.account().find(link).await
    }

    /// The same, but a resource for which the BMC has no licence is not there either.
    pub(super) async fn find_licensed(
        &self,
        link: Option<&str>,
    ) -> Result<Option<Resource>, Error> {
        match self.find(link).await {
            Err(error) if error.status().is_some() && error.kind() == ErrorKind::Unsupported => {
                Ok(None)
            }
            found => found,
        }
    }

    pub(super) async fn quirks(&self, system: &Resource) -> Result<Quirks, Error> {
        Ok(self.account().session().await?.quirks.and(system))
    }

    /// The system's managers. If it names none, the service's manager, provided there is just one.
    pub(super) async fn managers(&self, system: &Resource) -> Result<Vec<Resource>, Error> {
        let account = self.account();
        let mut paths: Vec<String> =
            system["Links"]["ManagedBy"].links().map(str::to_owned).collect();
        if paths.is_empty()
            && let Some(all) = &account.session().await?.managers
        {
            match account.member_paths(all).await {
                Ok(all) if all.len() == 1 => paths = all,
                Err(error) if !error.is_absence() => return Err(error),
                _ => {}
            }
        }
        let mut managers = Vec::new();
        for path in &paths {
            managers.extend(account.find(path).await?);
        }
        Ok(managers)
    }
}

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "System({}{})", self.account().endpoint, self.path().unwrap_or_default())
    }
}
