//! What makes a rollout valid. Whether its models and settings exist, only its hosts can tell.

use std::collections::HashSet;
use std::time::Duration;

use rackwright_proto::Selector;
use rackwright_proto::firmware::v1::{BiosIntentSpec, UpdateIntentSpec};
use rackwright_proto::rollout::v1::{ModelFirmware, RolloutSpec, Strategy};

use crate::violation::{Rule, Violation, Violations};
use crate::{Amount, check_bios_intent, check_update_intent, names_a_password};

const MOST_NAMES: usize = 256;
/// A claim can expect 32 owners, and firmware and network are two of them.
const MOST_CHARTS: usize = 30;
const LONGEST_NAME: usize = 253;
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 30);

pub fn check_rollout(spec: &RolloutSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    check_selector(&mut found, "spec.selector", &spec.selector);
    check_names(&mut found, "spec.namespaces", &spec.namespaces, MOST_NAMES);
    check_names(&mut found, "spec.sriov_policies", &spec.sriov_policies, MOST_NAMES);
    check_names(&mut found, "spec.charts", &spec.charts, MOST_CHARTS);
    let settings = BiosIntentSpec { settings: spec.bios_settings.clone() };
    check_settings(&mut found, "spec.bios_settings", &settings);
    check_models(&mut found, &spec.firmware);
    if let Some(strategy) = &spec.strategy {
        check_strategy(&mut found, strategy);
    }
    let asks_nothing = spec.firmware.is_empty()
        && spec.bios_settings.is_empty()
        && spec.sriov_policies.is_empty()
        && spec.charts.is_empty()
        && !spec.reboot;
    if asks_nothing {
        let message = "changes nothing: give firmware, BIOS settings, policies, charts or a reboot";
        found.add(Rule::InvalidValue, "spec", message);
    }
    found.0
}

fn check_selector(found: &mut Violations, field: &str, selector: &str) {
    if let Err(cause) = selector.parse::<Selector>() {
        found.add(Rule::InvalidValue, field, cause);
    }
}

fn check_names(found: &mut Violations, field: &str, names: &[String], most: usize) {
    if names.len() > most {
        return found.add(Rule::InvalidValue, field, format!("holds over {most} names"));
    }
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let mut seen = HashSet::new();
    for (index, name) in names.iter().enumerate() {
        let field = format!("{field}[{index}]");
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(allowed) {
            found.add(
                Rule::NameInvalid,
                field,
                "must be 1 to 253 letters, digits, '.', '_' or '-'",
            );
        } else if !seen.insert(name) {
            found.add(Rule::InvalidValue, field, format!("{name} is listed twice"));
        }
    }
}

fn check_settings(found: &mut Violations, field: &str, intent: &BiosIntentSpec) {
    let limits = check_bios_intent(intent);
    if !limits.is_empty() {
        return found
            .0
            .extend(limits.into_iter().map(|it| Violation { field: field.into(), ..it }));
    }
    for name in intent.settings.keys() {
        if name.trim().is_empty() {
            found.add(Rule::InvalidValue, field, "holds a setting without a name");
        } else if names_a_password(name) {
            let message = format!("{name} is a password, and passwords cannot be set");
            found.add(Rule::InvalidValue, field, message);
        }
    }
}

fn check_models(found: &mut Violations, models: &[ModelFirmware]) {
    if models.len() > MOST_NAMES {
        return found.add(Rule::InvalidValue, "spec.firmware", "holds over 256 models");
    }
    let mut seen = HashSet::new();
    for (index, entry) in models.iter().enumerate() {
        let path = format!("spec.firmware[{index}]");
        let (model, vendor) = (entry.model.trim(), entry.vendor.trim());
        let mut add = |field: &str, message: &str| {
            found.add(Rule::InvalidValue, format!("{path}{field}"), message);
        };
        if model.is_empty() {
            add(".model", "is required");
        } else if model.len().max(vendor.len()) > LONGEST_NAME {
            add("", "names a model or vendor of over 253 bytes");
        } else if !seen.insert((model.to_ascii_lowercase(), vendor.to_ascii_lowercase())) {
            add(".model", &format!("{model:?} is listed twice"));
        }
        if entry.updates.is_empty() && entry.bios_settings.is_empty() {
            add("", "has neither updates nor BIOS settings");
        }
        for (index, update) in entry.updates.iter().enumerate() {
            if update.version.trim().is_empty() {
                let message = "is required, to tell which hosts already run the image";
                add(&format!(".updates[{index}].version"), message);
            }
        }
        let updates = UpdateIntentSpec { updates: entry.updates.clone(), ..Default::default() };
        let moved = |it: Violation| Violation { field: it.field.replacen("spec", &path, 1), ..it };
        found.0.extend(check_update_intent(&updates).into_iter().map(moved));
        let settings = BiosIntentSpec { settings: entry.bios_settings.clone() };
        check_settings(found, &format!("{path}.bios_settings"), &settings);
    }
}

