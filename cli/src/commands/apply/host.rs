//! What `rackwright apply` sends for a host, its HardwareData and its DataImage.

use std::collections::HashMap;

use rackwright_manifests::metal3::{
    BareMetalHost, DataImage, HardwareData, add_data_image, host_to_proto,
};
use rackwright_manifests::{Document, Manifest};
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::inventory::v1::{ApplyHostRequest, GetHostRequest, Host};
use rackwright_proto::meta::v1::{Effect, Origin};
use rackwright_store::Key;
use tonic::Status;

use super::outcome::{Outcome, line};
use crate::client::{Server, found};
use crate::commands::files::key;
use crate::kinds::{DATA_IMAGE, HARDWARE_DATA, HOST};

/// The objects of one name that are one record. What is not given stays as stored.
#[derive(Clone, Copy, Default)]
pub struct HostParts<'a> {
    host: Option<&'a BareMetalHost>,
    hardware_data: Option<&'a HardwareData>,
    data_image: Option<&'a DataImage>,
}

impl<'a> HostParts<'a> {
    /// Each record with the document to blame for it, which is the host if that is given.
    pub fn among(documents: &'a [Document]) -> Vec<(&'a Document, Self)> {
        let hosts = documents.iter().filter(|it| matches!(it.manifest, Manifest::Host(_)));
        let parts = documents
            .iter()
            .filter(|it| matches!(it.manifest, Manifest::HardwareData(_) | Manifest::DataImage(_)));
        let (mut records, mut places) = (Vec::<(_, Self)>::new(), HashMap::new());
        for document in hosts.chain(parts) {
            let place = *places.entry(key(document)).or_insert(records.len());
            if place == records.len() {
                records.push((document, Self::default()));
            }
            let (_, record) = &mut records[place];
            match &document.manifest {
                Manifest::Host(host) => record.host = Some(host),
                Manifest::HardwareData(data) => record.hardware_data = Some(data),
                Manifest::DataImage(image) => record.data_image = Some(image),
                _ => {}
            }
        }
        records
    }

    pub fn has_host(self) -> bool {
        self.host.is_some()
    }

    /// The record that these parts make of the stored one. `None` if neither has a host.
    pub fn over(self, stored: Option<Host>) -> Option<Host> {
        let before = stored.as_ref().and_then(|host| host.spec.clone()).unwrap_or_default();
        let mut host = match self.host {
            Some(manifest) => host_to_proto(manifest, self.hardware_data, Origin::Direct),
            // Its UID and generation go along, so that a change made meanwhile is not undone.
            None => Host { status: None, ..stored? },
        };
        host.spec.get_or_insert_default().data_image_url = before.data_image_url;
        if let Some(image) = self.data_image {
            add_data_image(&mut host, image);
        }
        let supplied = &mut host.spec.get_or_insert_default().supplied_hardware;
        match self.hardware_data {
            Some(data) if self.host.is_none() => {
                *supplied = data.spec.hardware.as_ref().map(Hardware::from);
            }
            None if supplied.is_none() => *supplied = before.supplied_hardware,
            _ => {}
        }
        Some(host)
    }

    pub async fn send(
        self,
        server: &Server,
        key: &Key,
        validate_only: bool,
    ) -> Result<Outcome, Status> {
        let Self { host: manifest, hardware_data, data_image } = self;
        let stored = stored_host(server, key).await?;
        let before = stored.as_ref().and_then(|host| host.spec.clone()).unwrap_or_default();
        let mut host =
            self.over(stored).ok_or_else(|| Status::not_found("there is no host of this name"))?;
        let spec = host.spec.get_or_insert_default();
        let data_effect = effect_on(&before.supplied_hardware, &spec.supplied_hardware);
        let image_effect = effect_on(&before.data_image_url, &spec.data_image_url);

        let request = ApplyHostRequest { host: Some(host), validate_only };
        let effect = server.hosts().apply_host(request).await?.get_ref().effect();
        let lines = [
            manifest.map(|_| line(HOST.reference(key), effect)),
            hardware_data.map(|_| line(HARDWARE_DATA.reference(key), data_effect)),
            data_image.map(|_| line(DATA_IMAGE.reference(key), image_effect)),
        ];
        Ok(Outcome { effect, lines: lines.into_iter().flatten().collect(), warnings: Vec::new() })
    }
}

pub async fn stored_host(server: &Server, key: &Key) -> Result<Option<Host>, Status> {
    let Key { namespace, name } = key.clone();
    let stored = found(server.hosts().get_host(GetHostRequest { namespace, name }).await)?;
    Ok(stored.and_then(|reply| reply.into_inner().host))
}

fn effect_on<T: Default + PartialEq>(before: &T, after: &T) -> Effect {
    if before == after {
        Effect::Unchanged
    } else if *before == T::default() {
        Effect::Created
    } else {
        Effect::Updated
    }
}
