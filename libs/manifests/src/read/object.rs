//! From a tree to checked objects.

use serde_json::Value;

use super::tree::{Content, Mapping, Node};
use super::{MAX_ERRORS, Reader, kinds, settings};
use crate::error::{child_path, once_per_field};
use crate::manifest::Kind;
use crate::schema::Strictness;
use crate::typo::suggestion;
use crate::{Document, Error, Manifest, ObjectName, Problem};

const LIST_FIELDS: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

/// An object's `apiVersion` and `kind`, which the items of a typed list may leave out.
#[derive(Clone, Copy, Default)]
struct Header<'a> {
    api_version: &'a str,
    kind: &'a str,
}

impl Reader<'_> {
    pub(super) fn document(&mut self, file: &str, root: &Node) {
        if !root.is_null() {
            self.object(file, root, Header::default());
        }
    }

    fn object(&mut self, file: &str, node: &Node, implied: Header) {
        let Content::Mapping(mapping) = &node.content else {
            let problem = Problem::new("", "expected an object with apiVersion and kind");
            return self.report(file, None, vec![(node.line, problem)]);
        };
        let text = |key, implied| Some(node.text(key)).filter(|t| !t.is_empty()).unwrap_or(implied);
        let header = Header {
            api_version: text("apiVersion", implied.api_version),
            kind: text("kind", implied.kind),
        };
        if let Some(item_kind) = header.kind.strip_suffix("List")
            && (item_kind.is_empty() || mapping.entries.contains_key("items"))
        {
            return self.list(file, node, mapping, Header { kind: item_kind, ..header });
        }

        let metadata = |key| node.get("metadata").map_or("", |metadata| metadata.text(key));
        let mut object = ObjectName {
            kind: header.kind.into(),
            namespace: metadata("namespace").into(),
            name: metadata("name").into(),
        };
        let mut problems = Vec::new();
        let manifest = match kinds::find(header.api_version, header.kind, &object.name) {
            Ok(None) => Some(Manifest::NotHandled),
            Ok(Some(kind)) => {
                if !kind.namespaced {
                    object.namespace.clear();
                } else if object.namespace.is_empty() {
                    object.namespace.clone_from(&self.options.namespace);
                }
                let manifest = self.decode(kind, header, node.to_value(), &mut problems);
                if matches!(manifest, Some(Manifest::FirmwareSettings(_))) {
                    problems = once_per_field(settings::mistyped(node), problems);
                }
                manifest
            }
            Err(problem) => {
                problems.extend(mapping.entries.keys().filter_map(|k| kinds::misspelt_header(k)));
                problems.push(problem);
                None
            }
        };
        let mut found: Vec<_> =
            problems.into_iter().map(|problem| (node.line_of(&problem.field), problem)).collect();
        node.find_duplicates("", &mut found);
        match manifest {
            Some(manifest) if found.is_empty() => {
                self.documents.push(Document {
                    file: file.into(),
                    line: node.line,
                    object,
                    manifest,
                });
            }
            _ => self.report(file, Some(&object).filter(|object| !object.kind.is_empty()), found),
        }
    }

    fn list(&mut self, file: &str, node: &Node, mapping: &Mapping, of: Header) {
        let mut found: Vec<_> = mapping.duplicates_at("").collect();
        for (key, entry) in &mapping.entries {
            if !LIST_FIELDS.contains(&key.as_str()) {
                let message = format!("unknown field of a list{}", suggestion(key, LIST_FIELDS));
                found.push((entry.line, Problem::new(child_path("", key), message)));
            }
        }
        let items = match node.get("items").map(|items| &items.content) {
            None => &[][..],
            Some(Content::List(items)) => items,
            Some(_) => {
                found.push((node.line_of("items"), Problem::new("items", "must be a list")));
                &[]
            }
        };
        self.report(file, None, found);
        let implied = if of.kind.is_empty() { Header::default() } else { of };
        items.iter().for_each(|item| self.object(file, item, implied));
    }

    /// Goes on past each problem, so that one run finds them all.
    fn decode(
        &self,
        kind: &Kind,
        header: Header,
        mut value: Value,
        problems: &mut Vec<Problem>,
    ) -> Option<Manifest> {
        let strictness = if self.options.admit { Strictness::Values } else { Strictness::Fields };
        let malformed = (kind.schema)().conform(&mut value, strictness);
        // The schema has left `metadata` absent or a mapping, so none of this indexing can panic.
        value["apiVersion"] = header.api_version.into();
        value["kind"] = header.kind.into();
        let metadata = &mut value["metadata"];
        if !kind.namespaced {
            // As kubectl does, since kustomize gives a namespace to every kind that it does not know.
            metadata["namespace"] = Value::Null;
        } else if metadata["namespace"].as_str().is_none_or(str::is_empty) {
            metadata["namespace"] = self.options.namespace.as_str().into();
        }
        let nameless = metadata["name"].as_str().is_none_or(str::is_empty);

        let decoded = (kind.decode)(value);
        let mut more = match &decoded {
            Err(problem) if malformed.is_empty() => vec![problem.clone()],
            Ok(manifest) if self.options.admit => manifest.check_rules(),
            Ok(manifest) if nameless && !manifest.names_itself() => {
                vec![Problem::new("metadata.name", "is required")]
            }
            _ => Vec::new(),
        };
        // A selector that is empty only because its mistyped fields were pruned.
        let selector = "spec.nicSelector";
        if malformed.iter().any(|problem| problem.field.starts_with(selector)) {
            more.retain(|problem| problem.field != selector);
        }
        *problems = once_per_field(malformed, more);
        decoded.ok()
    }

    fn report(
        &mut self,
        file: &str,
        object: Option<&ObjectName>,
        mut found: Vec<(usize, Problem)>,
    ) {
        found.sort_by_key(|(line, _)| *line);
        let room = MAX_ERRORS.saturating_sub(self.errors.len());
        self.errors_left_out += found.len().saturating_sub(room);
        self.errors.extend(found.into_iter().take(room).map(|(line, problem)| Error {
            file: file.into(),
            line: Some(line),
            object: object.cloned(),
            problem,
        }));
    }
}
