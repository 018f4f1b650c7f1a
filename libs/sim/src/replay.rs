//! Serves the recorded responses of a real BMC.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Error;
use crate::http::{Handler, Listener, Request};
use crate::identity::Identity;
use crate::manifests::Enrolment;
use crate::redfish::{Account, Credentials, ROOT_PATH, Refusal, Sessions, json_object, path_of};

const SESSION_TIMEOUT: Duration = Duration::from_secs(1800);
const RESET: &str = "ComputerSystem.Reset";

/// A recorded machine on a loopback port of its own, until it is dropped.
///
/// Sessions and resets work; every other write is refused. Queries are ignored, so `$expand`
/// gives bare links. No address in the recording is ever contacted.
pub struct Replay {
    address: SocketAddr,
    system_path: String,
    bmc: Arc<Mutex<RecordedBmc>>,
    _stop: DropGuard,
}

#[derive(Default)]
struct RecordedBmc {
    bodies: HashMap<String, Value>,
    sessions: Sessions,
    requests: u64,
    resets: Vec<String>,
}

impl Replay {
    /// The user name of its only account.
    pub const USERNAME: &str = "admin";
    /// The password of that account.
    pub const PASSWORD: &str = "replay-secret";

    /// Serves a JSON object that maps URL paths, without trailing slashes, to response bodies.
    pub async fn start(recording: impl AsRef<Path>) -> Result<Self, Error> {
        let path = recording.as_ref();
        let unreadable = |source| Error::Recording { path: path.into(), source };
        let bytes = tokio::fs::read(path).await.map_err(unreadable)?;
        let bodies = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.into()))?;
        let bmc = RecordedBmc { bodies, ..RecordedBmc::default() };
        let system_path =
            bmc.main_system().ok_or_else(|| unreadable(io::Error::other("it has no system")))?;

        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let (address, bmc) = (listener.address, Arc::new(Mutex::new(bmc)));
        let stop = CancellationToken::new();
        listener.serve(bmc.clone(), None, stop.clone());
        Ok(Self { address, system_path, bmc, _stop: stop.drop_guard() })
    }

    /// Such as `http://127.0.0.1:8000`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The first system that has a BIOS, or else the first.
    pub fn system_path(&self) -> &str {
        &self.system_path
    }

    /// What goes into a BareMetalHost's `spec.bmc.address`.
    pub fn bmc_address(&self) -> String {
        format!("redfish-virtualmedia+{}{}", self.url(), self.system_path)
    }

    /// A Secret and a BareMetalHost called `name`, as YAML that ends inside the host's `spec`.
    pub fn manifests(&self, name: &str, boot_mac: Option<&str>) -> String {
        let (username, password) = (Self::USERNAME, Self::PASSWORD);
        let bmc_address = &self.bmc_address();
        Enrolment { name, bmc_address, username, password, boot_mac, self_signed: false }.to_yaml()
    }

    /// How many requests it has had.
    pub fn requests(&self) -> u64 {
        self.bmc.lock().requests
    }

    /// Sessions that have neither logged out nor expired.
    pub fn open_sessions(&self) -> usize {
        self.bmc.lock().sessions.open().count()
    }

    /// The `ResetType` of each reset so far.
    pub fn resets(&self) -> Vec<String> {
        self.bmc.lock().resets.clone()
    }
}

impl Handler for Mutex<RecordedBmc> {
    async fn handle(&self, request: Request) -> Option<Response> {
        Some(self.lock().serve(&request).into_response())
    }
}

impl RecordedBmc {
    fn serve(&mut self, request: &Request) -> Result<Response, Refusal> {
        self.requests += 1;
        let path = path_of(request);
        if request.method() == Method::GET && path == ROOT_PATH {
            return self.get(path);
        }
        let own = Account { username: Replay::USERNAME.into(), password: Replay::PASSWORD.into() };
        match Credentials::of(request) {
            Some(Credentials::Login(account)) if account == own => {
                return Ok(self
                    .sessions
                    .create(Identity(0), SESSION_TIMEOUT)
                    .created(&own.username));
            }
            Some(Credentials::Basic(account)) if account == own => {}
            Some(Credentials::Token(token)) => {
                self.sessions.renew(&token, SESSION_TIMEOUT, u32::MAX)?;
            }
            _ => return Err(Refusal::unauthorized()),
        }
        match *request.method() {
            Method::GET | Method::HEAD => return self.get(path),
            Method::DELETE if self.sessions.close(path) => {}
            Method::POST => self.reset(path, request)?,
            _ => return Err(Refusal::not_allowed()),
        }
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    fn get(&self, path: &str) -> Result<Response, Refusal> {
        let body = self.bodies.get(path).ok_or_else(|| Refusal::not_found(path))?;
        // A failure was recorded without its status.
        let status = if body["error"].is_null() { StatusCode::OK } else { StatusCode::NOT_FOUND };
        Ok((status, Json(body)).into_response())
    }

    fn reset(&mut self, target: &str, request: &Request) -> Result<(), Refusal> {
        let action = format!("#{RESET}");
        let is_owner = |body: &&mut Value| key(&body["Actions"][&action]["target"]) == Some(target);
        let system = self.bodies.values_mut().find(is_owner).ok_or_else(Refusal::not_allowed)?;
        let value = json_object(request)?.remove("ResetType");
        let value = value.ok_or_else(|| Refusal::missing_parameter(RESET, "ResetType"))?;
        let reset_type = value.as_str().unwrap_or_default();
        system["PowerState"] = match reset_type {
            "On" | "ForceOn" | "ForceRestart" | "GracefulRestart" | "PowerCycle" => "On".into(),
            "ForceOff" | "GracefulShutdown" => "Off".into(),
            _ => return Err(Refusal::bad_parameter(RESET, "ResetType", &value)),
        };
        self.resets.push(reset_type.into());
        Ok(())
    }

    fn main_system(&self) -> Option<String> {
        let follow = |link: &Value| self.bodies.get(key(&link["@odata.id"])?);
        let members = follow(&self.bodies.get(ROOT_PATH)?["Systems"])?["Members"].as_array()?;
        let has_bios = |link: &&Value| follow(link).is_some_and(|body| body["Bios"].is_object());
        key(&members.iter().find(has_bios).or(members.first())?["@odata.id"]).map(String::from)
    }
}

/// The key under which the target of a link was recorded.
fn key(link: &Value) -> Option<&str> {
    Some(link.as_str()?.split(['?', '#']).next()?.trim_end_matches('/'))
}
