//! Redfish error replies.

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::{HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use serde_json::{Value, json};

/// A request that is not carried out, and the registry message that says why.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    id: String,
    text: String,
    args: Vec<String>,
    property: Option<String>,
}

impl Refusal {
    /// With the whole `MessageId`, for vendors' registries.
    pub fn new(status: StatusCode, id: &str, text: impl Into<String>) -> Self {
        Self { status, id: id.into(), text: text.into(), args: Vec::new(), property: None }
    }

    /// With a message of DMTF's Base registry.
    pub fn base(status: StatusCode, key: &str, text: impl Into<String>) -> Self {
        Self::new(status, &format!("Base.1.16.{key}"), text)
    }

    /// The same, with status 400.
    pub fn bad_request(key: &str, text: impl Into<String>) -> Self {
        Self::base(StatusCode::BAD_REQUEST, key, text)
    }

    pub fn args<const N: usize>(self, args: [&str; N]) -> Self {
        Self { args: args.map(String::from).into(), ..self }
    }

    /// Names the property at fault, such as `Boot/BootSourceOverrideMode`.
    pub fn about(self, property: &str) -> Self {
        Self { property: Some(format!("#/{property}")), ..self }
    }

    pub fn unauthorized() -> Self {
        let text = "The credentials or the session are not valid.";
        Self::base(StatusCode::UNAUTHORIZED, "NoValidSession", text)
    }

    pub fn not_found(path: &str) -> Self {
        let text = format!("There is nothing at {path}.");
        Self::base(StatusCode::NOT_FOUND, "ResourceMissingAtURI", text).args([path])
    }

    pub fn not_allowed() -> Self {
        let text = "This resource does not take that method.";
        Self::base(StatusCode::METHOD_NOT_ALLOWED, "OperationNotAllowed", text)
    }

    pub fn malformed() -> Self {
        Self::bad_request("MalformedJSON", "The body is not a JSON object.")
    }

    pub fn missing_property(property: &str) -> Self {
        let name = last_part(property);
        Self::bad_request("PropertyMissing", format!("{name} is required."))
            .args([name])
            .about(property)
    }

    pub fn unknown_property(property: &str) -> Self {
        let name = last_part(property);
        Self::bad_request("PropertyUnknown", format!("There is no {name}."))
            .args([name])
            .about(property)
    }

    pub fn read_only(property: &str) -> Self {
        let name = last_part(property);
        Self::bad_request("PropertyNotWritable", format!("{name} is read-only."))
            .args([name])
            .about(property)
    }

    pub fn bad_value(property: &str, value: &Value) -> Self {
        let (name, value) = (last_part(property), plain(value));
        Self::bad_request("PropertyValueNotInList", format!("{name} cannot be {value}."))
            .args([&value, name])
            .about(property)
    }

    pub fn missing_parameter(action: &str, name: &str) -> Self {
        Self::bad_request("ActionParameterMissing", format!("{action} needs {name}."))
            .args([action, name])
            .about(name)
    }

    pub fn unknown_parameter(action: &str, name: &str) -> Self {
        Self::bad_request("ActionParameterUnknown", format!("{action} does not take {name}."))
            .args([action, name])
            .about(name)
    }

    pub fn bad_parameter(action: &str, name: &str, value: &Value) -> Self {
        let value = plain(value);
        Self::bad_request("ActionParameterValueNotInList", format!("{name} cannot be {value}."))
            .args([&value, name, action])
            .about(name)
    }

    pub fn unfetchable(cause: impl std::fmt::Display) -> Self {
        let text = format!("The image cannot be fetched: {cause}.");
        Self::bad_request("CouldNotEstablishConnection", text)
    }

    pub fn lost() -> Self {
        Self::base(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", "The task was lost.")
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// As an entry of `@Message.ExtendedInfo`, or of a task's `Messages`.
    pub fn message(&self) -> Value {
        json!({
            "MessageId": self.id,
            "Message": self.text,
            "MessageArgs": self.args,
            "RelatedProperties": self.property.as_slice(),
            "MessageSeverity": "Critical",
        })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({"error": {
            "code": "Base.1.16.GeneralError",
            "message": "The request failed; the extended information says why.",
            "@Message.ExtendedInfo": [self.message()],
        }});
        let mut response = (self.status, Json(body)).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Basic realm=\"Redfish\""),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

fn last_part(property: &str) -> &str {
    property.rsplit('/').next().unwrap_or(property)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
