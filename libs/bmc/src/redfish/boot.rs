//! The boot source override.

use serde_json::{Value, json};

use super::quirks::{Quirk, Quirks};
use super::resource::{Json, Resource};
use super::retry::Retries;
use super::system::System;
use crate::error::{Error, ErrorKind};

pub const TARGET: &str = "BootSourceOverrideTarget";
pub const ENABLED: &str = "BootSourceOverrideEnabled";
pub const MODE: &str = "BootSourceOverrideMode";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootSource {
    /// The virtual CD drive.
    Cd,
    Disk,
}

/// For how many boots an override holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    Once,
    Continuous,
}

impl Persistence {
    fn name(self) -> &'static str {
        match self {
            Self::Once => "Once",
            Self::Continuous => "Continuous",
        }
    }
}

/// The values that `Boot` lists for one of its properties. Empty if it does not say.
pub fn allowed<'a>(system: &'a Resource, property: &str) -> Vec<&'a str> {
    system["Boot"][format!("{property}@Redfish.AllowableValues")].texts().collect()
}

/// An override in the system's own terms.
struct Override {
    target: &'static str,
    persistence: Persistence,
    /// Whether the system lets the mode be chosen.
    has_mode: bool,
    quirks: Quirks,
}

impl Override {
    fn new(
        system: &Resource,
        source: BootSource,
        wanted: Persistence,
        quirks: Quirks,
    ) -> Result<Self, Error> {
        let targets = allowed(system, TARGET);
        let target = match source {
            BootSource::Cd if quirks.has(Quirk::UsbCd) && targets.contains(&"UsbCd") => "UsbCd",
            BootSource::Cd => "Cd",
            BootSource::Disk => "Hdd",
        };
        if !targets.is_empty() && !targets.contains(&target) {
            let message =
                format!("the system cannot boot from {target}, only {}", targets.join(", "));
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let modes = allowed(system, ENABLED);
        let once_only = modes.contains(&"Once") && !modes.contains(&"Continuous");
        let persistence = if once_only { Persistence::Once } else { wanted };
        Ok(Self { target, persistence, has_mode: system["Boot"].get(MODE).is_some(), quirks })
    }

    /// The persistence with which `document` shows this target.
    fn shown_in(&self, document: &Resource) -> Option<Persistence> {
        let boot = &document["Boot"];
        let shown = [Persistence::Once, Persistence::Continuous]
            .into_iter()
            .find(|p| boot[ENABLED].is(p.name()));
        shown.filter(|_| boot[TARGET].is(self.target))
    }

    fn is_in_effect(&self, document: &Resource, persistence: Persistence) -> bool {
        self.shown_in(document) == Some(persistence) && !document["Boot"][MODE].is("Legacy")
    }

    /// The forms to try, in order. Some BMCs refuse a value that does not change, others a
    /// request that leaves one out, and others `Continuous` without having said so.
    fn requests(&self, document: &Resource) -> Vec<(Persistence, Value)> {
        let boot = &document["Boot"];
        let form = |persistence: Persistence, everything: bool| {
            let mut body = json!({TARGET: self.target});
            if everything
                || self.quirks.has(Quirk::BootNeedsEnabled)
                || !boot[ENABLED].is(persistence.name())
            {
                body[ENABLED] = persistence.name().into();
            }
            if everything && self.has_mode || boot[MODE].is("Legacy") {
                body[MODE] = "UEFI".into();
            }
            (persistence, json!({"Boot": body}))
        };
        let mut forms = Vec::new();
        for persistence in [self.persistence, Persistence::Once] {
            for everything in [self.quirks.has(Quirk::BootNeedsEverything), true] {
                let form = form(persistence, everything);
                if !forms.contains(&form) {
                    forms.push(form);
                }
            }
        }
        forms
    }
}

impl System {
    /// Makes the system boot from `source` in UEFI mode, and returns the persistence that the
    /// BMC granted. After `Once`, set the override again before each boot.
    pub async fn set_boot(
        &self,
        source: BootSource,
        persistence: Persistence,
    ) -> Result<Persistence, Error> {
        let system = self.fetch().await?;
        let quirks = self.quirks(&system).await?;
        if source == BootSource::Cd
            && quirks.has(Quirk::OemCdBoot)
            && self.boot_cd_once_on_old_idrac(&system).await?
        {
            return Ok(Persistence::Once);
        }
        let wanted = Override::new(&system, source, persistence, quirks)?;
        let settings = system.settings_object().map(str::to_owned);
        let direct = self.apply_override(&wanted, system).await;
        if direct.as_ref().is_err_and(|error| !error.is_refusal()) {
            return direct;
        }
        let Some(settings) = settings else { return direct };
        let Some(pending) = self.account().find(&settings).await? else { return direct };
        // An override that is waiting there would replace ours at the next boot.
        let waiting = ["Once", "Continuous"].iter().any(|p| pending["Boot"][ENABLED].is(p));
        if direct.is_ok() && (!waiting || wanted.shown_in(&pending).is_some()) {
            return direct;
        }
        self.apply_override(&wanted, pending).await
    }

    /// Patches the system or its settings object until it shows the override.
    async fn apply_override(
        &self,
        wanted: &Override,
        mut document: Resource,
    ) -> Result<Persistence, Error> {
        if wanted.is_in_effect(&document, wanted.persistence) {
            return Ok(wanted.persistence);
        }
        let account = self.account();
        let mut retries = Retries::new(account.settings());
        let mut refusal = None;
        for (persistence, body) in wanted.requests(&document) {
            let accepted = loop {
                let error = match account.patch(&document, &body, &[]).await {
                    Ok(_) => break true,
                    Err(error) => error,
                };
                if error.is_refusal() {
                    refusal.get_or_insert(error);
                    break false;
                }
                let paused = retries.after_write(error.clone()).await;
                document = account.get(&document.path).await.map_err(|_| error)?;
                if wanted.is_in_effect(&document, persistence) {
                    return Ok(persistence);
                }
                paused?;
            };
            document = account.get(&document.path).await?;
            if accepted && wanted.shown_in(&document).is_none() {
                tokio::time::sleep(account.settings().poll_interval).await;
                document = account.get(&document.path).await?;
            }
            // The mode is not checked after a write: it may show only after the next boot.
            match wanted.shown_in(&document) {
                Some(shown)
                    if accepted && (shown == persistence || !body["Boot"][ENABLED].is_null()) =>
                {
                    return Ok(shown);
                }
                _ if wanted.is_in_effect(&document, persistence) => return Ok(persistence),
                _ => {}
            }
        }
        Err(refusal.unwrap_or_else(|| {
            let (target, enabled) =
                (document["Boot"][TARGET].label(), document["Boot"][ENABLED].label());
            let message = format!(
                "the BMC accepted the boot override {}, but shows {target:?} ({enabled:?})",
                wanted.target
            );
            Error::new(ErrorKind::Refused, message)
        }))
    }
}
