//! From text to trees. JSON goes through the YAML parser too, and so has the same line numbers,
//! limits and duplicate checks.
//!
//! This reads the parser's events rather than deserializing, to type scalars as kubectl does, to
//! go on after a duplicate key, and to keep source text, which may be a secret, out of errors.

use std::collections::HashMap;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag,
};

use super::tree::{Content, Entry, Mapping, Node};
use super::{MAX_DEPTH, MAX_FILE_BYTES};

/// Ends the reading of a file.
pub(super) struct SyntaxError {
    pub line: usize,
    pub message: String,
}

impl SyntaxError {
    /// Text pasted from a web page has no-break spaces, which look like spaces and are not.
    fn explain(mut self, text: &str) -> Self {
        let nearby = (1..).zip(text.lines()).take(self.line).skip(self.line.saturating_sub(2));
        if let Some((line, _)) = nearby.filter(|(_, text)| text.contains('\u{a0}')).last() {
            self.message += &format!("; line {line} has a no-break space");
        }
        self
    }
}

/// Calls `visit` with each document of `text`, none of which may have more than `most_nodes`.
pub(super) fn parse(
    text: &str,
    most_nodes: usize,
    mut visit: impl FnMut(&Node),
) -> Result<(), SyntaxError> {
    let (mut rest, mut lines_before, mut aliased) = (text, 0, 0);
    while !rest.is_empty() {
        let piece;
        (piece, rest) = split_json(rest);
        let mut options = Options::default();
        options.emit_comments = false;
        let mut builder = Builder {
            events: Parser::new_from_str_with_options(piece, options),
            anchors: HashMap::new(),
            lines_before,
            line: lines_before + 1,
            aliased: &mut aliased,
            nodes: 0,
            most_nodes,
        };
        while let Some(root) = builder.document().map_err(|error| error.explain(text))? {
            visit(&root);
        }
        lines_before += piece.matches('\n').count();
    }
    Ok(())
}

/// Splits off a JSON object that another one follows, which YAML does not allow.
fn split_json(text: &str) -> (&str, &str) {
    let opens = |text: &str| text.trim_start().starts_with('{');
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    if opens(text)
        && let Some(Ok(_)) = values.next()
        && let Some((first, rest)) = text.split_at_checked(values.byte_offset())
        && opens(rest)
    {
        return (first, rest);
    }
    (text, "")
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Rc<Node>>,
    lines_before: usize,
    /// The line of the last event.
    line: usize,
    /// The weight of all that aliases have repeated in this file.
    aliased: &'a mut usize,
    /// Of this document, so far.
    nodes: usize,
    most_nodes: usize,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Option<Rc<Node>>, SyntaxError> {
        self.nodes = 0;
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(None),
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
                event => return self.node(event, 0).map(Some),
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, SyntaxError> {
        let Some(next) = self.events.next() else { return Ok(Event::StreamEnd) };
        let (event, span) = next.map_err(|error| self.scan_error(&error))?;
        self.line = self.lines_before + span.start.line();
        Ok(event)
    }

    /// Builds the node that `event` begins, inside `depth` mappings and lists.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Rc<Node>, SyntaxError> {
        self.nodes += 1;
        if self.nodes > self.most_nodes {
            let limit = self.most_nodes;
            return Err(
                self.error(format!("a document is over the limit of {limit} keys and values"))
            );
        }
        let line = self.line;
        let anchor = event.anchor_id();
        let is_text = self.is_text_tag(event.tag())?;
        let content = match event {
            Event::Alias(anchor) => return self.alias(anchor, depth),
            Event::Scalar(text, ScalarStyle::Plain, ..) if !is_text => Content::Plain(text.into()),
            Event::Scalar(text, ..) => Content::Text(text.into()),
            _ if depth == MAX_DEPTH => return Err(self.error(too_deep())),
            Event::SequenceStart(..) => Content::List(self.list(depth + 1)?),
            Event::MappingStart(..) => Content::Mapping(self.mapping(depth + 1)?.into()),
            _ => return Err(self.error("the document ends too early")),
        };
        let node = Node::new(line, content);
        self.anchors.extend(anchor.map(|anchor| (anchor, Rc::clone(&node))));
        Ok(node)
    }

    fn is_text_tag(&self, tag: Option<&Tag>) -> Result<bool, SyntaxError> {
        match tag.map(Tag::core_suffix) {
            None | Some(Some("bool" | "int" | "float" | "null" | "seq" | "map")) => Ok(false),
            Some(Some("str")) => Ok(true),
            // Dropping the tag would read the password `!abc` as an empty one.
            Some(_) => {
                Err(self.error("unknown YAML tag; put a value that begins with ! in quotes"))
            }
        }
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Rc<Node>, SyntaxError> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| self.error("an alias is inside its own anchor"))?;
        *self.aliased += node.weight;
        if *self.aliased > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(self.error(format!("aliases expand to over the limit of {limit} MiB")));
        }
        if depth + node.depth > MAX_DEPTH { Err(self.error(too_deep())) } else { Ok(node) }
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Rc<Node>>, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Mapping, SyntaxError> {
        let mut mapping = Mapping::default();
        let mut merged = Vec::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => break,
                event => self.node(event, depth)?,
            };
            let line = self.line;
            let event = self.next()?;
            let value = self.node(event, depth)?;
            match (&key.content, &value.content) {
                (Content::Plain(key), Content::List(sources)) if &**key == "<<" => {
                    merged.extend(sources.iter().cloned());
                }
                (Content::Plain(key), _) if &**key == "<<" => merged.push(value),
                (Content::Plain(key) | Content::Text(key), _) => {
                    if mapping.entries.insert(key.to_string(), Entry { line, value }).is_some() {
                        mapping.duplicates.push((key.to_string(), line));
                    }
                }
                _ => {
                    return Err(self.error("a key must be a string; is this an unfilled template?"));
                }
            }
        }
        for source in merged {
            let Content::Mapping(source) = &source.content else {
                return Err(self.error("only mappings can be merged with <<"));
            };
            for (key, entry) in &source.entries {
                mapping.entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
            mapping.duplicates.extend(source.duplicates.first().cloned());
        }
        Ok(mapping)
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, message: message.into() }
    }

    fn scan_error(&self, error: &ScanError) -> SyntaxError {
        let syntax = |cause: &str| {
            format!("invalid YAML or JSON at column {}: {cause}", error.marker().col() + 1)
        };
        let message = match error.kind() {
            ErrorKind::RecursionLimitExceeded => too_deep(),
            ErrorKind::UnexpectedCharacter { .. } => {
                syntax("this character is not allowed outside quotes")
            }
            _ => syntax(&error.info()),
        };
        SyntaxError { line: self.lines_before + error.marker().line(), message }
    }
}

fn too_deep() -> String {
    format!("nesting is deeper than the limit of {MAX_DEPTH} levels")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_values_are_counted_for_each_document() {
        let mut documents = 0;
        let text = "a: [b, c]\n---\na: [b, c]\n---\na: [b, c, d]\n";
        let error = parse(text, 5, |_| documents += 1).unwrap_err();
        assert_eq!((documents, error.line), (2, 5));
        assert_eq!(error.message, "a document is over the limit of 5 keys and values");
    }
}
