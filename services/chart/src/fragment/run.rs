//! From a tree to text.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::functions::{Function, is_true, kind, show, sorted};
use super::parse::{Block, Node, Term};

const MOST_STEPS: usize = 200_000;
pub const MOST_BYTES: usize = 4 << 20;
pub const TOO_MUCH_TEXT: &str = "its text is over the limit of 4 MiB";

/// The limits hold for all strings of a resource together.
pub struct Run<'r> {
    root: &'r Value,
    steps: usize,
    bytes: usize,
}

impl<'r> Run<'r> {
    pub fn new(root: &'r Value) -> Self {
        Self { root, steps: MOST_STEPS, bytes: MOST_BYTES }
    }

    pub fn template(&mut self, nodes: &[Node]) -> Result<String> {
        let mut output = String::new();
        self.write(nodes, self.root, &mut output)?;
        Ok(output)
    }

    fn write(&mut self, nodes: &[Node], dot: &Value, output: &mut String) -> Result<()> {
        for node in nodes {
            let text = match node {
                Node::Text(text) => Cow::Borrowed(*text),
                Node::Print(term) => match &*self.evaluate(term, dot)? {
                    Value::Null => "<no value>".into(),
                    value => show(value).into(),
                },
                Node::Block { kind, subject, body, otherwise } => {
                    let subject = self.evaluate(subject, dot)?;
                    let dots = dots(*kind, &subject, dot)?;
                    if dots.is_empty() {
                        self.write(otherwise, dot, output)?;
                    }
                    dots.into_iter().try_for_each(|dot| self.write(body, dot, output))?;
                    continue;
                }
            };
            self.spend(text.len())?;
            output.push_str(&text);
        }
        Ok(())
    }

    fn evaluate<'v>(&mut self, term: &'v Term, dot: &'v Value) -> Result<Cow<'v, Value>>
    where
        'r: 'v,
    {
        // Long names and strings take long to look up and compare, even if they are never printed.
        self.spend(match term {
            Term::Fields(_, names) => names.len(),
            Term::Literal(Value::String(text)) => text.len(),
            _ => 0,
        })?;
        match term {
            Term::Dot => Ok(Cow::Borrowed(dot)),
            Term::Root => Ok(Cow::Borrowed(self.root)),
            Term::Literal(value) => Ok(Cow::Borrowed(value)),
            Term::Fields(of, names) => {
                names.split('.').try_fold(self.evaluate(of, dot)?, |of, name| match of {
                    Cow::Borrowed(of @ (Value::Object(_) | Value::Null)) => {
                        Ok(Cow::Borrowed(&of[name]))
                    }
                    _ => bail!("{} has no field {name:.100}", kind(&of)),
                })
            }
            Term::Call(function, terms) => {
                let mut arguments = Vec::new();
                for term in terms {
                    let argument = self.evaluate(term, dot)?;
                    match (function, is_true(&argument)) {
                        (Function::And, false) | (Function::Or, true) => return Ok(argument),
                        _ => arguments.push(argument),
                    }
                }
                let result = function.call(arguments)?;
                if let Cow::Owned(Value::String(text)) = &result {
                    self.spend(text.len())?;
                }
                Ok(result)
            }
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(1).context("it is over the limit of 200,000 steps")?;
        self.bytes = self.bytes.checked_sub(bytes).context(TOO_MUCH_TEXT)?;
        Ok(())
    }
}

/// The body of a block runs once with each.
fn dots<'v>(block: Block, subject: &'v Value, dot: &'v Value) -> Result<Vec<&'v Value>> {
    Ok(match (block, subject) {
        (Block::Range, Value::Array(items)) => items.iter().collect(),
        (Block::Range, Value::Object(fields)) => sorted(fields).into_values().collect(),
        (Block::Range, Value::Null) => Vec::new(),
        (Block::Range, _) => bail!("cannot range over {}", kind(subject)),
        _ if !is_true(subject) => Vec::new(),
        (Block::If, _) => vec![dot],
        (Block::With, _) => vec![subject],
    })
}
