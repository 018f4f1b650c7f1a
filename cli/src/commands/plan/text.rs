//! A plan for people. What is equal is told once, and what is gravest comes last, by the prompt.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::time::Duration;

use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::change::v1::Difference;
use rackwright_proto::rollout::v1::HostPlan;

use super::{Forecast, Gravity};
use crate::commands::apply::Fate;
use crate::output::{Table, count, one_line};

const MOST_NAMES: usize = 6;
const MOST_ENTRIES: usize = 20;
const WIPE_MARK: &str = "!!!";
const WIPED_NAMES_A_LINE: usize = 6;

type Lines = Vec<String>;

pub(super) fn render(forecast: &Forecast) -> String {
    let (summary, hosts) = (&forecast.summary, &forecast.hosts);
    let problems = [summary.problems.clone(), remarks(hosts, |it| &it.problems)].concat();
    let notes = [summary.notes.clone(), remarks(hosts, |it| &it.notes)].concat();
    let paragraphs = [
        section("Objects", objects(forecast)),
        section("Changes", changes(hosts)),
        section("Order", order(hosts)),
        section("Notes", notes),
        section("Waits", remarks(hosts, |it| &it.obstacles)),
        section("Blocked", problems),
        totals(forecast),
        wipes(hosts),
    ];
    let join = |lines: Lines| Vec::from_iter(lines.iter().map(|it| one_line(it))).join("\n");
    Vec::from_iter(paragraphs.into_iter().filter(|it| !it.is_empty()).map(join)).join("\n\n")
}

