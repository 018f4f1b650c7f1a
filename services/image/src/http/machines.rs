//! What is served with no secret in its URL, to machines that know only their own names.

use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use prost::Message;
use rackwright_store::Stored;

use super::{Content, Server};
use crate::medium::{MachineName, Medium, ipxe};

pub async fn entry_script(State(server): State<Arc<Server>>, request: Parts) -> Response {
    server.send_script(&request, ipxe::entry_script(&server.for_agents))
}

pub async fn machine_script(State(server): State<Arc<Server>>, request: Parts) -> Response {
    match server.medium_of_sender(&request) {
        Ok(medium) => {
            let script = ipxe::machine_script(&medium.record, &server.for_agents);
            server.hand_out(&request, &medium, Ok(Content::in_memory(script.into()))).await
        }
        Err(miss) => server.send_script(&request, ipxe::parting_script(miss.reason())),
    }
}

pub async fn machine_config(State(server): State<Arc<Server>>, request: Parts) -> Response {
    let medium = server.medium_of_sender(&request);
    let has_token = |medium: &Stored<Medium>| !medium.record.config.token.is_empty();
    match medium {
        Ok(medium) if has_token(&medium) => {
            let config = Content::in_memory(medium.record.config.encode_to_vec());
            server.hand_out(&request, &medium, Ok(config)).await
        }
        Ok(_) | Err(Miss::Unknown) => {
            server.respond::<Medium>(&request, Err(StatusCode::NOT_FOUND))
        }
        Err(Miss::Ambiguous) => server.respond::<Medium>(&request, Err(StatusCode::CONFLICT)),
    }
}

/// iPXE itself, for firmware that boots by HTTP and is given no ISO.
pub async fn ipxe_program(State(server): State<Arc<Server>>, Path(file): Path<String>) -> Response {
    match server.boot_images.ipxe_program(&file) {
        Some(program) => ([(CONTENT_TYPE, "application/efi")], program).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

enum Miss {
    Unknown,
    Ambiguous,
}

impl Miss {
    fn reason(&self) -> &'static str {
        match self {
            Self::Unknown => "has nothing for this machine to boot",
            Self::Ambiguous => "has several hosts that name this machine",
        }
    }
}

impl Server {
    fn send_script(&self, request: &Parts, script: String) -> Response {
        self.respond::<Medium>(request, Ok(Content::in_memory(script.into())))
    }

    fn medium_of_sender(&self, request: &Parts) -> Result<Arc<Stored<Medium>>, Miss> {
        let names = MachineName::in_query(request.uri.query().unwrap_or_default());
        match &Medium::naming(&self.media, &names, SystemTime::now())[..] {
            [] => Err(Miss::Unknown),
            [medium] => Ok(medium.clone()),
            [one, other, ..] => {
                tracing::warn!(one = %one.key, other = %other.key, "two media name one machine");
                Err(Miss::Ambiguous)
            }
        }
    }
}
