//! The rules for a subscription to a BMC's events.

use rackwright_proto::inventory::v1::Subscription;
use url::Url;

use crate::violation::{Rule, Violation, Violations};

/// Checks a subscription's spec.
pub fn check(subscription: &Subscription) -> Vec<Violation> {
    let mut found = Violations::default();
    let spec = subscription.spec.clone().unwrap_or_default();
    if spec.host_name.is_empty() {
        found.add(Rule::InvalidValue, "spec.host_name", "is required");
    }
    if !is_url_with_path(&spec.destination) {
        let message = "must be a URL with a path, such as https://example.com/";
        found.add(Rule::DestinationInvalid, "spec.destination", message);
    }
    found.0
}

/// Checks that `old` may become `new`, which must also pass [`check`].
pub fn check_update(old: &Subscription, new: &Subscription) -> Vec<Violation> {
    let message = "cannot change; delete the subscription and make another";
    let changed = old.spec != new.spec;
    Vec::from_iter(changed.then(|| Violation::new(Rule::SpecImmutable, "spec", message)))
}

fn is_url_with_path(text: &str) -> bool {
    // The parser would supply a missing "/", so the path is looked for in the text.
    let after_scheme = text.split_once("://").map_or("", |(_, rest)| rest);
    let has_path = after_scheme.chars().find(|c| "/?#".contains(*c)) == Some('/');
    let stray = text.starts_with(' ') || text.contains(|c: char| c.is_ascii_control());
    !stray && (text.starts_with('/') || (has_path && Url::parse(text).is_ok()))
}
