//! Collections: paging and `$expand`.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use url::Url;

use super::account::Account;
use super::resource::{Json, Resource};
use super::session::Session;
use super::transport::{Request, local_part};
use crate::error::{Error, ErrorKind};

const MAX_PAGES: usize = 1000;
const MAX_MEMBERS: usize = 20_000;

/// Any resource may have these, and some BMCs put them beside a link as a summary.
const COMMON: [&str; 8] =
    ["Id", "MemberId", "Name", "Description", "Status", "Oem", "Links", "Actions"];
/// What a port, processor, memory module, drive, controller or media slot is read for.
const ESSENTIAL: [&str; 7] =
    ["MACAddress", "TotalCores", "CapacityMiB", "CapacityBytes", "Drives", "Devices", "MediaTypes"];

pub enum Member {
    Expanded(Resource),
    Link(String),
}

impl Member {
    /// Reads an entry of `Members`, or of another array of links.
    pub fn new(entry: &Value) -> Option<Self> {
        match entry.link() {
            Some(link) if !is_whole(entry) => Some(Self::Link(link.to_owned())),
            link => entry
                .is_object()
                .then(|| Self::Expanded(Resource::new(link.unwrap_or_default(), entry.clone()))),
        }
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Expanded(resource) => &resource.path,
            Self::Link(path) => path,
        }
    }
}

/// Whether an entry can stand for the resource that it links to. A wrong no costs one request,
/// and a wrong yes loses a part.
fn is_whole(entry: &Value) -> bool {
    let Some(properties) = entry.as_object() else { return false };
    let is_own = |key: &String| !key.contains('@') && !COMMON.contains(&key.as_str());
    !entry.is_present()
        || ESSENTIAL.iter().any(|key| properties.contains_key(*key))
        || properties.contains_key("@odata.type") && properties.keys().any(is_own)
}

/// Drops members that were seen before.
#[derive(Default)]
pub struct Seen(HashSet<String>);

impl Seen {
    pub fn is_new(&mut self, path: &str) -> bool {
        path.is_empty() || self.0.insert(path.trim_end_matches('/').to_owned())
    }
}

/// The query that expands one level, in a form that the service root allows.
pub fn expand_query(root: &Value) -> Option<&'static str> {
    let allows =
        |form: &str| root["ProtocolFeaturesSupported"]["ExpandQuery"][form].flag() == Some(true);
    match (allows("NoLinks"), allows("ExpandAll"), allows("Levels")) {
        (true, _, true) => Some("$expand=.($levels=1)"),
        (true, _, false) => Some("$expand=."),
        (false, true, true) => Some("$expand=*($levels=1)"),
        (false, true, false) => Some("$expand=*"),
        (false, false, _) => None,
    }
}

impl Session {
    /// `link` with `$expand`, while that is thought to work.
    pub fn expanded(&self, link: &str) -> Option<String> {
        let query = self.expand.filter(|_| !self.expand_broken.load(Relaxed))?;
        (!link.is_empty() && !link.contains(['?', '#'])).then(|| format!("{link}?{query}"))
    }
}

impl Account {
    /// The paths of a collection's members.
    pub async fn member_paths(self: &Arc<Self>, link: &str) -> Result<Vec<String>, Error> {
        let members = self.all_pages(self.get(link).await?).await?;
        Ok(members
            .iter()
            .map(|member| member.path().to_owned())
            .filter(|path| !path.is_empty())
            .collect())
    }

    /// A collection's members, with their contents if the BMC will send them along.
    pub async fn members(self: &Arc<Self>, link: &str) -> Result<Vec<Member>, Error> {
        let session = self.session().await?;
        let Some(expanded) = session.expanded(link) else {
            return self.all_pages(self.get(link).await?).await;
        };
        let reply = self.send(&Request::get(&expanded)).await;
        let (members, broken) = match reply.and_then(|reply| Resource::from_reply(link, &reply)) {
            Ok(page) => {
                let members = self.all_pages(page).await?;
                let ignored =
                    !members.is_empty() && members.iter().all(|m| matches!(m, Member::Link(_)));
                (members, ignored)
            }
            // Only if the plain form works is the query to blame.
            Err(error) => {
                let by_chance = error.is_transient() && error.status() != Some(500);
                (self.all_pages(self.get(link).await?).await?, !by_chance)
            }
        };
        session.expand_broken.fetch_or(broken, Relaxed);
        Ok(members)
    }

    /// The contents of a collection's members, without those that have vanished. Empty if there is
    /// no such collection.
    pub async fn contents(self: &Arc<Self>, link: &str) -> Result<Vec<Resource>, Error> {
        let members = match self.members(link).await {
            Err(error) if error.is_absence() => return Ok(Vec::new()),
            members => members?,
        };
        let mut contents = Vec::new();
        for member in members {
            contents.extend(match member {
                Member::Expanded(resource) => Some(resource),
                Member::Link(link) => self.find(&link).await?,
            });
        }
        Ok(contents)
    }

    /// The members on `page` and on those after it.
    pub async fn all_pages(self: &Arc<Self>, mut page: Resource) -> Result<Vec<Member>, Error> {
        let collection = page.path.clone();
        let (mut members, mut seen, mut visited) = (Vec::new(), Seen::default(), Seen::default());
        visited.is_new(&collection);
        for _ in 0..MAX_PAGES {
            let entries = page["Members"].items().iter().filter_map(Member::new);
            members
                .extend(entries.filter(|member| seen.is_new(member.path())).take(MAX_MEMBERS + 1));
            if members.len() > MAX_MEMBERS {
                break;
            }
            let next = self.next_page(&page);
            let Some(next) = next.filter(|next| visited.is_new(next)) else { return Ok(members) };
            let announced = page["Members@odata.count"].positive();
            let has_all = announced.is_some_and(|count| members.len() >= count as usize);
            page = match self.get(&next).await {
                Ok(page) => page,
                Err(error) if error.is_absence() && has_all => return Ok(members),
                Err(error) => return Err(error.of_later_page()),
            };
        }
        let message = format!(
            "the BMC lists over {MAX_MEMBERS} members or {MAX_PAGES} pages in {collection}"
        );
        Err(Error::new(ErrorKind::Protocol, message))
    }

    pub fn next_page(&self, page: &Resource) -> Option<String> {
        let next = page["Members@odata.nextLink"].text().or(page["@odata.nextLink"].text())?;
        Some(self.beside(&page.path, next))
    }

    /// Resolves a link such as `?$skip=50` against the page that holds it.
    fn beside(&self, page: &str, link: &str) -> String {
        let is_relative =
            !link.starts_with('/') && !link.starts_with("redfish/") && Url::parse(link).is_err();
        let base = self.origin().ok().filter(|_| is_relative).and_then(|it| it.join(page).ok());
        base.and_then(|base| local_part(&base, link)).unwrap_or_else(|| link.to_owned())
    }
}
