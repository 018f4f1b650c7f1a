//! Policies, the config and Nodes to the service; node states and the device plugin's files back.
//!
//! A policy that the service lacks resets NICs. So nothing is planned until everything has been
//! sent, and a policy is withdrawn only when it is certain that its user deleted it.

mod config;
mod explain;
mod lasting;
mod node;
mod objects;
mod plugin_files;
mod policy;
mod state;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use rackwright_manifests::sriov::SriovOperatorConfig;
use rackwright_manifests::sriov::keys::{DEVICE_PLUGIN_CONFIG_MAP, SUPPORTED_NICS_CONFIG_MAP};
use rackwright_proto::network::v1 as api;
use rackwright_rules::sriov::DEFAULT_NAME;
use rackwright_store::Key;
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};

use super::uninstall::CrdCheck;
use super::{Link, deploy, service};
use crate::cache::Cache;
use crate::cluster::Object;
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::metrics::{Raised, SYNCED};
use crate::queue::Queue;
use crate::session::Unsent;
use objects::{ConfigObject, NodeObject, PolicyObject, StateObject};

/// In which the service plans a node by what it has just been sent. Until then it shows the old plan.
const PLANNING_TIME: Duration = Duration::from_secs(1);
const KEYS_DEADLINE: Duration = Duration::from_secs(2);
const KEYS_EVERY: Duration = Duration::from_secs(60);
const KEYS_RETRY: Duration = Duration::from_secs(10);

pub struct Session {
    link: Link,
    outbox: Outbox,
    /// Set once what the service shows of nodes may be written to the cluster.
    synced: SetOnce<()>,

    config_lane: Lane<api::OperatorConfig>,
    policy_lane: Lane<api::NodePolicy>,
    /// Its keys are those of Nodes.
    node_lane: Lane<api::Node>,
    plugin_files_queue: Queue,

    configs: Cache<ConfigObject>,
    policies: Cache<PolicyObject>,
    policy_crd: CrdCheck,
    states: Cache<StateObject>,
    nodes: Cache<NodeObject>,
    nic_ids: Cache<ConfigMap>,
    plugin_files: Cache<ConfigMap>,
}

/// One kind on its way to the service.
#[derive(Default)]
struct Lane<M> {
    queue: Queue,
    unsent: Unsent,
    held: Feed<M>,
}

impl Session {
    /// Ends well when a CRD comes or goes.
    pub(super) async fn run(link: Link) -> Result<()> {
        let (outbox, publish) = Outbox::new(link.cluster.clone());
        let session = Arc::new(Self {
            link,
            outbox,
            synced: SetOnce::new(),
            config_lane: Lane::default(),
            policy_lane: Lane::default(),
            node_lane: Lane::default(),
            plugin_files_queue: Queue::default(),
            configs: Cache::default(),
            policies: Cache::default(),
            policy_crd: CrdCheck::default(),
            states: Cache::default(),
            nodes: Cache::default(),
            nic_ids: Cache::default(),
            plugin_files: Cache::default(),
        });
        tokio::select! {
            Err(error) = Box::pin(session.follow_service()) => Err(error),
            () = Box::pin(session.follow_custom_resources()) => Ok(()),
            Err(error) = Box::pin(session.serve()) => Err(error),
            never = publish => match never {},
        }
    }

    async fn serve(self: &Arc<Self>) -> Result<Infallible> {
        tokio::join!(self.configs.ready(), self.policies.ready(), self.states.ready());
        if !(self.configs.is_installed()
            && self.policies.is_installed()
            && self.states.is_installed())
        {
            return std::future::pending().await;
        }
        // Shown as 0 until the first sync.
        SYNCED.with_label_values(&["network"]).set(0);
        let (configs, policies, nodes) = (&self.config_lane, &self.policy_lane, &self.node_lane);
        let work = async {
            tokio::join!(self.nodes.ready(), self.nic_ids.ready(), self.plugin_files.ready());
            tokio::join!(configs.held.ready(), policies.held.ready(), nodes.held.ready());
            let has_old_plans = !nodes.held.keys().is_empty();
            // What either side holds, so that what has vanished from the cluster is noticed too.
            configs.unsent.fill(&configs.queue, [self.link.key(DEFAULT_NAME)]);
            policies
                .unsent
                .fill(&policies.queue, [self.policies.keys(), policies.held.keys()].concat());
            nodes.unsent.fill(&nodes.queue, [self.nodes.keys(), nodes.held.keys()].concat());
            tokio::select! {
                failed = self.sync(has_old_plans) => failed,
                never = configs.queue.run(config::Configs(self.clone())) => match never {},
                never = policies.queue.run(policy::Policies(self.clone())) => match never {},
                never = nodes.queue.run(node::Nodes(self.clone())) => match never {},
                never = self.plugin_files_queue.run(plugin_files::PluginFiles(self.clone())) => match never {},
            }
        };
        tokio::select! {
            failed = Box::pin(work) => failed,
            never = Box::pin(self.follow_built_in_kinds()) => match never {},
        }
    }

