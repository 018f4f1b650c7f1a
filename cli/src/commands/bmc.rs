//! `rackwright bmc`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use futures::{StreamExt, stream};
use rackwright_inventory::is_passing_reason;
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{
    GetSecretRequest, ResetBmcRequest, RotateBmcPasswordRequest, Rotation, RotationPhase,
};
use rackwright_store::Key;
use tonic::{Code, Request, Status};
use uuid::Uuid;

use crate::client::{CONCURRENT_CALLS, Connection, Namespace, Query, Selector, Server, is_general};
use crate::kinds::HOST;
use crate::output::{self, Failures};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A BMC that needs a restart is slow to take the order.
const RESET_PATIENCE: Duration = Duration::from_mins(5);

#[derive(clap::Args)]
// Global, so that they may come before the command's name, as with every other command.
#[command(mut_args(|option| option.global(true)))]
pub struct Bmc {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give BMCs a new random password, and keep it in their hosts' Secrets
    Rotate(Rotate),
    /// Restart a host's BMC, while the host keeps running
    Reset(Reset),
}

#[derive(clap::Args)]
struct Rotate {
    /// The names of the hosts; all others that share a Secret with them are included
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,

    #[command(flatten)]
    selector: Selector,

    /// How long to wait; the rotation goes on afterwards
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(clap::Args)]
struct Reset {
    /// The name of the host
    host: String,

    /// Also while an inspection, deploy, cleaning or firmware change runs, which may then fail
    #[arg(long, env = "RACKWRIGHT_FORCE", value_parser = BoolishValueParser::new())]
    force: bool,
}

impl Bmc {
    pub async fn run(self) -> Result<()> {
        let server = self.connection.open()?;
        match self.action {
            Action::Rotate(command) => command.run(&server, &self.namespace).await,
            Action::Reset(command) => command.run(&server, &self.namespace).await,
        }
    }
}

impl Reset {
    async fn run(self, server: &Server, namespace: &Namespace) -> Result<()> {
        let key = namespace.host(&self.host)?;
        let (Key { namespace, name }, order_id) = (key.clone(), Uuid::new_v4().to_string());
        let mut request =
            Request::new(ResetBmcRequest { namespace, name, order_id, force: self.force });
        request.set_timeout(RESET_PATIENCE);
        let reply = server.operator().reset_bmc(request).await;
        reply.map_err(|failure| server.explain(Role::Inventory, failure))?;
        output::print(format!("{} BMC is restarting", HOST.reference(&key)))
    }
}

/// The hosts of each secret whose rotation is awaited.
type Awaited = BTreeMap<Key, Vec<String>>;

