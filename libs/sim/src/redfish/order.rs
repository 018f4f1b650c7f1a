//! Reads a write request, and refuses it where the vendor's BMC would.

use hyper::header::{CONTENT_TYPE, IF_MATCH};
use hyper::{Method, StatusCode};
use serde_json::{Map, Value};

use super::resources::Tree;
use super::{Refusal, accounts, bios, events, path_of, segments, storage, update};
use crate::firmware::Update;
use crate::http::{Request, header};
use crate::raid::VolumeChange;
use crate::server::Tray;
use crate::{RedfishWrite, Server, Subscription, Vendor};

pub(super) const BOOT_MODES: &[&str] = &["UEFI", "Legacy"];
pub(super) const RESET_TYPES: [(&str, Reset); 5] = [
    ("On", Reset::On),
    ("ForceOff", Reset::ForceOff),
    ("GracefulShutdown", Reset::GracefulShutdown),
    ("ForceRestart", Reset::ForceRestart),
    ("GracefulRestart", Reset::GracefulRestart),
];

type Object = Map<String, Value>;

/// A well-formed write. Whether the server's state allows it shows when it is carried out.
pub(super) enum Order {
    Reset(Reset),
    SetBoot(BootChange),
    SetSecureBoot(bool),
    Insert(Tray, String),
    Eject(Tray),
    SetBios { values: Object, on_reset: bool },
    Update(Update),
    RestartBmc,
    ChangeVolumes(VolumeChange),
    Subscribe(Subscription),
    Unsubscribe(String),
    ChangePassword(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reset {
    On,
    ForceOff,
    GracefulShutdown,
    ForceRestart,
    GracefulRestart,
}

#[derive(Default)]
pub(super) struct BootChange {
    pub target: Option<&'static str>,
    pub enabled: Option<&'static str>,
    pub mode: Option<&'static str>,
    pub http_uri: Option<String>,
}

impl Order {
    pub fn parse(server: &Server, request: &Request) -> Result<Self, Refusal> {
        let path = path_of(request);
        if (request.method(), path) == (&Method::POST, update::UPLOAD_PATH) {
            return update::push(server, request);
        }
        let (owner, action) = path.split_once("/Actions/").unwrap_or((path, ""));
        let missing = || Refusal::not_found(path);
        let resource = Tree { server, state: &server.state() }.get(owner).ok_or_else(missing)?;
        let parts = segments(server, owner).ok_or_else(missing)?;
        let vendor = server.vendor();
        match (request.method(), action) {
            (&Method::PATCH, "") => {
                check_etag(request, &resource, server.site().options.require_if_match)?;
                patch(server, &parts, &json_object(request)?)
            }
            (&Method::POST, "") => create(server, &parts, request),
            (&Method::DELETE, "") => delete(&parts),
            (_, "") => Err(Refusal::not_allowed()),
            _ if resource["Actions"][format!("#{action}")].is_null() => Err(missing()),
            (&Method::POST, _) if request.body().is_empty() && vendor != Vendor::Hpe => {
                post(server, &parts, action, &Object::new())
            }
            (&Method::POST, _) => post(server, &parts, action, &json_object(request)?),
            _ => Err(Refusal::not_allowed()),
        }
    }

    pub fn kind(&self) -> RedfishWrite {
        match self {
            Self::Reset(Reset::On) => RedfishWrite::PowerOn,
            Self::Reset(Reset::ForceOff | Reset::GracefulShutdown) => RedfishWrite::PowerOff,
            Self::Reset(Reset::ForceRestart | Reset::GracefulRestart) => RedfishWrite::Restart,
            Self::SetBoot(_) => RedfishWrite::SetBoot,
            Self::SetSecureBoot(_) => RedfishWrite::SetSecureBoot,
            Self::Insert(..) => RedfishWrite::InsertMedia,
            Self::Eject(_) => RedfishWrite::EjectMedia,
            Self::SetBios { .. } => RedfishWrite::SetBios,
            Self::Update(_) => RedfishWrite::UpdateFirmware,
            Self::RestartBmc => RedfishWrite::RestartBmc,
            Self::ChangeVolumes(VolumeChange::Create(_)) => RedfishWrite::CreateVolume,
            Self::ChangeVolumes(VolumeChange::Delete(_)) => RedfishWrite::DeleteVolume,
            Self::Subscribe(_) => RedfishWrite::Subscribe,
            Self::Unsubscribe(_) => RedfishWrite::Unsubscribe,
            Self::ChangePassword(_) => RedfishWrite::ChangePassword,
        }
    }
}

pub(crate) fn json_object(request: &Request) -> Result<Object, Refusal> {
    if !header(request, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json")) {
        let (status, text) = (StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be JSON.");
        return Err(Refusal::base(status, "HeaderInvalid", text).args(["Content-Type"]));
    }
    serde_json::from_slice(request.body()).map_err(|_| Refusal::malformed())
}

fn check_etag(request: &Request, resource: &Value, required: bool) -> Result<(), Refusal> {
    // Only what can be patched has one.
    let current = resource["@odata.etag"].as_str().ok_or_else(Refusal::not_allowed)?;
    match header(request, IF_MATCH) {
        None if required => {
            let status = StatusCode::PRECONDITION_REQUIRED;
            Err(Refusal::base(status, "PreconditionRequired", "If-Match is required."))
        }
        Some(given) if given != "*" && given != current => {
            let status = StatusCode::PRECONDITION_FAILED;
            Err(Refusal::base(status, "PreconditionFailed", "The resource has changed."))
        }
        _ => Ok(()),
    }
}

fn create(server: &Server, parts: &[&str], request: &Request) -> Result<Order, Refusal> {
    match *parts {
        ["Systems", _, "Storage", storage::CONTROLLER, "Volumes"] => {
            storage::create_volume(server, &json_object(request)?)
        }
        ["EventService", "Subscriptions"] => {
            events::subscribe(server.vendor(), &json_object(request)?)
        }
        _ => Err(Refusal::not_allowed()),
    }
}

fn delete(parts: &[&str]) -> Result<Order, Refusal> {
    let order = match *parts {
        ["Systems", _, "Storage", storage::CONTROLLER, "Volumes", id] => {
            id.parse().ok().map(VolumeChange::Delete).map(Order::ChangeVolumes)
        }
        ["EventService", "Subscriptions", id] => Some(Order::Unsubscribe(id.into())),
        _ => None,
    };
    order.ok_or_else(Refusal::not_allowed)
}

fn post(server: &Server, owner: &[&str], action: &str, body: &Object) -> Result<Order, Refusal> {
    let vendor = server.vendor();
    let takes = |known: &[&str]| match body.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Refusal::unknown_parameter(action, name)),
        None => Ok(()),
    };
    let required = |name| body.get(name).ok_or_else(|| Refusal::missing_parameter(action, name));
    match action {
        "ComputerSystem.Reset" => {
            takes(&["ResetType"])?;
            let value = required("ResetType")?;
            let (_, reset) = (RESET_TYPES.into_iter().find(|(name, _)| value == name))
                .ok_or_else(|| Refusal::bad_parameter(action, "ResetType", value))?;
            Ok(Order::Reset(reset))
        }
        "VirtualMedia.InsertMedia" => {
            if vendor == Vendor::Supermicro {
                takes(&[
                    "Image",
                    "TransferProtocolType",
                    "TransferMethod",
                    "UserName",
                    "Password",
                ])?;
            }
            Ok(Order::Insert(tray(vendor, owner)?, web_url("Image", required("Image")?)?))
        }
        "VirtualMedia.EjectMedia" => {
            takes(&[])?;
            tray(vendor, owner).map(Order::Eject)
        }
        "Manager.Reset" => match required("ResetType")? {
            value if value == "GracefulRestart" => Ok(Order::RestartBmc),
            value => Err(Refusal::bad_parameter(action, "ResetType", value)),
        },
        update::SIMPLE_UPDATE => update::pull(server, body),
        _ => Err(Refusal::not_allowed()),
    }
}

fn patch(server: &Server, parts: &[&str], body: &Object) -> Result<Order, Refusal> {
    let vendor = server.vendor();
    let takes = |known: &[&str]| {
        let mut properties = body.keys().filter(|name| !name.starts_with('@'));
        match properties.find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Refusal::read_only(name)),
            None => Ok(()),
        }
    };
    let required = |name| body.get(name).ok_or_else(|| Refusal::missing_property(name));
    match parts {
        ["Systems", _] if vendor == Vendor::DellIdrac10 => {
            Err(Refusal::read_only("Boot/BootSourceOverrideTarget"))
        }
        ["Systems", _] | ["Systems", _, "Settings"] => {
            takes(&["Boot"])?;
            boot_change(vendor, required("Boot")?).map(Order::SetBoot)
        }
        ["Systems", _, "SecureBoot"] => {
            takes(&["SecureBootEnable"])?;
            let value = required("SecureBootEnable")?;
            let enable = value.as_bool().map(Order::SetSecureBoot);
            enable.ok_or_else(|| Refusal::bad_value("SecureBootEnable", value))
        }
        ["Systems", _, name, _] if *name == bios::layout(vendor).bios => bios::patch(server, body),
        ["AccountService", "Accounts", accounts::OWN] => {
            takes(&["Password"])?;
            accounts::change_password(required("Password")?)
        }
        [_, _, "VirtualMedia", _] if vendor == Vendor::Lenovo => {
            takes(&["Image", "Inserted", "WriteProtected"])?;
            let tray = tray(vendor, parts)?;
            match required("Inserted")? {
                Value::Bool(true) => Ok(Order::Insert(tray, web_url("Image", required("Image")?)?)),
                Value::Bool(false) => Ok(Order::Eject(tray)),
                value => Err(Refusal::bad_value("Inserted", value)),
            }
        }
        _ => Err(Refusal::not_allowed()),
    }
}