    async fn sync(&self, has_old_plans: bool) -> Result<Infallible> {
        let Link { service, store_id, .. } = &self.link;
        let complain = |key: &Key| tracing::warn!("no NIC is changed until {key} can be sent");
        let (mut keys, ..) = tokio::join!(
            self.signing_keys(),
            self.config_lane.unsent.emptied_or(complain),
            self.policy_lane.unsent.emptied_or(complain),
            self.node_lane.unsent.emptied_or(complain),
        );
        service::report_sync(service, store_id, keys.as_deref().unwrap_or_default()).await?;
        if has_old_plans {
            sleep(PLANNING_TIME).await;
        }
        let _ = self.synced.set(());
        self.wake_owned();
        tracing::info!(nodes = self.nodes.keys().len(), "network is in sync");
        let _synced = Raised::new(SYNCED.with_label_values(&["network"]));
        loop {
            sleep(if keys.is_some() { KEYS_EVERY } else { KEYS_RETRY }).await;
            if let Some(now) = self.signing_keys().await.filter(|now| Some(now) != keys.as_ref()) {
                service::report_sync(service, store_id, &now).await?;
                keys = Some(now);
            }
        }
    }

    async fn signing_keys(&self) -> Option<Vec<api::SigningKey>> {
        let cause =
            match timeout(KEYS_DEADLINE, deploy::signing_keys(&self.link.cluster.client)).await {
                Ok(Ok(keys)) => return Some(keys),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "no answer in time".into(),
            };
        tracing::warn!(cause, "cannot read the keys by which node agents' tokens are checked");
        None
    }

    async fn follow_service(&self) -> Result<Infallible> {
        let service = &self.link.service;
        let (configs, policies, nodes) = (&self.config_lane, &self.policy_lane, &self.node_lane);
        let node_changed = |key: Key, _: Option<&api::Node>| {
            nodes.queue.wake(key);
            self.wake_plugin_files();
        };
        tokio::select! {
            failed = configs.held.follow(service, |key, _| configs.queue.wake(key)) => failed,
            failed = policies.held.follow(service, |key, _| policies.queue.wake(key)) => failed,
            failed = nodes.held.follow_trimmed(service, objects::trim_node, node_changed) => failed,
        }
    }

    async fn follow_custom_resources(&self) {
        let Link { cluster, namespace, .. } = &self.link;
        let config_changed = |it: &ConfigObject| self.config_lane.queue.wake(it.key());
        let policy_changed = |it: &PolicyObject| self.policy_lane.queue.wake(it.key());
        let state_changed =
            |it: &StateObject| self.node_lane.queue.wake(Key::new("", &it.name_any()));
        tokio::select! {
            () = self.configs.watch_if_installed(cluster.within(namespace), config_changed) => {}
            () = self.policies.watch_if_installed(cluster.served(), policy_changed) => {}
            () = self.states.watch_if_installed(cluster.within(namespace), state_changed) => {}
        }
    }

    async fn follow_built_in_kinds(&self) -> Infallible {
        let Link { cluster, namespace, .. } = &self.link;
        let node_changed = |it: &NodeObject| self.node_lane.queue.wake(it.key());
        let ids_changed = |_: &ConfigMap| self.config_lane.queue.wake(self.link.key(DEFAULT_NAME));
        let files_changed = |_: &ConfigMap| self.wake_plugin_files();
        tokio::select! {
            never = self.nodes.watch(cluster.within(""), node_changed) => never,
            never = self.nic_ids.watch_named(cluster.within(namespace), SUPPORTED_NICS_CONFIG_MAP, ids_changed) => never,
            never = self.plugin_files.watch_named(cluster.within(namespace), DEVICE_PLUGIN_CONFIG_MAP, files_changed) => never,
        }
    }

    /// The config, as the owner of what is written. Without one nothing is made or removed.
    fn owner(&self) -> Option<OwnerReference> {
        self.synced.get()?;
        let config = self.configs.get(&self.link.key(DEFAULT_NAME))?;
        let uid = config.uid().filter(|_| config.meta().deletion_timestamp.is_none())?;
        Some(OwnerReference {
            api_version: SriovOperatorConfig::api_version(&()).into(),
            kind: SriovOperatorConfig::kind(&()).into(),
            name: DEFAULT_NAME.into(),
            uid,
            controller: Some(true),
            block_owner_deletion: Some(true),
        })
    }

    fn wake_owned(&self) {
        let names = [self.nodes.keys(), self.states.keys()].into_iter().flatten();
        names.for_each(|key| self.node_lane.queue.wake(Key::new("", &key.name)));
        self.wake_plugin_files();
    }

    fn wake_plugin_files(&self) {
        self.plugin_files_queue.wake(self.link.key(DEVICE_PLUGIN_CONFIG_MAP));
    }
}
