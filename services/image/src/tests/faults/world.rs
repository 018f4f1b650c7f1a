//! The real admission, plan, downloader and cache, taken through their steps one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_faults::{Cached, Effect, Fault, Point, Reply, Trial};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{OsImage, OsImageSpec};
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::reconcile::{Controller, Next};
use rackwright_store::{Collection, Edit, Error, Key, Resource};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::link::BaseUrl;
use crate::os_image::{Cache, Downloader, Fetcher, Image, Images, Timing};
use crate::tests::source::{Page, Source};
use crate::tests::{HOUR, blake3, context, named, options};

/// A bit flips on the way from the source.
pub const DAMAGE: Fault = Fault::Own("damage");
/// A crash that leaves half a download behind.
pub const POWER_CUT: Fault = Fault::Own("power cut");
/// The files in the cache lose their ends.
pub const TORN_FILES: Fault = Fault::Own("torn files");

type Outcome = <Fetcher as Controller>::Outcome;

/// What all tellings of a story share.
pub struct Bench {
    pub source: Source,
    records: Collection<Image>,
    runtime: Runtime,
    _directory: TempDir,
}

pub struct World<'a> {
    bench: &'a Bench,
    trial: Trial,
    now: SystemTime,
    directory: TempDir,
    capacity: u64,
    service: (Images, Fetcher),
    /// What the source has at each path. An image's is its name, and its list's is `NAME.sum`.
    pages: BTreeMap<String, (Vec<u8>, Cached<Vec<u8>>)>,
    /// What each name has stood for.
    genuine: BTreeSet<(String, Vec<u8>)>,
    /// By name and path, what agents were told that they would find.
    promises: BTreeMap<(String, String), Download>,
    files: BTreeSet<String>,
}

impl Bench {
    pub fn new() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let directory = TempDir::new().unwrap();
        let (source, records) = runtime.block_on(async {
            let store = context(directory.path()).await.store;
            (Source::start().await, store.collection().await.unwrap())
        });
        Self { source, records, runtime, _directory: directory }
    }

    pub fn world(&self, trial: &Trial, capacity: usize) -> World<'_> {
        self.lose_store();
        let (directory, capacity) = (TempDir::new().unwrap(), capacity as u64);
        let (pages, genuine, promises, files) = Default::default();
        let (trial, now) = (trial.clone(), SystemTime::now());
        let service = self.start(&directory, capacity);
        World {
            bench: self,
            trial,
            now,
            directory,
            capacity,
            service,
            pages,
            genuine,
            promises,
            files,
        }
    }

    fn start(&self, directory: &TempDir, capacity: u64) -> (Images, Fetcher) {
        let cache = Cache::open(directory.path(), capacity, self.records.clone());
        let (cache, timing) = (Arc::new(cache.unwrap()), Timing::STANDARD);
        let downloader = Arc::new(Downloader::new(cache.clone(), timing).unwrap());
        let (for_bmcs, for_agents) = BaseUrl::of(&options(), options().image_listen).unwrap();
        let images =
            Images { cache: cache.clone(), for_agents, for_bmcs, lifetime: 24 * HOUR, timing };
        (images, Fetcher { cache, downloader })
    }

    fn get(&self, name: &str) -> Option<Image> {
        self.records.get(&Key::new("", name)).map(|it| it.record.clone())
    }

    fn put(&self, name: &str, image: Option<Image>) {
        let edit =
            |_: Option<&Image>| Ok::<_, Error>(image.clone().map_or(Edit::Remove, Edit::Put));
        self.runtime.block_on(self.records.update(&Key::new("", name), edit)).unwrap();
    }

    fn names(&self) -> Vec<String> {
        self.records.snapshot().0.iter().map(|it| it.key.name.clone()).collect()
    }

    fn lose_store(&self) {
        self.names().iter().for_each(|name| self.put(name, None));
    }
}

