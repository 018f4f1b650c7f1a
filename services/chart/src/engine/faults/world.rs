//! A real controller, with its real writes, before that server. What it learns from repositories
//! and from helm is modelled, and so are its watches.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::Parser;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use rackwright_faults::{Cached, Fault, Point, Trial};
use rackwright_mesh::{Role, Security};
use rackwright_proto::chart::v1::Phase;
use rackwright_store::reconcile::{Controller, Next};
use rackwright_store::{Resource, Store};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::render;
use super::server::{self, Server, labelled};
use crate::State;
use crate::cluster::model::LossyWatch;
use crate::cluster::{Feed, Selection, Sight, Unopened};
use crate::engine::tests::Flags;
use crate::engine::{Memory, Opened, Sighting, Step, Written};
use crate::images::OpenShift;
use crate::source::Chart;

/// A whole upgrade takes fewer of these than a broken watch needs to list again.
const ROUND: Duration = Duration::from_secs(2);

/// What tells the loop of releases from that of modules.
pub trait Loop: Controller<Outcome = Vec<Written>> {
    /// On what it applies.
    const LABEL: &str;

    fn on(state: Arc<State>) -> Self;
    /// Gives a record the spec for this version of the chart, or makes one.
    fn record(before: Option<Self::Record>, version: &str) -> Self::Record;
    fn phase(record: &Self::Record) -> Phase;
    fn engine<'a>(step: &'a Self::Step, memory: &'a mut Self::Memory)
    -> (&'a Step, &'a mut Memory);
}

/// What all tellings of a story share.
pub struct Bench {
    state: Arc<State>,
    server: Arc<Mutex<Server>>,
    runtime: Runtime,
    /// No chart here has a driver, so maintenance is never called.
    _maintenance: TcpListener,
    _directory: TempDir,
}

pub struct World<'a, C: Loop> {
    pub server: &'a Mutex<Server>,
    /// `None` once it has been removed.
    pub record: Option<C::Record>,
    runtime: &'a Runtime,
    trial: Trial,
    controller: C,
    memory: C::Memory,
    outcome: Option<Vec<Written>>,
    followers: Vec<Follower>,
    version: &'static str,
    index: Cached<&'static str>,
    now: SystemTime,
}

/// Fills a feed.
struct Follower {
    selection: Selection,
    watch: LossyWatch<Arc<Value>>,
    /// With whether the object is still there.
    tell: Box<dyn Fn(DynamicObject, bool)>,
}

impl Bench {
    pub fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (directory, server) = (TempDir::new().unwrap(), Arc::<Mutex<Server>>::default());
        let maintenance = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = runtime.block_on(async {
            let store = Store::open(directory.path(), &directory.path().join("key")).await.unwrap();
            let address = maintenance.local_addr().unwrap().to_string();
            let channel =
                rackwright_mesh::connect(&address, Role::Maintenance, &Security::Plaintext);
            let (options, client) =
                (Flags::parse_from([""]).options, server::client(server.clone()));
            State::open(options, &store, Some(client), channel.unwrap()).await.unwrap()
        });
        Self { state, server, runtime, _maintenance: maintenance, _directory: directory }
    }

    /// With one node, an object that names a version to modules, and one that the chart also has.
    pub fn world<C: Loop>(&self, trial: &Trial) -> World<'_, C> {
        let mut server = self.server.lock();
        *server = Server::default();
        server.trial = trial.clone();
        server.patch("nodes", "n0", &json!({"status": {"nodeInfo": {"kernelVersion": "5"}}}));
        let foreign = json!({"metadata": {"namespace": "ns"}, "data": {"openshift": "4.10.3"}});
        server.patch("configmaps", "foreign", &foreign);
        server.age();
        World {
            server: &self.server,
            record: None,
            runtime: &self.runtime,
            trial: trial.clone(),
            controller: C::on(self.state.clone()),
            memory: Default::default(),
            outcome: None,
            followers: Vec::new(),
            version: "",
            index: Cached::default(),
            // Writes note the real time, so the pause after a failed one has always passed.
            now: SystemTime::now() + Duration::from_hours(1),
        }
    }
}