fn boot_change(vendor: Vendor, boot: &Value) -> Result<BootChange, Refusal> {
    let mut change = BootChange::default();
    for (name, value) in boot.as_object().ok_or_else(|| Refusal::bad_value("Boot", boot))? {
        let property = format!("Boot/{name}");
        let (field, allowed) = match name.as_str() {
            "BootSourceOverrideTarget" => (&mut change.target, vendor.boot_targets()),
            "BootSourceOverrideEnabled" => (&mut change.enabled, vendor.override_durations()),
            "BootSourceOverrideMode" => (&mut change.mode, BOOT_MODES),
            "HttpBootUri" => {
                change.http_uri = Some(web_url(&property, value)?);
                continue;
            }
            _ => return Err(Refusal::read_only(&property)),
        };
        let choice = allowed.iter().copied().find(|choice| value == choice);
        *field = Some(choice.ok_or_else(|| Refusal::bad_value(&property, value))?);
    }
    if vendor == Vendor::Supermicro && change.enabled.is_none() {
        return Err(Refusal::missing_property("Boot/BootSourceOverrideEnabled"));
    }
    Ok(change)
}

fn tray(vendor: Vendor, parts: &[&str]) -> Result<Tray, Refusal> {
    let slot = vendor.slots().iter().find(|slot| parts.last() == Some(&slot.id));
    slot.and_then(|slot| slot.tray).ok_or_else(Refusal::not_allowed)
}

pub(super) fn web_url(name: &str, value: &Value) -> Result<String, Refusal> {
    let is_web = |text: &&str| {
        url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    };
    value.as_str().filter(is_web).map(String::from).ok_or_else(|| {
        let text = format!("{name} must be an http or https URL.");
        Refusal::bad_request("SourceDoesNotSupportProtocol", text).about(name)
    })
}
