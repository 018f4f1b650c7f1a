//! An IPMI 2.0 client over RMCP+.
//!
//! Each call opens a session and closes it again. A BMC drops an idle one within a minute anyway,
//! and has so few that one which is kept would lock others out.

mod chassis;
pub mod cipher;
mod event_log;
mod link;
mod management;
pub mod message;
pub mod packet;
mod session;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::Mutex;

use self::cipher::Suite;
use self::link::Link;
use self::session::{Login, Session};
use crate::{Credentials, Error, Fence};

pub(crate) struct Controller {
    host: String,
    port: u16,
    privilege: String,
    credentials: Credentials,
    fence: Fence,
    /// The suite that last worked. Its lock keeps one command in flight.
    suite: Mutex<Option<Suite>>,
}

impl Controller {
    pub fn new(
        host: &str,
        port: u16,
        privilege: &str,
        credentials: Credentials,
        fence: Fence,
    ) -> Self {
        let (host, privilege) = (host.into(), privilege.into());
        Self { host, port, privilege, credentials, fence, suite: Mutex::default() }
    }

    async fn in_session<T, Work>(&self, work: impl FnOnce(Arc<Session>) -> Work) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>>,
    {
        let login = Login::new(&self.credentials, &self.privilege)?;
        let mut suite = self.suite.lock().await;
        let link = Link::connect(&self.host, self.port).await?;
        let session =
            Arc::new(Session::open(link, &login, suite.take(), self.fence.clone()).await?);
        *suite = Some(session.suite());
        let outcome = match session.raise_privilege(&login).await {
            Ok(()) => work(session.clone()).await,
            Err(error) => Err(error),
        };
        session.close().await;
        outcome
    }
}
