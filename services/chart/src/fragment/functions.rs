//! Go's built-in functions, and its way of printing values.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::{Map, Value};

use super::run::{MOST_BYTES, TOO_MUCH_TEXT};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    And,
    Or,
    Not,
    Eq,
    Ne,
    Len,
    Index,
    Print,
    Printf,
}

const NAMES: [(&str, Function); 9] = [
    ("and", Function::And),
    ("or", Function::Or),
    ("not", Function::Not),
    ("eq", Function::Eq),
    ("ne", Function::Ne),
    ("len", Function::Len),
    ("index", Function::Index),
    ("print", Function::Print),
    ("printf", Function::Printf),
];

impl FromStr for Function {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        NAMES.iter().find(|(name, _)| *name == word).map(|(_, function)| *function).with_context(
            || {
                let known = NAMES.map(|(name, _)| name).join(", ");
                format!("{word:.40} is not supported; the functions are {known}")
            },
        )
    }
}

impl Function {
    /// `and` and `or` get here only if no argument has decided them.
    pub fn call(self, arguments: Vec<Cow<'_, Value>>) -> Result<Cow<'_, Value>> {
        Ok(Cow::Owned(match (self, &arguments[..]) {
            (Self::And | Self::Or, [.., last]) => return Ok(last.clone()),
            (Self::Index, [first, keys @ ..]) => {
                return keys.iter().try_fold(first.clone(), |of, key| index(of, key));
            }
            (Self::Not, [value]) => (!is_true(value)).into(),
            (Self::Eq, [first, others @ ..]) if !others.is_empty() => others
                .iter()
                .try_fold(false, |found, it| anyhow::Ok(found || equal(first, it)?))?
                .into(),
            (Self::Ne, [left, right]) => (!equal(left, right)?).into(),
            (Self::Len, [value]) => match &**value {
                Value::String(text) => text.len().into(),
                Value::Array(items) => items.len().into(),
                Value::Object(fields) => fields.len().into(),
                other => bail!("{} has no length", kind(other)),
            },
            (Self::Print, values) => print(values)?.into(),
            (Self::Printf, [format, values @ ..]) => {
                printf(format.as_str().context("printf needs a string first")?, values)?.into()
            }
            _ => {
                let name = NAMES.iter().find(|(_, it)| *it == self).map_or("", |(name, _)| name);
                bail!("{name} cannot take {} arguments", arguments.len())
            }
        }))
    }
}

fn index<'v>(of: Cow<'v, Value>, key: &Value) -> Result<Cow<'v, Value>> {
    Ok(Cow::Borrowed(match (&of, key) {
        (Cow::Borrowed(map @ Value::Object(_)), Value::String(key)) => &map[key],
        (Cow::Borrowed(Value::Array(items)), Value::Number(at)) => {
            let item = at.as_u64().and_then(|at| items.get(usize::try_from(at).ok()?));
            item.with_context(|| format!("index {at} is out of range"))?
        }
        _ => bail!("cannot index {} with {}", kind(&of), kind(key)),
    }))
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) | (Value::Bool(_), Value::Bool(_)) => Ok(left == right),
        (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_)) => {
            Ok(left == right)
        }
        _ => bail!("cannot compare {} with {}", kind(left), kind(right)),
    }
}

fn print(values: &[Cow<Value>]) -> Result<String> {
    let mut output = String::new();
    for (at, value) in values.iter().enumerate() {
        if at > 0 && !value.is_string() && !values[at - 1].is_string() {
            output.push(' ');
        }
        output += &show(value);
        ensure!(output.len() <= MOST_BYTES, TOO_MUCH_TEXT);
    }
    Ok(output)
}

/// Where Go would print a complaint such as `%!d(string=a)` into the result, this fails.
fn printf(mut format: &str, values: &[Cow<Value>]) -> Result<String> {
    let (mut output, mut values) = (String::new(), values.iter());
    while let Some((text, rest)) = format.split_once('%') {
        output += text;
        let mut after =
            rest.trim_start_matches(|it: char| it.is_ascii_digit() || "-.".contains(it)).chars();
        let flags = &rest[..rest.len() - after.as_str().len()];
        let verb = after.next().context("printf's format ends within a verb")?;
        format = after.as_str();
        if verb == '%' {
            output.push('%');
            continue;
        }
        let value = values.next().context("printf has too few arguments")?;
        output += &formatted(flags, verb, value).with_context(|| {
            format!("printf cannot apply %{flags:.20}{verb} to {}", kind(value))
        })?;
        ensure!(output.len() <= MOST_BYTES, TOO_MUCH_TEXT);
    }
    ensure!(values.next().is_none(), "printf has too many arguments");
    Ok(output + format)
}

fn formatted(flags: &str, verb: char, value: &Value) -> Option<String> {
    let number = |digits: &str| format!("0{digits}").parse::<u8>().ok().map(usize::from);
    let (width, precision) = match flags.split_once('.') {
        Some((width, precision)) => (width, Some(number(precision)?)),
        None => (flags, None),
    };
    let text = match (verb, value, precision) {
        ('v', _, None) | ('s', Value::String(_), None) | ('t', Value::Bool(_), None) => show(value),
        ('s', Value::String(text), Some(most)) => text.chars().take(most).collect(),
        ('q', Value::String(_), None) => value.to_string(),
        ('d', _, None) => value.as_i64()?.to_string(),
        ('x', _, None) => format!("{:x}", value.as_u64()?),
        ('f', _, _) => format!("{:.*}", precision.unwrap_or(6), value.as_f64()?),
        _ => return None,
    };
    let size = number(width.trim_start_matches('-'))?;
    Some(match (width.chars().next(), text.strip_prefix('-').filter(|_| value.is_number())) {
        (Some('-'), _) => format!("{text:<size$}"),
        (Some('0'), Some(digits)) => format!("-{digits:0>0$}", size.saturating_sub(1)),
        (Some('0'), None) => format!("{text:0>size$}"),
        _ => format!("{text:>size$}"),
    })
}

pub fn show(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(" "))
        }
        Value::Object(fields) => {
            let pairs = sorted(fields).into_iter().map(|(key, it)| format!("{key}:{}", show(it)));
            format!("map[{}]", pairs.collect::<Vec<_>>().join(" "))
        }
    }
}

pub fn sorted(fields: &Map<String, Value>) -> BTreeMap<&String, &Value> {
    fields.iter().collect()
}

pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "a missing value",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
