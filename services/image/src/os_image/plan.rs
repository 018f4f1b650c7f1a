//! Decides what to do next about an OS image.

use std::time::{Duration, SystemTime};

use rackwright_store::reconcile::{Next, Plan};

use super::Image;
use super::cache::{Blob, Pinned};
use super::checksum::Checksum;
use super::record::{Mismatch, State};

/// The bytes may have been damaged on their way, which no ETag shows, so they get another chance.
const MISMATCH_TRUSTED_FOR: Duration = Duration::from_hours(1);

#[derive(Debug, PartialEq)]
pub enum Step {
    Resolve,
    /// Starts the download if it is not under way, and follows it for a moment.
    Download {
        checksum: Option<Checksum>,
        mismatch: Option<Mismatch>,
    },
    /// Removes these files, unless other images use them.
    Discard(Vec<Blob>),
}

pub struct Outcome {
    /// Of the record that the step was for. Another spec has another token.
    pub token: String,
    pub finding: Finding,
}

pub enum Finding {
    Resolved(Option<Checksum>),
    Progress {
        percent: u32,
    },
    /// Pinned until the record that refers to it is saved.
    Cached(Pinned),
    Failed {
        message: String,
        mismatch: Option<Mismatch>,
    },
    Discarded,
}

pub fn plan(image: &Image, outcome: Option<&Outcome>, now: SystemTime) -> Plan<Image, Step> {
    let mut image = image.clone();
    if image.metadata.delete_time.is_some() {
        image.unwanted.extend(image.served.drain(..).map(|it| it.blob));
        let is_discarded = outcome.is_some_and(|it| matches!(it.finding, Finding::Discarded));
        let next = match &image.unwanted[..] {
            [_, ..] if !is_discarded => Next::Do(Step::Discard(image.unwanted.clone())),
            _ => Next::Remove,
        };
        return Plan { record: image, next };
    }
    if !image.link.is_live(now) {
        return Plan { record: image, next: Next::Remove };
    }
    if let Some(outcome) = outcome.filter(|outcome| outcome.token == image.link.token) {
        learn(&mut image, &outcome.finding, now);
    }
    image.served.retain(|served| now < served.until);

    let next = match &image.state {
        State::Resolving => Next::Do(Step::Resolve),
        State::Downloading { checksum, .. } => {
            let mismatch = image.mismatch.clone().filter(|mismatch| {
                now < mismatch.seen + MISMATCH_TRUSTED_FOR
                    && checksum.as_ref().is_some_and(|checksum| {
                        mismatch.actual.algorithm == checksum.algorithm
                            && mismatch.actual != *checksum
                    })
            });
            Next::Do(Step::Download { checksum: checksum.clone(), mismatch })
        }
        State::Ready { .. } | State::Failed { .. } => {
            Next::Rest(image.served.iter().map(|it| it.until).chain([image.link.expires]).min())
        }
    };
    Plan { record: image, next }
}

fn learn(image: &mut Image, finding: &Finding, now: SystemTime) {
    match (finding, &mut image.state) {
        (Finding::Resolved(checksum), state) => {
            *state = State::Downloading { checksum: checksum.clone(), percent: 0 };
        }
        (Finding::Progress { percent: arrived }, State::Downloading { percent, .. }) => {
            *percent = *arrived;
        }
        (Finding::Cached(pinned), state) => {
            *state = State::Ready { blob: pinned.blob().clone(), since: now };
            (image.failures, image.mismatch) = (0, None);
            image.serve_if_ready();
        }
        (Finding::Failed { message, mismatch }, state) => {
            *state = State::Failed { message: message.clone(), since: now };
            image.failures = image.failures.saturating_add(1);
            image.mismatch = mismatch.clone().or(image.mismatch.take());
        }
        (Finding::Progress { .. } | Finding::Discarded, _) => {}
    }
}

#[cfg(test)]
mod tests {
    use rackwright_store::Proto;

    use super::super::record::Served;
    use super::*;
    use crate::link::Link;

    fn at(minutes: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_mins(minutes)
    }

    fn checksum(digit: &str) -> Checksum {
        Checksum::from_hex(&digit.repeat(64)).unwrap()
    }

    fn image(state: State) -> Image {
        Image {
            metadata: Proto::default(),
            spec: Proto::default(),
            link: Link { token: "current".into(), expires: at(240) },
            state,
            failures: 0,
            mismatch: None,
            served: Vec::new(),
            unwanted: Vec::new(),
        }
    }

    #[test]
    fn a_finding_about_an_earlier_spec_is_dropped() {
        let outcome =
            Outcome { token: "earlier".into(), finding: Finding::Resolved(Some(checksum("a"))) };
        let plan = plan(&image(State::Resolving), Some(&outcome), at(0));
        assert_eq!(plan.next, Next::Do(Step::Resolve));
    }

    #[test]
    fn a_mismatch_counts_for_an_hour_and_not_once_the_checksum_is_mended() {
        let counts = |expected, now| {
            let mismatch = Some(Mismatch { etag: "e".into(), actual: checksum("b"), seen: at(0) });
            let state = State::Downloading { checksum: Some(checksum(expected)), percent: 0 };
            let next = plan(&Image { mismatch, ..image(state) }, None, now).next;
            matches!(next, Next::Do(Step::Download { mismatch: Some(_), .. }))
        };
        assert!(counts("a", at(59)));
        assert!(!counts("a", at(60)));
        assert!(!counts("b", at(1)));
    }

    #[test]
    fn a_superseded_file_is_let_go_when_its_url_expires() {
        let blob = |digit: &str| Blob { blake3: digit.repeat(64), size: 1, expanded: None };
        let mut image = image(State::Ready { blob: blob("b"), since: at(0) });
        image.served.push(Served { blob: blob("a"), until: at(100) });
        image.serve_if_ready();

        assert_eq!(plan(&image, None, at(99)).next, Next::Rest(Some(at(100))));
        let later = plan(&image, None, at(100));
        assert_eq!((later.record.served.len(), later.next), (1, Next::Rest(Some(at(240)))));
        assert_eq!(plan(&image, None, at(240)).next, Next::Remove);
    }
}
