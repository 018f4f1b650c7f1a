//! What `rackwright apply` sends for the SR-IOV kinds.

use rackwright_manifests::Document;
use rackwright_manifests::sriov::{
    AnyNetwork, Object, config_to_proto, network_to_proto, nic_ids, objects, policy_to_proto,
    pool_to_proto, supported_nics,
};
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{ApplyPoolRequest, Pool};
use rackwright_proto::meta::v1::{Effect, Origin};
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::DEFAULT_NAME;
use rackwright_store::Key;
use tonic::Status;

use super::node::DirectNode;
use super::outcome::{Outcome, line};
use crate::client::{Server, found};
use crate::commands::files::key;
use crate::kinds::{
    IB_NETWORK, Kind, NODE_POLICY, OPERATOR_CONFIG, OVS_NETWORK, POOL, SRIOV_NETWORK,
};

pub enum Sriov<'a> {
    /// A config and its supported NICs are one record. The half that is not given stays as stored.
    Config(Option<OperatorConfig>, Option<Vec<SupportedNic>>),
    Node(DirectNode<'a>),
    Policy(NodePolicy),
    Network(&'static Kind, Network),
    Pool(Pool),
}

pub fn network_kind(network: &AnyNetwork) -> &'static Kind {
    match network {
        AnyNetwork::Sriov(_) => &SRIOV_NETWORK,
        AnyNetwork::Infiniband(_) => &IB_NETWORK,
        AnyNetwork::Ovs(_) => &OVS_NETWORK,
    }
}

impl<'a> Sriov<'a> {
    pub fn among(documents: &'a [Document]) -> impl Iterator<Item = (&'a Document, Self)> {
        let has_config = objects(documents).any(|(_, object)| matches!(object, Object::Config(_)));
        let origin = Origin::Direct;
        let others = objects(documents).filter_map(move |(document, object)| {
            let intent = match object {
                Object::Network(it) => {
                    Self::Network(network_kind(it), network_to_proto(it, origin))
                }
                Object::Policy(policy) => Self::Policy(policy_to_proto(policy, origin)),
                Object::Pool(pool) => Self::Pool(pool_to_proto(pool, origin)),
                Object::Config(config) => Self::Config(
                    Some(config_to_proto(config, None, origin)),
                    nic_ids(documents, &document.object.namespace).map(supported_nics),
                ),
                Object::NicIds(ids) if !has_config => Self::Config(None, Some(supported_nics(ids))),
                Object::NicIds(_) | Object::Node(_) | Object::NodeState(_) => return None,
            };
            Some((document, intent))
        });
        let nodes = DirectNode::among(documents);
        others.chain(nodes.map(|(document, node)| (document, Self::Node(node))))
    }

    pub fn service(&self) -> Role {
        if matches!(self, Self::Pool(_)) { Role::Maintenance } else { Role::Network }
    }

    pub async fn send(
        &self,
        server: &Server,
        document: &Document,
        validate_only: bool,
    ) -> Result<Outcome, Status> {
        let outcome = |kind: &Kind, effect| Outcome::of(kind.reference(&key(document)), effect);
        match self {
            Self::Config(config, nics) => {
                send_config(server, config.as_ref(), nics.as_deref(), validate_only).await
            }
            Self::Node(node) => node.send(server, &document.object.name, validate_only).await,
            Self::Policy(policy) => {
                let (mut client, node_policy) = (server.node_policies(), Some(policy.clone()));
                let review = ReviewNodePolicyRequest { node_policy: node_policy.clone() };
                let mut warnings = Vec::new();
                if validate_only {
                    warnings = client.review_node_policy(review).await?.into_inner().warnings;
                }
                let request = ApplyNodePolicyRequest { node_policy, validate_only };
                let effect = client.apply_node_policy(request).await?.get_ref().effect();
                Ok(Outcome { warnings, ..outcome(&NODE_POLICY, effect) })
            }
            Self::Network(kind, network) => {
                let request = ApplyNetworkRequest { network: Some(network.clone()), validate_only };
                Ok(outcome(
                    kind,
                    server.networks().apply_network(request).await?.get_ref().effect(),
                ))
            }
            Self::Pool(pool) => {
                let request = ApplyPoolRequest { pool: Some(pool.clone()), validate_only };
                Ok(outcome(&POOL, server.pools().apply_pool(request).await?.get_ref().effect()))
            }
        }
    }
}

async fn send_config(
    server: &Server,
    manifest: Option<&OperatorConfig>,
    nics: Option<&[SupportedNic]>,
    validate_only: bool,
) -> Result<Outcome, Status> {
    let mut client = server.operator_configs();
    let key = Key::new(server.operator_namespace().await?, DEFAULT_NAME);
    let Key { namespace, name } = key.clone();
    let stored = client.get_operator_config(GetOperatorConfigRequest { namespace, name }).await;
    let stored = found(stored)?.and_then(|reply| reply.into_inner().operator_config);
    let before = stored.as_ref().and_then(|it| it.spec.clone()).unwrap_or_default().supported_nics;

    let mut config = (manifest.cloned().or(stored))
        .ok_or_else(|| Status::not_found("there is no SriovOperatorConfig for it to go with"))?;
    config.spec.get_or_insert_default().supported_nics = nics.unwrap_or(&before).to_vec();
    let nics_effect = match nics {
        Some(nics) if nics == before => Effect::Unchanged,
        _ if before.is_empty() => Effect::Created,
        _ => Effect::Updated,
    };

    let review = ReviewOperatorConfigRequest { operator_config: Some(config.clone()) };
    let warnings = client.review_operator_config(review).await?.into_inner().warnings;
    let request = ApplyOperatorConfigRequest { operator_config: Some(config), validate_only };
    let effect = client.apply_operator_config(request).await?.get_ref().effect();
    let lines = [
        manifest.map(|_| line(OPERATOR_CONFIG.reference(&key), effect)),
        nics.map(|_| line("configmap/supported-nic-ids".into(), nics_effect)),
    ];
    Ok(Outcome { effect, lines: lines.into_iter().flatten().collect(), warnings })
}
