//! Virtual media.

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use url::Url;

use super::collection::{Member, Seen};
use super::quirks::{self, Quirk, Quirks};
use super::resource::{Json, Resource};
use super::retry::Retries;
use super::system::System;
use super::transport::Request;
use crate::error::{Error, ErrorKind};

pub const INSERT: &str = "#VirtualMedia.InsertMedia";
const EJECT: &str = "#VirtualMedia.EjectMedia";

impl System {
    /// Empties the CD slots, puts the image at `url` into one, and waits until the BMC shows it.
    pub async fn insert_media(&self, url: &str) -> Result<(), Error> {
        let (slots, quirks) = self.cd_slots().await?;
        // Even one that shows this very URL: Dell goes on showing an image that it has lost.
        let mut emptied = Vec::new();
        for slot in slots {
            let old = quirks::slot_image(&slot).filter(|old| *old != url).map(str::to_owned);
            emptied.push((self.empty(slot, quirks).await?, old));
        }
        self.fill_any(emptied, url, quirks).await
    }

    /// Tries empty slots in turn. Each comes with the image that it held before.
    async fn fill_any(
        &self,
        slots: Vec<(Resource, Option<String>)>,
        url: &str,
        quirks: Quirks,
    ) -> Result<(), Error> {
        let mut refusal = None;
        for (slot, old) in slots {
            match self.fill(slot, url, old.as_deref(), quirks).await {
                Err(error) if error.is_refusal() && error.fault().is_some() => {
                    refusal.get_or_insert(error)
                }
                result => return result,
            };
        }
        Err(refusal.unwrap_or_else(|| {
            Error::new(
                ErrorKind::Unsupported,
                "the BMC has no virtual media slot that takes a CD or DVD",
            )
        }))
    }

    /// Empties the CD slots. Fine if they are empty already, or there are none.
    pub async fn eject_media(&self) -> Result<(), Error> {
        let (slots, quirks) = self.cd_slots().await?;
        for mut slot in slots {
            // A listing may be from a cache, and nobody comes back to a slot that is passed over.
            if !is_inserted(&slot, quirks) {
                slot = self.account().get(&slot.path).await?;
            }
            self.empty(slot, quirks).await?;
        }
        Ok(())
    }

    /// Puts the image at `url` into a free CD slot, unless one has it already. It stays until it
    /// is detached, or [`Self::insert_media`] or [`Self::eject_media`] empties the slots.
    pub async fn attach_data_image(&self, url: &str) -> Result<(), Error> {
        let (slots, quirks) = self.cd_slots().await?;
        let (taken, free): (Vec<_>, Vec<_>) =
            slots.into_iter().partition(|slot| is_inserted(slot, quirks));
        if taken.iter().any(|slot| shows(slot, url)) {
            return Ok(());
        }
        if free.is_empty() && !taken.is_empty() {
            let message = "each of the BMC's virtual CD drives holds another image";
            return Err(Error::new(ErrorKind::Refused, message));
        }
        // From the end, since servers boot from the first.
        self.fill_any(free.into_iter().rev().map(|slot| (slot, None)).collect(), url, quirks).await
    }

    /// Ejects the image at `url`, and no other. Fine if no slot has it.
    pub async fn detach_data_image(&self, url: &str) -> Result<(), Error> {
        let (slots, quirks) = self.cd_slots().await?;
        for slot in slots {
            if shows(&slot, url) {
                self.empty(slot, quirks).await?;
            }
        }
        Ok(())
    }

    /// The system's own CD slots. Its managers' only if it has none: those are either the same
    /// slots again, or may serve other systems too.
    async fn cd_slots(&self) -> Result<(Vec<Resource>, Quirks), Error> {
        let system = self.recent().await?;
        let mut slots = self.cd_slots_of(std::slice::from_ref(&system)).await?;
        if slots.is_empty() {
            slots = self.cd_slots_of(&self.managers(&system).await?).await?;
        }
        Ok((slots, self.quirks(&system).await?))
    }

    pub(super) async fn cd_slots_of(&self, owners: &[Resource]) -> Result<Vec<Resource>, Error> {
        let (mut slots, mut seen) = (Vec::new(), Seen::default());
        for owner in owners {
            let Some(link) = owner["VirtualMedia"].link() else { continue };
            let members = match self.account().members(link).await {
                Err(error) if error.is_absence() => continue,
                members => members?,
            };
            for member in members {
                let path = member.path();
                if path.is_empty() || quirks::is_reserved_slot(path) || !seen.is_new(path) {
                    continue;
                }
                let slot = match member {
                    Member::Expanded(slot) => Some(slot),
                    Member::Link(link) => self.account().find(&link).await?,
                };
                slots.extend(slot.filter(takes_cd));
            }
        }
        Ok(slots)
    }

