//! `rackwright wait`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jsonpath_rust::parser::model::JpQuery;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

use crate::client::{Connection, Goal, Pursuit, Seen, Selection, Subject, Targets};
use crate::kinds::{Kind, Object};
use crate::output;

const FORMS: &str = "state=NAME, condition=TYPE[=False], jsonpath='{.PATH}'[=VALUE] or delete";

#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    selection: Selection,

    /// Wait for every object of the kind
    #[arg(long, env = "RACKWRIGHT_ALL", value_parser = BoolishValueParser::new())]
    all: bool,

    #[arg(long = "for", env = "RACKWRIGHT_FOR", value_name = "WHAT", help = FORMS)]
    what: String,

    /// How long to wait; 0 looks once
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    connection: Connection,
}

impl Wait {
    pub async fn run(self) -> Result<()> {
        let subject = self.selection.resolve()?;
        ensure!(
            self.all || !subject.keys.is_empty() || !subject.query.selector.is_empty(),
            "give names, --all or --selector"
        );
        let test = Test::parse(&self.what, subject.kind)?;
        let server = self.connection.open()?;
        let Subject { kind, keys, query, .. } = subject.located(&server).await?;
        let targets = if keys.is_empty() { Targets::Matching(query) } else { Targets::Named(keys) };
        let is_met = |object: &dyn Object| test.is_met(object);
        let (goal, words) = match test {
            Test::Deleted => (Goal::Deleted, "gone"),
            Test::State(state) => (Goal::Until(&is_met), state),
            _ => (Goal::Until(&is_met), "done"),
        };
        let tell = |seen: Seen| match seen {
            Seen::Reached(key) => output::print(format!("{} condition met", kind.reference(key))),
            Seen::Pending(_) => Ok(()),
        };
        Pursuit { kind, targets, goal, words, timeout: self.timeout }.run(&server, tell).await
    }
}

enum Test {
    Deleted,
    State(&'static str),
    Condition { name: &'static str, status: &'static str },
    Path { path: JpQuery, value: Option<String> },
}

impl Test {
    /// Refuses what could never come true, rather than wait for it.
    fn parse(text: &str, kind: &Kind) -> Result<Self> {
        let (form, rest) = text.split_once('=').unwrap_or((text, ""));
        match &*form.to_lowercase() {
            "delete" if rest.is_empty() => Ok(Self::Deleted),
            "state" => one_of("state", &rest.replace('-', " "), &(kind.states)()).map(Self::State),
            "condition" => {
                let (name, status) = rest.split_once('=').unwrap_or((rest, "True"));
                Ok(Self::Condition {
                    name: one_of("condition", name, kind.conditions)?,
                    status: one_of("status", status, &["True", "False", "Unknown"])?,
                })
            }
            "jsonpath" => Self::parse_path(rest),
            _ => bail!("--for must be {FORMS}"),
        }
    }

    fn parse_path(text: &str) -> Result<Self> {
        let (path, rest) = (text.trim_start_matches(['\'', '"']).strip_prefix('{'))
            .and_then(|inside| inside.split_once('}'))
            .context("put the path in braces, as in jsonpath='{.status.poweredOn}'=true")?;
        let value = match rest.trim_start_matches(['\'', '"']) {
            "" => None,
            rest => Some(rest.strip_prefix('=').context("expected = and a value after the path")?),
        };
        let path = output::json_path(path)?;
        Ok(Self::Path { path, value: value.map(|value| value.trim_matches(['\'', '"']).into()) })
    }

    fn is_met(&self, object: &dyn Object) -> bool {
        let manifest = || object.manifest().unwrap_or_default();
        match self {
            Self::Deleted => false,
            Self::State(state) => object.is_current() && object.state() == *state,
            Self::Condition { name, status } => {
                let manifest = manifest();
                let mut conditions =
                    manifest["status"]["conditions"].as_array().into_iter().flatten();
                object.is_current()
                    && conditions.any(|it| it["type"] == *name && it["status"] == *status)
            }
            Self::Path { path, value } => holds(&manifest(), path, value.as_deref()),
        }
    }
}

fn holds(manifest: &Value, path: &JpQuery, wanted: Option<&str>) -> bool {
    let found = js_path_process(path, manifest).unwrap_or_default();
    found.iter().any(|found| match (found.val, wanted) {
        (value, None) => !value.is_null(),
        (Value::String(text), Some(wanted)) => text == wanted,
        (value, Some(wanted)) => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *value),
    })
}

fn one_of(what: &str, word: &str, known: &[&'static str]) -> Result<&'static str> {
    ensure!(!known.is_empty(), "this kind has no {what}s");
    let found = known.iter().find(|known| known.eq_ignore_ascii_case(word));
    found.copied().with_context(|| format!("there is no {what} {word:?}; use {}", known.join(", ")))
}

#[cfg(test)]
mod tests {
    use rackwright_proto::inventory::v1::{Host, HostState, HostStatus, OperationalStatus};
    use rackwright_proto::meta::v1::Metadata;

    use super::*;
    use crate::kinds::HOST;

    fn provisioned(generation: i64) -> Host {
        let status = HostStatus {
            state: HostState::Provisioned.into(),
            operational_status: OperationalStatus::Ok.into(),
            powered_on: true,
            observed_generation: 1,
            ..HostStatus::default()
        };
        let metadata = Metadata { generation, ..Metadata::default() };
        Host { metadata: Some(metadata), spec: None, status: Some(status) }
    }

    #[test]
    fn each_form_is_judged_against_the_custom_resource() {
        for (text, met) in [
            ("state=provisioned", true),
            ("state=externally-provisioned", false),
            ("condition=ready", true),
            ("condition=Ready=False", false),
            ("condition=Progressing=false", true),
            ("jsonpath={.status.provisioning.state}=provisioned", true),
            ("jsonpath='{.status.provisioning.state}'=available", false),
            ("jsonpath={.status.poweredOn}=true", true),
            (r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#, true),
            ("jsonpath={.status.provisioning}", true),
            ("jsonpath={.status.hardware}", false),
        ] {
            assert_eq!(Test::parse(text, &HOST).unwrap().is_met(&provisioned(1)), met, "{text}");
        }
    }

    #[test]
    fn a_status_about_an_earlier_spec_does_not_count() {
        for text in ["state=provisioned", "condition=Ready"] {
            assert!(!Test::parse(text, &HOST).unwrap().is_met(&provisioned(2)), "{text}");
        }
    }

    #[test]
    fn what_cannot_come_true_is_refused() {
        for (text, cause) in [
            ("state=provisoned", "no state \"provisoned\""),
            ("condition=Redy", "no condition \"Redy\""),
            ("condition=Ready=yes", "no status \"yes\""),
            ("jsonpath=.status", "in braces"),
            ("jsonpath={.status[}=a", "not a JSONPath"),
            ("provisioned", "--for must be"),
        ] {
            let refusal = Test::parse(text, &HOST).err().unwrap().to_string();
            assert!(refusal.contains(cause), "{text}: {refusal}");
        }
    }
}
