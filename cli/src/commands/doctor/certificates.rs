//! The identities on this machine, judged as a start would judge them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use humantime::format_rfc3339_seconds;
use rackwright_mesh::Role;
use rackwright_mesh::pki::{self, Findings};

use super::report::Finding;
use crate::client::Connection;

const RENEW_ELSEWHERE: &str = "renew it where it was issued, and copy all three files: in a \
    cluster with `kubectl -n rackwright create job --from=cronjob/renew-certificates renew-now`, \
    or by cert-manager";

pub fn check(connection: &Connection) -> Vec<Finding> {
    if connection.security.insecure {
        return vec![Finding::skipped("all", "--insecure uses none")];
    }
    let identities = match identities(connection) {
        Ok(identities) if identities.is_empty() => {
            return vec![Finding::skipped("all", "the data directory has none; give --tls-dir")];
        }
        Ok(identities) => identities,
        Err(error) => return vec![Finding::skipped("all", error)],
    };
    let now = SystemTime::now();
    identities.iter().map(|(directory, role)| judge(directory, *role, now)).collect()
}

/// Each folder, with the role that its place asks for.
fn identities(connection: &Connection) -> Result<Vec<(PathBuf, Option<Role>)>> {
    if let Some(directory) = &connection.security.tls_dir {
        return Ok(vec![(directory.clone(), None)]);
    }
    let data_dir = connection.data_dir.resolve()?;
    let all = Role::ALL.into_iter().map(|role| (data_dir.identity(role), Some(role)));
    Ok(all.filter(|(directory, _)| directory.try_exists().unwrap_or(true)).collect())
}

fn judge(directory: &Path, role: Option<Role>, now: SystemTime) -> Finding {
    let subject = directory.display();
    let home = directory.parent().filter(|it| it.join("authority.pem").exists());
    let renew = home.map_or(RENEW_ELSEWHERE.into(), |it| {
        format!("run `rackwright pki renew {}`", it.display())
    });
    // A service's certificate must also do for a server.
    let found =
        pki::inspect(directory, role, now).and_then(|it| pki::inspect(directory, it.role, now));
    let Findings { role, certificate, authority } = match found {
        Ok(found) => found,
        Err(error) => return Finding::failed(subject, error, renew),
    };
    let Some(role) = role else {
        let remedy = "have it issued with the URI spiffe://rackwright/ROLE";
        return Finding::failed(subject, "the certificate has no role", remedy);
    };
    let detail = format!("the role {role}, until {}", format_rfc3339_seconds(certificate.until));
    if certificate.is_due(now) {
        Finding::warning(subject, format!("{detail}; its renewal is due"), renew)
    } else if authority.is_due(now) {
        let until = format_rfc3339_seconds(authority.until);
        let remedy = "replace the authority before then, as docs/certificates.md describes";
        Finding::warning(subject, format!("{detail}; its authority expires at {until}"), remedy)
    } else {
        Finding::ok(subject, detail)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rackwright_mesh::pki::Authority;

    use super::super::report::Verdict;
    use super::*;

    #[test]
    fn a_certificate_is_good_then_due_then_expired() {
        let home = tempfile::tempdir().unwrap();
        let directory = home.path().join("viewer");
        let identity = Authority::open(home.path()).unwrap().issue(Role::Viewer).unwrap();
        identity.save(&directory).unwrap();
        let after = |days: u64| {
            judge(&directory, None, SystemTime::now() + Duration::from_hours(24 * days))
        };
        let verdicts = [0, 800, 900].map(|days| after(days).verdict);
        assert_eq!(verdicts, [Verdict::Ok, Verdict::Warning, Verdict::Failed]);
        let expired = after(900);
        assert!(expired.detail.contains("expired at"), "{expired:?}");
        assert!(expired.remedy.unwrap().contains("pki renew"));
    }
}
