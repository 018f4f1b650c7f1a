//! Choosing resources by namespace, name and label.

use rackwright_mesh::status;
use rackwright_proto::meta::v1::Metadata;
use tonic::Status;

/// Empty parts match everything.
pub struct Filter {
    namespace: String,
    name: String,
    requirements: Vec<Requirement>,
}

struct Requirement {
    label: String,
    /// `None` accepts any value.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Filter {
    /// `selector` is in Kubernetes syntax: `a=b`, `a!=b`, `a in (b,c)`, `a notin (b)`, `a` and `!a`, joined by commas.
    pub fn new(namespace: &str, name: &str, selector: &str) -> Result<Self, Status> {
        let mut in_set = false;
        let terms = selector.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        let requirements = terms.filter(|_| !selector.trim().is_empty()).map(|term| {
            Requirement::parse(term.trim())
                .ok_or_else(|| status::invalid("label_selector", format!("cannot read {term:?}")))
        });
        Ok(Self {
            namespace: namespace.into(),
            name: name.into(),
            requirements: requirements.collect::<Result<_, _>>()?,
        })
    }

    pub fn matches(&self, metadata: &Metadata) -> bool {
        self.matches_key(&metadata.namespace, &metadata.name)
            && self.requirements.iter().all(|requirement| requirement.is_met(metadata))
    }

    pub(crate) fn matches_key(&self, namespace: &str, name: &str) -> bool {
        (self.namespace.is_empty() || self.namespace == namespace)
            && (self.name.is_empty() || self.name == name)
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
        let word = |text: &str| {
            let text = text.trim();
            text.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
                .then(|| text.to_owned())
        };
        let values = match values {
            Some(values) => Some(values.split(',').map(word).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self { label: word(label).filter(|label| !label.is_empty())?, values, negated })
    }

    fn is_met(&self, metadata: &Metadata) -> bool {
        let value = metadata.labels.get(&self.label);
        value.is_some_and(|value| self.values.as_ref().is_none_or(|values| values.contains(value)))
            != self.negated
    }
}
