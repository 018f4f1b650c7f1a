//! Tells a kind that is handled from one that is not, and both from a misspelling.

use crate::error::Problem;
use crate::hci;
use crate::manifest::{GROUPS, Group, Kind};
use crate::sriov::keys::SUPPORTED_NICS_CONFIG_MAP;
use crate::typo::{closest, suggestion};

/// `None` for a valid kind that is not handled.
pub(super) fn find(
    api_version: &str,
    kind: &str,
    name: &str,
) -> Result<Option<&'static Kind>, Problem> {
    if kind.is_empty() {
        return Err(Problem::new("kind", "is required"));
    }
    if api_version.is_empty() {
        return Err(Problem::new("apiVersion", "is required"));
    }
    if let Some(found) = hci::find(api_version, kind) {
        return found.map(Some);
    }
    let home = GROUPS.iter().find(|group| group.kinds().any(|known| known == kind));
    if let Some(home) = home.filter(|home| home.api_version == api_version) {
        let is_ours = kind != "ConfigMap" || name == SUPPORTED_NICS_CONFIG_MAP;
        return Ok(home.handled.iter().find(|handled| is_ours && handled.name == kind));
    }

    let group_name = api_version.split_once('/').map_or("", |(group, _)| group);
    let named = GROUPS.iter().find(|group| group.is_meant_by(group_name));
    match (home, named) {
        // Other projects have kinds called Secret or NodeMaintenance, in groups that are domain names.
        (Some(home), None) if home.shares_kind_names() && group_name.contains('.') => Ok(None),
        (Some(home), _) => Err(wrong_version(api_version, kind, home)),
        (None, Some(named)) => {
            let hint = suggestion(kind, named.kinds());
            Err(Problem::new("kind", format!("there is no kind {kind:?} in {api_version:?}{hint}")))
        }
        (None, None) => Ok(None),
    }
}

fn wrong_version(given: &str, kind: &str, home: &Group) -> Problem {
    let message = format!("must be {:?} for {kind}, not {given:?}", home.api_version);
    Problem::new("apiVersion", message)
}

/// Whether `key` is a misspelling of one of the two fields that say what an object is.
pub(super) fn misspelt_header(key: &str) -> Option<Problem> {
    let meant = closest(key, ["apiVersion", "kind"]).filter(|meant| *meant != key)?;
    Some(Problem::new(
        key.escape_debug().to_string(),
        format!("unknown field; did you mean {meant:?}?"),
    ))
}

impl Group {
    fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.handled.iter().map(|kind| kind.name).chain(self.not_handled.iter().copied())
    }

    fn shares_kind_names(&self) -> bool {
        self.name.is_empty() || self.name == crate::nvidia::GROUP.name
    }

    fn is_meant_by(&self, name: &str) -> bool {
        name.len().abs_diff(self.name.len()) <= 1 && strsim::osa_distance(name, self.name) <= 1
    }
}
