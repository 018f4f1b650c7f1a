//! Finding the system that an address means.

use std::sync::Arc;

use super::account::Account;
use super::quirks;
use super::resource::{Json, Resource};
use super::transport::local_part;
use crate::error::{Error, ErrorKind, one_line};

/// A BMC with more systems than this serves many hosts, not one host and its accessories.
const MAX_CANDIDATES: usize = 4;
const MAX_LISTED: usize = 5;

pub async fn system_paths(account: &Arc<Account>) -> Result<Vec<String>, Error> {
    match &account.session().await?.systems {
        Some(systems) => account.member_paths(systems).await,
        None => Ok(Vec::new()),
    }
}

/// The path of the BMC's one host. Among several this never guesses: their disks are at stake.
pub async fn only_host(account: &Arc<Account>) -> Result<String, Error> {
    let all = system_paths(account).await?;
    let mut hosts = all.clone();
    if hosts.len() > 1 {
        hosts.retain(|path| !quirks::is_gpu_baseboard(path));
    }
    if (2..=MAX_CANDIDATES).contains(&hosts.len()) {
        for path in std::mem::take(&mut hosts) {
            let system = account.get(&path).await?;
            if system["Bios"].link().is_some() || system["Boot"].is_object() {
                hosts.push(path);
            }
        }
    }
    let message = match hosts.as_slice() {
        [host] => return Ok(host.clone()),
        _ if all.is_empty() => "the BMC has no systems".to_owned(),
        _ => format!("the BMC has several systems, so the address must name one: {}", list(&all)),
    };
    Err(Error::new(ErrorKind::NotFound, message))
}

pub fn is_system(document: &Resource) -> bool {
    match document["@odata.type"].text() {
        Some(kind) => {
            kind.split(['#', '.']).any(|part| part == "ComputerSystem")
                && document["Members"].is_null()
        }
        None => {
            ["Id", "PowerState", "Boot", "Actions"].iter().any(|key| !document[*key].is_null())
                && document["Members"].is_null()
        }
    }
}

/// How the BMC spells a `path` at which it has no system, if only a final slash differs.
pub async fn respell(account: &Arc<Account>, path: &str) -> Result<String, Error> {
    let is_meant = |listed: &&String| {
        let local = account.origin().ok().and_then(|origin| local_part(origin, listed));
        local.is_some_and(|it| it != path && it.trim_end_matches('/') == path.trim_end_matches('/'))
    };
    let others = match system_paths(account).await {
        Ok(all) if all.is_empty() => "; it has no systems at all".to_owned(),
        Ok(all) => match all.iter().find(is_meant) {
            Some(listed) => return Ok(listed.clone()),
            None => format!("; it has {}", list(&all)),
        },
        Err(error) if error.kind() == ErrorKind::Unauthorized => return Err(error),
        Err(_) => String::new(),
    };
    Err(no_such_system(path, &others))
}

pub fn no_such_system(path: &str, remark: &str) -> Error {
    let message = format!("the BMC has no system {}{remark}", one_line(path, 160));
    Error::new(ErrorKind::NotFound, message)
}

fn list(paths: &[String]) -> String {
    let shown: Vec<_> = paths.iter().take(MAX_LISTED).map(|path| one_line(path, 80)).collect();
    match paths.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
