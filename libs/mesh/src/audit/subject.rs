//! What a request is about, read from its wire form by the API's descriptors.
//!
//! Only the fields named here are ever looked at, so no secret can reach the log.

use std::collections::HashMap;
use std::sync::LazyLock;

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use rackwright_proto::{DEFAULT_NAMESPACE, DESCRIPTORS};

/// No valid name is longer.
const LONGEST_TEXT: usize = 253;
/// A request, its resource, and that one's metadata.
const DEEPEST: usize = 3;

static SHAPES: LazyLock<HashMap<String, Shape>> = LazyLock::new(shapes);

#[derive(Debug, Default, PartialEq)]
pub struct Subject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub actor: &'a str,
    pub dry_run: bool,
}

/// The fields of a message that matter, by number.
#[derive(Default)]
struct Shape(Vec<(u32, Meaning)>);

enum Meaning {
    Namespace,
    Name,
    Actor,
    DryRun,
    Inner(Shape),
}

impl<'a> Subject<'a> {
    /// Of a message that is broken, as much as can be read.
    pub fn of(path: &str, message: &'a [u8]) -> Self {
        let mut subject = Self::default();
        if let Some(shape) = SHAPES.get(path) {
            subject.read(shape, message);
        }
        if subject.namespace.is_empty() && !subject.name.is_empty() {
            subject.namespace = DEFAULT_NAMESPACE;
        }
        subject
    }

    /// Of a field that is sent twice the last counts, as it does for the handler.
    fn read(&mut self, shape: &Shape, mut rest: &'a [u8]) -> Option<()> {
        while !rest.is_empty() {
            let (number, wire_type) = decode_key(&mut rest).ok()?;
            match shape.0.iter().find(|(known, _)| *known == number).map(|(_, it)| it) {
                Some(Meaning::Namespace) => self.namespace = text(wire_type, &mut rest)?,
                Some(Meaning::Name) => self.name = text(wire_type, &mut rest)?,
                Some(Meaning::Actor) => self.actor = text(wire_type, &mut rest)?,
                Some(Meaning::DryRun) => self.dry_run = decode_varint(&mut rest).ok()? != 0,
                Some(Meaning::Inner(inner)) => self.read(inner, bytes(wire_type, &mut rest)?)?,
                None => skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?,
            }
        }
        Some(())
    }
}

fn bytes<'a>(wire_type: WireType, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    (wire_type == WireType::LengthDelimited).then_some(())?;
    let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
    rest.split_off(..length)
}

fn text<'a>(wire_type: WireType, rest: &mut &'a [u8]) -> Option<&'a str> {
    let text = str::from_utf8(bytes(wire_type, rest)?).ok()?;
    Some(&text[..text.floor_char_boundary(LONGEST_TEXT)])
}

#[cfg(test)]
pub fn is_in_api(path: &str) -> bool {
    SHAPES.contains_key(path)
}

fn shapes() -> HashMap<String, Shape> {
    let Files { files } =
        Files::decode(DESCRIPTORS).expect("the descriptors were compiled with this program");
    let mut messages = HashMap::new();
    for file in &files {
        let named = file.messages.iter().map(|it| (format!(".{}.{}", file.package, it.name), it));
        messages.extend(named);
    }
    let mut shapes = HashMap::new();
    for file in &files {
        for service in &file.services {
            for method in &service.methods {
                let path = format!("{}.{}/{}", file.package, service.name, method.name);
                shapes.insert(path, shape_of(&method.input_type, &messages, DEEPEST));
            }
        }
    }
    shapes
}

