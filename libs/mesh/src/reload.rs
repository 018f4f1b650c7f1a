//! An identity that follows its files, or its issuer, while the process runs.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;

use crate::Role;
use crate::pki::{Findings, Identity, Validity};

/// Each handshake looks too. This is for the metric and the warnings of a quiet process.
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub(crate) enum Source {
    Fixed,
    /// With the role that its certificate must have.
    Directory(PathBuf, Option<Role>),
    Issuer(Box<dyn Fn() -> Result<Identity> + Send + Sync>),
}

pub struct Reloading {
    source: Source,
    state: Mutex<State>,
}

struct State {
    identity: Arc<Identity>,
    /// The last that was logged.
    complaint: String,
}

impl Reloading {
    pub(crate) fn fixed(identity: Identity) -> Arc<Self> {
        Self::new(identity, Source::Fixed)
    }

    pub(crate) fn start(identity: Identity, source: Source) -> Result<Arc<Self>> {
        source.admit(&identity)?;
        let reloading = Self::new(identity, source);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(keep_looking(Arc::downgrade(&reloading)));
        }
        Ok(reloading)
    }

    fn new(identity: Identity, source: Source) -> Arc<Self> {
        let state = State { identity: Arc::new(identity), complaint: String::new() };
        Arc::new(Self { source, state: Mutex::new(state) })
    }

    /// The newest identity that is sound.
    pub(crate) fn current(&self) -> Arc<Identity> {
        let mut state = self.state.lock();
        match self.source.successor(&state.identity) {
            Ok(successor) => {
                state.complaint.clear();
                if let Some(successor) = successor {
                    tracing::info!("using a new TLS identity");
                    state.identity = Arc::new(successor);
                }
            }
            Err(error) => {
                let complaint = format!("{error:#}");
                if state.complaint != complaint {
                    tracing::warn!("keeping the old TLS identity: {complaint}");
                    state.complaint = complaint;
                }
            }
        }
        state.identity.clone()
    }
}

impl Source {
    fn successor(&self, present: &Identity) -> Result<Option<Identity>> {
        let offered = match self {
            Self::Fixed => None,
            // By content: Kubernetes swaps a link further up, and times of files prove nothing.
            Self::Directory(directory, _) => {
                Some(Identity::load(directory)?).filter(|read| read != present)
            }
            Self::Issuer(issue) => {
                let is_due = Validity::of_pem(&present.certificate_pem)?.is_due(SystemTime::now());
                is_due.then(issue).transpose()?
            }
        };
        offered.map(|identity| self.admit(&identity).map(|()| identity)).transpose()
    }

    fn admit(&self, identity: &Identity) -> Result<()> {
        let Findings { role, certificate, authority } = match self {
            Self::Directory(directory, role) => {
                identity.judge_in(directory, *role, SystemTime::now())?
            }
            Self::Fixed | Self::Issuer(_) => identity.findings()?,
        };
        let role = role.map_or("services", Role::name);
        certificate.publish(role, "identity");
        authority.publish(role, "authority");
        Ok(())
    }
}

async fn keep_looking(reloading: Weak<Reloading>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let Some(reloading) = reloading.upgrade() else { return };
        reloading.current();
    }
}
