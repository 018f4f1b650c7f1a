//! Where the replicas of a service are.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use http::uri::Authority;
use parking_lot::Mutex;
use tokio::time::timeout;

const FIRST_LOOKUP_LIMIT: Duration = Duration::from_secs(15);
/// The last answer is better than a long wait: name servers fail along with other things.
const LATER_LOOKUP_LIMIT: Duration = Duration::from_secs(1);

pub(crate) type Lookup =
    Box<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

pub(crate) fn system_lookup() -> Lookup {
    Box::new(|name| async { Ok(tokio::net::lookup_host(name).await?.collect()) }.boxed())
}

pub(crate) struct Addresses {
    names: Vec<Name>,
    lookup: Lookup,
}

struct Name {
    given: Authority,
    last_found: Mutex<Vec<SocketAddr>>,
}

/// One replica, or one load balancer in front of several.
#[derive(Clone)]
pub(crate) struct Target {
    pub name: Authority,
    pub address: SocketAddr,
}

impl Addresses {
    /// Takes `HOST:PORT`, or several with commas between them.
    pub fn parse(text: &str, lookup: Lookup) -> Result<Self> {
        let name = |part: &str| {
            let given = part.trim().trim_end_matches('/').parse::<Authority>().ok();
            let given = given
                .filter(|it| it.port().is_some() && !it.host().is_empty())
                .with_context(|| format!("the server address {part:?} is not HOST:PORT"))?;
            Ok(Name { given, last_found: Mutex::default() })
        };
        Ok(Self { names: text.split(',').map(name).collect::<Result<_>>()?, lookup })
    }

    pub fn require_loopback(&self) -> Result<()> {
        for Name { given, .. } in &self.names {
            let host = given.host().trim_matches(['[', ']']);
            ensure!(
                host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()),
                "--insecure reaches loopback only, and {given} is not a loopback address"
            );
        }
        Ok(())
    }

    /// A lone address is looked up again first, since it may have company by now.
    pub async fn are_several(&self) -> bool {
        let known: usize = self.names.iter().map(|name| name.last_found.lock().len()).sum();
        known > 1 || self.resolve().await.is_ok_and(|targets| targets.len() > 1)
    }

    /// Looks every name up again. It fails only if no name has an address.
    pub async fn resolve(&self) -> Result<Vec<Target>> {
        let outcomes = join_all(self.names.iter().map(|name| self.refresh(name))).await;
        let mut targets = Vec::new();
        for Name { given, last_found } in &self.names {
            let found = last_found.lock();
            targets.extend(found.iter().map(|&address| Target { name: given.clone(), address }));
        }
        if targets.is_empty() {
            let failure = outcomes.into_iter().find_map(Result::err);
            return Err(failure.unwrap_or_else(|| anyhow!("dns error: the name has no address")));
        }
        Ok(targets)
    }

    async fn refresh(&self, name: &Name) -> Result<()> {
        let is_known = !name.last_found.lock().is_empty();
        let limit = if is_known { LATER_LOOKUP_LIMIT } else { FIRST_LOOKUP_LIMIT };
        let found = timeout(limit, (self.lookup)(name.given.to_string())).await;
        *name.last_found.lock() = found
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .with_context(|| format!("dns error for {}", name.given.host()))?;
        Ok(())
    }
}
