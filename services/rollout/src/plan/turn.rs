//! Rollouts that overlap take turns on a host.

use super::Planner;
use super::case::Case;
use crate::record::{Scope, Turn};

impl Planner<'_> {
    /// Of two that ask at once, the first by name keeps asking, and the other yields.
    pub(super) fn await_turn(&self, case: &mut Case<'_>, scope: &Scope) -> Option<String> {
        if case.job.turn == Turn::Taken {
            return None;
        }
        let rivals = self.facts.others.iter().filter_map(|other| {
            let turn = other.hosts.get(case.key)?.job.as_ref()?.turn;
            let goes_first = turn == Turn::Taken || other.name() < self.record.name();
            (turn != Turn::Yielded).then_some((goes_first, other.name()))
        });
        let rival = rivals.chain(self.traces.rival(case.key, scope).map(|name| (true, name))).max();
        case.job.turn = match (case.job.turn, rival) {
            (Turn::Asking, None) => Turn::Taken,
            (_, Some((true, _))) => Turn::Yielded,
            _ => Turn::Asking,
        };
        (case.job.turn != Turn::Taken).then(|| match rival {
            Some((_, name)) => format!("waiting for rollout {name} to finish with the host"),
            None => "waiting for its turn".into(),
        })
    }
}
