//! The update service, the versions that it changes, and the two ways to send it an image.

use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::{Map, Value, json};

use super::multipart::parts;
use super::order::{Order, web_url};
use super::resources::{Tree, action, collection, healthy, link, resource};
use super::{Refusal, bios, segments};
use crate::firmware::{ImageReader, Source, Update};
use crate::http::{Request, header};
use crate::{Component, NETWORK_ADAPTER, Running, Server, Vendor};

pub(super) const UPLOAD_PATH: &str = "/redfish/v1/UpdateService/upload";
pub(super) const MAX_IMAGE_BYTES: usize = 256 << 20;
pub(super) const SIMPLE_UPDATE: &str = "UpdateService.SimpleUpdate";
const INVENTORY_PATH: &str = "/redfish/v1/UpdateService/FirmwareInventory";

impl Tree<'_> {
    /// What lies at `part` below `UpdateService`.
    pub fn update_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        Some(match *part {
            [] => self.update_service(path),
            ["FirmwareInventory"] => {
                let ids = components(self.server).map(Component::inventory_id);
                collection(path, "SoftwareInventory", ids)
            }
            ["FirmwareInventory", id] => {
                let component = components(self.server).find(|c| c.inventory_id() == id)?;
                let body = json!({
                    "Name": id,
                    "Version": self.state.versions.running(component),
                    "Updateable": true,
                    "RelatedItem": [link(related_item(self.server, component))],
                    "Status": healthy(),
                });
                resource(path, "SoftwareInventory.v1_9_0", body)
            }
            _ => return None,
        })
    }

    /// What lies at `part` below the chassis' `NetworkAdapters`.
    pub fn adapter_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let fitted = components(self.server).any(|component| component == Component::Nic);
        match *part {
            _ if self.hides_adapters() => None,
            [] => Some(collection(path, "NetworkAdapter", fitted.then_some(NETWORK_ADAPTER))),
            [NETWORK_ADAPTER] if fitted => {
                let version = self.state.versions.running(Component::Nic);
                let body = json!({
                    "Model": "Simulated Ethernet Adapter",
                    "Controllers": [{"FirmwarePackageVersion": version}],
                    "Status": healthy(),
                });
                Some(resource(path, "NetworkAdapter.v1_9_0", body))
            }
            _ => None,
        }
    }

    /// An iLO knows the adapters only of a server that has booted.
    pub fn hides_adapters(&self) -> bool {
        let has_booted = self.state.running != Running::Nothing && !self.state.in_self_test;
        self.server.vendor() == Vendor::Hpe && !has_booted
    }

    fn update_service(&self, path: &str) -> Value {
        let mut body = json!({
            "ServiceEnabled": true,
            "FirmwareInventory": link(INVENTORY_PATH),
            "MaxImageSizeBytes": MAX_IMAGE_BYTES,
        });
        if !self.server.site().options.push_only {
            let mut pull = action(path, SIMPLE_UPDATE);
            pull["TransferProtocol@Redfish.AllowableValues"] = json!(["HTTP", "HTTPS"]);
            body["Actions"][format!("#{SIMPLE_UPDATE}")] = pull;
        }
        if takes_pushes(self.server) {
            body["MultipartHttpPushUri"] = UPLOAD_PATH.into();
        }
        resource(path, "UpdateService.v1_11_0", body)
    }
}

pub(super) fn pull(server: &Server, body: &Map<String, Value>) -> Result<Order, Refusal> {
    let missing = || Refusal::missing_parameter(SIMPLE_UPDATE, "ImageURI");
    let url = web_url("ImageURI", body.get("ImageURI").ok_or_else(missing)?)?;
    Ok(Order::Update(Update { source: Source::Pull(url), target: target(server, body)? }))
}

pub(super) fn push(server: &Server, request: &Request) -> Result<Order, Refusal> {
    if !takes_pushes(server) {
        return Err(Refusal::not_found(UPLOAD_PATH));
    }
    if server.vendor().is_dell() && header(request, CONTENT_LENGTH).is_none() {
        let (status, text) = (StatusCode::LENGTH_REQUIRED, "An upload must state its length.");
        return Err(Refusal::base(status, "HeaderMissing", text).args(["Content-Length"]));
    }
    let parts = parts(header(request, CONTENT_TYPE).unwrap_or_default(), request.body())
        .ok_or_else(|| Refusal::bad_request("MissingOrMalformedPart", "The form is broken."))?;
    let part = |name| {
        let missing = || Refusal::bad_request("MissingOrMalformedPart", format!("No {name}."));
        parts.iter().find(|part| part.name == name).ok_or_else(missing)
    };
    let parameters = serde_json::from_slice(part("UpdateParameters")?.content);
    let target = target(server, &parameters.map_err(|_| Refusal::malformed())?)?;
    let (file, mut reader) = (part("UpdateFile")?, ImageReader::new());
    reader.feed(file.content);
    Ok(Order::Update(Update { source: Source::Push(reader.finish(file.file_name)), target }))
}

/// The part that `Targets` names. Naming the whole system leaves the choice to the image.
fn target(server: &Server, parameters: &Map<String, Value>) -> Result<Option<Component>, Refusal> {
    let Some(targets) = parameters.get("Targets") else { return Ok(None) };
    let bad = || Refusal::bad_parameter(SIMPLE_UPDATE, "Targets", targets);
    let path = match targets.as_array().ok_or_else(bad)?.as_slice() {
        [] => return Ok(None),
        [Value::String(path)] => path.trim_end_matches('/'),
        _ => return Err(bad()),
    };
    if let Some(["Systems", _]) = segments(server, path).as_deref() {
        return Ok(None);
    }
    let is_named = |&component: &Component| {
        path == related_item(server, component)
            || path == format!("{INVENTORY_PATH}/{}", component.inventory_id())
    };
    components(server).find(is_named).map(Some).ok_or_else(bad)
}

fn takes_pushes(server: &Server) -> bool {
    server.vendor() != Vendor::Hpe || server.site().options.push_only
}

fn components(server: &Server) -> impl Iterator<Item = Component> {
    let has_nic = server.site().options.shape.nics > 0;
    Component::ALL.iter().copied().filter(move |&component| has_nic || component != Component::Nic)
}

fn related_item(server: &Server, component: Component) -> String {
    let identity = server.identity();
    match component {
        Component::Bios => {
            format!("{}/{}", server.system_path(), bios::layout(server.vendor()).bios)
        }
        Component::Bmc => identity.path_in("Managers"),
        Component::Nic => {
            format!("{}/NetworkAdapters/{NETWORK_ADAPTER}", identity.path_in("Chassis"))
        }
    }
}
