//! The gateway's calls to the network service.

use std::sync::Arc;

use prost::Message;
use rackwright_proto::network::v1::network_service_client::NetworkServiceClient;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::network::v1::*;

use super::Link;
use crate::channel::Channel;
use crate::error::Result;
use crate::sent;
use crate::verbs::{Writable, verbs};

verbs! {
    Network, network, NetworkServiceClient,
    get_network(GetNetworkRequest), watch_networks(WatchNetworksRequest),
    apply_network(ApplyNetworkRequest), delete_network(DeleteNetworkRequest)
}
verbs! {
    NodePolicy, node_policy, NodePolicyServiceClient,
    get_node_policy(GetNodePolicyRequest), watch_node_policies(WatchNodePoliciesRequest),
    apply_node_policy(ApplyNodePolicyRequest), delete_node_policy(DeleteNodePolicyRequest)
}
verbs! {
    OperatorConfig, operator_config, OperatorConfigServiceClient,
    get_operator_config(GetOperatorConfigRequest), watch_operator_configs(WatchOperatorConfigsRequest),
    apply_operator_config(ApplyOperatorConfigRequest), delete_operator_config(DeleteOperatorConfigRequest)
}
verbs! {
    Node, node, NodeServiceClient,
    get_node(GetNodeRequest), watch_nodes(WatchNodesRequest),
    apply_node(ApplyNodeRequest), delete_node(DeleteNodeRequest)
}

pub async fn settings(service: &Channel) -> Result<GetSettingsResponse> {
    let mut configs = OperatorConfigServiceClient::new(service.clone());
    Ok(configs.get_settings(GetSettingsRequest {}).await?.into_inner())
}

pub async fn report_sync(service: &Channel, store_id: &str, keys: &[SigningKey]) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into(), signing_keys: keys.to_vec() };
    OperatorConfigServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}

#[derive(Default)]
pub struct Sent(sent::Sent);

impl Sent {
    /// Returns the resource as the service has it. `held` is what its watch has shown.
    pub async fn send<M: Writable + Message>(
        &mut self,
        link: &Link,
        mut message: M,
        held: Option<Arc<M>>,
    ) -> Result<Arc<M>> {
        // The service goes by neither, and each change of them would cost it a write.
        message.metadata_mut().annotations.clear();
        message.metadata_mut().delete_time = None;
        self.0.send(&link.service, link.resync_interval, message, held).await
    }
}
