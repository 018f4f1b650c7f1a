//! Which faults strike in one run.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::fault::{Fault, Point, Step, Strike};

/// Of a step that comes up again and again, such as a poll, so many first and last visits are tried.
const VISITS_AT_EACH_END: usize = 4;
const MOST_PLANNED: usize = 4;
const MOST_AFTERSHOCKS: usize = 4;
/// An aftershock comes within so many steps, while the service is still recovering.
const AFTERSHOCK_REACH: usize = 5;

/// The faults of a workflow, by where they can strike.
#[derive(Clone, Default)]
pub(crate) struct Repertoire {
    pub more: Vec<(Point, Fault)>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    planned: Vec<Strike>,
    aftershocks: Option<Aftershocks>,
}

/// Faults at steps that only a recovery takes, which no undisturbed run could have shown.
struct Aftershocks {
    rng: Rng,
    repertoire: Repertoire,
    left: usize,
    steps_to_next: Option<usize>,
}

impl Repertoire {
    fn at(&self, point: Point) -> Vec<Fault> {
        let more = self.more.iter().filter(|it| it.0 == point).map(|it| it.1);
        point.faults().iter().copied().chain(more).collect()
    }

    /// Each fault at each step of a run that made these visits.
    pub fn strikes(&self, visits: &BTreeMap<Step, usize>) -> Vec<Strike> {
        let mut strikes = Vec::new();
        for (step, &count) in visits {
            let is_tried =
                |visit: &usize| *visit < VISITS_AT_EACH_END || visit + VISITS_AT_EACH_END >= count;
            for visit in (0..count).filter(is_tried) {
                let strike = |fault| Strike { step: step.clone(), visit, fault };
                strikes.extend(self.at(step.point).into_iter().map(strike));
            }
        }
        strikes
    }
}

impl Schedule {
    pub fn exactly(planned: Vec<Strike>) -> Self {
        Self { planned, aftershocks: None }
    }

    /// A few of `strikes`, and aftershocks.
    pub fn seeded(seed: u64, strikes: &[Strike], repertoire: &Repertoire) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(2..=MOST_PLANNED);
        let planned = rng.choose_multiple(strikes.iter().cloned(), count);
        let (repertoire, left) = (repertoire.clone(), MOST_AFTERSHOCKS);
        Self {
            planned,
            aftershocks: Some(Aftershocks { rng, repertoire, left, steps_to_next: None }),
        }
    }

    pub fn fault_at(&mut self, step: &Step, visit: usize) -> Option<Fault> {
        let planned = self.planned.iter().find(|it| it.visit == visit && it.step == *step);
        let planned = planned.map(|it| it.fault);
        let Some(aftershocks) = &mut self.aftershocks else { return planned };
        let fault = planned.or_else(|| aftershocks.due_at(step.point));
        if fault.is_some() && aftershocks.left > 0 && aftershocks.rng.bool() {
            aftershocks.left -= 1;
            aftershocks.steps_to_next = Some(aftershocks.rng.usize(..AFTERSHOCK_REACH));
        }
        fault
    }
}

impl Aftershocks {
    fn due_at(&mut self, point: Point) -> Option<Fault> {
        let steps = self.steps_to_next?;
        self.steps_to_next = steps.checked_sub(1);
        if steps == 0 { self.rng.choice(self.repertoire.at(point)) } else { None }
    }
}
