//! Template fragments in a resource's strings: the part of Go's text/template that needs no
//! variables or named templates. Each string is expanded alone, so a result is only ever text.

mod functions;
mod parse;
mod run;
#[cfg(test)]
mod tests;

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use self::run::Run;

/// Expands every string in `tree`, keys too, against `root`, which is `{"Values": ...}`.
/// An error names the string by its path.
pub fn expand(tree: &Value, root: &Value) -> Result<Value> {
    walk(tree, &Path::Root, &mut Run::new(root))
}

/// Spelled out only for an error.
enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    fn spell(&self) -> String {
        match self {
            Self::Root => "the value".into(),
            Self::Key(Path::Root, key) => format!("{key:.100}"),
            Self::Key(parent, key) => format!("{}.{key:.100}", parent.spell()),
            Self::Index(parent, index) => format!("{}[{index}]", parent.spell()),
        }
    }
}

fn walk(tree: &Value, path: &Path, run: &mut Run) -> Result<Value> {
    Ok(match tree {
        Value::String(text) => string(text, path, run)?.into(),
        Value::Array(items) => {
            let items = items.iter().enumerate();
            items
                .map(|(at, item)| walk(item, &Path::Index(path, at), run))
                .collect::<Result<_>>()?
        }
        Value::Object(fields) => {
            let mut expanded = Map::with_capacity(fields.len());
            for (key, value) in fields {
                let path = Path::Key(path, key);
                if expanded.insert(string(key, &path, run)?, walk(value, &path, run)?).is_some() {
                    bail!("{} and another key expand to the same text", path.spell());
                }
            }
            expanded.into()
        }
        _ => tree.clone(),
    })
}

fn string(text: &str, path: &Path, run: &mut Run) -> Result<String> {
    if !text.contains("{{") {
        return Ok(text.into());
    }
    let expanded = parse::template(text).and_then(|nodes| run.template(&nodes));
    expanded.map_err(|cause| anyhow!("cannot expand the template in {}: {cause:#}", path.spell()))
}
