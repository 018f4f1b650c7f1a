//! The order in which manifests are checked and sent.

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use rackwright_manifests::kubernetes::secret_to_proto;
use rackwright_manifests::metal3::firmware::{
    components_to_proto, settings_to_proto, update_policy_to_proto,
};
use rackwright_manifests::metal3::subscription_to_proto;
use rackwright_manifests::rackwright::{policy_to_proto, rollout_to_proto};
use rackwright_manifests::repairman::limit_to_proto;
use rackwright_manifests::{Document, Manifest};
use rackwright_proto::meta::v1::{Effect, Origin};
use tonic::Status;

use super::bios::warn_of_refusals;
use super::change::{Change, Intent};
use super::chart;
use super::host::HostParts;
use super::machine::{self, Machinery};
use super::outcome::Outcome;
use super::sriov::Sriov;
use crate::client::{CONCURRENT_CALLS, Server, is_general};
use crate::commands::files::{
    about, needs_gateway, warn, warn_from_bmc, warn_needs_builder, warn_not_served,
};
use crate::kinds::WITHHELD_ANNOTATION;
use crate::output::Failures;

/// What some manifests ask for.
pub struct Batch<'a> {
    /// The SR-IOV config and the nodes, against which policies are judged.
    grounds: Vec<Change<'a>>,
    /// Sent before the hosts, so that none is ever seen without its Secrets or firmware.
    settings: Vec<Change<'a>>,
    /// SR-IOV's.
    policies: Vec<Change<'a>>,
    hosts: Vec<Change<'a>>,
    /// Sent after their hosts.
    subscriptions: Vec<Change<'a>>,
    /// Sent one by one, dependencies first.
    charts: Vec<Change<'a>>,
    /// Azure Stack HCI's. A virtual machine waits only for a cluster that the service knows.
    clusters: Vec<Change<'a>>,
    members: Vec<Change<'a>>,
    /// Sent last, so that each finds its hosts, policies and charts as the manifests have them.
    rollouts: Vec<Change<'a>>,
}

impl<'a> Batch<'a> {
    pub fn of(documents: &'a [Document]) -> Result<Self> {
        let (mut settings, mut subscriptions, mut failures) =
            (Vec::new(), Vec::new(), Failures::default());
        let mut rollouts = Vec::new();
        for document in documents {
            match &document.manifest {
                Manifest::Secret(secret) => {
                    let annotations = secret.metadata.annotations.as_ref();
                    if annotations.is_some_and(|all| all.contains_key(WITHHELD_ANNOTATION)) {
                        let cause = "was printed without its values, and would empty the Secret";
                        failures.push(about(document, cause));
                    }
                    if machine::kind(document).is_none() {
                        let intent = Intent::Secret(secret_to_proto(secret, Origin::Direct).into());
                        settings.push(Change { document, intent });
                    }
                }
                Manifest::Host(_)
                | Manifest::HardwareData(_)
                | Manifest::DataImage(_)
                | Manifest::Sriov(_)
                | Manifest::Sro(_) => {}
                Manifest::EventSubscription(object) => {
                    let intent =
                        Intent::Subscription(subscription_to_proto(object, Origin::Direct).into());
                    subscriptions.push(Change { document, intent });
                }
                Manifest::PreprovisioningImage(_) => warn_needs_builder(document),
                Manifest::FirmwareSettings(object) => {
                    let intent = Intent::Bios(settings_to_proto(object, Origin::Direct).into());
                    settings.push(Change { document, intent });
                }
                Manifest::FirmwareComponents(object) => {
                    let intent =
                        Intent::Updates(components_to_proto(object, Origin::Direct).into());
                    settings.push(Change { document, intent });
                }
                Manifest::UpdatePolicy(policy) => {
                    let policy = update_policy_to_proto(policy, Origin::Direct);
                    settings.push(Change { document, intent: Intent::UpdatePolicy(policy.into()) });
                }
                Manifest::Hci(_) => machine::warn_if_skipped(document),
                Manifest::FirmwareSchema(_) => warn_from_bmc(document),
                Manifest::MaintenancePolicy(policy) => {
                    let intent = Intent::Policy(policy_to_proto(policy, Origin::Direct).into());
                    settings.push(Change { document, intent });
                }
                Manifest::Rollout(rollout) => {
                    let intent = Intent::Rollout(rollout_to_proto(rollout, Origin::Direct).into());
                    rollouts.push(Change { document, intent });
                }
                Manifest::MaintenanceLimit(limit) => {
                    let intent = Intent::Limit(limit_to_proto(limit, Origin::Direct).into());
                    settings.push(Change { document, intent });
                }
                Manifest::MaintenanceRequest(_)
                | Manifest::MaintenanceSelector(_)
                | Manifest::NodeMaintenance(_) => failures.push(needs_gateway(document)),
                Manifest::NotHandled => warn_not_served(document),
            }
        }
        let hosts: Vec<_> = (HostParts::among(documents).into_iter())
            .map(|(document, parts)| Change { document, intent: Intent::Host(parts) })
            .collect();
        let (mut grounds, mut policies) = (Vec::new(), Vec::new());
        for (document, intent) in Sriov::among(documents) {
            let stage = match intent {
                Sriov::Config(..) | Sriov::Node(_) => &mut grounds,
                Sriov::Policy(_) => &mut policies,
                Sriov::Network(..) | Sriov::Pool(_) => &mut settings,
            };
            stage.push(Change { document, intent: Intent::Sriov(intent.into()) });
        }
        let charts: Vec<_> = (chart::in_order(documents).into_iter())
            .map(|(document, object)| Change { document, intent: Intent::Chart(object) })
            .collect();
        let (mut clusters, mut members) = (Vec::new(), Vec::new());
        for (document, intent) in machine::among(documents, &mut failures) {
            let stage = match intent {
                Machinery::Login(_) => &mut settings,
                Machinery::Cluster(_) => &mut clusters,
                Machinery::Balancer(_) | Machinery::Vm(_) => &mut members,
            };
            stage.push(Change { document, intent: Intent::Machine(intent.into()) });
        }
        failures.into_result()?;
        let batch = Self {
            grounds,
            settings,
            policies,
            hosts,
            subscriptions,
            charts,
            clusters,
            members,
            rollouts,
        };
        ensure!(batch.stages().iter().any(|stage| !stage.is_empty()), "there is nothing to apply");
        Ok(batch)
    }

