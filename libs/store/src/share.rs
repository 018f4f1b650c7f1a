//! How the replicas of a service divide its work.

use ring::digest::{SHA256, digest};

use crate::Key;

/// Enough to spread hosts evenly over a handful of replicas. Changing it needs all of them stopped.
const SHARES_OF_A_SITE: u8 = 32;

/// A part of a service's work, which one replica at a time does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Share(pub(crate) String);

impl Share {
    /// The work that is not divided. Any one replica has it, whatever its site.
    pub fn lead() -> Self {
        Self("lead".into())
    }

    /// The work on one host. Hosts and replicas without a site have the empty one.
    pub fn of(site: &str, host: &Key) -> Self {
        let hash = digest(&SHA256, host.to_string().as_bytes());
        Self::numbered(site, hash.as_ref()[0] % SHARES_OF_A_SITE)
    }

    pub(crate) fn all_of(site: &str) -> impl Iterator<Item = Self> {
        (0..SHARES_OF_A_SITE).map(move |number| Self::numbered(site, number))
    }

    fn numbered(site: &str, number: u8) -> Self {
        Self(format!("hosts/{site}/{number}"))
    }

    /// Every replica comes to the same answer, and one that joins or leaves moves only its own shares.
    pub(crate) fn preferred<'a>(&self, replicas: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        replicas.max_by_key(|id| {
            digest(&SHA256, format!("{id} {}", self.0).as_bytes()).as_ref().to_vec()
        })
    }
}
