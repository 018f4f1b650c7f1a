//! The image service: boot media, config drives and the OS image cache.
//!
//! Inventory asks for each over gRPC, and gets a secret URL to hand to a BMC or an agent. The
//! cache also holds the firmware service's images. This service calls nobody but their sources.
//!
//! ```text
//! grpc          validates and records media, config drives and images
//! medium        boot media: one ISO for all hosts, with a slot that is filled in for each
//! config_drive  the files of a host's config drive
//! volume        lays out the small file systems that media and config drives need
//! os_image      downloads, checks and keeps images
//! link, expiry  the secret URLs, and the removal of records whose URLs have expired
//! http          serves what the URLs name
//! ```

mod config_drive;
mod expiry;
mod grpc;
mod http;
mod link;
mod medium;
mod metrics;
mod options;
mod os_image;
mod source_client;
#[cfg(test)]
mod tests;
mod volume;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use rackwright_mesh::{Api, Starting, Tasks};
use rackwright_store::api::Verbs;
use rackwright_store::reconcile::{self, Controller, Waker};
use rackwright_store::{Collection, Context};

pub use medium::check_boot_image;
pub use options::Options;

use config_drive::Drives;
use expiry::Expiry;
use link::BaseUrl;
use medium::{BootImages, CONFIG_PATH, Media, Medium, Template};
use os_image::{Cache, Downloader, Fetcher, Images, Timing};

/// Steps only wait for others. The downloads behind them have a bound of their own.
const MOST_STEPS: usize = 256;

/// Starts the HTTP server and the background work, and returns the gRPC services.
pub fn start(options: Options, context: Context) -> Starting<'static, Api> {
    Box::pin(launch(options, context))
}

async fn launch(options: Options, context: Context) -> Result<Api> {
    start_with(options, context, Timing::STANDARD).await
}

async fn start_with(options: Options, context: Context, timing: Timing) -> Result<Api> {
    let Context { data_dir, store, tasks, .. } = context;
    // First, because its lock also guards the rest of the directory.
    let (media, drives, images) =
        (store.collection().await?, store.collection().await?, store.collection().await?);

    let listener =
        rackwright_mesh::listen(options.image_listen, &data_dir.join("http.port")).await?;
    let address = listener.local_addr()?;
    let (for_bmcs, for_agents) = BaseUrl::of(&options, address)?;

    let templates_dir = data_dir.join("templates");
    let config_url = for_agents.join(CONFIG_PATH);
    let boot_images = prepare_templates(options.boot_image, &templates_dir, config_url, &media);
    let boot_images = Arc::new(boot_images.await?);
    let cache_dir = data_dir.join("cache");
    let cache = Cache::open(&cache_dir, options.image_cache_size, images.clone())
        .map(Arc::new)
        .with_context(|| format!("cannot open the image cache in {}", cache_dir.display()))?;
    if store.leases().is_some() {
        os_image::fetch_missing(&images, &cache).await?;
    }
    let downloader = Arc::new(Downloader::new(cache.clone(), timing)?);

    let stop = tasks.stop_token();
    let server = http::Server {
        media: media.clone(),
        drives: drives.clone(),
        images: images.clone(),
        boot_images: boot_images.clone(),
        templates_dir: templates_dir.clone(),
        network_boot: options.network_boot,
        for_agents: for_agents.clone(),
        client: source_client::source_client(timing.stall)?,
        cache: cache.clone(),
        stop: stop.clone(),
    };
    tasks.spawn("the image server", server.run(listener));
    spawn_loop(&tasks, "the boot medium loop", Expiry(PhantomData), &media);
    spawn_loop(&tasks, "the config drive loop", Expiry(PhantomData), &drives);
    spawn_loop(&tasks, "the OS image loop", Fetcher { cache: cache.clone(), downloader }, &images);
    tracing::info!(%address, url = for_bmcs.origin(), "serving images over HTTP");

    let lifetime = options.url_lifetime;
    let media_kind = Media {
        records: media.clone(),
        boot_images,
        templates_dir,
        network_boot: options.network_boot,
        for_bmcs: for_bmcs.clone(),
        for_agents: for_agents.clone(),
        lifetime,
    };
    Ok(grpc::api(
        Verbs::new(media_kind, media, stop.clone()),
        Verbs::new(Drives { base_url: for_agents.clone(), lifetime }, drives, stop.clone()),
        Verbs::new(Images { cache, for_agents, for_bmcs, lifetime, timing }, images, stop),
    ))
}

/// Builds the templates for new media, and removes the ones that no medium uses any more.
async fn prepare_templates(
    boot_image: Option<PathBuf>,
    directory: &Path,
    config_url: String,
    media: &Collection<Medium>,
) -> Result<BootImages> {
    let (directory, (media, _)) = (directory.to_owned(), media.snapshot());
    let prepare = move || {
        let read = |boot_image: PathBuf| BootImages::read(&boot_image, &directory, &config_url);
        let images = boot_image.map(read).transpose()?.unwrap_or_default();
        let in_use = media.iter().flat_map(|medium| &medium.record.template);
        Template::prune(&directory, in_use.chain(images.templates()))
            .with_context(|| format!("cannot tidy {}", directory.display()))?;
        Ok(images)
    };
    tokio::task::spawn_blocking(prepare).await?
}

fn spawn_loop<C: Controller>(
    tasks: &Tasks,
    name: &'static str,
    controller: C,
    records: &Collection<C::Record>,
) {
    let (records, stop) = (records.clone(), tasks.stop_token());
    tasks.spawn(name, async move {
        reconcile::run(controller, records, Waker::default(), MOST_STEPS, stop).await;
        Ok(())
    });
}
