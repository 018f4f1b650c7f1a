//! What the browser is told when a request fails.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use rackwright_mesh::status;
use serde_json::json;
use tonic::{Code, Status};

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn new(code: StatusCode, cause: impl Into<String>) -> Self {
        Self(code, cause.into())
    }
}

impl From<Status> for Refusal {
    fn from(failure: Status) -> Self {
        // Never 401, which would tell the page that its own session has ended.
        let code = match failure.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition | Code::Aborted => StatusCode::CONFLICT,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self(code, status::describe(&failure))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
