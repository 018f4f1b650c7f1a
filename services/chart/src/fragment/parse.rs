//! From text to a tree.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::functions::Function;

const DEEPEST: usize = 32;
const LONGEST: usize = 1 << 20;
const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

pub enum Node<'a> {
    Text(&'a str),
    Print(Term<'a>),
    Block { kind: Block, subject: Term<'a>, body: Vec<Node<'a>>, otherwise: Vec<Node<'a>> },
}

#[derive(Clone, Copy)]
pub enum Block {
    If,
    With,
    Range,
}

pub enum Term<'a> {
    Dot,
    Root,
    Literal(Value),
    /// With names such as `a.b`.
    Fields(Box<Term<'a>>, &'a str),
    /// `a | f b` is read as `f b a`.
    Call(Function, Vec<Term<'a>>),
}

/// What ends a list of nodes.
#[derive(PartialEq)]
enum Stop {
    Input,
    Else,
    End,
}

pub fn template(text: &str) -> Result<Vec<Node<'_>>> {
    ensure!(text.len() <= LONGEST, "it is over the limit of 1 MiB");
    let (nodes, stop) = Parser { rest: text }.nodes(0)?;
    ensure!(stop == Stop::Input, "an else or end belongs to no if, with or range");
    Ok(nodes)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn nodes(&mut self, depth: usize) -> Result<(Vec<Node<'a>>, Stop)> {
        let mut nodes = Vec::new();
        while let Some((text, rest)) = self.rest.split_once("{{") {
            let trimmed = rest.strip_prefix('-').and_then(|rest| rest.strip_prefix(SPACES));
            nodes.push(Node::Text(if trimmed.is_some() {
                text.trim_end_matches(SPACES)
            } else {
                text
            }));
            self.rest = trimmed.unwrap_or(rest);
            if self.eat("/*") {
                self.rest = self.rest.split_once("*/").context("a comment is not closed")?.1;
                self.close()?;
            } else if self.keyword("end") {
                return self.close().map(|()| (nodes, Stop::End));
            } else if self.keyword("else") {
                return Ok((nodes, Stop::Else));
            } else if let Some(block) = self.block(depth + 1)? {
                nodes.push(block);
            } else {
                nodes.push(Node::Print(self.pipeline(depth)?));
                self.close()?;
            }
        }
        nodes.push(Node::Text(self.rest));
        Ok((nodes, Stop::Input))
    }

    fn block(&mut self, depth: usize) -> Result<Option<Node<'a>>> {
        let kinds = [("if", Block::If), ("with", Block::With), ("range", Block::Range)];
        let Some((word, kind)) = kinds.into_iter().find(|(word, _)| self.keyword(word)) else {
            return Ok(None);
        };
        let subject = self.pipeline(depth)?;
        self.close()?;
        let (body, stop) = self.nodes(depth)?;
        let (otherwise, stop) = match stop {
            // `else if` shares its end.
            Stop::Else => match self.block(depth + 1)? {
                Some(chained) => (vec![chained], Stop::End),
                None => self.close().and_then(|()| self.nodes(depth))?,
            },
            _ => (Vec::new(), stop),
        };
        ensure!(stop == Stop::End, "{word} has no end");
        Ok(Some(Node::Block { kind, subject, body, otherwise }))
    }

    fn pipeline(&mut self, mut depth: usize) -> Result<Term<'a>> {
        let mut piped = None;
        loop {
            ensure!(depth <= DEEPEST, "it is over the limit of {DEEPEST} levels");
            let mut term = self.term(depth)?;
            let mut arguments = Vec::new();
            while !self.is_command_over() {
                ensure!(self.rest.starts_with(SPACES), "arguments need spaces between them");
                arguments.push(self.term(depth)?);
            }
            arguments.extend(piped);
            match &mut term {
                Term::Call(_, own) if own.is_empty() => *own = arguments,
                _ => ensure!(arguments.is_empty(), "only a function takes arguments"),
            }
            self.skip_spaces();
            if !self.eat("|") {
                return Ok(term);
            }
            (piped, depth) = (Some(term), depth + 1);
        }
    }

    fn term(&mut self, depth: usize) -> Result<Term<'a>> {
        self.skip_spaces();
        if self.eat("(") {
            let inner = self.pipeline(depth + 1)?;
            self.skip_spaces();
            ensure!(self.eat(")"), "a parenthesis is not closed");
            let names = self.word();
            return fields(inner, names);
        }
        if self.eat("`") {
            let (text, rest) = self.rest.split_once('`').context("a string is not closed")?;
            self.rest = rest;
            return Ok(Term::Literal(text.into()));
        }
        if self.rest.starts_with('"') {
            // Go's common escapes are those of JSON.
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = strings.next().and_then(Result::ok);
            let text =
                text.context("a string is not closed, or has an escape that is not supported")?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok(Term::Literal(text.into()));
        }
        Ok(match self.word() {
            "" if self.rest.is_empty() => bail!("an action is not closed"),
            "" => bail!("a value is missing before {:?}", self.rest.chars().next().unwrap_or(' ')),
            "." => Term::Dot,
            "nil" => Term::Literal(Value::Null),
            word if word.starts_with('.') => fields(Term::Dot, word)?,
            word if word == "$" || word.starts_with("$.") => fields(Term::Root, &word[1..])?,
            word if word.starts_with('$') => {
                bail!("variables such as {word:.40} are not supported")
            }
            word => match serde_json::from_str(word) {
                Ok(literal @ (Value::Bool(_) | Value::Number(_))) => Term::Literal(literal),
                _ => Term::Call(word.parse()?, Vec::new()),
            },
        })
    }

    fn word(&mut self) -> &'a str {
        let after =
            self.rest.trim_start_matches(|it: char| it.is_alphanumeric() || "_.$-+".contains(it));
        let word = &self.rest[..self.rest.len() - after.len()];
        self.rest = after;
        word
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = Parser { rest: self.rest.trim_start_matches(SPACES) };
        let is_next = ahead.word() == keyword;
        if is_next {
            *self = ahead;
        }
        is_next
    }

    fn is_command_over(&self) -> bool {
        let next = self.rest.trim_start_matches(SPACES);
        next.is_empty() || ["}}", "-}}", "|", ")"].iter().any(|mark| next.starts_with(mark))
    }

    fn close(&mut self) -> Result<()> {
        self.skip_spaces();
        if self.eat("-}}") {
            self.skip_spaces();
            return Ok(());
        }
        ensure!(self.eat("}}"), "an action is not closed");
        Ok(())
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches(SPACES);
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

fn fields<'a>(of: Term<'a>, chain: &'a str) -> Result<Term<'a>> {
    if chain.is_empty() {
        return Ok(of);
    }
    let is_name = |name: &str| !name.is_empty() && !name.contains(['$', '-', '+']);
    let names = chain.strip_prefix('.').filter(|names| names.split('.').all(is_name));
    let names =
        names.with_context(|| format!("{chain:.100} is not a chain of fields; use index"))?;
    Ok(Term::Fields(Box::new(of), names))
}
