//! What was last sent of one object, so that the echo of a write is not sent again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prost::Message;
use rackwright_proto::Named;
use ring::digest::{Digest, SHA256, digest};

use crate::channel::Channel;
use crate::error::Result;
use crate::verbs::Writable;

#[derive(Default)]
pub struct Sent(Option<Receipt>);

struct Receipt {
    digest: Digest,
    revision: u64,
    at: Instant,
}

impl Sent {
    /// Returns the resource as the service has it. `held` is what its watch has shown.
    pub async fn send<M: Writable + Message>(
        &mut self,
        service: &Channel,
        resync_interval: Duration,
        message: M,
        held: Option<Arc<M>>,
    ) -> Result<Arc<M>> {
        let digest = digest(&SHA256, &message.encode_to_vec());
        if let (Some(last), Some(held)) = (&self.0, held)
            && last.digest.as_ref() == digest.as_ref()
            && last.revision <= revision(&*held)
            && last.at.elapsed() < resync_interval / 2
        {
            return Ok(held);
        }
        self.0 = None;
        let stored = message.apply(service).await?;
        self.0 = Some(Receipt { digest, revision: revision(&stored), at: Instant::now() });
        Ok(Arc::new(stored))
    }
}

fn revision(resource: &impl Named) -> u64 {
    resource.metadata().map_or(0, |metadata| metadata.revision)
}
