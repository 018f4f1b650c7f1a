//! Handing a firmware image to a BMC, at most once, and restarting the BMC.

use reqwest::Method;
use serde_json::json;
use url::Url;

use super::firmware::{BIOS, BMC, nic_name};
use super::quirks::{self, Quirk};
use super::resource::{Json, Parameter, Resource, last_segment};
use super::system::System;
use super::transport::{Reply, Request};
use super::upload::Upload;
use super::{dell, discovery};
use crate::error::{Error, ErrorKind};

const SIMPLE_UPDATE: &str = "#UpdateService.SimpleUpdate";
const MANAGER_RESET: &str = "#Manager.Reset";

/// A firmware file that the BMC, or this client on its behalf, can download.
#[derive(Clone)]
pub struct FirmwareImage {
    /// An unguessable URL that ends in the file's own name.
    pub url: String,
    pub size_bytes: u64,
}

impl std::fmt::Debug for FirmwareImage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FirmwareImage({} bytes)", self.size_bytes)
    }
}

/// All that is read before an image is sent.
struct Order<'a> {
    component: &'a str,
    url: Url,
    size: u64,
    service: Resource,
    system: Resource,
    managers: Vec<Resource>,
    /// The resource that stands for the component.
    part: String,
    /// The BMC serves several hosts, and must be told which is meant.
    shared: bool,
}

pub fn takes_images(service: &Resource) -> bool {
    service["ServiceEnabled"].flag() != Some(false)
        && (service.action(SIMPLE_UPDATE).is_some() || push_uri(service).is_some())
}

fn push_uri(service: &Resource) -> Option<&str> {
    service["MultipartHttpPushUri"].text()
}

impl System {
    /// Has the BMC flash `image`, and gives its task if it names one. After an error the BMC has
    /// surely not taken the image, unless [`Error::outcome_unknown`] says otherwise.
    pub async fn start_update(
        &self,
        component: &str,
        image: &FirmwareImage,
    ) -> Result<Option<String>, Error> {
        let order = self.order(component, image).await?;
        let sent = match (Box::pin(self.pull(&order)).await, push_uri(&order.service)) {
            (Err(error), Some(uri)) if refuses_method(&error) => {
                Box::pin(self.push(&order, uri)).await
            }
            (sent, _) => sent,
        };
        let sent = sent.map_err(judge);
        if component == BMC && sent.as_ref().err().is_none_or(Error::outcome_unknown) {
            self.account().expect_restart();
        }
        Ok(self.task_of(&sent?).await)
    }

    /// Restarts the BMC, not the server. The request is never repeated.
    pub async fn restart_bmc(&self) -> Result<(), Error> {
        let managers = self.managers(&self.known().await?).await?;
        let found = managers.first().and_then(|it| Some((it, it.action(MANAGER_RESET)?)));
        let (manager, target) = found.ok_or_else(|| unsupported("offers no way to restart it"))?;
        let action = &manager["Actions"][MANAGER_RESET];
        let info = self.find(action["@Redfish.ActionInfo"].link()).await?;
        let types = Parameter::of(action, info.as_ref(), "ResetType");
        let kind = types.spelling("GracefulRestart").or(types.spelling("ForceRestart"));
        let body = json!({"ResetType": kind.unwrap_or("GracefulRestart")});
        self.account().expect_restart();
        self.account().send(&Request::post(target, &body)).await.map(drop)
    }

    pub(super) async fn update_service(&self) -> Result<Option<Resource>, Error> {
        let session = self.account().session().await?;
        self.find_licensed(session.update_service.as_deref()).await
    }

