//! `PreviewService`.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;
use rackwright_proto::firmware::v1::preview_service_server::PreviewService;
use rackwright_proto::firmware::v1::*;
use tonic::{Request, Response, Result, Status};

use crate::preview::preview;
use crate::{Options, State};

const CHUNK_BYTES: usize = 256 << 10;

pub struct PreviewApi {
    pub state: Arc<State>,
    pub options: Options,
}

#[tonic::async_trait]
impl PreviewService for PreviewApi {
    type PreviewFirmwareStream = BoxStream<'static, Result<PreviewFirmwareResponse>>;

    async fn preview_firmware(
        &self,
        request: Request<PreviewFirmwareRequest>,
    ) -> Result<Response<Self::PreviewFirmwareStream>> {
        let (state, options) = (self.state.clone(), self.options);
        let planning = move || preview(&state, options, request.into_inner()).map(in_chunks);
        let chunks = tokio::task::spawn_blocking(planning)
            .await
            .map_err(|error| Status::internal(format!("the preview broke off: {error}")))??;
        Ok(Response::new(stream::iter(chunks).map(Ok).boxed()))
    }
}

fn in_chunks(hosts: Vec<HostForecast>) -> Vec<PreviewFirmwareResponse> {
    let (mut chunks, mut bytes) = (Vec::<PreviewFirmwareResponse>::new(), 0);
    for host in hosts {
        let size = host.encoded_len();
        match chunks.last_mut().filter(|_| bytes + size <= CHUNK_BYTES) {
            Some(chunk) => {
                chunk.hosts.push(host);
                bytes += size;
            }
            None => {
                chunks.push(PreviewFirmwareResponse { hosts: vec![host] });
                bytes = size;
            }
        }
    }
    chunks
}
