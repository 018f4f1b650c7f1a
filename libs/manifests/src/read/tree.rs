//! A document as written, with line numbers. An alias shares its anchor's node, so a document is
//! measured before it is expanded.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::scalar;
use crate::error::{Problem, child_path};

/// What a node counts for beside its text.
const NODE_WEIGHT: usize = 16;

pub(super) struct Node {
    pub line: usize,
    /// The levels of mappings and lists, this one included.
    pub depth: usize,
    /// Roughly its bytes, with aliases expanded.
    pub weight: usize,
    pub content: Content,
}

pub(super) enum Content {
    /// An unquoted scalar, whose text decides its type.
    Plain(Box<str>),
    Text(Box<str>),
    List(Vec<Rc<Node>>),
    Mapping(Box<Mapping>),
}

#[derive(Default)]
pub(super) struct Mapping {
    pub entries: BTreeMap<String, Entry>,
    /// Keys that were given again, and the lines where they were.
    pub duplicates: Vec<(String, usize)>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub line: usize,
    pub value: Rc<Node>,
}

impl Node {
    pub fn new(line: usize, content: Content) -> Rc<Self> {
        let add = |(depth, weight): (usize, usize), key: &str, child: &Node| {
            (depth.max(child.depth + 1), weight + key.len() + child.weight)
        };
        let (depth, weight) = match &content {
            Content::Plain(text) | Content::Text(text) => (0, text.len()),
            Content::List(items) => items.iter().fold((1, 0), |sum, item| add(sum, "", item)),
            Content::Mapping(mapping) => {
                mapping.entries.iter().fold((1, 0), |sum, (key, entry)| add(sum, key, &entry.value))
            }
        };
        Rc::new(Self { line, depth, weight: weight + NODE_WEIGHT, content })
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if scalar::resolve(text).is_null())
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        let Content::Mapping(mapping) = &self.content else { return None };
        mapping.entries.get(key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &*entry.value).filter(|value| !value.is_null())
    }

    /// The scalar under `key` as it was written, or nothing.
    pub fn text(&self, key: &str) -> &str {
        match self.get(key).map(|value| &value.content) {
            Some(Content::Plain(text) | Content::Text(text)) => text,
            _ => "",
        }
    }

    /// The line of the field at `path`, or else of the nearest field that would hold it.
    pub fn line_of(&self, path: &str) -> usize {
        let (mut node, mut line, mut rest) = (self, self.line, path);
        while !rest.is_empty() {
            let step;
            (step, rest) = match rest.strip_prefix('[') {
                Some(inner) => inner.split_once(']').unwrap_or((inner, "")),
                None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
            };
            rest = rest.strip_prefix('.').unwrap_or(rest);
            let next = match &node.content {
                Content::List(items) => {
                    let item = step.parse().ok().and_then(|index: usize| items.get(index));
                    item.map(|item| (&**item, item.line))
                }
                _ => node.entry(step).map(|entry| (&*entry.value, entry.line)),
            };
            let Some(next) = next else { break };
            (node, line) = next;
        }
        line
    }

    /// Reports each duplicate key at or below this node, whose path is `at`.
    pub fn find_duplicates(&self, at: &str, found: &mut Vec<(usize, Problem)>) {
        match &self.content {
            Content::List(items) => {
                for (index, item) in items.iter().enumerate().filter(|(_, item)| item.depth > 0) {
                    item.find_duplicates(&format!("{at}[{index}]"), found);
                }
            }
            Content::Mapping(mapping) => {
                found.extend(mapping.duplicates_at(at));
                for (key, entry) in mapping.entries.iter().filter(|(_, e)| e.value.depth > 0) {
                    entry.value.find_duplicates(&child_path(at, key), found);
                }
            }
            Content::Plain(_) | Content::Text(_) => {}
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Plain(text) => scalar::resolve(text),
            Content::Text(text) => Value::from(&**text),
            Content::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Content::Mapping(mapping) => {
                mapping.entries.iter().map(|(key, entry)| (key, entry.value.to_value())).collect()
            }
        }
    }
}

impl Mapping {
    pub fn duplicates_at(&self, at: &str) -> impl Iterator<Item = (usize, Problem)> {
        self.duplicates.iter().map(move |(key, line)| {
            let separated = at.is_empty() && key == "apiVersion";
            let hint =
                if separated { "; is a \"---\" line missing between two objects?" } else { "" };
            (*line, Problem::new(child_path(at, key), format!("duplicate key{hint}")))
        })
    }
}
