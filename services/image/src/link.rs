//! Unguessable URLs that expire.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use tonic::Status;
use url::Url;

use crate::Options;

/// A link is renewed at most this often in a lifetime, so that most Applies write nothing.
const RENEWALS_PER_LIFETIME: u32 = 20;

/// The secret part of a URL. It has no `Debug`, to keep it out of logs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub token: String,
    pub expires: SystemTime,
}

impl Link {
    /// Renews `current`, or without one makes a new link.
    pub fn following(
        current: Option<&Self>,
        lifetime: Duration,
        now: SystemTime,
    ) -> Result<Self, Status> {
        let expires = now + lifetime;
        match current {
            Some(link) if link.expires + lifetime / RENEWALS_PER_LIFETIME > expires => {
                Ok(link.clone())
            }
            Some(link) => Ok(Self { expires, ..link.clone() }),
            None => {
                let random = generate::<[u8; 16]>(&SystemRandom::new())
                    .map_err(|_| Status::internal("the system has no source of randomness"))?;
                Ok(Self { token: hex::encode(random.expose()), expires })
            }
        }
    }

    pub fn is_live(&self, now: SystemTime) -> bool {
        now < self.expires
    }
}

/// A record that is served at a link, and is among its own terms under the link's token.
pub trait Linked: rackwright_store::Resource {
    fn link(&self) -> &Link;
}

/// Where some kind of client reaches the HTTP server.
#[derive(Clone)]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// The base URLs for BMCs and for agents.
    pub fn of(options: &Options, listener: SocketAddr) -> Result<(Self, Self)> {
        let for_bmcs = match &options.image_url {
            Some(url) => Self::checked("--image-url", url)?,
            None => {
                ensure!(
                    !listener.ip().is_unspecified(),
                    "--image-url is required, because --image-listen is the wildcard address {}",
                    listener.ip()
                );
                Self(format!("http://{listener}").parse()?)
            }
        };
        let for_agents = match &options.image_agent_url {
            Some(url) => Self::checked("--image-agent-url", url)?,
            None => for_bmcs.clone(),
        };
        ensure!(
            for_agents.0.scheme() == "http",
            "agents fetch over plain HTTP, so --image-agent-url must be an http URL"
        );
        Ok((for_bmcs, for_agents))
    }

    fn checked(option: &str, url: &Url) -> Result<Self> {
        ensure!(matches!(url.scheme(), "http" | "https"), "{option} must be an http or https URL");
        ensure!(
            url.query().or(url.fragment()).or(url.password()).is_none() && url.username() == "",
            "{option} must have no credentials, query or fragment"
        );
        Ok(Self(url.clone()))
    }

    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}
