//! `PreviewService`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::BoxStream;
use rackwright_mesh::status::{self, bounded};
use rackwright_proto::chart::v1::preview_service_server::PreviewService;
use rackwright_proto::chart::v1::{PreviewDriversRequest, PreviewDriversResponse};
use rackwright_store::Key;
use tonic::{Request, Response, Result};

use crate::State;
use crate::preview::{Preview, preview};

/// A forecast has a few hundred bytes as a rule.
const NODES_IN_A_MESSAGE: usize = 250;

pub struct PreviewApi(pub Arc<State>);

#[tonic::async_trait]
impl PreviewService for PreviewApi {
    type PreviewDriversStream = BoxStream<'static, Result<PreviewDriversResponse>>;

    async fn preview_drivers(
        &self,
        request: Request<PreviewDriversRequest>,
    ) -> Result<Response<Self::PreviewDriversStream>> {
        let (state, request) = (self.0.clone(), request.into_inner());
        let stored = |name: &str| Some(state.releases.get(&Key::new("", name))?.record.clone());
        let mut releases = BTreeMap::new();
        for (index, sent) in request.releases.into_iter().enumerate() {
            let name = sent.metadata.unwrap_or_default().name;
            let mut release = stored(&name).unwrap_or_default();
            (release.metadata.name, *release.spec) = (name.clone(), sent.spec.unwrap_or_default());
            if releases.insert(name, Some(release)).is_some() {
                let field = format!("releases[{index}].metadata.name");
                return Err(status::invalid(field, "is named twice"));
            }
        }
        for name in request.stored_releases {
            releases.entry(name).or_insert_with_key(|name| stored(name));
        }
        let only = Arc::new(BTreeSet::from_iter(request.nodes));

        Ok(Response::new(Box::pin(async_stream::stream! {
            for (name, release) in releases {
                let about = |text: String| bounded(format!("chart {name:.100}: {text}"));
                let found = match release {
                    Some(release) => Box::pin(preview(&state, &release, only.clone())).await,
                    None => Err(anyhow::anyhow!("there is no such release")),
                };
                let (Preview { nodes, notes }, problems) = match found {
                    Ok(found) => (found, Vec::new()),
                    Err(error) => (Preview::default(), vec![about(format!("{error:#}"))]),
                };
                let notes = notes.into_iter().map(about).collect();
                yield Ok(PreviewDriversResponse { nodes: Vec::new(), problems, notes });
                for nodes in nodes.chunks(NODES_IN_A_MESSAGE) {
                    yield Ok(PreviewDriversResponse { nodes: nodes.to_vec(), ..Default::default() });
                }
            }
        })))
    }
}
