//! The cache of operating system images.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::Spelling;
use rackwright_mesh::Role;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{OsImage, OsImagePhase};
use rackwright_proto::meta::v1::Metadata;
use serde_json::{Value, json};

use super::Column::{Always, Wide};
use super::verbs::Service;
use super::words::word_for;
use super::{Kind, Object, metadata_of, plain_metadata};
use crate::output::{Progress, Sheet, size};

const PHASES: [(OsImagePhase, &str); 3] = [
    (OsImagePhase::Fetching, "fetching"),
    (OsImagePhase::Ready, "ready"),
    (OsImagePhase::Failed, "failed"),
];

pub static IMAGE: Kind = Kind {
    name: "osimage.rackwright.io",
    aliases: &["image", "images", "osimage", "osimages"],
    group: "rackwright.io",
    service: Role::Image,
    columns: &[Always("STATE"), Always("SIZE"), Always("URL"), Wide("ERROR")],
    widest: |title| match title {
        "STATE" => "fetching (100%)".into(),
        "SIZE" => size(1023 << 20),
        _ => String::new(),
    },
    states: || PHASES.map(|(_, word)| word).into(),
    conditions: &[],
    verbs: &Service::<OsImage>(|image| Some(Rc::new(image))),
};

impl Object for OsImage {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        let spec = self.spec.clone().unwrap_or_default();
        let status = self.status.clone().unwrap_or_default();
        Ok(json!({
            "apiVersion": "rackwright.io/v1",
            "kind": "OsImage",
            "metadata": plain_metadata(metadata_of(self)),
            "spec": {
                "url": spec.url,
                "checksum": spec.checksum,
                "checksumType": spec.checksum_type().spelling(),
                "format": spec.format().spelling(),
            },
            "status": {
                "state": self.state(),
                "percent": status.percent,
                "sizeBytes": status.download.as_ref().map(size_on_disk),
                "cachedBytes": status.download.map(|download| download.size_bytes),
                "errorMessage": status.error_message,
            },
        }))
    }

    fn cells(&self) -> Vec<String> {
        let status = self.status.clone().unwrap_or_default();
        vec![
            Progress { words: self.state().into(), ..self.progress() }.to_string(),
            size(status.download.as_ref().map_or(0, size_on_disk)),
            self.spec.clone().unwrap_or_default().url,
            status.error_message,
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let manifest = self.manifest()?;
        sheet.tree("Spec", &manifest["spec"]).tree("Status", &manifest["status"]);
        Ok(())
    }

    fn state(&self) -> &'static str {
        self.status.as_ref().map_or("", |status| word_for(&PHASES, status.phase()))
    }

    fn progress(&self) -> Progress {
        let status = self.status.clone().unwrap_or_default();
        let words = match status.phase() {
            OsImagePhase::Failed => format!("failed: {}", status.error_message),
            _ => self.state().into(),
        };
        let percent = (status.phase() == OsImagePhase::Fetching).then_some(status.percent);
        Progress { words, percent }
    }
}

/// With the empty space that the cache leaves out.
fn size_on_disk(download: &Download) -> u64 {
    if download.expanded_bytes == 0 { download.size_bytes } else { download.expanded_bytes }
}
