//! The end of the hardware's event log.

use std::cmp::Ordering;

use rackwright_proto::Timestamp;
use rackwright_proto::hardware::v1::LogEntry;
use serde_json::Value;

use super::collection::Seen;
use super::redact::redact;
use super::resource::{Json, Resource, last_segment};
use super::system::System;
use super::{messages, quirks};
use crate::error::{Error, ErrorKind, one_line};

const MAX_ENTRIES: usize = 5000;
const MAX_PAGES: usize = 200;
const MAX_MESSAGE_CHARS: usize = 500;

impl System {
    /// The latest `limit` entries, oldest first.
    pub async fn event_log(&self, limit: usize) -> Result<Vec<LogEntry>, Error> {
        let first_page = self.account().get(&self.log_entries_link().await?).await?;
        let limit = limit.min(MAX_ENTRIES);
        let members = match self.is_newest_first(&first_page).await? {
            true => self.head(first_page, limit).await?,
            false => self.tail(first_page, limit).await?,
        };
        let mut entries = Vec::new();
        for member in members {
            entries.extend(self.log_record(&member).await?.map(|it| self.log_entry(&it)));
        }
        Ok(entries)
    }

    /// A BMC also keeps logs of logins, POST codes and crash dumps.
    async fn log_entries_link(&self) -> Result<String, Error> {
        let (account, system) = (self.account(), self.known().await?);
        let managers = self.managers(&system).await?;
        let mut paths = Vec::new();
        for list in [&system].into_iter().chain(&managers).filter_map(|it| it["LogServices"].link())
        {
            match account.member_paths(list).await {
                Err(error) if error.is_absence() => {}
                found => paths.extend(found?),
            }
        }
        let rank = |path: &str| {
            quirks::EVENT_LOGS.iter().position(|id| id.eq_ignore_ascii_case(last_segment(path)))
        };
        paths.sort_by_key(|path| rank(path).unwrap_or(usize::MAX));
        for path in &paths {
            let Some(service) = account.find(path).await? else { continue };
            let kind = &service["LogEntryType"];
            if let Some(entries) = service["Entries"].link()
                && (rank(path).is_some() || kind.is("SEL") || kind.is("Event"))
            {
                return Ok(entries.to_owned());
            }
        }
        Err(Error::new(ErrorKind::Unsupported, "the BMC shows no event log"))
    }

    /// IDs tell better than times do, since a BMC's clock may have been set back.
    async fn is_newest_first(&self, page: &Resource) -> Result<bool, Error> {
        let [first, .., last] = page["Members"].items() else { return Ok(false) };
        let (first, last) = (self.log_record(first).await?, self.log_record(last).await?);
        let Some((first, last)) = first.zip(last) else { return Ok(false) };
        let number = |record: &Value| record["Id"].text()?.parse::<u64>().ok();
        let seconds = |record: &Value| time(record).map(|time| time.seconds);
        let compare = |key: &dyn Fn(&Value) -> Option<i128>| Some(key(&first)?.cmp(&key(&last)?));
        let order = compare(&|it| number(it).map(i128::from))
            .or_else(|| compare(&|it| seconds(it).map(i128::from)));
        Ok(order == Some(Ordering::Greater))
    }

    /// The first members, in reverse.
    async fn head(&self, mut page: Resource, limit: usize) -> Result<Vec<Value>, Error> {
        let (mut members, mut visited) = (Vec::new(), Seen::default());
        visited.is_new(&page.path);
        for _ in 0..MAX_PAGES {
            members.extend(page["Members"].items().iter().take(limit - members.len()).cloned());
            let next = self.account().next_page(&page).filter(|next| visited.is_new(next));
            let Some(next) = next.filter(|_| members.len() < limit) else { break };
            page = self.account().get(&next).await?;
        }
        members.reverse();
        Ok(members)
    }

    /// The last members.
    async fn tail(&self, first_page: Resource, limit: usize) -> Result<Vec<Value>, Error> {
        let (mut members, mut visited) = (Vec::new(), Seen::default());
        let mut page = self.skip_ahead(&first_page, limit).await.unwrap_or(first_page);
        visited.is_new(&page.path);
        for _ in 0..MAX_PAGES {
            members.extend_from_slice(page["Members"].items());
            members.drain(..members.len().saturating_sub(limit));
            let next = self.account().next_page(&page).filter(|next| visited.is_new(next));
            let Some(next) = next else { return Ok(members) };
            page = self.account().get(&next).await?;
        }
        let message = format!("the BMC's event log has no end within {MAX_PAGES} pages");
        Err(Error::new(ErrorKind::Protocol, message))
    }

    /// The page that starts `limit` from the end, if there is a long way to go and `$skip` works.
    async fn skip_ahead(&self, page: &Resource, limit: usize) -> Option<Resource> {
        let skip = (page["Members@odata.count"].positive()? as usize).checked_sub(limit)?;
        if skip < page["Members"].items().len() || page.path.contains('?') {
            return None;
        }
        let later = self.account().get(&format!("{}?$skip={skip}", page.path)).await.ok()?;
        (!later["Members"].items().is_empty()).then_some(later)
    }

    /// Most BMCs put whole entries into the collection. None if the entry has gone meanwhile.
    async fn log_record(&self, member: &Value) -> Result<Option<Value>, Error> {
        if ["Message", "MessageId", "Created"].iter().any(|key| !member[*key].is_null()) {
            return Ok(Some(member.clone()));
        }
        Ok(self.find(member.link()).await?.map(|record| Value::clone(&record)))
    }

    fn log_entry(&self, record: &Value) -> LogEntry {
        let severity =
            ["OK", "Warning", "Critical"].into_iter().find(|it| record["Severity"].is(it));
        let text = record["Message"].text().unwrap_or_else(|| messages::id(record));
        LogEntry {
            time: time(record),
            severity: severity.unwrap_or_default().to_owned(),
            // A BMC logs the URL of each image that it mounts.
            message: one_line(&redact(text, &[self.account().password()]), MAX_MESSAGE_CHARS),
        }
    }
}

fn time(record: &Value) -> Option<Timestamp> {
    let written =
        [&record["EventTimestamp"], &record["Created"]].into_iter().filter_map(Json::text);
    written.filter_map(|text| text.parse::<Timestamp>().ok()).find(|time| time.seconds > 0)
}
