//! What a host has in its virtual CD drive, shown as its DataImage.

use std::rc::Rc;

use anyhow::Result;
use futures::FutureExt;
use rackwright_manifests::metal3::{self, data_image_from_proto};
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{ApplyHostRequest, DataImageStatus, GetHostRequest, Host};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;
use serde_json::Value;
use tonic::Status;

use super::Column::{Always, Wide};
use super::verbs::{Deletion, Service, WithDelete};
use super::{Kind, Object, metadata_of};
use crate::client::{Server, found};
use crate::output::{Progress, Sheet, time};

const PENDING: &str = "pending";
const ATTACHED: &str = "attached";
const DETACHING: &str = "detaching";
const FAILED: &str = "failed";

pub static DATA_IMAGE: Kind = Kind {
    name: "dataimage.metal3.io",
    aliases: &["dataimage", "dataimages"],
    group: "metal3.io",
    service: Role::Inventory,
    columns: &[Always("STATE"), Always("URL"), Wide("ATTACHED"), Always("ERROR")],
    widest: |title| if title == "STATE" { DETACHING.into() } else { String::new() },
    states: || vec![PENDING, ATTACHED, DETACHING, FAILED],
    conditions: &[],
    verbs: &WithDelete { from: Service(|host| Some(Rc::new(DataImage::of(host)?))), delete },
};

struct DataImage {
    host: Host,
    manifest: metal3::DataImage,
    status: DataImageStatus,
}

impl DataImage {
    fn of(host: Host) -> Option<Self> {
        let status = host.status.as_ref().and_then(|status| status.data_image.clone());
        let manifest = data_image_from_proto(&host)?;
        Some(Self { host, manifest, status: status.unwrap_or_default() })
    }
}

impl Object for DataImage {
    fn metadata(&self) -> &Metadata {
        metadata_of(&self.host)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(&self.manifest)?)
    }

    fn cells(&self) -> Vec<String> {
        let (url, status) = (self.manifest.spec.url.clone(), self.status.clone());
        vec![self.state().into(), url, status.attached_url, status.error_message]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        describe_data_image(&self.host, sheet);
        Ok(())
    }

    fn state(&self) -> &'static str {
        match &self.manifest.spec.url {
            wanted if *wanted == self.status.attached_url => ATTACHED,
            _ if !self.status.error_message.is_empty() => FAILED,
            wanted if wanted.is_empty() => DETACHING,
            _ => PENDING,
        }
    }

    fn progress(&self) -> Progress {
        let words = match self.state() {
            ATTACHED => ATTACHED.into(),
            FAILED => format!("{FAILED}: {}", self.status.error_message),
            state => format!("{state}: until the installed host is next powered on"),
        };
        Progress { words, percent: None }
    }
}

/// Adds nothing for a host that neither wants nor has one.
pub fn describe_data_image(host: &Host, sheet: &mut Sheet) {
    let Some(image) = DataImage::of(host.clone()) else { return };
    let status = &image.status;
    sheet.section("Data image", |sheet| {
        sheet.field("State", image.progress()).field("URL", &image.manifest.spec.url);
        sheet.field("Attached", &status.attached_url).field("Updated", time(status.update_time));
        if status.error_count > 0 {
            sheet.field("Failures", status.error_count);
        }
    });
}

/// Takes the image out of its host's spec.
fn delete(server: &Server, key: &Key, _: bool) -> Deletion {
    let (mut hosts, Key { namespace, name }) = (server.hosts(), key.clone());
    async move {
        let stored = found(hosts.get_host(GetHostRequest { namespace, name }).await)?;
        let image = stored.and_then(|reply| DataImage::of(reply.into_inner().host?));
        let Some(DataImage { mut host, status, .. }) = image else { return Ok(None) };
        if metadata_of(&host).origin() == Origin::Kubernetes {
            return Err(Status::failed_precondition("it comes from Kubernetes; use kubectl"));
        }
        // Its UID and generation go along, so that a change made meanwhile is not undone.
        host.spec.get_or_insert_default().data_image_url.clear();
        let host = Some(Host { status: None, ..host });
        hosts.apply_host(ApplyHostRequest { host, validate_only: false }).await?;
        Ok(Some(status.attached_url.is_empty()))
    }
    .boxed_local()
}
