//! What the operator config deploys: the node agent, the CNI plugins, the device plugin, and on
//! request the injector, the exporter and the registration of the admission webhook.
//!
//! The service says what the config means. Only the API server says that there is none, since a
//! service with an empty store has none either.

mod apply;
mod keys;
mod live;
mod object;
mod options;
mod plan;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use rackwright_manifests::sriov::SriovOperatorConfig;
use rackwright_manifests::sriov::keys::{DEVICE_PLUGIN_CONFIG_MAP, OVERFLOW_ANNOTATION};
use rackwright_proto::network::v1::{OperatorConfig, OperatorConfigSpec};
use rackwright_rules::sriov::DEFAULT_NAME;
use rackwright_store::Key;
use tokio::sync::SetOnce;

use self::apply::Applied;
pub use self::keys::signing_keys;
use self::live::Live;
use self::object::Kind;
pub use self::options::Options;
use self::plan::{EXPORTER, INJECTOR, Inputs, Server};
use crate::cache::{Cache, Cached};
use crate::channel::Channel;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::notices::Notices;
use crate::queue::{Next, Queue, Reconciler};
use crate::session;
use crate::webhook::{Certificate, Endpoint, Registration};

/// How soon a change to the webhook's Secret or the service's settings, which are not watched,
/// is noticed.
const RECHECK: Duration = Duration::from_secs(60);

type ConfigMetadata = PartialObjectMeta<SriovOperatorConfig>;

impl Cached for ConfigMetadata {}

pub async fn run(
    cluster: &Cluster,
    service: &Channel,
    options: &Options,
    endpoint: &Arc<Endpoint>,
) -> Infallible {
    session::repeat("network", || async {
        let (queue, feed) = (Queue::default(), Arc::new(Feed::default()));
        let wake = |key: Key, _: Option<&OperatorConfig>| queue.wake(key);
        tokio::select! {
            ended = feed.follow(service, wake) => ended.map(drop),
            ended = Box::pin(deploy(cluster, service, options, endpoint, &queue, &feed)) => ended,
        }
    })
    .await
}

/// Returns when the config's CRD comes or goes.
async fn deploy(
    cluster: &Cluster,
    service: &Channel,
    options: &Options,
    endpoint: &Arc<Endpoint>,
    queue: &Queue,
    feed: &Arc<Feed<OperatorConfig>>,
) -> Result<()> {
    // The namespace changes only with a restart of the service, which from here on ends the feed.
    feed.ready().await;
    let settings = super::service::settings(service).await?;
    let key = Key::new(&settings.namespace, DEFAULT_NAME);
    if !cluster.serves(&key) {
        return std::future::pending().await;
    }
    let (outbox, publishing) = Outbox::new(cluster.clone());
    let deployer = Arc::new(Deployer {
        cluster: cluster.clone(),
        options: options.clone(),
        endpoint: endpoint.clone(),
        feed: feed.clone(),
        configs: Cache::default(),
        live: Live::new(cluster.client.clone(), settings.namespace.clone()),
        in_use: SetOnce::new(),
        key: key.clone(),
        service: service.clone(),
        outbox,
    });
    let wake = || queue.wake(key.clone());
    let reconciling = async {
        deployer.configs.ready().await;
        wake();
        queue.run(deployer.clone()).await
    };
    let watching = async {
        deployer.in_use.wait().await;
        deployer.live.watch(&wake).await
    };
    tokio::select! {
        () = deployer.configs.watch_if_installed(cluster.within(&key.namespace), |_| wake()) => Ok(()),
        never = reconciling => match never {},
        never = watching => match never {},
        never = publishing => match never {},
    }
}

struct Deployer {
    cluster: Cluster,
    options: Options,
    endpoint: Arc<Endpoint>,
    service: Channel,
    /// Of the one config that counts.
    key: Key,
    feed: Arc<Feed<OperatorConfig>>,
    configs: Cache<ConfigMetadata>,
    live: Live,
    /// Set by the first config, so that a cluster without SR-IOV is spared the watches.
    in_use: SetOnce<()>,
    outbox: Outbox,
}