fn section(heading: &str, lines: Lines) -> Lines {
    let heading = lines.first().map(|_| format!("{heading}:"));
    heading.into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

/// The items under each key, in the order in which the keys first come.
fn group<K: Hash + Eq + Clone, T>(items: impl Iterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (key, item) in items {
        let place = *places.entry(key).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

/// The lines of the first entries, and how many are left out.
fn first<T>(entries: &[T], noun: &str, lines: impl Fn(&T) -> Lines) -> Lines {
    let rest = entries.len().saturating_sub(MOST_ENTRIES);
    let rest = (rest > 0).then(|| format!("... and {} (-o json has all)", count(rest, noun)));
    entries.iter().take(MOST_ENTRIES).flat_map(lines).chain(rest).collect()
}

fn name(plan: &HostPlan) -> String {
    let qualified = |scope: &str, name: &str| match scope {
        "" | DEFAULT_NAMESPACE => name.to_owned(),
        _ => format!("{scope}/{name}"),
    };
    match plan.target.as_ref().map(|target| (&target.host, &target.node)) {
        Some((Some(host), _)) => qualified(&host.namespace, &host.name),
        Some((None, Some(node))) => format!("node {}", qualified(&node.cluster, &node.name)),
        _ => String::new(),
    }
}

fn some(names: impl ExactSizeIterator<Item = String>) -> String {
    let rest = names.len().saturating_sub(MOST_NAMES);
    let shown = Vec::from_iter(names.take(MOST_NAMES)).join(", ");
    if rest == 0 { shown } else { format!("{shown} and {rest} more") }
}

fn names(hosts: &[&HostPlan]) -> String {
    some(hosts.iter().map(|it| name(it)))
}

fn objects(forecast: &Forecast) -> Lines {
    let alike = forecast.objects.iter().map(|it| {
        let (kind, name) = it.object.split_once('/').unwrap_or((&it.object, ""));
        ((word(it.effect), kind, &it.remarks), name)
    });
    let alike = group(alike);
    let (refused, others): (Vec<_>, Vec<_>) =
        alike.iter().partition(|((effect, ..), _)| *effect == word(Fate::Refused));
    first(&[refused, others].concat(), "more group", |((effect, kind, remarks), names)| {
        let line = format!("{effect:<10} {kind}/{}", some(names.iter().map(|&it| it.into())));
        [line].into_iter().chain(remarks.iter().map(|it| format!("{:<12} {it}", ""))).collect()
    })
}

fn word(fate: Fate) -> &'static str {
    match fate {
        Fate::Created => "created",
        Fate::Changed => "changed",
        Fate::Unchanged => "unchanged",
        Fate::Unknown => "unknown",
        Fate::Refused => "REFUSED",
    }
}

fn changes(hosts: &[HostPlan]) -> Lines {
    let changing = hosts.iter().filter(|it| {
        !it.differences.is_empty() || !it.consequences.is_empty() || it.drains || it.reboots
    });
    let mut alike = group(changing.map(|it| {
        ((&it.differences, &it.consequences, it.drains, it.reboots, it.problems.is_empty()), it)
    }));
    // No wipe may be among what is left out while anything else is shown.
    alike.sort_by_key(|(_, hosts)| !hosts[0].wipes);
    first(&alike, "more diff", |((differences, consequences, drains, reboots, is_free), hosts)| {
        let cost = match (drains, reboots) {
            _ if !is_free => ", blocked",
            (true, true) => ", drain and reboot",
            (true, false) => ", drain",
            (false, true) => ", reboot",
            (false, false) => "",
        };
        let mut lines = vec![format!("{}{cost}: {}", count(hosts.len(), "host"), names(hosts))];
        lines.extend(differences.iter().map(difference));
        lines.extend(consequences.iter().map(|it| match it.erases {
            true => format!("  {WIPE_MARK} {}", it.message),
            false => format!("  > {}", it.message),
        }));
        lines
    })
}

fn difference(Difference { subject, current, wanted }: &Difference) -> String {
    match (&**current, &**wanted) {
        ("", _) => format!("  + {subject}: {wanted}"),
        (_, "") => format!("  - {subject}: {current}"),
        _ => format!("  ~ {subject}: {current} -> {wanted}"),
    }
}

/// A row for each round, or for each wave where the rounds are too many to read.
fn order(hosts: &[HostPlan]) -> Lines {
    let needs_no_window = |it: &HostPlan| it.wave > 0 && it.obstacles.is_empty();
    let scheduled = || hosts.iter().filter(|it| it.round > 0 || needs_no_window(it));
    let mut rows = group(scheduled().map(|it| ((&it.rollout, it.wave, it.round), it)));
    if rows.len() > MOST_ENTRIES {
        rows = group(scheduled().map(|it| ((&it.rollout, it.wave, 0), it)));
    }
    if rows.is_empty() {
        return Vec::new();
    }
    let cells = rows.iter().map(|((rollout, wave, _), hosts)| {
        let rounds = hosts.iter().map(|it| it.round).filter(|round| *round > 0);
        let rounds = match (rounds.clone().min(), rounds.max()) {
            (Some(first), Some(last)) if first < last => format!("{first}-{last}"),
            (first, _) => first.map_or("-".into(), |it| it.to_string()),
        };
        let wave = if rollout.is_empty() { "-".into() } else { format!("{rollout} {wave}") };
        vec![rounds, wave, names(hosts), commonest_limit(hosts)]
    });
    let titles = ["ROUND", "WAVE", "HOSTS", "LIMITED BY"].map(String::from).to_vec();
    let mut lines = Table::default().lines([titles].into_iter().chain(cells));
    let rows = lines.split_off(1);
    lines.extend(first(&rows, "more wave", |row| vec![row.clone()]));
    lines
}

fn commonest_limit(hosts: &[&HostPlan]) -> String {
    let mut limits = BTreeMap::<_, usize>::new();
    for host in hosts.iter().filter(|it| !it.limited_by.is_empty()) {
        *limits.entry(&host.limited_by).or_default() += 1;
    }
    match (limits.iter().rev().max_by_key(|(_, hosts)| **hosts), limits.len()) {
        (None, _) => String::new(),
        (Some((limit, _)), 1) => (*limit).clone(),
        (Some((limit, _)), all) => format!("{limit} and {} more", all - 1),
    }
}

/// Each remark once, with the hosts that it is about.
fn remarks(hosts: &[HostPlan], of: fn(&HostPlan) -> &Vec<String>) -> Lines {
    let alike = group(hosts.iter().flat_map(|host| of(host).iter().map(move |it| (it, host))));
    first(&alike, "more remark", |(remark, hosts)| vec![format!("{}: {remark}", names(hosts))])
}

fn totals(forecast: &Forecast) -> Lines {
    let summary = &forecast.summary;
    if forecast.gravity() == Gravity::Nothing {
        return vec!["Nothing to do.".into()];
    }
    let many = |number: u32, noun| count(number as usize, noun);
    let mut hosts = format!("Plan: {} to change", many(summary.changed, "host"));
    let others = [
        (summary.unchanged as usize, "already as wanted"),
        (forecast.waiting(), "waiting"),
        (summary.blocked as usize, "blocked"),
    ];
    for (number, what) in others.into_iter().filter(|(number, _)| *number > 0) {
        hosts += &format!(", {number} {what}");
    }
    let (drains, reboots) = (many(summary.drains, "drain"), many(summary.reboots, "reboot"));
    let wipes = if summary.wipes == 0 { ", no disk wiped" } else { "" };
    let mut lines = vec![format!("{hosts}; {drains}, {reboots}{wipes}.")];
    if summary.rounds > 0 {
        let rounds = many(summary.rounds, "round");
        lines.push(match summary.duration.and_then(|it| Duration::try_from(it).ok()) {
            Some(duration) => format!(
                "Duration: about {} for {rounds}, going by {}.",
                rounded(duration),
                many(summary.samples, "recorded window")
            ),
            None => format!("Duration: {rounds}; the history has no similar window to go by."),
        });
    }
    let refused = forecast.count(Fate::Refused);
    if refused > 0 {
        lines.push(format!("Invalid: {}, so nothing would be applied.", count(refused, "object")));
    }
    lines
}

/// An estimate is not known to the second.
fn rounded(duration: Duration) -> humantime::FormattedDuration {
    let unit = match duration.as_secs() {
        ..120 => 1,
        120..86_400 => 60,
        _ => 3600,
    };
    humantime::format_duration(Duration::from_secs(duration.as_secs().max(1).div_ceil(unit) * unit))
}

/// Names every host, however many.
fn wipes(hosts: &[HostPlan]) -> Lines {
    let wiped = hosts.iter().filter(|it| it.wipes);
    let total = wiped.clone().count();
    if total == 0 {
        return Vec::new();
    }
    let mut lines =
        vec![format!("DATA LOSS: DISKS WOULD BE WIPED ON {}", count(total, "host").to_uppercase())];
    let alike = group(wiped.map(|host| {
        let erasures = host.consequences.iter().filter(|it| it.erases).map(|it| &*it.message);
        (Vec::from_iter(erasures), name(host))
    }));
    for (erasures, names) in alike {
        lines.push(format!("{}:", erasures.join("; ")));
        lines.extend(names.chunks(WIPED_NAMES_A_LINE).map(|it| format!("  {}", it.join(", "))));
    }
    lines.into_iter().map(|line| format!("{WIPE_MARK} {line}")).collect()
}