    /// Returns the slot as it is afterwards, since its actions may change with its contents.
    async fn empty(&self, mut slot: Resource, quirks: Quirks) -> Result<Resource, Error> {
        let attached = slot["ConnectedVia"].is("URI") && quirks::slot_image(&slot).is_some();
        if !is_inserted(&slot, quirks) && !attached {
            return Ok(slot);
        }
        let account = self.account();
        let mut retries = Retries::new(account.settings());
        loop {
            let secrets = [slot["Image"].text().unwrap_or_default()];
            let result = match slot.action(EJECT) {
                // iLO refuses a request without a body.
                Some(target) => {
                    account
                        .write(&Request { secrets: &secrets, ..Request::post(target, &json!({})) })
                        .await
                }
                None => {
                    account.patch(&slot, &json!({"Image": null, "Inserted": false}), &secrets).await
                }
            };
            let Err(error) = result else { break };
            let paused = retries.after_write(error.clone()).await;
            slot = account.get(&slot.path).await.map_err(|_| error)?;
            if !is_inserted(&slot, quirks) {
                return Ok(slot);
            }
            paused?;
        }
        self.settle(&slot.path, "eject", |slot| !is_inserted(slot, quirks)).await
    }

    async fn fill(
        &self,
        mut slot: Resource,
        url: &str,
        old: Option<&str>,
        quirks: Quirks,
    ) -> Result<(), Error> {
        let account = self.account();
        let secrets = [url, old.unwrap_or_default()];
        // BMCs shorten and rewrite URLs, so all that can be asked is that it is not the old one.
        let holds_ours = |slot: &Resource| {
            is_inserted(slot, quirks) && (old.is_none() || quirks::slot_image(slot) != old)
        };
        let mut body = match slot.action(INSERT) {
            Some(_) => json!({"Image": url}),
            None => json!({"Image": url, "Inserted": true, "WriteProtected": true}),
        };
        let mut retries = Retries::new(account.settings());
        loop {
            let result = match slot.action(INSERT) {
                Some(target) => {
                    account
                        .write(&Request { secrets: &secrets, ..Request::post(target, &body) })
                        .await
                }
                None => account.patch(&slot, &body, &secrets).await,
            };
            let Err(error) = result else { break };
            if add_named_parameters(&mut body, &error, url) {
                continue;
            }
            let paused = retries.after_write(error.clone()).await;
            if paused.is_ok() || error.outcome_unknown() {
                slot = account.get(&slot.path).await.map_err(|_| error)?;
                if holds_ours(&slot) {
                    return Ok(());
                }
            }
            paused?;
        }
        self.settle(&slot.path, "insert", holds_ours).await.map(drop)
    }

    async fn settle(
        &self,
        path: &str,
        verb: &str,
        done: impl Fn(&Resource) -> bool,
    ) -> Result<Resource, Error> {
        let settings = self.account().settings();
        let started = Instant::now();
        loop {
            let slot = self.account().get(path).await?;
            if done(&slot) {
                return Ok(slot);
            }
            if started.elapsed() >= settings.settle_timeout {
                let waited = settings.settle_timeout;
                let message = format!(
                    "the BMC accepted the request to {verb} the virtual CD, but after {waited:?} {path} does not show it"
                );
                return Err(Error::new(ErrorKind::Refused, message));
            }
            sleep(settings.poll_interval).await;
        }
    }
}

fn takes_cd(slot: &Resource) -> bool {
    match slot["MediaTypes"].items() {
        [] => quirks::is_cd_by_name(slot),
        types => types.iter().any(|kind| kind.is("CD") || kind.is("DVD")),
    }
}

/// Whether a slot names `url`. A BMC may leave out its scheme, login, port or query.
fn shows(slot: &Resource, url: &str) -> bool {
    let Some(shown) = quirks::slot_image(slot) else { return false };
    let Ok(wanted) = Url::parse(url) else { return shown == url };
    wanted.join(shown).is_ok_and(|shown| {
        (shown.host(), shown.path()) == (wanted.host(), wanted.path())
            && shown.port().is_none_or(|port| Some(port) == wanted.port_or_known_default())
            && shown.query().is_none_or(|query| Some(query) == wanted.query())
    })
}

pub fn is_inserted(slot: &Resource, quirks: Quirks) -> bool {
    let disconnected = slot["ConnectedVia"].is("NotConnected");
    match slot["Inserted"].flag() {
        _ if disconnected && quirks.has(Quirk::NotConnectedMeansEmpty) => false,
        Some(inserted) => inserted,
        None => !disconnected && quirks::slot_image(slot).is_some(),
    }
}

/// Adds the optional parameters that a refusal names. Sent unasked, other BMCs refuse them.
fn add_named_parameters(body: &mut Value, error: &Error, url: &str) -> bool {
    let Some(fault) = error.fault().filter(|_| error.is_refusal()) else { return false };
    let wants_login = fault.mentions("UserName") || fault.mentions("Password");
    let scheme = url.split_once("://").map_or("HTTP", |(scheme, _)| scheme);
    let parameters = [
        ("TransferProtocolType", json!(scheme.to_ascii_uppercase()), false),
        ("TransferMethod", json!("Stream"), false),
        ("UserName", json!("none"), wants_login),
        ("Password", json!("none"), wants_login),
        ("Inserted", json!(true), false),
        ("WriteProtected", json!(true), false),
    ];
    let mut added = false;
    for (name, value, implied) in parameters {
        if body[name].is_null() && (implied || fault.mentions(name)) {
            body[name] = value;
            added = true;
        }
    }
    added
}
