//! One HTTP client for each kind of trust, so that no connection serves under another.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use reqwest::Client;
use tokio::sync::OnceCell;

use super::tls;
use crate::error::{Error, ErrorKind};
use crate::settings::{Settings, Trust};

/// The connections of all accounts with the same trust. The client is built when first used.
pub struct Channel {
    pub trust: Trust,
    client: OnceCell<Client>,
}

pub struct Channels {
    pub verifying: Arc<Channel>,
    pub trusting: Arc<Channel>,
    /// Those of bundles and pins, which last only as long as an account uses them.
    particular: Mutex<HashMap<Trust, Weak<Channel>>>,
    extra_roots: Arc<[tls::Certificate]>,
}

impl Channel {
    fn new(trust: Trust) -> Arc<Self> {
        Arc::new(Self { trust, client: OnceCell::new() })
    }
}

impl Channels {
    pub fn new(extra_roots_pem: &[u8]) -> Result<Self, Error> {
        Ok(Self {
            verifying: Channel::new(Trust::Verify),
            trusting: Channel::new(Trust::Any),
            particular: Mutex::default(),
            extra_roots: tls::parse_bundle(extra_roots_pem, "the extra certificates for BMCs")?
                .into(),
        })
    }

    pub fn of(&self, trust: Trust) -> Arc<Channel> {
        match trust {
            Trust::Verify => return self.verifying.clone(),
            Trust::Any => return self.trusting.clone(),
            Trust::Authorities(_) | Trust::Pinned(_) => {}
        }
        let mut particular = self.particular.lock();
        if let Some(channel) = particular.get(&trust).and_then(Weak::upgrade) {
            return channel;
        }
        // Sweeping only when the map would grow keeps this cheap with thousands of pins.
        if particular.len() == particular.capacity() {
            particular.retain(|_, channel| channel.strong_count() > 0);
        }
        let channel = Channel::new(trust.clone());
        particular.insert(trust, Arc::downgrade(&channel));
        channel
    }

    pub async fn client<'a>(
        &'a self,
        channel: &'a Channel,
        scheme: &str,
        settings: &Settings,
    ) -> Result<&'a Client, Error> {
        let channel = match (scheme, &channel.trust) {
            ("https", _) => channel,
            // Plain HTTP has no use for the system's roots, which take a while to load.
            (_, Trust::Verify | Trust::Any) => &self.trusting,
            (_, Trust::Authorities(_) | Trust::Pinned(_)) => {
                let message = "a certificate is required of the BMC, but its address says +http";
                return Err(Error::new(ErrorKind::Tls, message));
            }
        };
        channel.client.get_or_try_init(|| Box::pin(self.build(&channel.trust, settings))).await
    }

    async fn build(&self, trust: &Trust, settings: &Settings) -> Result<Client, Error> {
        let (trust, extra) = (trust.clone(), self.extra_roots.clone());
        let config = tokio::task::spawn_blocking(move || tls::client_config(&trust, &extra));
        Client::builder()
            .tls_backend_preconfigured(config.await.map_err(tls::setup_failure)??)
            .tls_info(true)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .http1_only()
            .http1_title_case_headers()
            .user_agent(concat!("rackwright/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(settings.connect_timeout)
            .timeout(settings.request_timeout)
            .pool_idle_timeout(settings.idle_timeout)
            .pool_max_idle_per_host(32)
            .build()
            .map_err(tls::setup_failure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_trust_shares_a_channel_and_unused_ones_are_forgotten() {
        let channels = Channels::new(b"").unwrap();
        let bundle = || Trust::Authorities(b"bundle"[..].into());
        let kept = channels.of(bundle());
        for pin in 0..=255 {
            channels.of(Trust::Pinned([pin; 32]));
        }
        assert!(Arc::ptr_eq(&kept, &channels.of(bundle())));
        assert!(channels.particular.lock().len() < 16);
    }
}
