//! How the API server reaches the webhooks, and the certificate that every replica shows it.

use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use http::Uri;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::converted::is_denied;
use super::{Certificate, Hook, Options};
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::metrics::count_write;
use crate::patch::{FIELD_MANAGER, delete_unchanged};

const SECRET: &str = "rackwright-webhook-tls";
/// However many connections come, the Secret is read no more often than this.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// Lets deletions and changes of metadata through even while no gateway runs.
const CHANGES_SPEC: &str = "request.operation == 'CREATE' || \
                            (request.operation == 'UPDATE' && object.?spec != oldObject.?spec)";

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    /// Port 443 of a Service in front of every replica.
    Service { namespace: String, name: String },
    /// One process, which takes the webhooks with it when it stops.
    Url(Uri),
}

impl Address {
    /// There is none if the API server is elsewhere and nobody has said how it gets here.
    pub fn choose(
        options: &Options,
        namespace: &str,
        listening: SocketAddr,
        api_server: &Uri,
    ) -> anyhow::Result<Option<Self>> {
        if let Some(url) = &options.webhook_url {
            ensure!(
                url.scheme_str() == Some("https") && url.path() == "/" && url.query().is_none(),
                "--webhook-url must have the form https://HOST:PORT, and is {url}"
            );
            return Ok(Some(Self::Url(url.clone())));
        }
        if let Some(name) = &options.webhook_service {
            return Ok(Some(Self::Service { namespace: namespace.into(), name: name.clone() }));
        }
        let host = host_of(api_server);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let own_url = Self::Url(format!("https://{listening}").parse()?);
        Ok((is_local && listening.ip().is_loopback()).then_some(own_url))
    }

    fn host(&self) -> String {
        match self {
            Self::Service { namespace, name } => format!("{name}.{namespace}.svc"),
            Self::Url(url) => host_of(url).into(),
        }
    }
}

fn host_of(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// What the API server needs to know to call a hook.
pub struct Registration {
    pub address: Address,
    pub ca_bundle: String,
}

impl Registration {
    /// As the API server stores it, with its defaults.
    pub fn client_config(&self, path: &str) -> Value {
        let mut client = match &self.address {
            Address::Service { namespace, name } => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": 443}})
            }
            Address::Url(url) => {
                json!({"url": format!("{}{path}", url.to_string().trim_end_matches('/'))})
            }
        };
        client["caBundle"] = json!(self.ca_bundle);
        client
    }

    /// An item of a webhook configuration's `webhooks`.
    pub fn entry(&self, hook: &Hook) -> Value {
        let on_failure = match &self.address {
            Address::Service { .. } => "Fail",
            // Nothing restarts such a process, and one that is killed cannot withdraw its hooks.
            Address::Url(_) => "Ignore",
        };
        let rule = |resource| {
            json!({
                "operations": hook.operations,
                "apiGroups": [hook.group],
                "apiVersions": [hook.version],
                "resources": [resource],
            })
        };
        json!({
            "name": hook.name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": on_failure,
            "clientConfig": self.client_config(hook.path),
            "rules": hook.resources.iter().map(rule).collect::<Value>(),
            "matchConditions": [{"name": "changes-spec", "expression": CHANGES_SPEC}],
        })
    }
}

pub struct Endpoint {
    cluster: Cluster,
    /// Of the Secret.
    namespace: String,
    address: Option<Address>,
    last_read: Mutex<Option<(Instant, Option<Certificate>)>>,
    /// Two registrations at once would each make a certificate.
    registering: Mutex<()>,
    was_registered: AtomicBool,
}

