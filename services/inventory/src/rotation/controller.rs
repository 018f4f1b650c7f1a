//! Gathers the facts of a rotation, and makes its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::Unbounded;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use rackwright_bmc::{self as bmc, Connector, ErrorKind, Settings};
use rackwright_mesh::Tasks;
use rackwright_rules::password::USERNAME;
use rackwright_store::reconcile::{self, Controller, Plan, Waker};
use rackwright_store::{Backoff, Key, Share, Stored};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::plan::{self, Answer, Call, Facts, Fault, Users};
use super::reason::Reason;
use super::record::Change;
use crate::State;
use crate::reach::{BmcId, Login};
use crate::record::HostRecord;
use crate::secrets::{self, SecretRecord, Secrets};

/// A slow BMC keeps the others, and edits of the secret, waiting no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

struct RotationController {
    state: Arc<State>,
    backoff: Backoff,
    settings: Settings,
    /// Not the hosts' own: a session may outlive its password, so only a new login proves one.
    prover: OnceLock<Result<Connector, bmc::Error>>,
    /// The hosts' own. A change made through it lifts their hold on the new password.
    changer: Connector,
}

#[derive(Default)]
struct Memory {
    calls: JoinSet<Answer>,
    busy: BTreeSet<BmcId>,
}

pub fn start(
    settings: Settings,
    connector: &Connector,
    backoff: Backoff,
    state: &Arc<State>,
    tasks: &Tasks,
) {
    // The plan spaces refused logins, and knows when a refused password has become right.
    let settings = Settings { login_backoff: Duration::ZERO, ..settings };
    let controller = RotationController {
        state: state.clone(),
        backoff,
        settings,
        prover: OnceLock::new(),
        changer: connector.clone(),
    };
    // A step that waited for a slot could be dropped, and would then look like a lost reply.
    let (secrets, slots) = (state.secrets.clone(), Semaphore::MAX_PERMITS);
    let waker = Waker::default();
    if state.leases().is_some() {
        tasks.spawn_until_stopped(
            "the rotations' hosts",
            follow_hosts(state.clone(), waker.clone()),
        );
    }
    let looping = reconcile::run(controller, secrets, waker, slots, tasks.stop_token());
    tasks.spawn_until_stopped("the rotation loop", looping);
}

/// A change of its hosts may bring a rotation to this replica.
async fn follow_hosts(state: Arc<State>, waker: Waker) {
    let mut changes = state.hosts.changes();
    while changes.changed().await.is_ok() {
        let rotating =
            state.secrets.scan(Unbounded, usize::MAX, |it| it.record.rotation.change().is_some());
        rotating.iter().for_each(|secret| waker.wake(&secret.key));
        tokio::time::sleep(LONGEST_WAIT).await;
    }
}

impl RotationController {
    fn bmcs(&self, secret: &SecretRecord) -> BTreeMap<BmcId, Users> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for host in login_hosts(&self.state, secret) {
            // An address with a typing mistake still stands for a BMC that has the old password.
            let bmc = BmcId::of(&host.record).unwrap_or_else(|| BmcId(host.key.to_string()));
            hosts.entry(bmc).or_default().push(host);
        }
        let users = |(bmc, hosts): (BmcId, Vec<_>)| {
            let users = self.users(secret, &bmc, &hosts);
            (bmc, users)
        };
        hosts.into_iter().map(users).collect()
    }

    fn users(
        &self,
        secret: &SecretRecord,
        bmc: &BmcId,
        hosts: &[Arc<Stored<HostRecord>>],
    ) -> Users {
        let left_alone = |host: &Stored<HostRecord>| {
            let obstacle = self.state.check_managed(&host.record).err()?;
            Some(Reason::obstacle(&host.key.name, &obstacle))
        };
        let managed = hosts.iter().filter(|host| left_alone(host).is_none());
        let via = managed.min_by_key(|host| !host.record.may_call_bmc());
        let obstacle = hosts.iter().filter_map(|host| left_alone(host)).min_by_key(|it| it.passes);
        let at_work =
            bmc.hosts(&self.state.hosts).into_iter().find(|it| self.state.is_using_bmc(&it.record));
        let hindrance = obstacle
            .clone()
            .or_else(|| {
                other_user(&self.state, secret, bmc, secret.target_password()).map(Reason::lasting)
            })
            .or_else(|| {
                // The BMC may be the wrong one. A host that works will have registered in a moment.
                let host = via.filter(|host| !host.record.may_call_bmc())?;
                Some(match self.state.standing_failure(&host.record) {
                    Some(_) => Reason::lasting(&host.record.status.error_message),
                    None => Reason::passing(&host.key.name, "the host has not registered yet"),
                })
            })
            .or_else(|| {
                at_work.map(|host| Reason::passing(&host.key.name, "the host is using the BMC"))
            });
        Users {
            names: hosts.iter().map(|host| host.key.name.clone()).collect(),
            via: via.map(|host| host.key.clone()).ok_or(obstacle.unwrap_or_default()),
            hindrance,
            edition: hosts.iter().map(|host| host.record.inbox.edition).sum(),
        }
    }

    fn open(&self, change: &Change, call: &Call, changer: &Connector) -> Result<bmc::Bmc, String> {
        let host = self.state.hosts.get(&call.via);
        let host = host.filter(|host| BmcId::of(&host.record).is_none_or(|bmc| bmc == call.bmc));
        let host = &host.ok_or("the host has changed")?.record;
        let mut login = Login::unproven(host, &Secrets::of(host, &self.state.secrets))?;
        login.credentials.password = change.text(call.password).into();
        if call.change_to.is_some() {
            return Ok(login.open(changer));
        }
        let connector = self.prover.get_or_init(|| Connector::new(self.settings.clone()));
        Ok(login.open(connector.as_ref().map_err(ToString::to_string)?))
    }

    fn call(
        &self,
        change: &Change,
        call: Call,
        changer: &Connector,
    ) -> impl Future<Output = Answer> + use<> {
        let opened = self.open(change, &call, changer);
        let new = call.change_to.map(|password| change.text(password).to_owned());
        async move {
            let bmc = match opened {
                Ok(bmc) => bmc,
                Err(cause) => return Answer { call, result: Err(Fault::Other(cause)) },
            };
            let result = match &new {
                Some(new) => bmc.change_password(&new.as_str().into()).await,
                None => bmc.read().await.map(drop),
            };
            bmc.close().await;
            let result = result.map_err(|error| {
                let cause = error.to_string();
                match error.kind() {
                    _ if error.outcome_unknown() => Fault::Uncertain,
                    ErrorKind::Unauthorized => Fault::Unauthorized(cause),
                    _ => Fault::Other(cause),
                }
            });
            Answer { call, result }
        }
    }
}

