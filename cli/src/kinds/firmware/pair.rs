//! An intent and the report on its host, which are the spec and the status of one resource.

use std::collections::BTreeSet;
use std::rc::Rc;

use rackwright_proto::Named;
use rackwright_proto::firmware::v1::{FirmwareReport, Verdict};
use rackwright_proto::meta::v1::Metadata;

use super::Standing;
use crate::kinds::composed::Shelf;
use crate::kinds::words::{UNSEEN, with_detail};
use crate::kinds::{Item, Object, downcast, metadata_of};
use crate::output::{Progress, Sheet};

pub const CONDITIONS: &[&str] = &["Valid", "ChangeDetected"];
pub const STATES: [&str; 3] = ["applied", "pending", "invalid"];

pub trait Report: Named + PartialEq {
    /// Whether its host has the resource even with no intent.
    fn stands_alone(&self) -> bool;

    /// `None` until the BMC has been read.
    fn verdict(&self) -> Option<&Verdict>;
}

pub struct Pair<I, R> {
    pub metadata: Metadata,
    pub intent: Option<Rc<I>>,
    pub report: Option<Rc<R>>,
    /// Tells what is being done, where `report` does not.
    pub work: Option<Rc<FirmwareReport>>,
}

impl<I: Named + PartialEq, R: Report> Pair<I, R>
where
    Self: Object,
{
    pub fn of_intent(intent: I) -> Option<Item> {
        Some(Rc::new(Self::new(Some(Rc::new(intent)), None)))
    }

    pub fn of_report(report: R) -> Option<Item> {
        Some(Rc::new(Self::new(None, Some(Rc::new(report)))))
    }

    /// Takes the intents, the reports and, if there is a third shelf, the work.
    pub fn join<const N: usize>(shelves: &[Shelf; N]) -> Vec<Item> {
        let [intents, reports, work @ ..] = &shelves[..] else { return Vec::new() };
        let keys: BTreeSet<_> = intents.keys().chain(reports.keys()).collect();
        let pairs = keys.into_iter().filter_map(|key| {
            let intent = intents.get(key).and_then(|it| downcast::<Self>(&**it)?.intent.clone());
            let report = reports.get(key).and_then(|it| downcast::<Self>(&**it)?.report.clone());
            let exists = intent.is_some() || report.as_deref().is_some_and(R::stands_alone);
            let work = work.iter().find_map(|shelf| downcast::<Standing>(&**shelf.get(key)?));
            let work = work.map(|standing| standing.report.clone());
            exists.then(|| Rc::new(Self { work, ..Self::new(intent, report) }) as Item)
        });
        pairs.collect()
    }

    fn new(intent: Option<Rc<I>>, report: Option<Rc<R>>) -> Self {
        let host = report.as_deref().map(metadata_of);
        let own = intent.as_deref().map(metadata_of);
        let mut metadata = own.or(host).cloned().unwrap_or_default();
        // It stays the same resource as an intent comes and goes, and its host's labels select it.
        metadata.uid.clear();
        metadata.labels = host.into_iter().chain(own).flat_map(|it| it.labels.clone()).collect();
        Self { metadata, intent, report, work: None }
    }

    pub fn is_same_as(&self, other: &dyn Object) -> bool {
        downcast::<Self>(other).is_some_and(|other| {
            same(self.intent.as_ref(), other.intent.as_ref())
                && same(self.report.as_ref(), other.report.as_ref())
                && same(self.work.as_ref(), other.work.as_ref())
        })
    }

    /// The verdict, if it is on the intent as it is now.
    pub fn verdict(&self) -> Option<&Verdict> {
        let verdict = self.report.as_ref()?.verdict()?;
        let intent = self.intent.as_deref().map(metadata_of);
        let (uid, generation) = intent.map_or(("", 0), |it| (&it.uid, it.generation));
        (verdict.intent_uid == uid && verdict.observed_generation >= generation).then_some(verdict)
    }

    pub fn verdict_word(&self) -> &'static str {
        let [applied, pending, invalid] = STATES;
        match self.verdict() {
            None => "",
            Some(verdict) if !verdict.violations.is_empty() => invalid,
            Some(verdict) if verdict.change_detected => pending,
            Some(_) => applied,
        }
    }

    pub fn violations(&self) -> &[String] {
        self.verdict().map_or(&[], |verdict| &verdict.violations)
    }

    /// `detail` says what a pending change is.
    pub fn progress_with(&self, detail: &str) -> Progress {
        let words = match (&self.report, self.verdict()) {
            (None, _) => "there is no host of this name that has a BMC".into(),
            (Some(report), _) if report.verdict().is_none() => "its BMC has not been read".into(),
            (_, None) => UNSEEN.into(),
            (_, Some(verdict)) if !verdict.violations.is_empty() => {
                format!("invalid: {}", verdict.violations.join("; "))
            }
            _ => with_detail(self.state(), detail),
        };
        Progress { words, percent: None }
    }

    pub fn describe_verdict(&self, sheet: &mut Sheet) {
        if self.violations().is_empty() {
            sheet.field("State", self.progress());
        } else {
            sheet.field("State", self.state());
            sheet.list("Violations", self.violations());
        }
    }
}

/// A watch compares every pair at each change, and nearly all have the very same halves as before.
pub fn same<T: PartialEq>(one: Option<&Rc<T>>, other: Option<&Rc<T>>) -> bool {
    one.zip(other).is_some_and(|(one, other)| Rc::ptr_eq(one, other)) || one == other
}

/// A registered host has a verdict, though one that says nothing may be left out of a message.
pub fn verdict_if(registered: bool, verdict: Option<&Verdict>) -> Option<&Verdict> {
    static NOTHING: Verdict = Verdict {
        intent_uid: String::new(),
        observed_generation: 0,
        change_detected: false,
        violations: Vec::new(),
    };
    registered.then(|| verdict.unwrap_or(&NOTHING))
}
