//! `PreviewService`.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use rackwright_proto::Named;
use rackwright_proto::maintenance::v1::preview_service_server::PreviewService;
use rackwright_proto::maintenance::v1::*;
use rackwright_store::{Key, Proto};
use tonic::{Request, Response, Result, Status};

use crate::durations::Durations;
use crate::record::{LimitRecord, PolicyRecord, PoolRecord, node_key, unsaved};
use crate::schedule::{All, Unfit, World, forecast, units};
use crate::scheduler::Scheduler;

/// Keeps a message well under the limit, even if each has ten pods that block it.
const PER_MESSAGE: usize = 500;

pub struct PreviewApi(pub Arc<Scheduler>);

#[tonic::async_trait]
impl PreviewService for PreviewApi {
    type ListUnitsStream = BoxStream<'static, Result<ListUnitsResponse>>;
    type PreviewWindowsStream = BoxStream<'static, Result<PreviewWindowsResponse>>;

    async fn list_units(
        &self,
        request: Request<ListUnitsRequest>,
    ) -> Result<Response<Self::ListUnitsStream>> {
        let world = complete(self.0.fleet())?;
        let units = off_thread(move || units(&world, &request.get_ref().targets)).await?;
        Ok(in_messages(units, |units| ListUnitsResponse { units }))
    }

    async fn preview_windows(
        &self,
        request: Request<PreviewWindowsRequest>,
    ) -> Result<Response<Self::PreviewWindowsStream>> {
        let PreviewWindowsRequest { waves, policies, limits, pools } = request.into_inner();
        let mut world = complete(self.0.world())?;
        stand_in(&mut world.policies, policies, |it| PolicyRecord {
            spec: Proto(it.spec.unwrap_or_default()),
            ..PolicyRecord::default()
        });
        stand_in(&mut world.limits, limits, |it| LimitRecord {
            spec: Proto(it.spec.unwrap_or_default()),
            ..LimitRecord::default()
        });
        stand_in(&mut world.pools, pools, |it| PoolRecord {
            spec: Proto(it.spec.unwrap_or_default()),
            ..PoolRecord::default()
        });
        let history = self.0.records.history.clone();
        let forecasts = off_thread(move || {
            let (mut forecasts, mut durations) = (forecast(world, &waves), Durations::of(&history));
            for (it, wish) in forecasts.iter_mut().zip(waves.iter().flat_map(|it| &it.windows)) {
                (it.window.duration, it.window.samples) = durations.like(wish);
            }
            forecasts
        });
        let forecasts = forecasts.await?;

        let node_of =
            |window: &WindowForecast| Some(node_key(window.target.as_ref()?.node.as_ref()?));
        let drains =
            forecasts.iter().filter_map(|it| Some((node_of(&it.window)?, it.drain.clone()?)));
        let blockers = self.0.clusters.blockers(drains.collect()).await;
        let windows = forecasts.into_iter().map(|forecast| {
            let mut window = forecast.window;
            let found = node_of(&window).and_then(|node| blockers.get(&node));
            window.obstacles.extend(found.into_iter().flatten().cloned());
            window
        });
        Ok(in_messages(windows.collect(), |windows| PreviewWindowsResponse { windows }))
    }
}

/// An answer from part of the records would pass for the whole truth.
fn complete(world: World) -> Result<World> {
    if world.synced { Ok(world) } else { Err(Status::unavailable(Unfit::NotSynced.to_string())) }
}

fn stand_in<M: Named, R>(stored: &mut All<R>, sent: Vec<M>, record: impl Fn(M) -> R) {
    for mut message in sent {
        let key = Key::of(message.metadata_mut());
        stored.retain(|it| it.key != key);
        stored.push(Arc::new(unsaved(key, record(message))));
    }
    stored.sort_by(|a, b| a.key.cmp(&b.key));
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

fn in_messages<T: Send + 'static, M: 'static>(
    items: Vec<T>,
    message: fn(Vec<T>) -> M,
) -> Response<BoxStream<'static, Result<M>>> {
    Response::new(stream::iter(items).chunks(PER_MESSAGE).map(move |it| Ok(message(it))).boxed())
}