impl<C: Loop> World<'_, C> {
    pub fn apply(&mut self, version: &'static str) {
        let mut record = C::record(self.record.take(), version);
        let metadata = record.metadata_mut();
        (metadata.name, metadata.uid) = ("a".into(), "uid".into());
        metadata.generation += 1;
        (self.record, self.version) = (Some(record), version);
    }

    pub fn delete(&mut self) {
        self.record.as_mut().unwrap().metadata_mut().delete_time = Some(self.now.into());
    }

    /// Until it is ready or gone. `check` sees the cluster after each step.
    pub fn settle(&mut self, check: impl Fn(&Server)) {
        for _ in 0..200 {
            let is_resting = !self.run();
            check(&self.server.lock());
            if is_resting && self.record.as_ref().is_none_or(|it| C::phase(it) == Phase::Ready) {
                return;
            }
        }
        panic!("stuck at {:?}", self.record.as_ref().map(C::phase));
    }

    /// Plans, saves and executes. Returns whether there was a step.
    fn run(&mut self) -> bool {
        self.now += ROUND;
        self.follow_watches();
        let Some(record) = self.record.take() else { return false };
        let outcome = self.outcome.take();
        let plan = self.controller.plan(&record, &self.memory, outcome.as_ref(), self.now);
        if plan.record != record {
            self.trial.wrote("the record");
        }
        let is_step = matches!(plan.next, Next::Do(_));
        match plan.next {
            Next::Remove => return false,
            Next::Do(step) => self.execute(&plan.record, &step),
            Next::Wait(_) | Next::Rest(_) => {
                self.pause("rest");
                self.complete_jobs();
            }
        }
        self.record = Some(plan.record);
        let Some(blow) = self.server.lock().blow.take() else { return is_step };
        (self.memory, self.outcome, self.followers) = Default::default();
        if blow == Fault::LostStore {
            self.record = None;
            self.apply(self.version);
        }
        true
    }

    fn execute(&mut self, record: &C::Record, step: &C::Step) {
        let (mut all, now) = (std::mem::take(&mut self.memory), self.now);
        let (own, memory) = C::engine(step, &mut all);
        match own {
            Step::Watch(Sighting::Objects, it) => self.open(&mut memory.objects, it),
            Step::Watch(Sighting::Pods, it) => self.open(&mut memory.pods, it),
            Step::Watch(Sighting::Nodes, it) => self.open(&mut memory.nodes, it),
            Step::Watch(Sighting::Whole, it) => self.open(&mut memory.watched, it),
            Step::Load(origin) => {
                let memo = memory.charts.entry((origin.chart.name.clone(), origin.reason));
                memo.or_default().note((**origin).clone(), self.load(), now);
            }
            Step::Resolve(name) => {
                self.pause("resolve");
                let memo = memory.versions.entry(name.clone()).or_default();
                memo.note((), Ok(OpenShift::default()), now);
            }
            Step::Survey(survey) => {
                self.pause("survey");
                memory.platform.note(survey.clone(), Ok(Arc::default()), now);
            }
            Step::Render(recipe, chart) => {
                self.pause("render");
                let desired = Arc::new(render(&chart.version, C::LABEL));
                memory.desired.note((**recipe).clone(), Ok(desired), now);
            }
            Step::Act(_) | Step::Sweep { .. } => {
                let writes = self.controller.execute(record, step, &mut all);
                self.outcome = Some(self.runtime.block_on(writes));
            }
        }
        self.memory = all;
    }

    fn pause(&self, step: &str) {
        self.server.lock().blow = self.trial.at(Point::Wait, step);
    }

    /// A stale index lacks the new version.
    fn load(&mut self) -> Result<Arc<Chart>, String> {
        let reply = self.index.read(&self.trial, "load", self.version);
        let found = self.server.lock().deliver(reply).ok().filter(|it| *it == self.version);
        let version = found.ok_or("the repository does not give it")?;
        Ok(Chart { version: version.into(), digest: version.into(), files: [].into() }.into())
    }

    fn open<T: Sight>(&mut self, opened: &mut Opened<T>, selection: &Selection) {
        let plural = plural(selection);
        let listed = self.server.lock().read(&plural, &format!("watch {plural}"));
        let feed = listed.map_err(|code| Unopened::Failed(code.to_string())).map(|listed| {
            let listed = labelled(listed, selection.label);
            let feed = Arc::new(Feed::<T>::detached_of(&selection.kind, plural != "nodes"));
            listed.values().for_each(|it| feed.saw(object(it)));
            let fed = feed.clone();
            self.followers.push(Follower {
                selection: selection.clone(),
                watch: LossyWatch::listing(&listed),
                tell: Box::new(
                    move |it, is_there| if is_there { fed.saw(it) } else { fed.lost(&it) },
                ),
            });
            feed
        });
        opened.entry(selection.clone()).or_default().note((), feed, self.now);
    }

    fn follow_watches(&mut self) {
        let server = self.server.lock();
        for Follower { selection, watch, tell } in &mut self.followers {
            let plural = plural(selection);
            let truth = labelled(server.all(&plural), selection.label);
            for name in watch.follow(&self.trial, &plural, &truth, self.now) {
                let version = server.version.to_string();
                let gone = json!({"namespace": "ns", "name": name, "resourceVersion": version});
                match watch.get(&name) {
                    Some(it) => tell(object(it), true),
                    None => tell(object(&json!({"metadata": gone})), false),
                }
            }
        }
    }

    fn complete_jobs(&self) {
        let mut server = self.server.lock();
        let status = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
        for name in server.all("jobs").keys() {
            server.patch("jobs", name, &status);
        }
    }
}

impl<C: Loop> rackwright_faults::World for World<'_, C> {
    type End = (Option<Phase>, BTreeMap<String, Value>);

    fn rest(&mut self) {
        self.now += Duration::from_hours(1);
        self.settle(|_| {});
    }

    fn end(&self) -> Self::End {
        let server = self.server.lock();
        let objects = ["configmaps", "jobs", "nodes"].into_iter().flat_map(|it| server.all(it));
        let shown = |(name, object): (String, Arc<Value>)| {
            let mut object = Arc::unwrap_or_clone(object);
            for field in ["uid", "resourceVersion"] {
                object["metadata"][field].take();
            }
            (name, object)
        };
        (self.record.as_ref().map(C::phase), objects.map(shown).collect())
    }
}

fn plural(selection: &Selection) -> String {
    format!("{}s", selection.kind.kind.to_lowercase())
}

fn object(json: &Value) -> DynamicObject {
    serde_json::from_value(json.clone()).unwrap()
}
