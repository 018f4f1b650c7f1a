//! The SriovOperatorConfig, with the supported NICs.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Resource;
use rackwright_manifests::sriov::keys::SUPPORTED_NICS_CONFIG_MAP;
use rackwright_manifests::sriov::{SriovOperatorConfig, admit_nic_ids, config_to_proto};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::sriov::DEFAULT_NAME;
use rackwright_store::Key;

use super::Session;
use super::objects::ConfigObject;
use crate::error::Result;
use crate::notices::Notices;
use crate::queue::{Next, Reconciler};
use crate::sriov::service::Sent;
use crate::verbs::withdraw;

pub struct Configs(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    sent: Sent,
    notices: Notices,
    uid: Option<String>,
}

impl Reconciler for Configs {
    const KIND: &'static str = "SriovOperatorConfig";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.config_lane);
        let next = match session.configs.get(key) {
            Some(config) => self.send(key, &config, memory).await.map(|()| session.link.rest()),
            // Every node keeps its layout.
            None => withdraw(&session.link.service, lane.held.get(key).as_deref())
                .await
                .map(|()| Next::Done),
        };
        // The last good config stays. With none, nothing is planned.
        lane.unsent.conclude(key, &next);
        next
    }
}

impl Configs {
    async fn send(&self, key: &Key, config: &ConfigObject, memory: &mut Memory) -> Result<()> {
        let Session { link, outbox, .. } = &*self.0;
        let Memory { sent, notices, uid } = memory;
        if key.name != DEFAULT_NAME {
            let cause = "only the config named default takes effect";
            notices.warn::<SriovOperatorConfig>(outbox, config.meta(), "NoEffect", cause);
            return Ok(());
        }
        if *uid != config.meta().uid {
            uid.clone_from(&config.meta().uid);
            self.0.wake_owned();
        }
        let ids = self.0.nic_ids.get(&link.key(SUPPORTED_NICS_CONFIG_MAP));
        let message =
            config_to_proto(notices.read(outbox, config)?, ids.as_deref(), Origin::Kubernetes);
        if let Some(ids) = &ids
            && let Some(problem) = admit_nic_ids(ids).first()
        {
            notices.warn::<ConfigMap>(outbox, &ids.metadata, "EntryIgnored", &problem.to_string());
        }
        let reply = sent.send(link, message, self.0.config_lane.held.get(key)).await;
        notices.refusal::<SriovOperatorConfig, _>(outbox, config.meta(), reply).map(drop)
    }
}
