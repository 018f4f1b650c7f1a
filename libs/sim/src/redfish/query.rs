//! Answers GETs, with paging, `$expand` and ETags.

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::ETAG;
use serde_json::Value;

use super::resources::Tree;
use super::{Refusal, bios, path_of};
use crate::http::Request;
use crate::{Server, Vendor};

pub(super) const MAX_EXPAND_LEVELS: u8 = 3;

pub(super) fn get(server: &Server, request: &Request) -> Result<Response, Refusal> {
    let path = path_of(request);
    if let Some(registry) = bios::registry(server, path, request)? {
        return Ok(Json(registry).into_response());
    }
    let state = server.state();
    if let Some(id) = path.strip_prefix("/redfish/v1/TaskService/TaskMonitors/") {
        return Ok(state.tasks.get(id).ok_or_else(|| Refusal::not_found(path))?.monitor());
    }
    let options = &server.site().options;
    let query = Query::parse(request.uri().query().unwrap_or_default(), options.expand)?;
    let tree = Tree { server, state: &state };
    if tree.hides_adapters() && path.contains("/NetworkAdapters") {
        let (id, text) = ("iLO.2.15.ResourceNotReadyRetry", "The server has not booted.");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, id, text));
    }
    let mut body = tree.get(path).ok_or_else(|| Refusal::not_found(path))?;
    query.page(&mut body, path, options.page_size);
    if let Some(expand) = &query.expand {
        expand.below(&mut body, &tree, expand.levels, false);
    }
    Ok(respond(options.vendor, body))
}

pub(super) fn respond(vendor: Vendor, mut body: Value) -> Response {
    if vendor == Vendor::Hpe {
        add_trailing_slashes(&mut body);
    }
    let etag = body["@odata.etag"].as_str().map(|etag| [(ETAG, etag.to_owned())]);
    (etag, Json(body)).into_response()
}

fn add_trailing_slashes(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_trailing_slashes),
        Value::Object(properties) => {
            for (name, value) in properties {
                match (name.as_str(), value) {
                    ("@odata.id" | "target", Value::String(link)) => link.push('/'),
                    (_, value) => add_trailing_slashes(value),
                }
            }
        }
        _ => {}
    }
}

#[derive(Default)]
struct Query {
    skip: usize,
    top: Option<usize>,
    expand: Option<Expand>,
}

impl Query {
    fn parse(text: &str, offers_expand: bool) -> Result<Self, Refusal> {
        let mut query = Self::default();
        for (name, value) in url::form_urlencoded::parse(text.as_bytes()) {
            let bad = || {
                let text = format!("{name} cannot be {value}.");
                Refusal::bad_request("QueryParameterValueFormatError", text).args([&value, &name])
            };
            match &*name {
                "$skip" => query.skip = value.parse().map_err(|_| bad())?,
                "$top" => query.top = Some(value.parse().map_err(|_| bad())?),
                "$expand" if offers_expand => {
                    query.expand = Some(Expand::parse(&value).ok_or_else(bad)?);
                }
                _ if name.starts_with('$') => {
                    let text = format!("{name} is not supported.");
                    let status = StatusCode::NOT_IMPLEMENTED;
                    return Err(Refusal::base(status, "QueryNotSupported", text));
                }
                _ => {}
            }
        }
        Ok(query)
    }

    fn page(&self, body: &mut Value, path: &str, page_size: usize) {
        let Some(Value::Array(members)) = body.get_mut("Members") else { return };
        members.drain(..self.skip.min(members.len()));
        members.truncate(self.top.unwrap_or(usize::MAX));
        let page_size = page_size.max(1);
        if members.len() <= page_size {
            return;
        }
        members.truncate(page_size);
        let mut next = format!("{path}?$skip={}", self.skip + page_size);
        if let Some(top) = self.top {
            next += &format!("&$top={}", top - page_size);
        }
        if let Some(Expand { scope, levels }) = &self.expand {
            next += &format!("&$expand={scope}($levels={levels})");
        }
        body["Members@odata.nextLink"] = next.into();
    }
}

struct Expand {
    /// `.` is all but `Links`, `~` only those, and `*` both.
    scope: char,
    levels: u8,
}

impl Expand {
    fn parse(text: &str) -> Option<Self> {
        let scope = text.chars().next().filter(|scope| ".~*".contains(*scope))?;
        let levels = match &text[1..] {
            "" => 1,
            rest => rest.strip_prefix("($levels=")?.strip_suffix(')')?.parse().ok()?,
        };
        (1..=MAX_EXPAND_LEVELS).contains(&levels).then_some(Self { scope, levels })
    }

    /// Replaces the links within `value` by what they lead to.
    fn below(&self, value: &mut Value, tree: &Tree, levels: u8, in_links: bool) {
        match value {
            _ if levels == 0 => {}
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.below(item, tree, levels, in_links));
            }
            Value::Object(link) if link.len() == 1 && link.contains_key("@odata.id") => {
                if (self.scope == '*' || (self.scope == '~') == in_links)
                    && let Some(target) = link["@odata.id"].as_str().and_then(|path| tree.get(path))
                {
                    *value = target;
                    self.below(value, tree, levels - 1, false);
                }
            }
            Value::Object(properties) => {
                for (name, value) in properties.iter_mut().filter(|(name, _)| !name.contains('@')) {
                    self.below(value, tree, levels, in_links || name == "Links");
                }
            }
            _ => {}
        }
    }
}