    pub(super) fn stages(&self) -> [&[Change<'a>]; 9] {
        [
            &self.grounds,
            &self.settings,
            &self.policies,
            &self.charts,
            &self.clusters,
            &self.members,
            &self.hosts,
            &self.subscriptions,
            &self.rollouts,
        ]
    }

    /// Changes nothing unless the server accepts every object, except that SR-IOV policies can be
    /// judged only once their grounds are stored.
    pub async fn apply(
        &self,
        server: &Server,
        dry_run: bool,
        mut tell: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let everything = self.grounds.iter().chain(&self.settings).chain(&self.hosts);
        let mut grounds = preview(server, everything).await?;
        let mut settings = grounds.split_off(self.grounds.len());
        let hosts = settings.split_off(self.settings.len());
        let subscriptions = preview(server, self.subscriptions.iter()).await?;
        let charts = preview(server, self.charts.iter()).await?;
        let rollouts = preview(server, self.rollouts.iter()).await?;
        let mut clusters = preview(server, self.clusters.iter().chain(&self.members)).await?;
        let members = clusters.split_off(self.clusters.len());

        let bios_intents = self.settings.iter().filter_map(|change| match &change.intent {
            Intent::Bios(intent) => Some((change.document, &**intent)),
            _ => None,
        });
        warn_of_refusals(server, bios_intents).await?;

        let mut commit = async |previews: Vec<(&Change<'_>, Outcome)>, at_once| {
            let calls = previews.into_iter().map(|(change, preview)| {
                let call = async move {
                    let needed = !dry_run && preview.effect != Effect::Unchanged;
                    if needed { change.send(server, false).await } else { Ok(preview) }
                };
                (change, call)
            });
            let take =
                |_, outcome: Outcome| outcome.lines.iter().try_for_each(|it| tell(it.text()));
            run_all(server, calls, at_once, take).await
        };
        let grounds_change = grounds.iter().any(|(_, it)| it.effect != Effect::Unchanged);
        commit(grounds, CONCURRENT_CALLS).await?;
        let mut policies = Vec::new();
        if dry_run && grounds_change {
            let cause = "checked only offline, since the nodes or the config would change first";
            self.policies.iter().for_each(|policy| warn(policy.document, cause));
        } else {
            policies = preview(server, self.policies.iter()).await?;
        }
        commit(settings, CONCURRENT_CALLS).await?;
        // Each is judged against those before it.
        commit(policies, 1).await?;
        commit(charts, 1).await?;
        commit(clusters, CONCURRENT_CALLS).await?;
        commit(members, CONCURRENT_CALLS).await?;
        commit(hosts, CONCURRENT_CALLS).await?;
        commit(subscriptions, CONCURRENT_CALLS).await?;
        commit(rollouts, 1).await
    }
}

/// What each change would do. Prints the server's warnings.
async fn preview<'a>(
    server: &Server,
    changes: impl Iterator<Item = &'a Change<'a>>,
) -> Result<Vec<(&'a Change<'a>, Outcome)>> {
    let mut previews = Vec::new();
    let calls = changes.map(|change| (change, change.send(server, true)));
    run_all(server, calls, CONCURRENT_CALLS, |change, outcome| {
        for warning in &outcome.warnings {
            warn(change.document, warning);
        }
        previews.push((change, outcome));
        Ok(())
    })
    .await?;
    Ok(previews)
}

/// Runs the calls side by side, and hands on their outcomes in order.
async fn run_all<'a>(
    server: &Server,
    calls: impl Iterator<Item = (&'a Change<'a>, impl Future<Output = Result<Outcome, Status>>)>,
    at_once: usize,
    mut take: impl FnMut(&'a Change<'a>, Outcome) -> Result<()>,
) -> Result<()> {
    let calls = calls.map(|(change, call)| async move { (change, call.await) });
    let mut replies = stream::iter(calls).buffered(at_once);
    let mut failures = Failures::default();
    while let Some((change, reply)) = replies.next().await {
        match reply {
            Ok(outcome) => take(change, outcome)?,
            Err(failure) if is_general(&failure) => {
                return Err(server.explain(change.service(), failure));
            }
            Err(refusal) => change
                .causes(&refusal)
                .iter()
                .for_each(|c| failures.push(about(change.document, c))),
        }
    }
    failures.into_result()
}
