//! The Redfish service of a rack.
//!
//! All BMCs share one listener, so a request's credentials decide which of them gets it. A request
//! without any can only read the service root, which is the same for all.

mod accounts;
mod bios;
mod effect;
mod events;
mod interference;
mod multipart;
mod order;
mod query;
mod refusal;
mod resources;
mod session;
mod storage;
mod system;
mod task;
mod update;

use std::ops::ControlFlow::Break;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::header::HeaderValue;
use hyper::{Method, StatusCode};
use serde_json::json;

use self::order::Order;
pub(crate) use self::order::json_object;
pub(crate) use self::refusal::Refusal;
pub(crate) use self::session::{Account, Credentials, Sessions};
pub(crate) use self::task::{Progress, Purpose, Tasks};
use crate::http::{Handler, MAX_REQUEST_BYTES, Request};
use crate::rack::Site;
use crate::server::State;
use crate::{Fault, Server};

pub(crate) const ROOT_PATH: &str = "/redfish/v1";
const USES_OF_AN_EXPIRING_SESSION: u32 = 3;

pub(crate) struct Service {
    pub site: Arc<Site>,
    pub servers: Vec<Server>,
}

impl Handler for Service {
    async fn handle(&self, request: Request) -> Option<Response> {
        if let Some(report) = self.report(&request) {
            return Some(report);
        }
        let mut response = self.redfish(&request).await?;
        response.headers_mut().insert("odata-version", HeaderValue::from_static("4.0"));
        Some(response)
    }

    fn body_limit(&self, path: &str) -> usize {
        MAX_REQUEST_BYTES + if path == update::UPLOAD_PATH { update::MAX_IMAGE_BYTES } else { 0 }
    }
}

impl Service {
    /// The simulator's own pages, which are not counted and have no faults.
    fn report(&self, request: &Request) -> Option<Response> {
        match path_of(request) {
            "/sim/hosts" => {
                let statuses: Vec<_> = self.servers.iter().map(Server::status).collect();
                Some(Json(statuses).into_response())
            }
            "/sim/rack" => {
                let requests = self.site.requests.load(Ordering::Relaxed);
                let totals = json!({"hosts": self.servers.len(), "requests": requests});
                Some(Json(totals).into_response())
            }
            path => {
                let name = path.strip_prefix("/sim/firmware/")?.strip_suffix(".bin")?;
                let (component, version) = name.split_once('-')?;
                Some(format!("version={version} component={component}\n").into_response())
            }
        }
    }

    async fn redfish(&self, request: &Request) -> Option<Response> {
        let mut serial = self.site.requests.fetch_add(1, Ordering::Relaxed) + 1;
        let credentials = Credentials::of(request);
        let server = credentials.as_ref().and_then(|c| self.servers.get(c.addressee()?.0));
        if let Some(server) = server {
            serial = server.update(|state| {
                state.counts.requests += 1;
                state.counts.requests
            });
        }
        let conditions = || server.map_or_else(|| *self.site.conditions.lock(), Server::conditions);
        if let Break(instead) = interference::interfere(&self.site, conditions, serial).await {
            return instead;
        }
        if server.is_some_and(|server| server.state().bmc.away) {
            return None;
        }

        match (request.method(), path_of(request)) {
            (&Method::GET, "/redfish") => Some(Json(json!({"v1": "/redfish/v1/"})).into_response()),
            (&Method::GET, ROOT_PATH) => {
                Some(query::respond(self.site.options.vendor, resources::root(&self.site.options)))
            }
            _ => match server.zip(credentials) {
                Some((server, credentials)) => serve(server, credentials, request)
                    .await
                    .unwrap_or_else(|refusal| Some(refusal.into_response())),
                None => Some(Refusal::unauthorized().into_response()),
            },
        }
    }
}

async fn serve(
    server: &Server,
    credentials: Credentials,
    request: &Request,
) -> Result<Option<Response>, Refusal> {
    server.update(|state| authenticate(server, state, &credentials))?;
    let path = path_of(request);
    let response = match *request.method() {
        _ if matches!(credentials, Credentials::Login(_)) => {
            server.update(|state| log_in(server, state))?
        }
        Method::GET | Method::HEAD => query::get(server, request)?,
        Method::DELETE if server.update(|state| state.sessions.close(path)) => {
            StatusCode::NO_CONTENT.into_response()
        }
        _ => return Ok(effect::carry_out(server, Order::parse(server, request)?).await),
    };
    Ok(Some(response))
}

fn authenticate(server: &Server, state: &mut State, given: &Credentials) -> Result<(), Refusal> {
    match given {
        Credentials::Token(token) => {
            let expiring = server.has(Fault::ExpiringSessions);
            let max_uses = if expiring { USES_OF_AN_EXPIRING_SESSION } else { u32::MAX };
            state.sessions.renew(token, server.site().options.session_timeout, max_uses)
        }
        Credentials::Login(account) | Credentials::Basic(account) => {
            if *account == (Account { username: server.username(), password: server.password() }) {
                return Ok(());
            }
            state.counts.failed_logins += 1;
            Err(Refusal::unauthorized())
        }
    }
}

fn log_in(server: &Server, state: &mut State) -> Result<Response, Refusal> {
    let options = &server.site().options;
    if state.sessions.open().count() >= options.session_slots {
        let (status, text) = (StatusCode::SERVICE_UNAVAILABLE, "Every session slot is taken.");
        return Err(match options.vendor.is_dell() {
            true => Refusal::new(status, "IDRAC.2.8.RAC0218", text),
            false => Refusal::base(status, "SessionLimitExceeded", text),
        });
    }
    state.counts.logins += 1;
    let session = state.sessions.create(server.identity(), options.session_timeout);
    Ok(session.created(&server.username()))
}

pub(crate) fn path_of(request: &Request) -> &str {
    request.uri().path().trim_end_matches('/')
}

/// The parts of `path` below the service root. Another server's paths have none.
fn segments<'a>(server: &Server, path: &'a str) -> Option<Vec<&'a str>> {
    let parts: Vec<_> = path.strip_prefix("/redfish/v1/")?.split('/').collect();
    match (server.identity().member_of(parts.first()?), parts.get(1)) {
        (Some(own), Some(id)) if own != *id => None,
        _ => Some(parts),
    }
}
