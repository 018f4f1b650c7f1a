//! BIOS settings: those in effect, those that wait for a boot, and staging new ones.

use rackwright_proto::hardware::v1::{AttributeType, BiosChange, BiosReading, UpdateTaskState};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::dell;
use super::messages::{self, names_a_password};
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::Request;
use crate::error::{Error, ErrorKind};

const MAX_COMPLAINTS: usize = 8;

impl System {
    /// Has the BMC apply `changes` at the next boot. Nothing is written if they already wait.
    pub async fn stage_bios(&self, changes: &[BiosChange]) -> Result<(), Error> {
        let system = self.known().await?;
        let bios = self.bios(&system).await?;
        let bios =
            bios.ok_or_else(|| Error::new(ErrorKind::Unsupported, "the BMC has no BIOS settings"))?;
        let wanted = changes.iter().map(|change| Ok((change.name.clone(), typed(change, &bios)?)));
        let wanted: Map<String, Value> = wanted.collect::<Result<_, Error>>()?;

        let path = settings_path(&bios);
        let waiting = self.account().find(&path).await?;
        if unmet(&wanted, &bios, waiting.as_ref()).is_empty()
            && (unmet(&wanted, &bios, None).is_empty() || !self.lacks_bios_job(&system).await?)
        {
            return Ok(());
        }

        let secrets = passwords(&bios);
        // Some BMCs have the settings object only while something waits in it.
        let target = waiting.unwrap_or_else(|| Resource::new(&path, json!({})));
        let reply = match self.patch_settings(&bios, &target, &wanted, &secrets).await {
            Err(error) if error.is_absence() => {
                let message = format!("the BMC has no place for new BIOS settings: {error}");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Err(error) if !error.outcome_unknown() => return Err(error),
            reply => reply,
        };

        let waiting = self.account().find(&path).await;
        let waiting = waiting.map_err(|error| error.with_unknown_outcome(true))?;
        let left = unmet(&wanted, &bios, waiting.as_ref());
        if left.is_empty() {
            return Ok(());
        }
        let reply = reply?;
        let complaints = self.complaints(&messages::of_reply(&reply), &secrets);
        // This BMC does not show what waits, so only the boot can tell.
        if complaints.is_empty() && waiting.is_none_or(|it| !it["Attributes"].is_object()) {
            return Ok(());
        }
        let why = if complaints.is_empty() {
            "it gave no reason".to_owned()
        } else {
            complaints.join("; ")
        };
        let message = format!("the BMC did not take {}: {why}", left.join(", "));
        Err(Error::new(ErrorKind::Refused, message))
    }

    /// Gives the reply's body. A task in it is not followed, since it ends only after a boot.
    async fn patch_settings(
        &self,
        bios: &Resource,
        target: &Resource,
        wanted: &Map<String, Value>,
        secrets: &[&str],
    ) -> Result<Value, Error> {
        let mut body = json!({"Attributes": wanted});
        // On an iDRAC this is what creates the job. Others refuse a property that they do not know.
        if bios["@Redfish.Settings"]["SupportedApplyTimes"].texts().any(|time| time == "OnReset") {
            body["@Redfish.SettingsApplyTime"] = json!({"ApplyTime": "OnReset"});
        }
        let account = self.account();
        let request =
            &Request { secrets, ..Request::new(Method::PATCH, &target.path, Some(&body)) };
        let reply = account.with_etag(target, |etag| async move {
            account.send(&Request { if_match: etag.as_deref(), ..request.clone() }).await
        });
        Ok(reply.await?.json())
    }

    /// Whether this is an iDRAC on which pending values would wait for ever.
    async fn lacks_bios_job(&self, system: &Resource) -> Result<bool, Error> {
        use UpdateTaskState::{AwaitsBoot, Running};
        let jobs = self.bios_jobs(&self.managers(system).await?).await?;
        let is_open = |job: &Resource| matches!(dell::job_state(job), Some(AwaitsBoot | Running));
        Ok(jobs.is_some_and(|jobs| !jobs.iter().any(is_open)))
    }

    pub(super) async fn bios(&self, system: &Resource) -> Result<Option<Resource>, Error> {
        self.find_licensed(system["Bios"].link()).await
    }

    pub(super) async fn bios_reading(
        &self,
        bios: &Resource,
        managers: &[Resource],
        with_pending: bool,
    ) -> Result<BiosReading, Error> {
        let shown = |(name, value): (&String, &Value)| {
            (name.clone(), if names_a_password(name) { String::new() } else { as_text(value) })
        };
        let secrets = passwords(bios);
        let said: Vec<_> = bios["@Redfish.Settings"]["Messages"].items().iter().collect();
        let mut reading = BiosReading {
            values: attributes(bios).map(shown).collect(),
            registry_id: bios["AttributeRegistry"].label(),
            complaints: self.complaints(&said, &secrets),
            ..BiosReading::default()
        };
        if !with_pending {
            return Ok(reading);
        }
        if let Some(waiting) = self.account().find(&settings_path(bios)).await? {
            let differs = |(name, value): &(&String, &Value)| {
                !names_a_password(name)
                    && !value.is_null()
                    && as_text(value) != as_text(&bios["Attributes"][name])
            };
            reading.pending =
                attributes(&waiting).filter(differs).map(|(name, _)| name.clone()).collect();
            reading.pending.sort();
        }
        let jobs = self.bios_jobs(managers).await?.unwrap_or_default();
        reading.job_running =
            jobs.iter().any(|job| dell::job_state(job) == Some(UpdateTaskState::Running));
        let failed =
            jobs.last().filter(|job| dell::job_state(job) == Some(UpdateTaskState::Failed));
        reading.complaints.extend(failed.map(|job| self.account().quote(job, &secrets)));
        Ok(reading)
    }

    fn complaints(&self, said: &[&Value], secrets: &[&str]) -> Vec<String> {
        let complaints = said.iter().filter(|message| messages::is_complaint(message));
        let lines = complaints.map(|message| self.account().quote(message, secrets));
        lines.filter(|line| !line.is_empty()).take(MAX_COMPLAINTS).collect()
    }
}

/// AMI's firmware does not name its settings object.
fn settings_path(bios: &Resource) -> String {
    let guess = || format!("{}/SD", bios.path.trim_end_matches('/'));
    bios.settings_object().map_or_else(guess, str::to_owned)
}

fn attributes(resource: &Resource) -> impl Iterator<Item = (&String, &Value)> {
    let all = resource["Attributes"].as_object().into_iter().flatten();
    all.filter(|(name, _)| {
        !name.contains("@Redfish.") && !name.contains("@Message.") && !name.contains("@odata.")
    })
}

fn passwords(bios: &Resource) -> Vec<&str> {
    attributes(bios)
        .filter(|(name, _)| names_a_password(name))
        .filter_map(|(_, value)| value.text())
        .collect()
}

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The names in `wanted` that would have another value after a boot.
fn unmet<'a>(
    wanted: &'a Map<String, Value>,
    bios: &Resource,
    waiting: Option<&Resource>,
) -> Vec<&'a str> {
    let after_boot = |name: &str| {
        let pending = waiting.map(|it| &it["Attributes"][name]).filter(|value| !value.is_null());
        as_text(pending.unwrap_or(&bios["Attributes"][name]))
    };
    let unmet = wanted.iter().filter(|(name, value)| after_boot(name) != as_text(value));
    unmet.map(|(name, _)| name.as_str()).collect()
}

/// The new value, in the JSON type of the one in effect.
fn typed(change: &BiosChange, bios: &Resource) -> Result<Value, Error> {
    let BiosChange { name, value, .. } = change;
    let refused =
        |why: &str| Error::new(ErrorKind::Refused, format!("the BIOS setting {name} {why}"));
    if names_a_password(name) || change.r#type() == AttributeType::Password {
        return Err(refused("is a password, which is never set"));
    }
    match (bios["Attributes"].get(name), change.r#type()) {
        (None, _) => Err(refused("does not exist")),
        (Some(Value::Bool(_)), _) | (Some(Value::Null), AttributeType::Boolean) => {
            value.parse().map(Value::Bool).map_err(|_| refused("takes true or false"))
        }
        (Some(Value::Number(_)), _) | (Some(Value::Null), AttributeType::Integer) => {
            value.parse().map(Value::Number).map_err(|_| refused("takes a number"))
        }
        _ => Ok(value.as_str().into()),
    }
}