    async fn order<'a>(
        &self,
        component: &'a str,
        image: &FirmwareImage,
    ) -> Result<Order<'a>, Error> {
        let refused = |message: String| Error::new(ErrorKind::Refused, message);
        let url = Url::parse(&image.url)
            .map_err(|why| refused(format!("the image's URL is bad: {why}")))?;
        if image.size_bytes == 0 {
            return Err(refused("the image is empty".to_owned()));
        }
        let system = self.known().await?;
        let service = self.update_service().await?.filter(takes_images);
        let service = service.ok_or_else(|| unsupported("takes no firmware images"))?;
        if let Some(most) = service["MaxImageSizeBytes"].positive().map(|most| most as u64)
            && image.size_bytes > most
        {
            let size = image.size_bytes;
            return Err(refused(format!(
                "the image has {size} bytes, and the BMC takes {most} at most"
            )));
        }
        let managers = self.managers(&system).await?;
        let part = match component {
            BIOS => system["Bios"].link().unwrap_or(&system.path).to_owned(),
            BMC => managers.first().map_or(&system.path, |manager| &manager.path).clone(),
            _ => self.adapter_named(&system, component).await?,
        };
        let systems = discovery::system_paths(self.account()).await?;
        let shared = systems.iter().filter(|path| !quirks::is_gpu_baseboard(path)).count() > 1;
        Ok(Order {
            component,
            url,
            size: image.size_bytes,
            service,
            system,
            managers,
            part,
            shared,
        })
    }

    async fn adapter_named(&self, system: &Resource, component: &str) -> Result<String, Error> {
        let chassis = self.own_chassis(system).await?;
        let adapters = match self.network_adapters(chassis.as_ref()).await {
            // iLO lists them only while the host runs, and finds an image's adapter by itself.
            Err(error) if error.status() == Some(400) && component.starts_with("nic:") => {
                return Ok(system.path.clone());
            }
            adapters => adapters?,
        };
        if let Some(adapter) = adapters.iter().find(|adapter| nic_name(adapter) == component) {
            return Ok(adapter.path.clone());
        }
        let known = [BIOS, BMC].map(str::to_owned).into_iter().chain(adapters.iter().map(nic_name));
        let known = known.collect::<Vec<_>>().join(", ");
        let message = format!("the server has no component {component}; it has {known}");
        Err(Error::new(ErrorKind::Refused, message))
    }

    /// Has the BMC download the image. No apply time is sent: `Immediate` reboots a Dell.
    async fn pull(&self, order: &Order<'_>) -> Result<Reply, Error> {
        let target = order
            .service
            .action(SIMPLE_UPDATE)
            .ok_or_else(|| unsupported("downloads no images"))?;
        let action = &order.service["Actions"][SIMPLE_UPDATE];
        let info = self.find(action["@Redfish.ActionInfo"].link()).await?;
        let parameter = |name| Parameter::of(action, info.as_ref(), name);

        let (protocols, scheme) =
            (parameter("TransferProtocol"), order.url.scheme().to_uppercase());
        if !protocols.allowed.is_empty() && protocols.spelling(&scheme).is_none() {
            let allowed = protocols.allowed.join(", ");
            return Err(unsupported(&format!("downloads images by {allowed}, not by {scheme}")));
        }
        let protocol = protocols.spelling(&scheme).unwrap_or(&scheme);
        let mut body = json!({"ImageURI": order.url.as_str(), "TransferProtocol": protocol});
        // AMI's own parameter.
        if let Some(component) = parameter("UpdateComponent").spelling(order.component) {
            body["UpdateComponent"] = component.into();
        }
        let targets = parameter("Targets");
        let is_meant = |path: &&str| last_segment(path).eq_ignore_ascii_case(order.component);
        let listed =
            targets.allowed.iter().copied().find(is_meant).or(targets.spelling(&order.part));
        let required = targets.required.then_some(order.part.as_str());
        if let Some(target) = order.shared_target().or(listed).or(required) {
            body["Targets"] = json!([target]);
        }

        let secrets = [order.url.as_str()];
        let sent = self
            .account()
            .send(&Request { secrets: &secrets, ..Request::post(target, &body) })
            .await;
        let misses_targets = |error: &Error| {
            error.is_refusal() && error.fault().is_some_and(|fault| fault.mentions("Targets"))
        };
        if body.get("Targets").is_some() || !sent.as_ref().is_err_and(misses_targets) {
            return sent;
        }
        body["Targets"] = json!([order.part]);
        self.account().send(&Request { secrets: &secrets, ..Request::post(target, &body) }).await
    }

    async fn push(&self, order: &Order<'_>, uri: &str) -> Result<Reply, Error> {
        let needs_target = self.quirks(&order.system).await?.has(Quirk::PushNeedsTarget);
        let target = needs_target.then_some(order.part.as_str()).or(order.shared_target());
        let parameters = json!({"Targets": target.as_slice(), "@Redfish.OperationApplyTime": order.apply_time()});
        let upload = Upload { source: &order.url, size: order.size, parameters: &parameters };
        let secrets = [order.url.as_str()];
        let request = Request {
            upload: Some(&upload),
            secrets: &secrets,
            ..Request::new(Method::POST, uri, None)
        };
        self.account().send(&request).await
    }
}

impl Order<'_> {
    /// Like Ironic, names the system, since that is what such BMCs have been seen to take.
    fn shared_target(&self) -> Option<&str> {
        let target = if self.component == BMC { &self.part } else { &self.system.path };
        self.shared.then_some(target)
    }

    /// A part of the host waits for its next boot where it can, so that the BMC starts none.
    fn apply_time(&self) -> &'static str {
        let support = &self.service["MultipartHttpPushUri@Redfish.OperationApplyTimeSupport"];
        let can_wait = support["SupportedValues"].texts().any(|time| time == "OnReset")
            || dell::job_list(&self.managers).is_some();
        if can_wait && self.component != BMC { "OnReset" } else { "Immediate" }
    }
}

fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the BMC {what}"))
}

/// Whether the BMC turned down this way of getting an image, rather than the image.
fn refuses_method(error: &Error) -> bool {
    let names_protocol = error.fault().is_some_and(|fault| fault.mentions("TransferProtocol"));
    error.is_refusal() && (error.kind() != ErrorKind::Refused || names_protocol)
}

/// Holds a failed update to a stricter standard than other writes.
fn judge(error: Error) -> Error {
    let is_bare = error.fault().is_some_and(|fault| !fault.has_messages());
    match error.status() {
        // A web server says this too when the service behind it dies in the middle of a request.
        Some(503) if is_bare => error.with_unknown_outcome(true),
        Some(409) if error.kind() == ErrorKind::Refused => error.with_kind(ErrorKind::Busy),
        _ => error,
    }
}
