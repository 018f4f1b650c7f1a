//! The boot source override.

use std::fmt;

use serde_json::{Value, json};

use super::quirks::{Quirk, Quirks};
use super::resource::{Json, Resource};
use super::retry::Retries;
use super::system::System;
use crate::error::{Error, ErrorKind};

pub const TARGET: &str = "BootSourceOverrideTarget";
pub const ENABLED: &str = "BootSourceOverrideEnabled";
pub const MODE: &str = "BootSourceOverrideMode";
const HTTP_URI: &str = "HttpBootUri";

#[derive(Clone, PartialEq, Eq)]
pub enum BootSource {
    /// The virtual CD drive.
    Cd,
    Disk,
    Pxe,
    /// UEFI HTTP boot, from this URL.
    Http(String),
}

// The URL of a boot medium is a secret.
impl fmt::Debug for BootSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cd => "Cd",
            Self::Disk => "Disk",
            Self::Pxe => "Pxe",
            Self::Http(_) => "Http",
        })
    }
}

/// Which firmware interface a server boots by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootMode {
    Uefi,
    Legacy,
}

impl BootMode {
    fn name(self) -> &'static str {
        match self {
            Self::Uefi => "UEFI",
            Self::Legacy => "Legacy",
        }
    }

    /// A system that shows no mode has no choice of one.
    fn is_contradicted_by(self, document: &Resource) -> bool {
        let other = if self == Self::Uefi { Self::Legacy } else { Self::Uefi };
        document["Boot"][MODE].is(other.name())
    }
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
struct Override<'a> {
    target: &'static str,
    uri: Option<&'a str>,
    mode: BootMode,
    persistence: Persistence,
    /// Whether the system lets the mode be chosen.
    has_mode: bool,
    quirks: Quirks,
}

impl<'a> Override<'a> {
    fn new(
        system: &Resource,
        source: &'a BootSource,
        wanted: Persistence,
        mode: BootMode,
        quirks: Quirks,
    ) -> Result<Self, Error> {
        let targets = allowed(system, TARGET);
        let target = match source {
            BootSource::Cd if quirks.has(Quirk::UsbCd) && targets.contains(&"UsbCd") => "UsbCd",
            BootSource::Cd => "Cd",
            BootSource::Disk => "Hdd",
            BootSource::Pxe => "Pxe",
            BootSource::Http(_) => "UefiHttp",
        };
        let uri = if let BootSource::Http(uri) = source { Some(uri.as_str()) } else { None };
        if uri.is_some() && mode == BootMode::Legacy {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "HTTP boot needs UEFI, not legacy BIOS",
            ));
        }
        let modes = allowed(system, MODE);
        if !modes.is_empty() && !modes.contains(&mode.name()) {
            let message = format!("the system has no {} boot mode", mode.name());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if !targets.is_empty() && !targets.contains(&target) {
            let message =
                format!("the system cannot boot from {target}, only {}", targets.join(", "));
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let spans = allowed(system, ENABLED);
        let once_only = spans.contains(&"Once") && !spans.contains(&"Continuous");
        let persistence = if once_only { Persistence::Once } else { wanted };
        let has_mode = system["Boot"].get(MODE).is_some();
        Ok(Self { target, uri, mode, persistence, has_mode, quirks })
    }

    /// The persistence with which `document` shows this target.
    fn shown_in(&self, document: &Resource) -> Option<Persistence> {
        let boot = &document["Boot"];
        let shown = [Persistence::Once, Persistence::Continuous]
            .into_iter()
            .find(|p| boot[ENABLED].is(p.name()));
        shown.filter(|_| match (self.uri, boot[HTTP_URI].text()) {
            // sushy-tools mounts the URL as a CD, and says so.
            (Some(uri), Some(shown)) => {
                uri == shown && (boot[TARGET].is(self.target) || boot[TARGET].is("Cd"))
            }
            _ => boot[TARGET].is(self.target),
        })
    }

    fn is_in_effect(&self, document: &Resource, persistence: Persistence) -> bool {
        let boot = &document["Boot"];
        self.shown_in(document) == Some(persistence)
            && boot[TARGET].is(self.target)
            && self.uri.is_none_or(|uri| boot[HTTP_URI] == uri)
            && !self.mode.is_contradicted_by(document)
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
            if everything && self.has_mode || self.mode.is_contradicted_by(document) {
                body[MODE] = self.mode.name().into();
            }
            if let Some(uri) = self.uri {
                body[HTTP_URI] = uri.into();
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
    /// Makes the system boot from `source` in `mode`, and returns the persistence that the
    /// BMC granted. After `Once`, set the override again before each boot.
    pub async fn set_boot(
        &self,
        source: &BootSource,
        persistence: Persistence,
        mode: BootMode,
    ) -> Result<Persistence, Error> {
        let system = self.fetch().await?;
        let quirks = self.quirks(&system).await?;
        if *source == BootSource::Cd
            && quirks.has(Quirk::OemCdBoot)
            && self.boot_cd_once_on_old_idrac(&system).await?
        {
            return self.set_mode_alone(&system, mode).await.map(|()| Persistence::Once);
        }
        let wanted = Override::new(&system, source, persistence, mode, quirks)?;
        let settings = system.settings_object().map(str::to_owned);
        let direct = self.apply_override(&wanted, system).await;
        if direct.as_ref().is_err_and(|error| !error.is_refusal()) {
            return direct;
        }
        let Some(settings) = settings else { return direct };
        let Some(pending) = self.account().find(&settings).await? else { return direct };
        // An override that is waiting there would replace ours at the next boot.
        let waiting = ["Once", "Continuous"].iter().any(|p| pending["Boot"][ENABLED].is(p));
        let agrees = wanted.shown_in(&pending).is_some() && !mode.is_contradicted_by(&pending);
        if direct.is_ok() && (!waiting || agrees) {
            return direct;
        }
        self.apply_override(&wanted, pending).await
    }

    async fn set_mode_alone(&self, system: &Resource, mode: BootMode) -> Result<(), Error> {
        if !mode.is_contradicted_by(system) {
            return Ok(());
        }
        self.account().patch(system, &json!({"Boot": {MODE: mode.name()}}), &[]).await.map(drop)
    }

    /// Patches the system or its settings object until it shows the override.
    async fn apply_override(
        &self,
        wanted: &Override<'_>,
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
                let error = match account.patch(&document, &body, wanted.uri.as_slice()).await {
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
