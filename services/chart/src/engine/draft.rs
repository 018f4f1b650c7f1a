//! One plan. It asks for what it needs in turn, and `?` ends it at the first thing that is missing.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::chart::v1::{ChartRef, Reason};

use super::{
    Action, Memo, Memory, Opened, Origin, Owner, Recipe, Sighting, Step, Survey, Variants,
};
use crate::Options;
use crate::cluster::{Feed, Live, NodeSight, PodSight, Selection, Sight, Unopened, Whole};
use crate::desired::Desired;
use crate::images::OpenShift;
use crate::render::Subject;
use crate::source::{self, Chart};

const SURVEY_INTERVAL: Duration = Duration::from_mins(1);
/// OpenShift makes a namespace's push secret soon after the namespace.
const SURVEY_INTERVAL_WITHOUT_PUSH_SECRET: Duration = Duration::from_secs(10);

pub type Flow<T> = Result<T, Stop>;

pub enum Stop {
    Do(Step),
    /// A step has failed once, and is about to be repeated. The status stays as it is.
    Retry,
    Wait(String),
    Fail(Reason, String),
}

pub struct Draft<'a> {
    pub now: SystemTime,
    pub options: &'a Options,
    pub owner: &'a Owner,
    pub(super) memory: &'a Memory,
    /// When to plan again at the latest.
    pub look_at: Option<SystemTime>,
    /// A failure that the work can go on in spite of, as long as it deletes nothing.
    pub trouble: Option<(Reason, String)>,
}

/// Whether an action may be done now.
pub enum Turn {
    Now,
    Later { failure: Option<String> },
}

impl Stop {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Fail(Reason::FailedToDeployChart, message.into())
    }
}

impl<'a> Draft<'a> {
    pub fn new(
        now: SystemTime,
        options: &'a Options,
        owner: &'a Owner,
        memory: &'a Memory,
    ) -> Self {
        Self { now, options, owner, memory, look_at: None, trouble: None }
    }

