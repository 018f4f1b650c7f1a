//! A login and its renewals, with a fault at each step.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rackwright_faults::{Point, Reply, Trial, Workflow, World};
use rackwright_moc::wire::ErrorCode;
use rackwright_moc::{Address, Credential, Error};
use rackwright_store::reconcile::{Controller, Next};
use serde_json::json;

use super::{Failure, Logins, Step, decide, keep, note};
use crate::record::LoginRecord;

const LIFETIME: Duration = Duration::from_hours(24);
/// The token is good for less time than the certificate, so only renewals keep the login.
const TOKEN_LIFETIME: Duration = Duration::from_hours(1);
const START: SystemTime = SystemTime::UNIX_EPOCH;

struct Site {
    trial: Trial,
    now: SystemTime,
    record: LoginRecord,
    failure: Option<Failure>,
}

impl Site {
    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let address = Address { host: "localhost".into(), port: 0, login_port: 0 };
            let until = match decide(&self.record, address, self.failure.as_ref(), self.now).0 {
                Next::Do(step) => self.call(&step),
                Next::Wait(until) | Next::Rest(Some(until)) => until,
                _ => end,
            };
            if self.trial.at(Point::Wait, "waiting").is_some() {
                self.failure = None;
            }
            self.now = until.min(end);
            let has_lapsed = self.record.credential.iter().any(|it| it.not_after <= self.now);
            assert!(!has_lapsed, "the certificate has lapsed");
        }
    }

    /// Returns when the call has ended.
    fn call(&mut self, step: &Step) -> SystemTime {
        let answer = match self.trial.call(Logins::name(step), || self.answer(step)) {
            Reply::Came(answer) => answer,
            Reply::Lost => Err(Error::Unanswered("timeout".into())),
            Reply::Crash | Reply::Suffer(_) => {
                self.failure = None;
                return self.now + Duration::from_secs(20);
            }
        };
        let random = self.trial.random() as u16;
        if let Some(granted) = note(&self.record, step, answer, &mut self.failure, self.now, random)
        {
            keep(&mut self.record, &granted);
            self.trial.wrote("the login");
        }
        self.now
    }

    /// As the simulated agent does, it takes a token or a certificate again until that expires.
    fn answer(&self, step: &Step) -> Result<Credential, Error> {
        let end = match step {
            Step::LogIn(..) => START + TOKEN_LIFETIME,
            Step::Renew(_, credential) => credential.not_after,
        };
        if self.now >= end {
            return Err(Error::Refused { code: ErrorCode::Expired, message: "expired".into() });
        }
        let credential = json!({
            "identity": "shop", "not_before": self.now, "not_after": self.now + LIFETIME,
            "authority": "", "certificate": "", "key": "",
        });
        Ok(serde_json::from_value(credential).unwrap())
    }
}

impl World for Site {
    type End = String;

    fn rest(&mut self) {
        self.pass(Duration::from_hours(1));
    }

    fn end(&self) -> String {
        self.record.status.identity.clone()
    }
}

#[test]
fn a_login_outlives_its_token_and_never_lapses() {
    let authority = rcgen::generate_simple_self_signed(["agent".into()]).unwrap().cert.pem();
    let document =
        format!("name: shop\ntoken: a\ncertificate: {}\n", BASE64_STANDARD.encode(authority));
    let story = |trial: &Trial| {
        let mut site = Site {
            trial: trial.clone(),
            now: START,
            record: LoginRecord::default(),
            failure: None,
        };
        site.record.spec.document = document.clone().into();
        trial.begin();
        site.pass(LIFETIME * 3 / 2);
        assert_eq!(site.end(), "shop");
        site
    };
    Workflow::new("machine: a login and its renewals", story).check();
}
