//! Words the status.

use rackwright_mesh::status::bounded;
use rackwright_proto::rollout::v1::{Counts, HostPhase, Phase};

use super::{Planner, Stop};

impl Planner<'_> {
    /// A rollout is called paused or halted only once no further window can open, and aborted only
    /// once nothing is left of it.
    pub(super) fn tell(&mut self, stop: Option<Stop>, is_held: bool) {
        let counts = self.count();
        let jobs = self.record.jobs().count();
        let is_gathering = self.gathered().is_some_and(|end| !self.has_passed(end));
        let (phase, message) = match stop {
            Some(Stop { phase: Phase::Aborted, cause }) if jobs > 0 => {
                (self.running(), format!("{cause}; finishing with {}", hosts(jobs)))
            }
            Some(Stop { cause, .. }) if !is_held => {
                (self.running(), format!("holding its claims: {cause}"))
            }
            // What is missing may be the next object in the same file.
            Some(Stop { phase: Phase::Blocked, cause }) if is_gathering => (self.running(), cause),
            Some(Stop { phase, cause }) => (phase, cause),
            None if self.record.has_ended() => (Phase::Completed, outcome(&counts)),
            None if jobs > 0 => (self.running(), self.progress(jobs)),
            None if is_gathering => {
                let time = humantime::format_duration(self.facts.gather_time);
                (self.running(), format!("it begins once it has stayed unchanged for {time}"))
            }
            None if !self.record.soaked => {
                (Phase::Soaking, format!("watching the hosts of wave {}", self.record.status.wave))
            }
            None => self.between_waves(&counts),
        };
        let status = &mut self.record.status;
        (status.message, status.counts) = (bounded(message), Some(counts));
        status.set_phase(phase);
        if phase == Phase::Aborted {
            status.end_time.get_or_insert(self.facts.now.into());
        }
    }

    fn running(&self) -> Phase {
        self.pace.phase(self.record.status.wave)
    }

    fn progress(&self, jobs: usize) -> String {
        let status = &self.record.status;
        let under_way = self.record.hosts.iter().filter(|(_, it)| it.job.is_some());
        let first = under_way.min_by_key(|(_, it)| (it.phase() != HostPhase::Working, it.place));
        let first = first.filter(|(_, it)| !it.progress.message.is_empty());
        let example = first.map(|(key, it)| format!("; {key}: {}", it.progress.message));
        let wave = match status.wave {
            0 => "an earlier target".into(),
            wave => format!("wave {wave} of {}", status.waves),
        };
        format!("{wave}: {} to go{}", hosts(jobs), example.unwrap_or_default())
    }

    fn between_waves(&self, counts: &Counts) -> (Phase, String) {
        let mut members = self.record.hosts.iter();
        let blocked = members.find(|(_, it)| it.phase() == HostPhase::Blocked);
        let cause = match (self.survey().map(|it| &it.result), blocked) {
            (Some(Err(cause)), _) => cause.clone(),
            (Some(Ok(survey)), _) if !survey.problems.is_empty() => survey.problems.join("; "),
            (Some(_), Some((key, it))) if counts.pending == 0 => {
                let count = hosts(counts.blocked as usize);
                format!("{count} cannot be changed; {key}: {}", it.progress.message)
            }
            _ => return (self.running(), "surveying its hosts".into()),
        };
        (Phase::Blocked, cause)
    }

    fn count(&self) -> Counts {
        let mut counts = Counts::default();
        for member in self.record.hosts.values() {
            counts.selected += 1;
            *match member.phase() {
                HostPhase::Unspecified | HostPhase::Pending => &mut counts.pending,
                HostPhase::Released => &mut counts.released,
                HostPhase::Working => &mut counts.working,
                HostPhase::Done => &mut counts.done,
                HostPhase::Skipped => &mut counts.skipped,
                HostPhase::Failed => &mut counts.failed,
                HostPhase::Blocked => &mut counts.blocked,
            } += 1;
        }
        counts
    }
}

fn outcome(Counts { done, skipped, failed, .. }: &Counts) -> String {
    format!("{} changed, {skipped} skipped, {failed} failed", hosts(*done as usize))
}

fn hosts(count: usize) -> String {
    if count == 1 { "1 host".into() } else { format!("{count} hosts") }
}
