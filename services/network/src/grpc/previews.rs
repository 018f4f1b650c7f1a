//! `PreviewService`.

use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::preview_service_server::PreviewService;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::with_defaults;
use rackwright_store::Key;
use rackwright_store::api::NoticeStream;
use tonic::{Request, Response, Result, Status};

use super::policies::review_among;
use crate::State;
use crate::preview::Forecaster;
use crate::record::PolicyRecord;
use crate::rulebook::Rulebook;

const CHUNK_BYTES: usize = 512 << 10;

pub struct PreviewApi(pub Arc<State>);

#[tonic::async_trait]
impl PreviewService for PreviewApi {
    type PreviewLayoutsStream = NoticeStream<PreviewLayoutsResponse>;

    async fn preview_layouts(
        &self,
        request: Request<PreviewLayoutsRequest>,
    ) -> Result<Response<Self::PreviewLayoutsStream>> {
        let (state, request) = (self.0.clone(), request.into_inner());
        let chunks = tokio::task::spawn_blocking(move || preview(&state, request))
            .await
            .map_err(|_| Status::internal("the preview failed"))??;
        Ok(Response::new(Box::pin(futures::stream::iter(chunks.into_iter().map(Ok)))))
    }
}

fn preview(state: &State, request: PreviewLayoutsRequest) -> Result<Vec<PreviewLayoutsResponse>> {
    let present = state.rulebook.borrow().clone();
    if present.awaits_gateway() {
        return Err(Status::unavailable("the gateway has yet to send all nodes and policies"));
    }
    let mut summary = PreviewLayoutsResponse::default();
    let sent: Vec<_> = request
        .node_policies
        .iter()
        .flat_map(|it| &it.metadata)
        .map(|it| it.name.clone())
        .collect();
    let policies = overlay(state, &present, request.node_policies, &mut summary);
    let rulebook = Rulebook {
        synced: present.synced,
        allows_unsupported: present.allows_unsupported,
        ..Rulebook::new(present.config.clone(), policies.values())
    };

    let nodes = if request.nodes.is_empty() {
        state.nodes.scan(Unbounded, usize::MAX, |_| true)
    } else {
        request.nodes.iter().filter_map(|name| state.nodes.get(&Key::new("", name))).collect()
    };
    if !sent.is_empty() && nodes.iter().any(|it| rulebook.manages(&it.record).is_none()) {
        summary
            .notes
            .push("no policy takes effect without a SriovOperatorConfig named default".into());
    }
    let mut forecaster = Forecaster::new(&rulebook);
    let (mut chunks, mut chunk, mut bytes) = (Vec::new(), Vec::new(), 0);
    for node in &nodes {
        for forecast in forecaster.forecasts(&node.record, state.agents.presence(&node.key)) {
            bytes += forecast.encoded_len() + node.key.name.len();
            chunk.push(NodeForecast {
                node: node.key.name.clone(),
                forecast: Some(forecast.clone()),
            });
        }
        if bytes >= CHUNK_BYTES {
            chunks.push(PreviewLayoutsResponse {
                nodes: std::mem::take(&mut chunk),
                ..Default::default()
            });
            bytes = 0;
        }
    }
    summary.notes.extend(forecaster.findings_about(&sent));
    chunks.push(PreviewLayoutsResponse { nodes: chunk, ..summary });
    Ok(chunks)
}

/// The policies in effect once those have been applied that admission lets in.
fn overlay(
    state: &State,
    rulebook: &Rulebook,
    sent: Vec<NodePolicy>,
    summary: &mut PreviewLayoutsResponse,
) -> BTreeMap<String, PolicyRecord> {
    let stored =
        state.policies.scan(Unbounded, usize::MAX, |it| state.options.heeds_policy(&it.key));
    let mut policies: BTreeMap<_, _> =
        stored.iter().map(|it| (it.key.name.clone(), it.record.clone())).collect();
    // One after another, as they would be applied.
    for NodePolicy { metadata, spec, .. } in sent {
        let metadata = metadata.unwrap_or_default();
        let key = Key::of(&metadata);
        if let Some(cause) = state.options.why_unheeded(&key) {
            summary.notes.push(format!("policy {}: {cause}", key.name));
            continue;
        }
        let (current, sent) = (policies.get(&key.name), spec.unwrap_or_default());
        let spec = with_defaults(sent.clone());
        // Without a webhook, what comes from Kubernetes has no defaults.
        let is_same = |it: &PolicyRecord| {
            *it.spec == spec || it.metadata.origin() == Origin::Kubernetes && *it.spec == sent
        };
        if current.is_some_and(is_same) {
            continue;
        }
        let others = policies.iter().filter(|(name, _)| **name != key.name);
        let others: Vec<_> = others.map(|(name, it)| (name.as_str(), &*it.spec)).collect();
        let objections = review_among(state, rulebook, &spec, &others);
        if objections.is_empty() {
            let next = rulebook.successor(current, metadata, spec, SystemTime::now());
            policies.insert(key.name.clone(), next);
        }
        let told = |it: Objection| format!("policy {}: {}: {}", key.name, it.field, it.message);
        summary.problems.extend(objections.into_iter().map(told));
    }
    policies
}
