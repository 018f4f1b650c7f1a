//! Label selectors, to and from the text that the API takes.

use std::collections::BTreeMap;

use rackwright_proto::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{is_label_value, is_qualified_name};
use crate::schema::{checked, is_default};
use crate::{Problem, Spelling, Word};

checked!(LabelSelector);

/// Selects what meets all of its terms. With none, it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    #[serde(skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Further terms.
    #[serde(skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// One term of a selector.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelRequirement {
    /// The label.
    pub key: String,
    /// What is asked of it.
    pub operator: Word<Operator>,
    /// At least one for In and NotIn, and otherwise none.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operator {
    #[default]
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Spelling for Operator {
    const WORDS: &[(&str, Self)] = &[
        ("In", Self::In),
        ("NotIn", Self::NotIn),
        ("Exists", Self::Exists),
        ("DoesNotExist", Self::DoesNotExist),
    ];
}

impl LabelSelector {
    /// The API's text. Only valid keys and values get into it, so none can act as syntax.
    ///
    /// `at` is the path of the selector, for naming what is wrong.
    pub(crate) fn to_text(&self, at: &str) -> Result<String, Problem> {
        let labels = self.match_labels.iter().map(|(key, value)| {
            let field = format!("{at}.matchLabels[{}]", key.escape_debug());
            let checked = check_key(key).and(check_value(value));
            checked.map(|()| format!("{key}={value}")).map_err(|cause| Problem::new(field, cause))
        });
        let expressions = self.match_expressions.iter().enumerate().map(|(index, term)| {
            term.to_text().map_err(|(field, cause)| {
                Problem::new(format!("{at}.matchExpressions[{index}].{field}"), cause)
            })
        });
        Ok(labels.chain(expressions).collect::<Result<Vec<_>, _>>()?.join(","))
    }

    /// Text that is no selector becomes a key, so that it stays invalid.
    pub fn from_text(text: &str) -> Self {
        let mut selector = Self::default();
        if text.parse::<Selector>().is_err() {
            selector.match_expressions.push(LabelRequirement::new(text, Operator::Exists, None));
            return selector;
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        for term in terms.map(str::trim).filter(|term| !term.is_empty()) {
            let requirement = LabelRequirement::from_text(term);
            let is_equation = term.contains('=') && !term.contains('!');
            if is_equation && !selector.match_labels.contains_key(&requirement.key) {
                selector.match_labels.insert(requirement.key, requirement.values.concat());
            } else {
                selector.match_expressions.push(requirement);
            }
        }
        selector
    }
}

impl LabelRequirement {
    fn new(key: &str, operator: Operator, values: Option<&str>) -> Self {
        let values = values.iter().flat_map(|set| set.split(',')).map(|it| it.trim().into());
        Self { key: key.trim().into(), operator: operator.into(), values: values.collect() }
    }

    /// Takes a term of a valid selector.
    fn from_text(term: &str) -> Self {
        if let Some((head, set)) = term.split_once('(') {
            let (key, word) = head.split_once(' ').unwrap_or_default();
            let operator = if word.trim() == "in" { Operator::In } else { Operator::NotIn };
            Self::new(key, operator, set.strip_suffix(')'))
        } else if let Some((key, value)) = term.split_once("!=") {
            Self::new(key, Operator::NotIn, Some(value))
        } else if let Some((key, value)) = term.split_once('=') {
            Self::new(key, Operator::In, Some(value.trim_start_matches('=')))
        } else if let Some(key) = term.strip_prefix('!') {
            Self::new(key, Operator::DoesNotExist, None)
        } else {
            Self::new(term, Operator::Exists, None)
        }
    }

    fn to_text(&self) -> Result<String, (&'static str, String)> {
        let (key, word, set) = (&self.key, self.operator.as_str(), self.values.join(","));
        check_key(key).map_err(|cause| ("key", cause))?;
        self.values.iter().try_for_each(|it| check_value(it)).map_err(|cause| ("values", cause))?;
        match (Operator::from_spelling(word), self.values.is_empty()) {
            (Some(Operator::In), false) => Ok(format!("{key} in ({set})")),
            (Some(Operator::NotIn), false) => Ok(format!("{key} notin ({set})")),
            (Some(Operator::Exists), true) => Ok(key.clone()),
            (Some(Operator::DoesNotExist), true) => Ok(format!("!{key}")),
            (Some(_), true) => Err(("values", format!("needs at least one value for {word}"))),
            (Some(_), false) => Err(("values", format!("must be empty for {word}"))),
            (None, _) => Err(("operator", format!("{word:?} is not an operator"))),
        }
    }
}

fn check_key(key: &str) -> Result<(), String> {
    is_qualified_name(key).then_some(()).ok_or_else(|| format!("{key:?} is not a label key"))
}

fn check_value(value: &str) -> Result<(), String> {
    is_label_value(value).then_some(()).ok_or_else(|| format!("{value:?} is not a label value"))
}