impl Controller for RotationController {
    type Record = SecretRecord;
    type Step = Vec<Call>;
    type Outcome = Vec<Answer>;
    type Memory = Memory;

    fn plan(
        &self,
        secret: &SecretRecord,
        memory: &Memory,
        answers: Option<&Vec<Answer>>,
        now: SystemTime,
    ) -> Plan<SecretRecord, Vec<Call>> {
        // Read before the hosts, or those that arrive in between would be missed.
        let synced = secret.is_direct() || self.state.heard.is_synced();
        let facts = Facts {
            now,
            random: uuid::Uuid::new_v4().as_fields().1,
            backoff: self.backoff,
            synced,
            bmcs: secret.rotation.change().map(|_| self.bmcs(secret)).unwrap_or_default(),
            busy: &memory.busy,
        };
        plan::plan(secret, &facts, answers.map_or(&[], Vec::as_slice))
    }

    async fn execute(
        &self,
        secret: &SecretRecord,
        calls: &Vec<Call>,
        memory: &mut Memory,
    ) -> Vec<Answer> {
        let Some(change) = secret.rotation.change() else { return Vec::new() };
        let changer = self.state.connector_within(&self.changer, || self.share(secret));
        for call in calls {
            memory.busy.insert(call.bmc.clone());
            memory.calls.spawn(self.call(change, call.clone(), &changer).in_current_span());
        }
        let first = tokio::time::timeout(LONGEST_WAIT, memory.calls.join_next()).await;
        let rest = std::iter::from_fn(|| memory.calls.try_join_next());
        let answers: Vec<_> = first.into_iter().flatten().chain(rest).flatten().collect();
        // The second part covers a call that panicked.
        let is_idle = memory.calls.is_empty();
        memory.busy.retain(|bmc| !is_idle && answers.iter().all(|it| it.call.bmc != *bmc));
        answers
    }

    /// At the site of the first host whose BMC lacks the new password, so a rotation goes from site to site.
    fn share(&self, secret: &SecretRecord) -> Share {
        let Some(change) = secret.rotation.change() else { return Share::lead() };
        let lacks_it = |host: &HostRecord| {
            Some(change.text(change.in_use(BmcId::of(host).as_ref()))) != secret.target_password()
        };
        let hosts = login_hosts(&self.state, secret);
        let next = hosts.iter().find(|host| lacks_it(&host.record)).or(hosts.first());
        next.map_or_else(Share::lead, |host| {
            Share::of(host.record.site(), &Key::of(&secret.metadata))
        })
    }

    fn name(_: &Vec<Call>) -> &'static str {
        "rotate"
    }

    fn saved(&self, before: &SecretRecord, after: &SecretRecord) {
        if before.rotation.change().is_some() && after.rotation.change().is_none() {
            tracing::info!(secret = %Key::of(&after.metadata), "every BMC has the secret's password");
        }
    }
}

/// The hosts that log in to a BMC with the secret.
pub fn login_hosts(state: &State, secret: &SecretRecord) -> Vec<Arc<Stored<HostRecord>>> {
    let mut hosts = state.hosts.find(&secrets::term(&Key::of(&secret.metadata)));
    hosts.retain(|host| {
        let HostRecord { metadata, spec, status, .. } = &host.record;
        let bmc = spec.bmc.as_ref().filter(|bmc| !bmc.address.is_empty());
        bmc.is_some_and(|bmc| bmc.credentials_name == secret.metadata.name)
            && metadata.origin == secret.metadata.origin
            && !status.released
    });
    hosts
}

/// Names a host that would be locked out if the secret's account at `bmc` got the password `new`.
pub fn other_user(
    state: &State,
    secret: &SecretRecord,
    bmc: &BmcId,
    new: Option<&str>,
) -> Option<String> {
    let ours = Key::of(&secret.metadata);
    bmc.hosts(&state.hosts).iter().find_map(|host| {
        let key = Key::new(&host.key.namespace, &host.record.spec.bmc.as_ref()?.credentials_name);
        let theirs = state.secrets.get(&key).filter(|_| key != ours)?;
        let theirs = &theirs.record;
        let loses = theirs.text(USERNAME) == secret.text(USERNAME) && theirs.target_password() != new;
        loses.then(|| {
            format!(
                "{} logs in to the same BMC account with the secret {}; let both hosts use one secret",
                host.key, key.name
            )
        })
    })
}
