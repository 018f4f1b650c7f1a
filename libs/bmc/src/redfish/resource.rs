//! Redfish documents, read leniently: a property of the wrong type counts as missing.

use std::ops::Deref;

use serde_json::Value;

use super::transport::Reply;
use crate::error::{Error, ErrorKind, one_line};

const MAX_LABEL_CHARS: usize = 200;

/// A JSON object, and where it came from.
#[derive(Clone)]
pub struct Resource {
    pub path: String,
    etag_header: Option<String>,
    body: Value,
}

impl Resource {
    pub fn new(path: &str, body: Value) -> Self {
        Self { path: path.to_owned(), etag_header: None, body }
    }

    pub fn from_reply(path: &str, reply: &Reply) -> Result<Self, Error> {
        let (mut body, flaw) = match reply.parse() {
            Ok(body) => (body, None),
            Err(flaw) => (Value::Null, Some(format!("unreadable JSON: {flaw}"))),
        };
        // A link such as `Storage/1#/Drives/0` means a part of the document.
        if let Some(part) = path.split_once('#').and_then(|(_, pointer)| body.pointer_mut(pointer))
        {
            body = part.take();
        }
        let problem = if reply.body.trim_ascii_start().starts_with(b"<") {
            "an HTML page"
        } else if !body.is_object() {
            flaw.as_deref().unwrap_or("something other than a JSON object")
        } else if body["error"].is_object() && body.link().is_none() {
            "an error that claims success"
        } else {
            let etag_header = reply.header("etag").map(str::to_owned);
            return Ok(Self { etag_header, ..Self::new(path, body) });
        };
        let path = one_line(path, MAX_LABEL_CHARS);
        let message = format!("the BMC's answer is not Redfish: GET {path} gave {problem}");
        Err(Error::new(ErrorKind::Protocol, message))
    }

    pub fn etag(&self) -> Option<&str> {
        self.etag_header.as_deref().or(self["@odata.etag"].text())
    }

    pub fn id(&self) -> &str {
        self["Id"].text().unwrap_or_else(|| last_segment(&self.path))
    }

    /// Where changes to this resource wait for the next boot, if it has such a place.
    pub fn settings_object(&self) -> Option<&str> {
        self["@Redfish.Settings"]["SettingsObject"].link()
    }

    /// The target of an action such as `#ComputerSystem.Reset`.
    pub fn action(&self, name: &str) -> Option<&str> {
        self["Actions"][name]["target"].text()
    }
}

/// One parameter of an action, as far as the action or its `ActionInfo` describes it.
pub struct Parameter<'a> {
    pub required: bool,
    pub allowed: Vec<&'a str>,
}

impl<'a> Parameter<'a> {
    pub fn of(action: &'a Value, info: Option<&'a Resource>, name: &str) -> Self {
        let all = info.map_or(&[][..], |info| info["Parameters"].items());
        let listed = all.iter().find(|parameter| parameter["Name"].is(name));
        let inline = action[format!("{name}@Redfish.AllowableValues")].texts();
        Self {
            required: listed.is_some_and(|listed| listed["Required"].flag() == Some(true)),
            allowed: inline
                .chain(listed.into_iter().flat_map(|it| it["AllowableValues"].texts()))
                .collect(),
        }
    }

    /// The BMC's spelling of `value`, if it lists that.
    pub fn spelling(&self, value: &str) -> Option<&'a str> {
        self.allowed.iter().copied().find(|allowed| allowed.eq_ignore_ascii_case(value))
    }
}

impl Deref for Resource {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.body
    }
}

pub fn last_segment(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Indexing a [`Value`] gives null for whatever is missing; these take it from there.
pub trait Json {
    /// A string, trimmed, unless that leaves nothing.
    fn text(&self) -> Option<&str>;
    /// A string for people: one line of bounded length, or empty.
    fn label(&self) -> String;
    /// Whether this is the given enumeration value, in any case.
    fn is(&self, value: &str) -> bool;
    /// A number above zero, also when it is written as a string.
    fn positive(&self) -> Option<f64>;
    /// A boolean, also when it is written as a string.
    fn flag(&self) -> Option<bool>;
    fn items(&self) -> &[Value];
    fn texts(&self) -> impl Iterator<Item = &str>;
    fn link(&self) -> Option<&str>;
    /// The links of an array, or a lone link.
    fn links(&self) -> impl Iterator<Item = &str>;
    /// Whether this describes a part rather than an empty slot. No status means that it does.
    fn is_present(&self) -> bool;
}

impl Json for Value {
    fn text(&self) -> Option<&str> {
        self.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    fn label(&self) -> String {
        one_line(self.text().unwrap_or_default(), MAX_LABEL_CHARS)
    }

    fn is(&self, value: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(value))
    }

    fn positive(&self) -> Option<f64> {
        let number = self.as_f64().or_else(|| self.text()?.parse().ok());
        number.filter(|number| number.is_finite() && *number > 0.0)
    }

    fn flag(&self) -> Option<bool> {
        self.as_bool().or_else(|| self.text()?.to_ascii_lowercase().parse().ok())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Json::text)
    }

    fn link(&self) -> Option<&str> {
        self["@odata.id"].text().or(self.text().filter(|text| text.starts_with('/')))
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Json::link).chain(self.link())
    }

    fn is_present(&self) -> bool {
        !self["Status"]["State"].is("Absent")
    }
}
