//! JSONPath in kubectl's manner: paths in braces, among text.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

use super::text::printable;

const DEEPEST_RANGE: usize = 16;

/// Such as `{range .items[*]}{.metadata.name}{"\n"}{end}`.
#[derive(Clone)]
pub struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    Path(JpQuery),
    Range(JpQuery, Template),
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self> {
        ensure!(text.contains('{'), "put the path in braces, as in jsonpath='{{.metadata.name}}'");
        Self::parse_body(&mut text, 0)
    }

    /// Takes from `rest` up to the `{end}` of a range, or all of it at depth 0.
    fn parse_body(rest: &mut &str, depth: usize) -> Result<Self> {
        ensure!(depth <= DEEPEST_RANGE, "ranges may nest {DEEPEST_RANGE} deep");
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('{') {
            pieces.push(Piece::Text(text.into()));
            let end = unquoted(after).find(|(_, c)| *c == '}').context("a { is not closed")?.0;
            *rest = &after[end + 1..];
            let action = after[..end].trim();
            pieces.push(match action.strip_prefix("range ") {
                Some(over) => {
                    Piece::Range(json_path(over.trim())?, Self::parse_body(rest, depth + 1)?)
                }
                None if action == "end" && depth > 0 => return Ok(Self(pieces)),
                None if action == "end" => bail!("an {{end}} has no {{range}}"),
                None if action.starts_with('"') => Piece::Text(serde_json::from_str(action)?),
                None => Piece::Path(json_path(action)?),
            });
        }
        ensure!(depth == 0, "a {{range}} has no {{end}}");
        pieces.push(Piece::Text((*rest).into()));
        Ok(Self(pieces))
    }

    /// Control characters are escaped, but for those of the template itself.
    pub fn render(&self, document: &Value) -> String {
        let find =
            |path| js_path_process(path, document).unwrap_or_default().into_iter().map(|it| it.val);
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Path(path) => printable(&find(path).map(word).collect::<Vec<_>>().join(" ")),
            Piece::Range(path, body) => find(path).map(|item| body.render(item)).collect(),
        });
        pieces.collect()
    }
}

/// RFC 9535, and also kubectl's way with odd keys, as in `.labels.example\.com/rack-id`.
pub fn json_path(text: &str) -> Result<JpQuery> {
    let path = text.trim_start_matches(['$', '@']);
    let path = if path == "." { "" } else { path };
    let (mut starts, mut depth) = (vec![0], 0_usize);
    for (at, character) in unquoted(path) {
        if depth == 0 && matches!(character, '.' | '[') {
            starts.push(at);
        }
        match character {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    starts.push(path.len());
    let segments = starts.windows(2).map(|ends| &path[ends[0]..ends[1]]);
    let standard = segments.map(|segment| match segment.strip_prefix('.') {
        Some(key) if key.contains(['\\', '-', '/']) => format!("['{}']", key.replace('\\', "")),
        _ => segment.to_owned(),
    });
    parse_json_path(&format!("${}", standard.collect::<String>()))
        .map_err(|_| anyhow!("{text:?} is not a JSONPath; write odd keys as ['a.b/c']"))
}

/// The characters that are neither in quotes nor after a backslash, with their offsets.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut escaped) = (None, false);
    text.char_indices().filter(move |&(_, character)| {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(character),
            _ => return quote.is_none(),
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn templates_print_what_kubectl_would() {
        let list = json!({"items": [
            {"name": "a", "on": true, "labels": {"example.com/rack-id": "7"}},
            {"name": "b\u{1b}", "on": false},
        ]});
        for (template, expected) in [
            ("{.items[*].on}", "true false"),
            ("<{.absent}>", "<>"),
            ("{.items[0].labels}", r#"{"example.com/rack-id":"7"}"#),
            (r"{.items[0].labels.example\.com/rack-id}", "7"),
            ("{..labels['example.com/rack-id']}", "7"),
            (r#"{.items[?(@.name=="a")].on}{"}"}"#, "true}"),
            (r#"{range .items[*]}{.name}{"\t"}{.on}{"\n"}{end}."#, "a\ttrue\nb\\u001b\tfalse\n."),
            ("{range .items[*].on}{@},{end}", "true,false,"),
        ] {
            assert_eq!(Template::parse(template).unwrap().render(&list), expected, "{template}");
        }
    }

    #[test]
    fn a_broken_template_is_refused() {
        for (template, cause) in [
            (".name", "in braces"),
            ("{.name", "not closed"),
            ("{.a[}", "not a JSONPath"),
            ("{range .a}", "has no {end}"),
            ("{end}", "has no {range}"),
        ] {
            let refusal = Template::parse(template).err().unwrap().to_string();
            assert!(refusal.contains(cause), "{template}: {refusal}");
        }
    }
}