impl Endpoint {
    pub fn new(cluster: Cluster, namespace: String, address: Option<Address>) -> Self {
        Self {
            cluster,
            namespace,
            address,
            last_read: Mutex::default(),
            registering: Mutex::default(),
            was_registered: AtomicBool::default(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The gateways' own.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// What the URLs begin with that lead to this process alone, if it may have registered any.
    pub fn registered_url(&self) -> Option<String> {
        let Some(Address::Url(own)) = &self.address else { return None };
        self.was_registered.load(Ordering::Relaxed).then(|| own.to_string())
    }

    /// There is none before the first registration.
    pub async fn certificate(&self) -> Result<Option<Certificate>> {
        let mut last_read = self.last_read.lock().await;
        if let Some((at, certificate)) = &*last_read
            && at.elapsed() < FRESH_FOR
        {
            return Ok(certificate.clone());
        }
        let secret = self.cluster.within::<Secret>(&self.namespace).get_opt(SECRET).await?;
        let certificate = secret.as_ref().and_then(Certificate::of);
        if let Some(validity) = certificate.as_ref().and_then(Certificate::validity) {
            validity.publish("gateway", "webhook");
        }
        *last_read = Some((Instant::now(), certificate.clone()));
        Ok(certificate)
    }

    /// Only the leader may call this, because it makes the certificate if none will do.
    pub async fn registration(&self) -> Result<Option<Registration>> {
        let Some(address) = self.address.clone() else { return Ok(None) };
        let (host, _alone) = (address.host(), self.registering.lock().await);
        let certificate = match self.certificate().await?.filter(|it| it.is_good_for(&host)) {
            Some(certificate) => certificate,
            None => self.share(Certificate::generate(&host)?).await?,
        };
        self.was_registered.store(true, Ordering::Relaxed);
        Ok(Some(Registration { address, ca_bundle: certificate.bundle() }))
    }

    async fn share(&self, certificate: Certificate) -> Result<Certificate> {
        let mut secret = certificate.secret();
        secret["metadata"]["name"] = json!(SECRET);
        let mut last_read = self.last_read.lock().await;
        count_write::<Secret>("apply");
        let (secrets, params) = (
            self.cluster.within::<Secret>(&self.namespace),
            PatchParams::apply(FIELD_MANAGER).force(),
        );
        secrets.patch(SECRET, &params, &Patch::Apply(secret)).await?;
        *last_read = None;
        Ok(certificate)
    }

    /// Deletes the configurations of that name if they lead to this process alone.
    pub async fn withdraw(&self, name: &str) -> Result<()> {
        let Some(own) = self.registered_url() else { return Ok(()) };
        let is_own = |url: &Option<String>| url.as_ref().is_some_and(|url| url.starts_with(&own));
        if let Some(found) = self.configuration::<MutatingWebhookConfiguration>(name).await?
            && found.webhooks.iter().flatten().any(|hook| is_own(&hook.client_config.url))
        {
            delete_unchanged(&self.cluster, &found).await?;
        }
        if let Some(found) = self.configuration::<ValidatingWebhookConfiguration>(name).await?
            && found.webhooks.iter().flatten().any(|hook| is_own(&hook.client_config.url))
        {
            delete_unchanged(&self.cluster, &found).await?;
        }
        Ok(())
    }

    /// One that the gateway may not read is none that it has registered.
    async fn configuration<K>(&self, name: &str) -> kube::Result<Option<K>>
    where
        K: Object + Clone + Debug + DeserializeOwned,
    {
        match self.cluster.within::<K>("").get_opt(name).await {
            reply if is_denied(&reply) => Ok(None),
            reply => reply,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(
        url: Option<&str>,
        listening: &str,
        api_server: &str,
    ) -> anyhow::Result<Option<Address>> {
        let webhook_listen = listening.parse().unwrap();
        let webhook_url = url.map(|url| url.parse().unwrap());
        let options = Options { webhook_listen, webhook_url, webhook_service: None };
        Address::choose(&options, "default", webhook_listen, &api_server.parse().unwrap())
    }

    #[test]
    fn a_loopback_listener_is_offered_only_to_an_api_server_on_loopback() {
        let at = |url: &str| Some(Address::Url(url.parse().unwrap()));
        for local in ["https://127.0.0.1:6443", "https://localhost:6443", "https://[::1]:6443"] {
            assert_eq!(choose(None, "127.0.0.1:9", local).unwrap(), at("https://127.0.0.1:9"));
        }
        let remote = "https://cluster.example:6443";
        assert_eq!(choose(None, "127.0.0.1:9", remote).unwrap(), None);
        let given = "https://gateway.example:9";
        assert_eq!(choose(Some(given), "0.0.0.0:9", remote).unwrap(), at(given));
        let refusal = choose(Some("http://gateway.example:9"), "0.0.0.0:9", remote).unwrap_err();
        assert!(refusal.to_string().contains("must have the form https://HOST:PORT"));
    }
}
