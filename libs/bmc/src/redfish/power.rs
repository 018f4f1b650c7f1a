//! Reading and changing the power state.

use serde::Serialize;
use serde_json::json;

use super::quirks::Quirk;
use super::resource::{Json, Resource};
use super::retry::Retries;
use super::system::System;
use super::transport::Request;
use crate::error::{Error, ErrorKind};

const RESET_ACTION: &str = "#ComputerSystem.Reset";

/// What one look at a system shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The system's path, as configured or discovered, without a final slash.
    pub path: String,
    pub power: Power,
    pub health: Option<Health>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Power {
    On,
    Off,
    PoweringOn,
    PoweringOff,
    /// The BMC answered, but not with one of the others.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Health {
    Ok,
    Warning,
    Critical,
}

/// A change of power. The soft ones ask the operating system, which may ignore them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    On,
    SoftOff,
    HardOff,
    SoftRestart,
    HardRestart,
}

impl Reset {
    /// The `ResetType`s that mean this, best first. Never `PushPowerButton`, which toggles.
    fn types(self) -> &'static [&'static str] {
        match self {
            Self::On => &["On", "ForceOn"],
            Self::SoftOff => &["GracefulShutdown"],
            Self::HardOff => &["ForceOff"],
            Self::SoftRestart => &["GracefulRestart"],
            Self::HardRestart => &["ForceRestart", "PowerCycle"],
        }
    }

    fn is_urgent(self) -> bool {
        matches!(self, Self::SoftOff | Self::HardOff)
    }

    fn is_met_by(self, power: Power) -> bool {
        matches!(
            (self, power),
            (Self::On, Power::On | Power::PoweringOn)
                | (Self::SoftOff, Power::Off | Power::PoweringOff)
                // `PoweringOff` may be a soft shutdown that hangs, which this is meant to end.
                | (Self::HardOff, Power::Off)
        )
    }
}

impl Reading {
    pub(super) fn of(system: &Resource) -> Self {
        let powers = [
            ("On", Power::On),
            ("Off", Power::Off),
            ("PoweringOn", Power::PoweringOn),
            ("PoweringOff", Power::PoweringOff),
        ];
        let healths =
            [("OK", Health::Ok), ("Warning", Health::Warning), ("Critical", Health::Critical)];
        let health = |key: &str| healths.iter().find(|(name, _)| system["Status"][key].is(name));
        let power = powers.iter().find(|(name, _)| system["PowerState"].is(name));
        Self {
            path: system.path.trim_end_matches('/').to_owned(),
            power: power.map_or(Power::Unknown, |(_, power)| *power),
            health: health("Health").or(health("HealthRollup")).map(|(_, health)| *health),
        }
    }
}

impl System {
    /// Reads power and health: one request, once connected.
    pub async fn read(&self) -> Result<Reading, Error> {
        Ok(Reading::of(&self.fetch().await?))
    }

    /// Asks for a change of power, and does not wait for it. Asking for the present state is
    /// fine. A restart or soft power-off that may have arrived is never sent twice: the error
    /// then has [`Error::outcome_unknown`] set.
    pub async fn reset(&self, reset: Reset) -> Result<(), Error> {
        let (target, reset_type) = match self.reset_action(reset).await {
            Ok(action) => action,
            Err(error) if error.kind() == ErrorKind::Unsupported && self.meets(reset).await? => {
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let body = json!({"ResetType": reset_type});
        let request = Request { urgent: reset.is_urgent(), ..Request::post(&target, &body) };
        let mut retries = Retries::new(self.account().settings());
        loop {
            let Err(error) = self.send_reset(&request).await else { return Ok(()) };
            if error.fault().is_none() && !error.outcome_unknown() {
                return Err(error);
            }
            let harmless_twice = matches!(reset, Reset::On | Reset::HardOff);
            let paused = if self.meets(reset).await.map_err(|_| error.clone())? {
                return Ok(());
            } else if reset == Reset::On
                && error.status() == Some(409)
                && self.has_power_on_conflict().await?
            {
                retries.while_busy(error).await
            } else if error.outcome_unknown() && !harmless_twice {
                Err(error)
            } else {
                retries.after(error).await
            };
            paused?;
        }
    }

    async fn send_reset(&self, request: &Request<'_>) -> Result<(), Error> {
        let account = self.account();
        let reply = account.send(request).await?;
        // Long enough to see a task fail at once. One that runs on is the caller's to watch.
        let patience = account.settings().poll_interval;
        account.follow_task(request, reply, patience).await.map(drop)
    }

    async fn meets(&self, reset: Reset) -> Result<bool, Error> {
        Ok(reset.is_met_by(self.read().await?.power))
    }

    async fn has_power_on_conflict(&self) -> Result<bool, Error> {
        Ok(self.quirks(&self.known().await?).await?.has(Quirk::PowerOnConflict))
    }

    async fn reset_action(&self, reset: Reset) -> Result<(String, &'static str), Error> {
        let system = self.known().await?;
        let Some(target) = system.action(RESET_ACTION) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the BMC offers no Reset action for this system",
            ));
        };
        let allowed = self.allowed_resets(&system, Some(reset)).await;
        let offered = |name: &&str| allowed.is_empty() || allowed.iter().any(|a| a == name);
        match reset.types().iter().copied().find(offered) {
            Some(reset_type) => Ok((target.to_owned(), reset_type)),
            None => {
                let (wanted, allowed) = (reset.types().join(" or "), allowed.join(", "));
                let message = format!("the system has no reset type {wanted}, only {allowed}");
                Err(Error::new(ErrorKind::Unsupported, message))
            }
        }
    }

    /// The reset types that the system lists. Empty if it lists none or the list is unreadable,
    /// which must not stand in the way of power control.
    pub(super) async fn allowed_resets(
        &self,
        system: &Resource,
        wanted: Option<Reset>,
    ) -> Vec<String> {
        let action = &system["Actions"][RESET_ACTION];
        let inline: Vec<_> =
            action["ResetType@Redfish.AllowableValues"].texts().map(str::to_owned).collect();
        let Some(link) = action["@Redfish.ActionInfo"].link().filter(|_| inline.is_empty()) else {
            return inline;
        };
        // The list may change with the power state, so only a yes is taken from memory.
        let known = self.reset_types.lock().clone();
        if wanted.is_some_and(|reset| known.iter().any(|name| reset.types().contains(&&**name))) {
            return known;
        }
        let request =
            Request { urgent: wanted.is_some_and(Reset::is_urgent), ..Request::get(link) };
        let Ok(reply) = self.account().send(&request).await else { return Vec::new() };
        let info = reply.json();
        let parameters = info["Parameters"].items().iter().filter(|p| p["Name"].is("ResetType"));
        let listed: Vec<_> =
            parameters.flat_map(|p| p["AllowableValues"].texts()).map(str::to_owned).collect();
        self.reset_types.lock().clone_from(&listed);
        listed
    }
}