#[derive(Default)]
struct Memory {
    applied: Applied,
    injector: Option<Certificate>,
    exporter: Option<Certificate>,
    notices: Notices,
}

impl Reconciler for Arc<Deployer> {
    const KIND: &'static str = "SriovDeployment";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        if *key != self.key {
            return Ok(Next::Done);
        }
        self.configs.ready().await;
        let object = self.configs.get(key).filter(|it| it.metadata.deletion_timestamp.is_none());
        let Some(object) = object else {
            return apply::sweep(&self.live).await.map(|()| Next::Done);
        };
        let _ = self.in_use.set(());
        if let Some(config) = self.feed.get(key)
            && self.live.is_listed()
        {
            let outcome = self.deploy(&object.metadata, &config, memory).await;
            memory.notices.refusal::<SriovOperatorConfig, _>(
                &self.outbox,
                &object.metadata,
                outcome,
            )?;
        }
        Ok(Next::about(RECHECK))
    }
}

impl Deployer {
    /// Leaves everything alone until the service has answered this very object.
    async fn deploy(
        &self,
        object: &ObjectMeta,
        config: &OperatorConfig,
        memory: &mut Memory,
    ) -> Result<()> {
        let OperatorConfig { metadata: Some(metadata), spec: Some(spec), status: Some(status) } =
            config
        else {
            return Ok(());
        };
        if object.uid.as_ref() != Some(&metadata.uid)
            || status.observed_generation != metadata.generation
        {
            return Ok(());
        }
        self.certify(&INJECTOR, spec, &mut memory.injector).await?;
        self.certify(&EXPORTER, spec, &mut memory.exporter).await?;
        let webhook = self.registration(object, spec, &mut memory.notices).await?;
        let files = self.live.get(Kind::ConfigMap, DEVICE_PLUGIN_CONFIG_MAP);
        let annotations = files.and_then(|files| files.annotations).unwrap_or_default();
        // Asked each time, because the authorities that agents trust may be replaced.
        let settings = super::service::settings(&self.service).await?;
        let plan = plan::plan(&Inputs {
            uid: &metadata.uid,
            spec,
            status,
            settings: &settings,
            options: &self.options,
            overflow: annotations.get(OVERFLOW_ANNOTATION).is_some_and(|value| value == "true"),
            injector: memory.injector.as_ref(),
            exporter: memory.exporter.as_ref(),
            webhook: webhook.as_ref(),
        });
        memory.applied.carry_out(&self.live, plan).await
    }

    /// A server keeps its certificate for as long as it is on.
    async fn certify(
        &self,
        server: &Server,
        spec: &OperatorConfigSpec,
        kept: &mut Option<Certificate>,
    ) -> Result<()> {
        if !(server.is_on)(spec) {
            *kept = None;
        } else if kept.is_none() {
            let namespace = &self.key.namespace;
            let secret = self.cluster.within::<Secret>(namespace).get_opt(server.secret).await?;
            let host = format!("{}.{namespace}.svc", server.service);
            let existing = secret.as_ref().and_then(Certificate::of).filter(|it| it.host == host);
            *kept = Some(existing.map_or_else(|| Certificate::generate(&host), Ok)?);
        }
        Ok(())
    }

    async fn registration(
        &self,
        object: &ObjectMeta,
        spec: &OperatorConfigSpec,
        notices: &mut Notices,
    ) -> Result<Option<Registration>> {
        if !spec.enable_webhook {
            return Ok(None);
        }
        let registration = self.endpoint.registration().await?;
        if registration.is_none() {
            let message = "the admission webhook is not registered, because the API server has no \
                           way to the gateway; set --webhook-url or --webhook-service";
            notices.warn::<SriovOperatorConfig>(
                &self.outbox,
                object,
                "WebhookUnreachable",
                message,
            );
        }
        Ok(registration)
    }
}
