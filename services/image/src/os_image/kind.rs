//! What an Apply does to an OS image, and what readers see of one.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_mesh::status;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{ImageFormat, OsImage, OsImagePhase, OsImageSpec, OsImageStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Proto;
use rackwright_store::api::{Kind, Reader, View};
use tonic::Status;

use super::record::State;
use super::source::{self, Expected, Refusal, Source};
use super::{Cache, Image, Timing};
use crate::link::{BaseUrl, Link, Linked};

pub struct Images {
    pub cache: Arc<Cache>,
    pub for_agents: BaseUrl,
    pub for_bmcs: BaseUrl,
    pub lifetime: Duration,
    pub timing: Timing,
}

impl Images {
    fn is_due_again(&self, image: &Image, source: &Source, now: SystemTime) -> bool {
        match &image.state {
            State::Resolving | State::Downloading { .. } => false,
            State::Failed { since, .. } => {
                now >= *since + self.timing.retry.pause(image.failures, u16::MAX)
            }
            State::Ready { blob, since } => {
                let may_have_changed = match &source.expected {
                    Expected::Given(_) => false,
                    Expected::InRegistry(artifact) if !artifact.can_change() => false,
                    Expected::Listed { .. } | Expected::InRegistry(_) => {
                        now >= *since + self.timing.recheck
                    }
                    Expected::Anything => now >= *since + self.timing.refetch,
                };
                may_have_changed || !self.cache.contains(blob)
            }
        }
    }
}

impl View for Images {
    type Record = Image;
    type Message = OsImage;

    fn view(&self, image: &Image, reader: Reader) -> OsImage {
        let mut status = OsImageStatus::default();
        status.set_phase(OsImagePhase::Fetching);
        match &image.state {
            State::Resolving => {}
            State::Downloading { percent, .. } => status.percent = *percent,
            State::Failed { message, .. } => {
                status.set_phase(OsImagePhase::Failed);
                status.error_message = message.clone();
            }
            State::Ready { blob, .. } => {
                let (blake3, expanded_bytes) = (blob.blake3.clone(), blob.expanded.unwrap_or(0));
                let base_url = match image.spec.format() {
                    ImageFormat::Firmware => &self.for_bmcs,
                    _ => &self.for_agents,
                };
                let url = match reader {
                    Reader::Author => base_url.join(&image.path(blob)),
                    Reader::Anyone => String::new(),
                };
                status.set_phase(OsImagePhase::Ready);
                status.percent = 100;
                status.download =
                    Some(Download { url, size_bytes: blob.size, blake3, expanded_bytes });
            }
        }
        OsImage {
            metadata: None,
            spec: Some(source::redact_spec(&image.spec)),
            status: Some(status),
        }
    }
}

impl Kind for Images {
    const FINALIZED: bool = true;

    fn admit(
        &self,
        metadata: Metadata,
        sent: &OsImage,
        current: Option<&Image>,
        now: SystemTime,
    ) -> Result<Image, Status> {
        let spec = sent.spec.as_ref().ok_or_else(|| status::invalid("spec", "is required"))?;
        if metadata.delete_time.is_some() {
            return Err(Status::unavailable("the image is being deleted"));
        }
        // A pull secret may be renewed while agents are writing the image, so their URLs stay.
        let kept = current.filter(|image| {
            let registry_config = spec.registry_config.clone();
            OsImageSpec { registry_config, ..image.spec.0.clone() } == *spec
                && image.link.is_live(now)
        });
        let same = kept.filter(|image| *image.spec == *spec);
        let (metadata, link) =
            (Proto(metadata), Link::following(kept.map(Image::link), self.lifetime, now)?);
        let mut image = match same {
            Some(image) => Image { metadata, link, ..image.clone() },
            None => Image {
                metadata,
                spec: Proto(spec.clone()),
                link,
                state: State::Resolving,
                failures: 0,
                mismatch: None,
                served: kept.map(|image| image.served.clone()).unwrap_or_default(),
                unwanted: Vec::new(),
            },
        };
        match Source::of(spec) {
            Ok(source) if self.is_due_again(&image, &source, now) => image.state = State::Resolving,
            Err(Refusal::Invalid { field, cause }) => return Err(status::invalid(field, cause)),
            Err(Refusal::Unusable(message)) if same.is_none() => {
                image.state = State::Failed { message, since: now };
            }
            Ok(_) | Err(Refusal::Unusable(_)) => {}
        }
        image.serve_if_ready();
        Ok(image)
    }

    fn same_spec(a: &Image, b: &Image) -> bool {
        a.spec == b.spec
    }
}
