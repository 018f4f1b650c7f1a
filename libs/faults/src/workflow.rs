//! Telling a story under many schedules.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fault::Strike;
use crate::schedule::{Repertoire, Schedule};
use crate::verdict::{Ending, Run, Tolerance};
use crate::{Effect, Fault, Point, Trial};

/// How many seeded schedules each workflow gets, beside each single fault.
const SCHEDULES: &str = "RACKWRIGHT_FAULT_SCHEDULES";
const FIRST_SEED: &str = "RACKWRIGHT_FAULT_SEED";
const QUICK_SET: u64 = 20;
/// One schedule on real parts takes the place of so many on a model.
const COST_OF_REAL_PARTS: u64 = 20;
const FAILURES_SHOWN: usize = 5;

/// What a story leaves behind.
pub trait World {
    /// What users and hardware would show, without times, random IDs or counts of attempts.
    type End: PartialEq + Debug;

    /// Lets enough time pass for every retry, poll and refresh.
    fn rest(&mut self);

    fn end(&self) -> Self::End;

    fn open_sessions(&self) -> usize {
        0
    }
}

#[must_use]
pub struct Workflow<S> {
    name: String,
    story: S,
    repertoire: Repertoire,
    tolerances: Vec<Tolerance>,
    is_real: bool,
}

impl<W: World, S: Fn(&Trial) -> W> Workflow<S> {
    /// `story` sets a world up, calls [`Trial::begin`], and plays the workflow to its end. It panics
    /// if that never comes.
    pub fn new(name: impl Into<String>, story: S) -> Self {
        let (repertoire, tolerances) = Default::default();
        Self { name: name.into(), story, repertoire, tolerances, is_real: false }
    }

    /// One more fault to strike at every such point.
    pub fn also(mut self, point: Point, fault: Fault) -> Self {
        self.repertoire.more.push((point, fault));
        self
    }

    /// Each of these faults may cost one more reboot, drain or download, where the service cannot
    /// know better. Nothing else can be excused.
    pub fn tolerate(mut self, effect: Effect, after: &[Fault]) -> Self {
        assert!(effect.can_be_undone(), "no fault excuses one more {effect:?}");
        self.tolerances.push(Tolerance { effect, after: after.into() });
        self
    }

    /// For a story in real time. It gets a few seeded schedules only, and since its runs differ, a
    /// failing one is not cut down.
    pub fn on_real_parts(self) -> Self {
        Self { is_real: true, ..self }
    }

    /// Panics if any schedule does harm, and names the fewest faults that do it.
    #[track_caller]
    pub fn check(self) {
        if let Err(report) = self.examine(setting(FIRST_SEED, 0), setting(SCHEDULES, QUICK_SET)) {
            panic!("{}: {report}", self.name);
        }
    }

    pub(crate) fn examine(&self, first_seed: u64, mut seeds: u64) -> Result<(), String> {
        let calm = self.run(Schedule::default());
        if let Some(harm) = calm.harm(&calm, &[]) {
            return Err(format!("even undisturbed, {harm}"));
        }
        let strikes = self.repertoire.strikes(&calm.log.visits);
        if strikes.is_empty() {
            return Err("no fault can strike; the story may not have called `begin`".into());
        }
        let mut singles = &strikes[..];
        if self.is_real {
            (singles, seeds) = (&[], seeds.div_ceil(COST_OF_REAL_PARTS));
        }
        let alone = singles.iter().map(|it| (None, Schedule::exactly(vec![it.clone()])));
        let seeded = (first_seed..first_seed + seeds)
            .map(|seed| (Some(seed), Schedule::seeded(seed, &strikes, &self.repertoire)));

        let (mut failures, mut dealt) = (Vec::new(), 0);
        for (seed, schedule) in alone.chain(seeded) {
            let run = self.run(schedule);
            dealt += run.log.struck.len();
            if seed.is_none() && run.log.struck.is_empty() {
                return Err("the story takes other steps each time, so faults miss them".into());
            }
            if run.harm(&calm, &self.tolerances).is_some() {
                failures.push(self.describe(seed, self.cut_down(run, &calm), &calm));
            }
            if failures.len() == FAILURES_SHOWN {
                break;
            }
        }
        if !failures.is_empty() {
            return Err(format!("faults do harm\n{}", failures.join("\n")));
        }
        let singles = singles.len();
        println!("faults: {singles} single, {seeds} seeded, {dealt} dealt: {}", self.name);
        Ok(())
    }

    fn run(&self, schedule: Schedule) -> Run<W::End> {
        let trial = Trial::with(schedule);
        let ending = catch_unwind(AssertUnwindSafe(|| {
            let mut world = (self.story)(&trial);
            trial.stop_dealing();
            // What the last fault set off may take a while yet.
            world.rest();
            trial.forget_writes();
            world.rest();
            Ending { state: world.end(), open_sessions: world.open_sessions() }
        }));
        let message = |panic: Box<dyn std::any::Any + Send>| match panic.downcast::<String>() {
            Ok(text) => *text,
            Err(other) => other.downcast_ref::<&str>().copied().unwrap_or_default().into(),
        };
        Run { ending: ending.map_err(message), log: trial.take_log() }
    }

    /// Leaves out each fault without which there is still harm.
    fn cut_down(&self, mut run: Run<W::End>, calm: &Run<W::End>) -> Run<W::End> {
        let mut kept = 0;
        while !self.is_real && run.log.struck.len() > kept.max(1) {
            let mut fewer: Vec<Strike> = run.log.struck.clone();
            fewer.remove(kept);
            let shorter = self.run(Schedule::exactly(fewer));
            match shorter.harm(calm, &self.tolerances) {
                Some(_) => run = shorter,
                None => kept += 1,
            }
        }
        run
    }

    fn describe(&self, seed: Option<u64>, run: Run<W::End>, calm: &Run<W::End>) -> String {
        let mut lines = vec![run.harm(calm, &self.tolerances).unwrap_or_default()];
        lines.extend(run.log.struck.iter().map(|strike| format!("  after {strike}")));
        lines.extend(seed.map(|seed| format!("  again with {FIRST_SEED}={seed} {SCHEDULES}=1")));
        lines.join("\n")
    }
}

fn setting(variable: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{variable} is no number"));
    std::env::var(variable).map_or(default, parse)
}
