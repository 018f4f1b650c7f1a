//! The image service: boot media, config drives and the OS image cache.

mod options;

use rackwright_mesh::{Api, Context};

pub use options::Options;

/// Starts the HTTP server and the background work, and returns the gRPC services.
pub async fn start(options: Options, context: Context) -> anyhow::Result<Api> {
    rackwright_mesh::listen(options.image_listen, &context.data_dir.join("http.port")).await?;
    Ok(Api::default())
}