fn check_strategy(found: &mut Violations, strategy: &Strategy) {
    check_selector(found, "spec.strategy.canary_selector", &strategy.canary_selector);
    let mut add = |field: &str, message: &str| {
        found.add(Rule::InvalidValue, format!("spec.strategy.{field}"), message);
    };
    let amount = |text: &str| (!text.is_empty()).then(|| text.parse::<Amount>());
    match amount(&strategy.wave_size) {
        Some(Err(cause)) => add("wave_size", &cause),
        Some(Ok(Amount::Count(0) | Amount::Percent(0))) => add("wave_size", "must be above zero"),
        _ => {}
    }
    if let Some(Err(cause)) = amount(&strategy.max_failures) {
        add("max_failures", &cause);
    }
    let within = |time, least| {
        Duration::try_from(time).is_ok_and(|time| (least..=LONGEST_WAIT).contains(&time))
    };
    if strategy.soak.is_some_and(|time| !within(time, Duration::ZERO)) {
        add("soak", "must be from zero to 30 days");
    }
    if strategy.health_timeout.is_some_and(|time| !within(time, Duration::from_secs(1))) {
        add("health_timeout", "must be from a second to 30 days");
    }
}

#[cfg(test)]
mod tests {
    use rackwright_proto::WireDuration;
    use rackwright_proto::firmware::v1::Update;

    use super::*;

    fn fields(change: impl FnOnce(&mut RolloutSpec, &mut Strategy)) -> Vec<String> {
        let update = Update {
            component: "bios".into(),
            url: "http://127.0.0.1/bios.bin".into(),
            version: "2.0".into(),
            ..Update::default()
        };
        let model =
            ModelFirmware { model: "R650".into(), updates: vec![update], ..Default::default() };
        let mut spec = RolloutSpec { firmware: vec![model], ..RolloutSpec::default() };
        let mut strategy = Strategy::default();
        change(&mut spec, &mut strategy);
        spec.strategy = Some(strategy);
        check_rollout(&spec).into_iter().map(|it| it.field).collect()
    }

    #[test]
    fn a_rollout_must_change_something() {
        assert!(fields(|_, _| {}).is_empty());
        assert_eq!(fields(|spec, _| spec.firmware.clear()), ["spec"]);
        assert!(fields(|spec, _| (spec.firmware, spec.reboot) = (vec![], true)).is_empty());
    }

    #[test]
    fn each_mistake_names_its_field() {
        let found = fields(|spec, strategy| {
            spec.selector = "rack in a".into();
            spec.charts = vec!["gpu".into(), "gpu".into(), "a/b".into()];
            spec.bios_settings.insert("SetupPassword".into(), "x".into());
            spec.firmware.push(ModelFirmware { model: " r650".into(), ..spec.firmware[0].clone() });
            spec.firmware[0].updates[0].version.clear();
            spec.firmware[0].updates[0].url = "bios.bin".into();
            (strategy.wave_size, strategy.max_failures) = ("0%".into(), "few".into());
            strategy.soak = Some(WireDuration { seconds: -1, nanos: 0 });
            strategy.health_timeout = Some(WireDuration::default());
        });
        let expected = [
            "spec.selector",
            "spec.charts[1]",
            "spec.charts[2]",
            "spec.bios_settings",
            "spec.firmware[0].updates[0].version",
            "spec.firmware[0].updates[0].url",
            "spec.firmware[1].model",
            "spec.strategy.wave_size",
            "spec.strategy.max_failures",
            "spec.strategy.soak",
            "spec.strategy.health_timeout",
        ];
        assert_eq!(found, expected);
    }
}
