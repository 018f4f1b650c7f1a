//! Wanted BIOS settings and firmware images.

use std::collections::HashSet;

use rackwright_proto::firmware::v1::{BiosIntentSpec, Moment, UpdateIntentSpec, UpdatePolicySpec};
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use url::Url;

use crate::violation::{Rule, Violation, Violations};

const MOST_SETTINGS: usize = 5000;
const MOST_UPDATES: usize = 64;
const LONGEST_TEXT: usize = 4096;
/// Keeps a message readable where a setting takes, say, any time zone.
const VALUES_NAMED: usize = 24;

/// Whether a BIOS setting's name alone shows that its value is secret.
pub fn names_a_password(setting: &str) -> bool {
    setting.to_ascii_lowercase().contains("password")
}

/// A value as it may be shown. Unlike passwords, secrets such as iSCSI's can be set, and are listed.
pub fn shown_value<'a>(setting: &str, value: &'a str) -> &'a str {
    if !value.is_empty() && setting.to_ascii_lowercase().contains("secret") {
        "(hidden)"
    } else {
        value
    }
}

/// The limits. What a BIOS takes is for [`check_setting`] to say.
pub fn check_bios_intent(spec: &BiosIntentSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if spec.settings.len() > MOST_SETTINGS {
        found.add(Rule::InvalidValue, "spec.settings", "holds over 5,000 settings");
    }
    if spec.settings.iter().any(|(name, value)| name.len().max(value.len()) > LONGEST_TEXT) {
        found.add(Rule::InvalidValue, "spec.settings", "holds a name or value of over 4,096 bytes");
    }
    found.0
}

/// Why a setting cannot be given `value`, naming what is allowed. A password is never quoted.
pub fn check_setting(name: &str, value: &str, attribute: &BiosAttribute) -> Result<(), String> {
    if names_a_password(name) || attribute.r#type() == AttributeType::Password {
        return Err(format!("{name} is a password, and passwords cannot be set"));
    }
    if attribute.read_only() {
        return Err(format!("{name} is read-only"));
    }
    let within = |number: i64, least: Option<i64>, most: Option<i64>| {
        least.is_none_or(|least| number >= least) && most.is_none_or(|most| number <= most)
    };
    let BiosAttribute {
        allowable_values, lower_bound, upper_bound, min_length, max_length, ..
    } = attribute;
    let allowed = match attribute.r#type() {
        AttributeType::Enumeration
            if !allowable_values.is_empty() && !allowable_values.iter().any(|it| it == value) =>
        {
            let named: Vec<_> =
                allowable_values.iter().take(VALUES_NAMED).map(|it| format!("{it:?}")).collect();
            let more = match allowable_values.len() - named.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("one of {}{more}", named.join(", "))
        }
        // A BMC gives "+5" or "05" back as "5", which would never read as applied.
        AttributeType::Integer
            if !value.parse().is_ok_and(|number: i64| {
                number.to_string() == value && within(number, *lower_bound, *upper_bound)
            }) =>
        {
            format!("a plain whole number{}", range(*lower_bound, *upper_bound))
        }
        AttributeType::String
            if !within(value.chars().count() as i64, *min_length, *max_length) =>
        {
            // Free text may be a secret, whatever it is called.
            let (length, allowed) = (value.chars().count(), range(*min_length, *max_length));
            return Err(format!(
                "{name} cannot have {length} characters: it takes a length{allowed}"
            ));
        }
        AttributeType::Boolean if !matches!(value, "true" | "false") => "true or false".into(),
        _ => return Ok(()),
    };
    Err(format!(
        "{name} cannot be {:?}: it takes {allowed}",
        &value[..value.floor_char_boundary(80)]
    ))
}

fn range(least: Option<i64>, most: Option<i64>) -> String {
    match (least, most) {
        (Some(least), Some(most)) => format!(" from {least} to {most}"),
        (Some(least), None) => format!(" of at least {least}"),
        (None, Some(most)) => format!(" of at most {most}"),
        (None, None) => String::new(),
    }
}

pub fn check_update_intent(spec: &UpdateIntentSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if spec.updates.len() > MOST_UPDATES {
        found.add(Rule::InvalidValue, "spec.updates", "holds over 64 updates");
        return found.0;
    }
    let mut seen = HashSet::new();
    for (index, update) in spec.updates.iter().enumerate() {
        let mut add = |rule, field: &str, message: &str| {
            found.add(rule, format!("spec.updates[{index}].{field}"), message)
        };
        let component = update.component.as_str();
        let shown = &component[..component.floor_char_boundary(80)];
        let is_nic = component.strip_prefix("nic:").is_some_and(|id| !id.is_empty());
        if !is_nic && !matches!(component, "bios" | "bmc") {
            let message = format!("{shown:?} is not bios, bmc, or nic: and the ID of an adapter");
            add(Rule::InvalidValue, "component", &message);
        } else if !seen.insert(component) {
            add(Rule::InvalidValue, "component", &format!("{shown} is listed twice"));
        }
        if !is_web_address(&update.url) {
            add(Rule::ImageUrlInvalid, "url", "must be an http or https URL");
        }
        let checksum = &update.checksum;
        let is_digest = matches!(checksum.len(), 32 | 64 | 128)
            && checksum.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !checksum.is_empty() && !is_digest && !is_web_address(checksum) {
            let message = "must be an MD5, SHA-256 or SHA-512 digest in hex, or the URL of a file";
            add(Rule::InvalidValue, "checksum", message);
        }
    }
    found.0
}

fn is_web_address(text: &str) -> bool {
    // The URL parser would drop these silently.
    let stray = text.trim() != text || text.contains(|c: char| c.is_ascii_control());
    !stray
        && text.len() <= LONGEST_TEXT
        && Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn check_update_policy(spec: &UpdatePolicySpec) -> Vec<Violation> {
    let mut found = Violations::default();
    found.check_enum::<Moment>("spec.settings", spec.settings);
    found.check_enum::<Moment>("spec.updates", spec.updates);
    found.0
}
