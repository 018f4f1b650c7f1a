//! Trades a login's token for a certificate, and keeps that renewed.

#[cfg(test)]
mod faults;

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_moc::wire::ErrorCode;
use rackwright_moc::{Address, Agent, Credential, Error, Ticket};
use rackwright_proto::machine::v1::{Phase, Reason};
use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Next, Plan};
use ring::digest::{SHA256, digest};

use crate::State;
use crate::agents::NO_HOST;
use crate::ledger::Pace;
use crate::plan::Why;
use crate::record::LoginRecord;

pub struct Logins(pub Arc<State>);

pub enum Step {
    LogIn(Address, Ticket),
    Renew(Address, Credential),
}

/// The last attempt that failed.
pub struct Failure {
    document: String,
    was_renewal: bool,
    error: Error,
    pace: Pace,
}

/// With the digest of the document behind it.
type Granted = (Credential, String);

impl Controller for Logins {
    type Record = LoginRecord;
    type Step = Step;
    type Outcome = Option<Granted>;
    type Memory = Option<Failure>;

    fn plan(
        &self,
        record: &LoginRecord,
        failure: &Option<Failure>,
        outcome: Option<&Option<Granted>>,
        now: SystemTime,
    ) -> Plan<LoginRecord, Step> {
        let mut record = record.clone();
        outcome.into_iter().flatten().for_each(|granted| keep(&mut record, granted));
        // A namespace's Secrets go together with its machines, which still need the certificate.
        if record.metadata.delete_time.is_some() && !self.0.depends_on(&Key::of(&record.metadata)) {
            return Plan { record, next: Next::Remove };
        }
        let (next, why) = match self.0.options.address() {
            _ if self.0.options.moc_plaintext => (Next::Rest(None), Some(Why::all_is_well())),
            Some(address) => decide(&record, address, failure.as_ref(), now),
            None => (Next::Rest(None), Some(Why::failed(Reason::LoginFailed, NO_HOST))),
        };
        let first = || Why::new(Phase::Provisioning, Reason::WaitingForAgent, "logging in");
        if let Some(why) = why.or_else(|| record.status.progress.is_none().then(first)) {
            record.status.progress = Some(why.about(&record.metadata));
        }
        Plan { record, next }
    }

    async fn execute(
        &self,
        record: &LoginRecord,
        step: &Step,
        failure: &mut Option<Failure>,
    ) -> Option<Granted> {
        let answer = match step {
            Step::LogIn(address, ticket) => Credential::log_in(address, ticket).await,
            Step::Renew(address, credential) => credential.renew(address).await,
        };
        let (credential, traded) =
            note(record, step, answer, failure, SystemTime::now(), fastrand::u16(..))?;
        if let Step::LogIn(address, _) = step
            && let Ok(agent) = Agent::new(address, Some(&credential), self.0.options.moc_timeout)
        {
            tokio::spawn(log_version(agent));
        }
        Some((credential, traded))
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::LogIn(..) => "log in",
            Step::Renew(..) => "renew",
        }
    }

    async fn retire(&self, key: &Key, _: Option<Failure>) {
        self.0.agents.disconnect(key);
    }
}

fn keep(record: &mut LoginRecord, (credential, document): &Granted) {
    record.status.identity = credential.identity.clone();
    record.status.expire_time = Some(credential.not_after.into());
    (record.credential, record.traded) = (Some(credential.clone()), document.clone());
}

/// Updates `failure` from the agent's answer to a step, and returns what was granted.
fn note(
    record: &LoginRecord,
    step: &Step,
    answer: Result<Credential, Error>,
    failure: &mut Option<Failure>,
    now: SystemTime,
    random: u16,
) -> Option<Granted> {
    let (document, was_renewal) = (fingerprint(record), matches!(step, Step::Renew(..)));
    let traded = if was_renewal { &record.traded } else { &document }.clone();
    let error = match &answer {
        Ok(credential) if now < credential.renew_time() => None,
        // Asking again at once would only get another such certificate.
        Ok(_) => {
            let message = "the new certificate is near its end already; check the clocks".into();
            Some(Error::Refused { code: ErrorCode::Expired, message })
        }
        Err(error) => Some(error.clone()),
    };
    let last = failure.take().filter(|it| it.document == document).map(|it| it.pace);
    let pace = Pace::after(last, now, random);
    *failure = error.map(|error| Failure { document, was_renewal, error, pace });
    Some((answer.ok()?, traded))
}

fn decide(
    record: &LoginRecord,
    address: Address,
    failure: Option<&Failure>,
    now: SystemTime,
) -> (Next<Step>, Option<Why>) {
    let document = fingerprint(record);
    let failure = failure.filter(|it| it.document == document);
    if let Some(Failure { was_renewal, error, pace, .. }) = failure.filter(|it| now < it.pace.next)
    {
        let what = if *was_renewal { "cannot renew the certificate" } else { "cannot log in" };
        let reason = if error.code().is_some() { Reason::LoginFailed } else { Reason::Unreachable };
        return (Next::Wait(pace.next), Some(Why::failed(reason, format!("{what}: {error}"))));
    }
    let valid = record.credential.as_ref().filter(|it| now < it.not_after);
    let is_current = record.traded == document;
    let ticket = Ticket::read(&record.spec.document);
    // A new token that is refused must not cost the old certificate its renewal, so they take turns.
    let is_tokens_turn = !is_current && ticket.is_ok() && failure.is_none_or(|it| it.was_renewal);
    match (valid, ticket) {
        (Some(it), _) if now >= it.renew_time() && !is_tokens_turn => {
            (Next::Do(Step::Renew(address, it.clone())), None)
        }
        (Some(it), _) if is_current => {
            (Next::Rest(Some(it.renew_time())), Some(Why::all_is_well()))
        }
        (_, Ok(ticket)) => (Next::Do(Step::LogIn(address, ticket)), None),
        (_, Err(error)) => {
            let why = Why::failed(Reason::LoginFailed, format!("{error:#}"));
            (Next::Rest(valid.map(Credential::renew_time)), Some(why))
        }
    }
}

fn fingerprint(record: &LoginRecord) -> String {
    hex::encode(digest(&SHA256, &record.spec.document))
}

async fn log_version(agent: Agent) {
    if let Ok(reply) = agent.version().await {
        tracing::info!(
            agent = reply.version,
            moc = reply.moc_version,
            "logged in at the cloud agent"
        );
    }
}