impl Rotate {
    async fn run(self, server: &Server, namespace: &Namespace) -> Result<()> {
        let mut failures = Failures::default();
        let hosts = self.chosen(server, namespace).await?;
        let (began, outages) = (Instant::now(), Outages::default());
        let mut awaited = self.order(server, hosts, began, &outages, &mut failures).await?;
        while !awaited.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
            let is_last_look = began.elapsed() >= self.timeout;
            let looks = stream::iter(std::mem::take(&mut awaited)).map(async |(secret, hosts)| {
                (look(server, &secret, &outages).await, secret, hosts)
            });
            let mut looks = looks.buffered(CONCURRENT_CALLS);
            while let Some((verdict, secret, hosts)) = looks.next().await {
                match verdict {
                    Verdict::Done => {
                        for host in hosts {
                            let host = HOST.reference(&Key::new(&secret.namespace, &host));
                            output::print(format!(
                                "{host} has a new BMC password, in secret/{}",
                                secret.name
                            ))?;
                        }
                    }
                    Verdict::UnderWay(_) if !is_last_look => drop(awaited.insert(secret, hosts)),
                    Verdict::UnderWay(causes) | Verdict::Stuck(causes) => {
                        for cause in causes {
                            failures.push(format_args!("secret/{}: {cause}", secret.name));
                        }
                    }
                }
            }
        }
        failures.into_result()
    }

    async fn chosen(&self, server: &Server, namespace: &Namespace) -> Result<BTreeSet<Key>> {
        let selector = self.selector.text().to_owned();
        ensure!(self.hosts.is_empty() != selector.is_empty(), "give either hosts or --selector");
        if selector.is_empty() {
            return self.hosts.iter().map(|host| namespace.host(host)).collect();
        }
        let query = Query { namespace: namespace.name().into(), selector, ..Query::default() };
        let hosts = HOST.list(server, &query).await?;
        ensure!(
            !hosts.is_empty(),
            "no host in namespace {} has the labels {}",
            query.namespace,
            query.selector
        );
        Ok(hosts.iter().map(|host| Key::of(host.metadata())).collect())
    }

    async fn order(
        &self,
        server: &Server,
        mut hosts: BTreeSet<Key>,
        began: Instant,
        outages: &Outages,
        failures: &mut Failures,
    ) -> Result<Awaited> {
        // One ID for all, so that a secret which several of them share is rotated once.
        let (order_id, mut awaited) = (Uuid::new_v4().to_string(), Awaited::new());
        // A service that has never answered is not waited for. It has if it listed the hosts.
        let mut has_answered = self.hosts.is_empty();
        loop {
            let orders = stream::iter(std::mem::take(&mut hosts)).map(async |host| {
                let Key { namespace, name } = host.clone();
                let order_id = order_id.clone();
                let request = RotateBmcPasswordRequest { namespace, name, order_id };
                (server.operator().rotate_bmc_password(request).await, host)
            });
            let mut orders = orders.buffered(CONCURRENT_CALLS);
            while let Some((reply, host)) = orders.next().await {
                let may_wait = has_answered && began.elapsed() < self.timeout;
                match reply.map(tonic::Response::into_inner) {
                    Ok(reply) => {
                        let secret = Key::new(&host.namespace, &reply.secret_name);
                        awaited.insert(secret, reply.host_names);
                    }
                    Err(failure) if may_wait && is_outage(&failure) => {
                        outages.tell(&server.explain(Role::Inventory, failure));
                        hosts.insert(host);
                    }
                    Err(failure) if is_general(&failure) => {
                        return Err(server.explain(Role::Inventory, failure));
                    }
                    Err(failure) => {
                        let host = HOST.reference(&host);
                        failures.push(format_args!("{host}: {}", failure.message()));
                    }
                }
                has_answered = true;
            }
            if hosts.is_empty() {
                return Ok(awaited);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

/// Tells of the first, so that the command does not seem to hang.
#[derive(Default)]
struct Outages(OnceLock<()>);

impl Outages {
    fn tell(&self, cause: &anyhow::Error) {
        self.0
            .get_or_init(|| output::note(format_args!("waiting for inventory to return: {cause}")));
    }
}

/// A call that is cut off by the service's death ends as unknown or cancelled.
fn is_outage(failure: &Status) -> bool {
    matches!(
        failure.code(),
        Code::Unavailable | Code::DeadlineExceeded | Code::Unknown | Code::Cancelled
    )
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Done,
    /// With what to say if the time runs out.
    UnderWay(Vec<String>),
    Stuck(Vec<String>),
}

async fn look(server: &Server, secret: &Key, outages: &Outages) -> Verdict {
    let Key { namespace, name } = secret.clone();
    match server.secrets().get_secret(GetSecretRequest { namespace, name }).await {
        Ok(reply) => {
            judge(reply.into_inner().secret.and_then(|it| it.rotation).unwrap_or_default())
        }
        Err(failure) => {
            // The rotation outlasts a restart of the service, and the loss of its store.
            let (is_away, is_lost) = (is_outage(&failure), failure.code() == Code::NotFound);
            let cause = server.explain(Role::Inventory, failure);
            if is_away {
                outages.tell(&cause);
                let outlook = "the rotation goes on when inventory returns";
                return Verdict::UnderWay(vec![cause.to_string(), outlook.into()]);
            }
            let cause = vec![cause.to_string()];
            if is_lost { Verdict::UnderWay(cause) } else { Verdict::Stuck(cause) }
        }
    }
}

fn judge(rotation: Rotation) -> Verdict {
    match rotation.phase() {
        RotationPhase::Done => Verdict::Done,
        RotationPhase::Unspecified => Verdict::Stuck(vec![
            "the rotation was undone or lost; the password is as before".into(),
        ]),
        RotationPhase::Requested | RotationPhase::Changed => Verdict::UnderWay(vec![
            "still waiting for the gateway to write it; see `kubectl describe secret`".into(),
        ]),
        RotationPhase::Changing => {
            let pending = BTreeMap::from_iter(rotation.pending_hosts);
            let reasons = pending.iter().map(|(host, reason)| match reason.as_str() {
                "" => format!("{host} is not done yet"),
                _ => format!("{host}: {reason}"),
            });
            let outlook = "the rotation goes on, and each host uses the password that its BMC has";
            let lines = reasons.chain([outlook.into()]).collect();
            let is_stuck =
                !pending.is_empty() && !pending.values().any(|why| is_passing_reason(why));
            if is_stuck { Verdict::Stuck(lines) } else { Verdict::UnderWay(lines) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_is_stuck_once_every_host_that_remains_has_a_lasting_reason() {
        let changing = |reasons: &[&str]| {
            let pending =
                reasons.iter().enumerate().map(|(n, why)| (format!("h{n}"), (*why).into()));
            let phase = RotationPhase::Changing.into();
            judge(Rotation { phase, pending_hosts: pending.collect(), ..Rotation::default() })
        };
        assert!(matches!(changing(&[]), Verdict::UnderWay(_)));
        assert!(matches!(changing(&["refused", ""]), Verdict::UnderWay(_)));
        assert!(matches!(changing(&["refused", "waiting: at work"]), Verdict::UnderWay(_)));
        assert!(
            matches!(changing(&["refused"]), Verdict::Stuck(lines) if lines[0] == "h0: refused")
        );
        assert!(matches!(judge(Rotation::default()), Verdict::Stuck(_)));
    }
}
