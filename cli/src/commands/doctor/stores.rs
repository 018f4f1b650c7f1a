//! The stores of a data directory or a database, read without disturbing their services.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use rackwright_store::{Card, Error, Location, Report, SCHEMA_VERSION, inspect, leaders};

use super::report::Finding;
use crate::data_dir::DataDirOption;
use crate::output::count;

/// Below this, a store's next checkpoint may not fit.
const TOO_LITTLE: u64 = 16 << 20;
const LITTLE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct StoreChecks {
    /// The PostgreSQL database that has the stores [default: they are in the data directory]
    #[arg(long, env = "RACKWRIGHT_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,

    /// The key that seals them [default: store.key in the data directory]
    #[arg(long, env = "RACKWRIGHT_STORE_KEY_FILE", value_name = "FILE")]
    store_key_file: Option<PathBuf>,
}

impl StoreChecks {
    pub async fn check(&self, data_dir: &DataDirOption) -> Vec<Finding> {
        let data_dir = match data_dir.resolve() {
            Ok(data_dir) => data_dir,
            Err(error) => return vec![Finding::skipped("all", error)],
        };
        let key_file = self.store_key_file.clone().unwrap_or_else(|| data_dir.store_key());
        let location = match &self.database_url {
            Some(url) => Location::Database(url.clone()),
            None => Location::Directory(data_dir.0.clone()),
        };
        let mut findings = read_and_judge(&location, &key_file)
            .await
            .unwrap_or_else(|error| vec![Finding::failed(&location, &error, remedy(&error))]);
        if self.database_url.is_some() {
            findings.push(Finding::skipped("the database's free space", "SQL does not tell it"));
        }
        // Replicas keep files there too, such as the image cache.
        if data_dir.0.exists() {
            findings.push(free_space(&data_dir.0));
        }
        findings
    }
}

async fn read_and_judge(location: &Location, key_file: &Path) -> Result<Vec<Finding>, Error> {
    let reports = inspect(location, key_file).await?;
    let mut findings: Vec<_> = reports.iter().map(|report| judge(report, key_file)).collect();
    match location {
        Location::Directory(_) if reports.is_empty() => {
            let why = "there is no store here; give --data-dir or --database-url";
            findings.push(Finding::skipped(location, why));
        }
        Location::Database(_) if reports.is_empty() => {
            let remedy = "start the services, or check the database's name";
            findings.push(Finding::warning(location, "it answers, and has no store", remedy));
        }
        Location::Database(url) => {
            let leaders = leaders(url).await?;
            findings.extend(reports.iter().map(|it| judge_replicas(it, leaders.get(&it.service))));
        }
        Location::Directory(_) => {}
    }
    Ok(findings)
}

fn judge(report: &Report, key_file: &Path) -> Finding {
    let Report { service, schema_version, records, under_older_keys, unreadable, .. } = report;
    let records = count(*records, "record");
    if let Some(database) = &report.moved_to {
        let detail = format!("it was moved to the database at {database}");
        return Finding::failed(service, detail, "give --database-url, here and to the service");
    }
    if *unreadable > 0 {
        let detail = format!("no key in {} opens {unreadable} of {records}", key_file.display());
        return Finding::failed(service, detail, "put the key that sealed them back into the file");
    }
    if *under_older_keys > 0 {
        let detail = format!("an older key seals {under_older_keys} of {records}");
        return Finding::warning(service, detail, "finish with `rackwright store rotate-key`");
    }
    let migration = match *schema_version < SCHEMA_VERSION {
        true => format!(", which the next start takes to {SCHEMA_VERSION}"),
        false => String::new(),
    };
    Finding::ok(service, format!("{records}, all readable; schema {schema_version}{migration}"))
}

fn judge_replicas(report: &Report, leader: Option<&Card>) -> Finding {
    let subject = format!("replicas of {}", report.service);
    let mut names: Vec<_> = report.replicas.iter().map(|it| name(&it.card)).collect();
    names.sort();
    let live = format!("{} live ({})", names.len(), names.join(", "));
    match leader {
        Some(leader) => Finding::ok(subject, format!("{live}; {} leads", name(leader))),
        None if names.is_empty() => {
            let remedy =
                "start one with this --database-url; if one runs, its log says what it lacks";
            Finding::failed(subject, "none is live", remedy)
        }
        None => {
            let remedy = "a takeover lasts one --replica-lease; if it stays so, read their logs";
            Finding::failed(subject, format!("{live}, and none leads"), remedy)
        }
    }
}

fn name(card: &Card) -> String {
    let address = card.addresses.get("grpc").map_or("an unknown address", String::as_str);
    if card.site.is_empty() { address.into() } else { format!("{address} in {}", card.site) }
}

fn remedy(error: &Error) -> &'static str {
    match error {
        Error::MalformedUrl | Error::UnknownParameter { .. } => "correct --database-url",
        Error::Unreachable { .. } => "check that PostgreSQL runs there, and the route to it",
        Error::Refused { .. } => {
            "check the user, password and database of the URL, and pg_hba.conf"
        }
        Error::Newer { .. } => "run the newer release, or restore a backup from before the upgrade",
        Error::NoKey(_) | Error::MalformedKey { .. } => {
            "name the key with --store-key-file, or restore it; a new key opens nothing"
        }
        Error::HalfRestored(_) => "run `rackwright store restore` again",
        Error::File { .. } => "check its owner and its disk; if it is damaged, restore a backup",
        _ => "read the database's log; docs/stores.md has the rights that its user needs",
    }
}

fn free_space(directory: &Path) -> Finding {
    let subject = format!("space in {}", directory.display());
    match rustix::fs::statvfs(directory) {
        Ok(disk) => judge_space(subject, disk.f_bavail.saturating_mul(disk.f_frsize)),
        Err(error) => Finding::skipped(subject, format!("it cannot be read: {error}")),
    }
}

fn judge_space(subject: String, free: u64) -> Finding {
    let detail = format!("{} free", HumanBytes(free));
    let remedy = "enlarge the volume, or lower --image-cache-size if the image cache shares it";
    match free {
        ..TOO_LITTLE => Finding::failed(subject, detail, remedy),
        TOO_LITTLE..LITTLE => Finding::warning(subject, detail, remedy),
        LITTLE.. => Finding::ok(subject, detail),
    }
}

#[cfg(test)]
mod tests {
    use rackwright_store::LiveReplica;

    use super::super::report::Verdict::{self, Failed, Warning};
    use super::*;

    #[test]
    fn what_is_unfinished_warns_and_what_stops_work_fails() {
        let of = |report: Report| judge(&report, Path::new("key")).verdict;
        assert_eq!(of(Report { under_older_keys: 1, ..Report::default() }), Warning);
        assert_eq!(of(Report { moved_to: Some("db".into()), ..Report::default() }), Failed);
        let leaderless = Report { replicas: vec![LiveReplica::default()], ..Report::default() };
        assert_eq!(judge_replicas(&leaderless, None).verdict, Failed);
        let spaces = [0, TOO_LITTLE, LITTLE].map(|free| judge_space(String::new(), free).verdict);
        assert_eq!(spaces, [Failed, Warning, Verdict::Ok]);
    }
}
