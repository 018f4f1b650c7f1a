//! Label selectors, as the API spells them.

use std::str::FromStr;

/// Kubernetes syntax: `a=b`, `a!=b`, `a in (b,c)`, `a notin (b)`, `a` and `!a`, joined by commas.
/// The empty selector matches everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    label: String,
    /// `None` accepts any value.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    /// `value_of` looks a label up.
    pub fn matches<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { label, values, negated }| {
            let listed = |value: &str| {
                values.as_ref().is_none_or(|values| values.iter().any(|it| it == value))
            };
            value_of(label).is_some_and(listed) != *negated
        })
    }

    pub fn is_label(text: &str) -> bool {
        !text.is_empty() && Self::is_value(text)
    }

    /// Whether `text` can stand in a selector without changing its meaning.
    pub fn is_value(text: &str) -> bool {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        let read = |term: &str| {
            Requirement::parse(term.trim())
                .ok_or_else(|| format!("cannot read {term:?} as a label selector"))
        };
        terms.map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (label, values, negated) = if let Some((head, set)) = term.split_once('(') {
            let (label, operator) = head.trim_end().split_once(' ')?;
            let negated = ["in", "notin"].iter().position(|known| *known == operator.trim())? == 1;
            (label, Some(set.strip_suffix(')')?), negated)
        } else if let Some((label, value)) = term.split_once("!=") {
            (label, Some(value), true)
        } else if let Some((label, value)) = term.split_once("==").or_else(|| term.split_once('='))
        {
            (label, Some(value), false)
        } else {
            (term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!'))
        };
        let values: Option<Vec<_>> =
            values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
        let valid = Selector::is_label(label.trim())
            && values.iter().flatten().all(|value| Selector::is_value(value));
        valid.then(|| Self { label: label.trim().into(), values, negated })
    }
}
