//! Boot media in the API.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use prost::Message;
use rackwright_mesh::status;
use rackwright_proto::image::v1::{BootMedium, BootMediumStatus, GetBootImageResponse};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::{Collection, Key, Proto};
use tonic::Status;

use super::disc::SLOT_SIZE;
use super::{Architecture, BootImages, Medium, Payload, Platform, Recipe, Template};
use crate::link::{BaseUrl, Link, Linked};

/// The rest of the slot is for the archive's own headers.
const LARGEST_CONFIG: usize = SLOT_SIZE - 1024;

pub struct Media {
    pub records: Collection<Medium>,
    pub boot_images: Arc<BootImages>,
    pub templates_dir: PathBuf,
    pub network_boot: bool,
    pub for_bmcs: BaseUrl,
    pub for_agents: BaseUrl,
    pub lifetime: Duration,
}

impl Media {
    pub fn describe_boot_image(&self, architecture: &str) -> GetBootImageResponse {
        let platform = Architecture::named(architecture).map(Platform::Uefi);
        let configured = platform.is_some_and(|platform| self.boot_images.get(platform).is_ok());
        GetBootImageResponse { configured, network_boot: self.network_boot }
    }

    fn template_for(&self, recipe: &Recipe) -> Result<Option<Template>, Status> {
        if matches!(recipe.payload, Payload::LiveIso(_)) && !self.network_boot {
            return Err(status::unmet("network_boot", "network boot is off (set --network-boot)"));
        }
        if !recipe.payload.needs_boot_image() {
            return Ok(None);
        }
        let image = self.boot_images.get(recipe.platform);
        Ok(Some(image.map_err(|cause| status::unmet("boot_image", cause))?.template.clone()))
    }

    /// Two that are applied at the same instant can both pass. Then neither is given out by name.
    fn check_names_free(&self, key: &Key, recipe: &Recipe, now: SystemTime) -> Result<(), Status> {
        for rival in Medium::naming(&self.records, &recipe.names, now) {
            let mut shared = recipe.names.intersection(&rival.record.recipe.names);
            if let Some(name) = shared.next().filter(|_| rival.key != *key) {
                let cause = format!("the boot medium {} also names the {name}", rival.key);
                return Err(status::unmet("spec.network_identity", cause));
            }
        }
        Ok(())
    }
}

impl View for Media {
    type Record = Medium;
    type Message = BootMedium;

    fn view(&self, medium: &Medium, reader: Reader) -> BootMedium {
        let payload = &medium.recipe.payload;
        let own_template = medium.template.as_ref().filter(|_| *payload == Payload::OwnAgent);
        let mut status = BootMediumStatus {
            base_url: self.for_bmcs.origin(),
            expire_time: Some(medium.link.expires.into()),
            first_fetch_time: medium.first_fetch.map(Into::into),
            size_bytes: own_template.map_or(0, |template| template.size),
            ..BootMediumStatus::default()
        };
        if reader == Reader::Author {
            status.url = match payload {
                Payload::LiveIso(url) => url.clone(),
                _ => medium.iso_url(&self.for_bmcs),
            };
            let linux = medium.linux_urls(&self.for_agents).unwrap_or_default();
            (status.kernel_url, status.initrd_url) = (linux.kernel, linux.initrd);
            status.kernel_arguments = linux.arguments;
        }
        BootMedium { status: Some(status), ..BootMedium::default() }
    }
}

impl Kind for Media {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &BootMedium,
        current: Option<&Medium>,
        now: SystemTime,
    ) -> Result<Medium, Status> {
        let spec = sent.spec.as_ref().ok_or_else(|| status::invalid("spec", "is required"))?;
        let config = spec.config.clone().unwrap_or_default();
        if config.encoded_len() > LARGEST_CONFIG {
            let cause = format!("is over the limit of {} KiB", LARGEST_CONFIG >> 10);
            return Err(status::invalid("spec.config", cause));
        }
        let recipe = Recipe::of(spec)?;
        let template = self.template_for(&recipe)?;
        self.check_names_free(&Key::of(&metadata), &recipe, now)?;
        let same = current.filter(|medium| {
            (&*medium.config, &medium.recipe) == (&config, &recipe)
                && medium.link.is_live(now)
                && medium.template.iter().all(|it| it.path(&self.templates_dir).exists())
        });
        Ok(Medium {
            metadata: Proto(metadata),
            config: Proto(config),
            recipe,
            link: Link::following(same.map(Medium::link), self.lifetime, now)?,
            template: same.map_or(template, |medium| medium.template.clone()),
            first_fetch: same.and_then(|medium| medium.first_fetch),
        })
    }

    fn same_spec(a: &Medium, b: &Medium) -> bool {
        a.config == b.config && a.recipe == b.recipe
    }
}