/// A message names its resource itself, or else its first field does.
fn shape_of(message: &str, messages: &HashMap<String, &Type>, depth: usize) -> Shape {
    let Some(message) = messages.get(message).filter(|_| depth > 0) else {
        return Shape::default();
    };
    let plain = message.fields.iter().filter(|field| field.type_name.is_empty());
    let known = plain.filter_map(|field| {
        let meaning = match field.name.as_str() {
            "namespace" => Meaning::Namespace,
            "name" | "node" => Meaning::Name,
            "actor" => Meaning::Actor,
            "validate_only" => Meaning::DryRun,
            _ => return None,
        };
        Some((field.number, meaning))
    });
    let mut fields = Vec::from_iter(known);
    if !fields.iter().any(|(_, meaning)| matches!(meaning, Meaning::Name))
        && let Some(first) = message.fields.first().filter(|it| !it.type_name.is_empty())
    {
        fields
            .push((first.number, Meaning::Inner(shape_of(&first.type_name, messages, depth - 1))));
    }
    Shape(fields)
}

// As much of descriptor.proto as is needed here. The whole would take megabytes, for the comments.

#[derive(Message)]
struct Files {
    #[prost(message, repeated, tag = "1")]
    files: Vec<File>,
}

#[derive(Message)]
struct File {
    #[prost(string, tag = "2")]
    package: String,
    #[prost(message, repeated, tag = "4")]
    messages: Vec<Type>,
    #[prost(message, repeated, tag = "6")]
    services: Vec<Service>,
}

#[derive(Message)]
struct Type {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    fields: Vec<Field>,
}

#[derive(Message)]
struct Field {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "3")]
    number: u32,
    #[prost(string, tag = "6")]
    type_name: String,
}

#[derive(Message)]
struct Service {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    methods: Vec<Method>,
}

#[derive(Message)]
struct Method {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    input_type: String,
}

#[cfg(test)]
mod tests {
    use rackwright_proto::inventory::v1::{ApplySecretRequest, Secret};
    use rackwright_proto::meta::v1::Metadata;

    use super::*;
    use crate::audit::may_change;

    const APPLY: &str = "rackwright.inventory.v1.SecretService/ApplySecret";

    fn request(namespace: &str, name: &str, validate_only: bool) -> Vec<u8> {
        let metadata =
            Metadata { namespace: namespace.into(), name: name.into(), ..Metadata::default() };
        let data = [("name".into(), b"hunter2".to_vec())].into();
        let secret = Some(Secret { metadata: Some(metadata), data, ..Secret::default() });
        ApplySecretRequest { secret, validate_only }.encode_to_vec()
    }

    #[test]
    fn the_subject_is_what_the_handler_would_decode() {
        let merged = [request("lab", "first", true), request("", "second", false)].concat();
        let decoded = ApplySecretRequest::decode(&merged[..]).unwrap();
        let Metadata { namespace, name, .. } = &decoded.secret.unwrap().metadata.unwrap();
        let expected = Subject { namespace, name, actor: "", dry_run: decoded.validate_only };
        assert_eq!(Subject::of(APPLY, &merged), expected);
        assert_eq!((expected.namespace, expected.name, expected.dry_run), ("lab", "second", true));
    }

    #[test]
    fn a_broken_or_long_request_yields_no_more_than_a_name() {
        let whole = request("", &"é".repeat(1000), false);
        let subject = Subject::of(APPLY, &whole);
        assert_eq!((subject.namespace, subject.name.len()), ("default", 252));
        for length in 0..whole.len() {
            assert_eq!(Subject::of(APPLY, &whole[..length]), Subject::default());
        }
    }

    #[test]
    fn each_changing_method_names_its_resource() {
        fn has_name(shape: &Shape) -> bool {
            shape.0.iter().any(|(_, meaning)| match meaning {
                Meaning::Inner(inner) => has_name(inner),
                _ => matches!(meaning, Meaning::Name),
            })
        }
        for (path, shape) in SHAPES.iter().filter(|(path, _)| may_change(path)) {
            let has_none = path.ends_with("/ReportSync") || path.ends_with("/RunPreflight");
            assert_eq!(has_name(shape), !has_none, "{path}");
        }
    }
}