impl World<'_> {
    /// Returns its URL.
    pub fn publish(&mut self, path: &str, file: &[u8]) -> String {
        self.pages.entry(path.into()).or_default().0 = file.into();
        self.bench.source.url(path)
    }

    /// Applies, as inventory does, until it is ready and gives `content`.
    pub fn obtain(&mut self, name: &str, spec: &OsImageSpec, content: &[u8]) {
        self.genuine.insert((name.into(), content.into()));
        for _ in 0..200 {
            let reply = self.trial.clone().call(format!("apply {name}"), || self.admit(name, spec));
            if let Some(download) = self.take(reply).flatten() {
                let is_wanted = download.blake3 == blake3(content);
                let path = url::Url::parse(&download.url).unwrap().path().into();
                self.promises.insert((name.into(), path), download);
                self.check_promises();
                if is_wanted {
                    return;
                }
            }
            self.reconcile(name);
            self.now += Duration::from_secs(10);
        }
        panic!("{name} never becomes ready");
    }

    pub fn forget(&mut self, name: &str) {
        self.promises.retain(|(each, _), _| each != name);
        self.bench.put(name, None);
    }

    pub fn delete(&mut self, name: &str) {
        self.promises.retain(|(each, _), _| each != name);
        let mut image = self.bench.get(name).unwrap();
        image.metadata_mut().delete_time = Some(self.now.into());
        self.bench.put(name, Some(image));
        self.reconcile(name);
    }

    pub fn files(&self, directory: &str) -> BTreeSet<String> {
        let entries = fs::read_dir(self.directory.path().join(directory)).unwrap();
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn admit(&self, name: &str, spec: &OsImageSpec) -> Option<Download> {
        let (images, current) = (&self.service.0, self.bench.get(name));
        let sent = OsImage { spec: Some(spec.clone()), ..OsImage::default() };
        let image = images.admit(named(name).unwrap(), &sent, current.as_ref(), self.now).unwrap();
        self.bench.put(name, Some(image.clone()));
        images.view(&image, Reader::Author).status.unwrap().download
    }

    /// Plans, saves and executes until it rests.
    fn reconcile(&mut self, name: &str) {
        let mut outcome = None;
        while let Some(image) = self.bench.get(name) {
            let plan = self.service.1.plan(&image, &None, outcome.as_ref(), self.now);
            if matches!(plan.next, Next::Remove) {
                return self.bench.put(name, None);
            } else if plan.record != image {
                self.trial.wrote(name);
                self.bench.put(name, Some(plan.record.clone()));
            }
            drop(outcome.take());
            let Next::Do(step) = plan.next else {
                let fault = self.trial.at(Point::Wait, name);
                return fault.into_iter().for_each(|it| self.suffer(it));
            };
            outcome = self.step(name, &plan.record, &step);
            self.note_deletions();
            self.check_promises();
        }
    }

    /// `None` if the step is abandoned, before or after its effect.
    fn step(
        &mut self,
        name: &str,
        image: &Image,
        step: &<Fetcher as Controller>::Step,
    ) -> Option<Outcome> {
        let verb = Fetcher::name(step);
        let is_download = verb == "download";
        let path = if is_download { name.into() } else { format!("{name}.sum") };
        let mut page = if verb == "discard" { None } else { self.offer(&path)? };
        let Bench { source, runtime, .. } = self.bench;
        let execute = || {
            let (before, mut transfer) = (source.requests(&path).len(), None);
            let outcome = loop {
                let outcome = runtime.block_on(self.service.1.execute(image, step, &mut transfer));
                // How often a download reports its progress depends on the machine's load.
                if transfer.is_none() {
                    break outcome;
                }
            };
            if let Some(digest) = page.as_ref().filter(|_| source.requests(&path).len() > before)
                && is_download
            {
                self.trial.effect(Effect::Download, format!("{name} {digest:.8}"));
            }
            // A fault spoils one answer, and not that to a repeat.
            if let Some((truth, _)) = self.pages.get(&path) {
                source.put(&path, Page::File(truth.clone()));
                page = Some(blake3(truth));
            }
            outcome
        };
        let reply = self.trial.call(format!("{verb} {name}"), execute);
        self.take(reply)
    }

    /// Settles what the source will answer. The inner value is its digest, if it comes whole.
    fn offer(&mut self, path: &str) -> Option<Option<String>> {
        let Some((truth, mirror)) = self.pages.get_mut(path) else { return Some(None) };
        let (page, digest) = match mirror.read(&self.trial, path, truth.clone()) {
            Reply::Came(file) => (Page::File(file.clone()), Some(blake3(&file))),
            Reply::Lost => (Page::Truncated(truth.clone()), None),
            Reply::Suffer(DAMAGE) => {
                let mut file = truth.clone();
                *file.last_mut().unwrap() ^= 1;
                (Page::File(file), None)
            }
            reply => return self.take(reply).and(None),
        };
        self.bench.source.put(path, page);
        Some(digest)
    }

    fn take<T>(&mut self, reply: Reply<T>) -> Option<T> {
        match reply {
            Reply::Came(answer) => return Some(answer),
            Reply::Lost => {}
            Reply::Crash => self.suffer(Fault::CrashAfter),
            Reply::Suffer(fault) => self.suffer(fault),
        }
        None
    }

    fn suffer(&mut self, fault: Fault) {
        let directory = self.directory.path();
        match fault {
            TORN_FILES => {
                for name in &self.files {
                    let file =
                        fs::File::options().write(true).open(directory.join("images").join(name));
                    file.unwrap().set_len(600).unwrap();
                }
                return;
            }
            POWER_CUT => fs::write(directory.join("partial/left"), "half").unwrap(),
            Fault::LostStore => {
                self.bench.lose_store();
                self.promises.clear();
            }
            _ => {}
        }
        self.service = self.bench.start(&self.directory, self.capacity);
    }

    fn note_deletions(&mut self) {
        let files = self.files("images");
        self.files.difference(&files).for_each(|it| self.trial.effect(Effect::Deletion, it));
        self.files = files;
    }

    /// Each URL that was handed out gives a whole and genuine image, as the HTTP server finds it.
    fn check_promises(&self) {
        for ((name, path), download) in &self.promises {
            let image = self.bench.get(name).unwrap();
            let blob = image.serving(path, self.now).expect("a URL has been withdrawn");
            let mut file = self.service.1.cache.read(blob).unwrap().expect("a file is missing");
            let mut content = Vec::new();
            file.read_to_end(&mut content).unwrap();
            assert!(download.blake3 == blake3(&content), "{name} is not what was promised");
            assert!(self.genuine.contains(&(name.clone(), content)), "a wrong {name} is served");
        }
    }
}

impl rackwright_faults::World for World<'_> {
    /// The names, the files in the cache, and those that are left half made.
    type End = (Vec<String>, [BTreeSet<String>; 2]);

    fn rest(&mut self) {
        self.now += HOUR;
        self.bench.names().iter().for_each(|name| self.reconcile(name));
        self.check_promises();
    }

    fn end(&self) -> Self::End {
        (self.bench.names(), ["images", "partial"].map(|it| self.files(it)))
    }
}