    pub fn look_by(&mut self, time: SystemTime) {
        self.look_at = Some(self.look_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn is_due(&mut self, time: Option<SystemTime>) -> bool {
        match time {
            Some(time) if time <= self.now => return true,
            Some(time) => self.look_by(time),
            None => {}
        }
        false
    }

    pub(super) fn turn(&mut self, action: &Action) -> Turn {
        match self.memory.attempts.get(&action.key()) {
            Some(memo) if !self.is_due(memo.due(&(), Some(Duration::ZERO))) => {
                Turn::Later { failure: memo.failure(&()).cloned() }
            }
            _ => Turn::Now,
        }
    }

    /// Does those of `actions` whose turn it is, and goes on only if there are none at all.
    pub fn act(&mut self, actions: impl IntoIterator<Item = Action>, most: usize) -> Flow<()> {
        let (mut due, mut stop) = (Vec::new(), None);
        for action in actions {
            match self.turn(&action) {
                Turn::Now => due.push(action),
                Turn::Later { failure: Some(cause) } => stop = Some(Stop::failed(cause)),
                Turn::Later { failure: None } => _ = stop.get_or_insert(Stop::Retry),
            }
            if due.len() == most {
                break;
            }
        }
        if due.is_empty() { stop.map_or(Ok(()), Err) } else { Err(Stop::Do(Step::Act(due))) }
    }

    fn recall<I: PartialEq, T: Clone>(
        &mut self,
        memo: Option<&Memo<I, T>>,
        input: I,
        lifetime: Option<Duration>,
        reason: Reason,
        step: impl FnOnce(I) -> Step,
    ) -> Flow<T> {
        let Some(memo) = memo.filter(|memo| !self.is_due(memo.due(&input, lifetime))) else {
            return Err(Stop::Do(step(input)));
        };
        match (memo.value(&input), memo.failure(&input).cloned()) {
            (Some(value), failure) => {
                self.trouble = self.trouble.take().or(failure.map(|cause| (reason, cause)));
                Ok(value.clone())
            }
            (None, Some(cause)) => Err(Stop::Fail(reason, cause)),
            (None, None) => Err(Stop::Retry),
        }
    }

    fn feed<T: Sight>(
        &mut self,
        opened: &Opened<T>,
        sighting: Sighting,
        selection: Selection,
    ) -> Flow<Result<Arc<Feed<T>>, Unopened>> {
        let memo = opened.get(&selection);
        if let Some(feed) = memo.and_then(|it| it.value(&())).filter(|it| !it.has_ended()) {
            return Ok(Ok(feed.clone()));
        }
        match memo.filter(|memo| !self.is_due(memo.due(&(), Some(Duration::ZERO)))) {
            Some(memo) => memo.failure(&()).cloned().map(Err).ok_or(Stop::Retry),
            None => Err(Stop::Do(Step::Watch(sighting, selection.into()))),
        }
    }

    /// `None` if the cluster does not serve the kind.
    pub fn objects_if_served(&mut self, selection: Selection) -> Flow<Option<Arc<Feed<Live>>>> {
        match self.feed(&self.memory.objects, Sighting::Objects, selection)? {
            Err(Unopened::Unserved(_)) => Ok(None),
            opened => required(opened).map(Some),
        }
    }

    pub fn objects(&mut self, selection: Selection) -> Flow<Arc<Feed<Live>>> {
        required(self.feed(&self.memory.objects, Sighting::Objects, selection)?)
    }

    pub fn pods(&mut self, namespace: &str) -> Flow<Arc<Feed<PodSight>>> {
        required(self.feed(&self.memory.pods, Sighting::Pods, Selection::pods(namespace))?)
    }

    pub fn pods_of(&mut self, workload: &Live) -> Flow<Vec<Arc<PodSight>>> {
        let namespace = workload.object.metadata.namespace.as_deref().unwrap_or_default();
        let pods = self.pods(namespace)?.all();
        let own =
            pods.values().filter(|pod| workload.governs(&pod.labels, pod.controller.as_deref()));
        Ok(own.cloned().collect())
    }

    pub fn nodes(&mut self) -> Flow<Arc<Feed<NodeSight>>> {
        required(self.feed(&self.memory.nodes, Sighting::Nodes, Selection::nodes())?)
    }

    pub fn watched(&mut self, selection: Selection) -> Flow<Arc<Feed<Whole>>> {
        required(self.feed(&self.memory.watched, Sighting::Whole, selection)?)
    }

    pub fn chart(&mut self, chart: &ChartRef, reason: Reason) -> Flow<Arc<Chart>> {
        let url = chart.repository.as_ref().map_or("", |it| &it.url);
        let mut edition = None;
        if let Some((namespace, name)) = source::config_map(url) {
            let selection = Selection {
                name: name.clone(),
                ..Selection::within(&namespace, "v1", "ConfigMap")
            };
            edition =
                self.objects(selection)?.get(&namespace, &name).map(|it| it.fingerprint.clone());
        }
        let lifetime = edition.is_none().then_some(self.options.chart_refresh_interval);
        let origin = Origin { chart: chart.clone(), reason, edition };
        self.recall(
            self.memory.charts.get(&(chart.name.clone(), reason)),
            origin,
            lifetime,
            reason,
            |it| Step::Load(it.into()),
        )
    }

    pub fn version(&mut self, name: &str) -> Flow<OpenShift> {
        let (memo, lifetime) =
            (self.memory.versions.get(name), self.options.chart_refresh_interval);
        let step = |()| Step::Resolve(name.to_owned());
        self.recall(memo, (), Some(lifetime), Reason::FailedToDeployChart, step)
    }

    pub fn desired(
        &mut self,
        subject: Subject,
        (reference, chart): (&ChartRef, &Arc<Chart>),
        variants: Variants,
    ) -> Flow<Arc<Desired>> {
        let (memory, reason) = (self.memory, Reason::FailedToDeployChart);
        let survey = Survey { namespace: subject.namespace.clone(), variants: variants.clone() };
        let lifetime = match memory.platform.value(&survey) {
            Some(it) if it.is_openshift && it.push_secret_name.is_empty() => {
                SURVEY_INTERVAL_WITHOUT_PUSH_SECRET
            }
            _ => SURVEY_INTERVAL,
        };
        let platform =
            self.recall(Some(&memory.platform), survey, Some(lifetime), reason, Step::Survey)?;
        let (reference, chart_digest) = (reference.clone(), chart.digest.clone());
        let recipe = Recipe { subject, reference, chart_digest, platform, variants };
        let step = |recipe| Step::Render(Box::new(recipe), chart.clone());
        self.recall(Some(&memory.desired), recipe, None, reason, step)
    }

    /// Goes on once everything that was created for the owner has been deleted.
    pub fn sweep(&mut self, generation: i64) -> Flow<()> {
        let (memo, reason) = (Some(&self.memory.swept), Reason::FailedToDeployChart);
        self.recall(memo, generation, None, reason, |generation| Step::Sweep { generation })
    }
}

fn required<T>(opened: Result<T, Unopened>) -> Flow<T> {
    opened.map_err(|cause| Stop::failed(cause.to_string()))
}
