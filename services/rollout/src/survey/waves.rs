//! Cutting the queue of hosts into canaries and waves.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Key;

use super::Survey;
use crate::pace::Pace;
use crate::record::{Member, RolloutRecord};

/// The waves that are still to be released, with their numbers. The first is wave 1 again if too few
/// canaries have passed.
pub fn to_come(record: &RolloutRecord, survey: &Survey, pace: &Pace) -> Vec<(u32, Vec<Key>)> {
    let mut queue: Vec<_> = survey.queue.iter().collect();
    queue.sort_by_key(|key| !is_retried(record, key));
    let (mut waves, mut number) = (Vec::new(), record.status.wave);
    let canaries = choose_canaries(record, survey, &queue, canaries_due(record, pace));
    if !canaries.is_empty() {
        let chosen: HashSet<_> = canaries.iter().collect();
        queue.retain(|key| !chosen.contains(key));
        number = 1;
        waves.push((number, canaries));
    }
    let later = queue.chunks(pace.wave_size(survey.hosts.len()));
    let later = later.map(|hosts| hosts.iter().copied().cloned().collect());
    waves.extend((number + 1..).zip(later));
    waves
}

/// A canary that was skipped, blocked or excused has proved nothing, and another takes its place.
pub fn canaries_due(record: &RolloutRecord, pace: &Pace) -> usize {
    let counts = |it: &&Member| {
        it.progress.wave == 1
            && matches!(it.phase(), HostPhase::Released | HostPhase::Working | HostPhase::Done)
    };
    match record.status.wave {
        0 | 1 => pace.canaries.saturating_sub(record.hosts.values().filter(counts).count()),
        _ => 0,
    }
}

fn is_retried(record: &RolloutRecord, host: &Key) -> bool {
    record.hosts.get(host).is_some_and(|member| member.progress.wave > 0)
}

/// The best canary is one that is healthy, and gets all of the change. Several are of different
/// models, as far as there are any.
fn choose_canaries(
    record: &RolloutRecord,
    survey: &Survey,
    queue: &[&Key],
    due: usize,
) -> Vec<Key> {
    if due == 0 {
        return Vec::new();
    }
    let mut ranked: Vec<_> = queue
        .iter()
        .filter_map(|key| {
            let it = survey.hosts.get(*key)?;
            let fitness = (it.volunteers, is_retried(record, key), it.healthy);
            let share = (it.scope.model.is_some(), it.owners.len(), it.scope.parts.len());
            Some((Reverse(fitness), 0, Reverse(share), it.scope.model, *key))
        })
        .collect();
    ranked.sort_by_key(|(fitness, _, share, ..)| (*fitness, *share));
    let mut of_model = HashMap::new();
    for (_, nth, _, model, _) in &mut ranked {
        *nth = *of_model.entry(*model).and_modify(|count| *count += 1).or_insert(0_usize);
    }
    ranked.sort_by_key(|(fitness, nth, ..)| (*fitness, *nth));
    ranked.into_iter().take(due).map(|(.., key)| key.clone()).collect()
}
