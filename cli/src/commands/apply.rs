//! `rackwright apply`.

mod rehearsal;

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use rackwright_manifests::kubernetes::secret_to_proto;
use rackwright_manifests::metal3::firmware::{
    components_to_proto, settings_to_proto, update_policy_to_proto,
};
use rackwright_manifests::metal3::{manifest_field, subscription_to_proto};
use rackwright_manifests::rackwright::{policy_to_proto, rollout_field, rollout_to_proto};
use rackwright_manifests::repairman::limit_to_proto;
use rackwright_manifests::sriov::resource_field;
use rackwright_manifests::{Document, Manifest, sro};
use rackwright_mesh::{Role, status};
use rackwright_proto::firmware::v1::{
    ApplyBiosIntentRequest, ApplyUpdateIntentRequest, ApplyUpdatePolicyRequest, BiosIntent,
    UpdateIntent, UpdatePolicy,
};
use rackwright_proto::inventory::v1::{
    ApplySecretRequest, ApplySubscriptionRequest, Secret, Subscription,
};
use rackwright_proto::maintenance::v1::{ApplyLimitRequest, ApplyPolicyRequest, Limit, Policy};
use rackwright_proto::meta::v1::{Effect, Origin};
use rackwright_proto::rollout::v1::{ApplyRolloutRequest, Rollout};
use tonic::Status;
use tonic_types::StatusExt;

pub use self::rehearsal::{Fate, Verdict};
use super::apply_bios::warn_of_refusals;
use super::apply_chart;
use super::apply_host::HostParts;
use super::apply_machine::{self, Machinery};
use super::apply_sriov::Sriov;
use super::files::{
    Files, Purpose, about, key, needs_gateway, warn, warn_from_bmc, warn_needs_builder,
    warn_not_served,
};
use crate::client::{CONCURRENT_CALLS, Connection, Namespace, Selector, Server, is_general};
use crate::kinds::{
    FIRMWARE_COMPONENTS, FIRMWARE_SETTINGS, LIMIT, POLICY, ROLLOUT, SECRET, SUBSCRIPTION,
    UPDATE_POLICY, WITHHELD_ANNOTATION, network_message,
};
use crate::output::{self, Failures};

#[derive(clap::Args)]
#[command(mut_arg("filename", |option| option.required(true)))]
pub struct Apply {
    #[command(flatten)]
    files: Files,

    /// Have the server check everything and say what would change, but change nothing
    #[arg(long, env = "RACKWRIGHT_DRY_RUN", value_parser = dry_run)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(default_value_t = false, hide_default_value = true, value_name = "BOOL")]
    #[arg(action = clap::ArgAction::Set)]
    dry_run: bool,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    selector: Selector,

    #[command(flatten)]
    connection: Connection,
}

/// Also takes kubectl's words.
fn dry_run(word: &str) -> Result<bool, &'static str> {
    match word {
        "true" | "1" | "client" | "server" => Ok(true),
        "false" | "0" | "none" => Ok(false),
        _ => Err("expected true or false"),
    }
}

impl Apply {
    pub async fn run(self) -> Result<()> {
        let documents = self.files.read(&self.namespace, &self.selector, Purpose::Create)?;
        let batch = Batch::of(&documents)?;
        let server = self.connection.open()?;
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let tell = |line| output::print(format!("{line}{suffix}"));
        batch.apply(&server, self.dry_run, tell).await
    }
}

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
                    if apply_machine::kind(document).is_none() {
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
                Manifest::Hci(_) => apply_machine::warn_if_skipped(document),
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
        let charts: Vec<_> = (apply_chart::in_order(documents).into_iter())
            .map(|(document, object)| Change { document, intent: Intent::Chart(object) })
            .collect();
        let (mut clusters, mut members) = (Vec::new(), Vec::new());
        for (document, intent) in apply_machine::among(documents, &mut failures) {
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

    fn stages(&self) -> [&[Change<'a>]; 9] {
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
            Err(refusal) => causes(change, &refusal)
                .iter()
                .for_each(|c| failures.push(about(change.document, c))),
        }
    }
    failures.into_result()
}

/// A refusal, with its fields spelt as in a manifest.
fn causes(change: &Change, refusal: &Status) -> Vec<String> {
    let spell = |field: &str| match &change.intent {
        Intent::Machine(intent) => intent.spell(change.document, field),
        Intent::Sriov(_) => resource_field(field),
        Intent::Chart(_) => sro::resource_field(field),
        Intent::Rollout(_) => rollout_field(field),
        _ => manifest_field(field),
    };
    let reword = |message: String| match change.intent {
        Intent::Sriov(_) => network_message(&message),
        _ => message,
    };
    let Some(request) = refusal.get_details_bad_request() else {
        return vec![reword(status::describe(refusal))];
    };
    let violations = request.field_violations.into_iter();
    violations.map(|it| format!("{}: {}", spell(&it.field), reword(it.description))).collect()
}

struct Change<'a> {
    document: &'a Document,
    intent: Intent<'a>,
}

enum Intent<'a> {
    Secret(Box<Secret>),
    Policy(Box<Policy>),
    Limit(Box<Limit>),
    Bios(Box<BiosIntent>),
    Updates(Box<UpdateIntent>),
    UpdatePolicy(Box<UpdatePolicy>),
    Sriov(Box<Sriov<'a>>),
    Chart(&'a sro::Object),
    Machine(Box<Machinery>),
    Host(HostParts<'a>),
    Subscription(Box<Subscription>),
    Rollout(Box<Rollout>),
}

pub(super) struct Outcome {
    pub effect: Effect,
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn of(object: String, effect: Effect) -> Self {
        Self { effect, lines: vec![line(object, effect)], warnings: Vec::new() }
    }
}

impl Change<'_> {
    fn service(&self) -> Role {
        match &self.intent {
            Intent::Sriov(intent) => intent.service(),
            Intent::Chart(_) => Role::Chart,
            Intent::Machine(_) => Role::Machine,
            Intent::Rollout(_) => Role::Rollout,
            Intent::Secret(_) | Intent::Host(_) | Intent::Subscription(_) => Role::Inventory,
            Intent::Policy(_) | Intent::Limit(_) => Role::Maintenance,
            Intent::Bios(_) | Intent::Updates(_) | Intent::UpdatePolicy(_) => Role::Firmware,
        }
    }

    async fn send(&self, server: &Server, validate_only: bool) -> Result<Outcome, Status> {
        let key = key(self.document);
        match &self.intent {
            Intent::Secret(secret) => {
                let request = ApplySecretRequest { secret: Some(*secret.clone()), validate_only };
                let effect = server.secrets().apply_secret(request).await?.get_ref().effect();
                Ok(Outcome::of(SECRET.reference(&key), effect))
            }
            Intent::Policy(policy) => {
                let request = ApplyPolicyRequest { policy: Some(*policy.clone()), validate_only };
                let effect = server.policies().apply_policy(request).await?.get_ref().effect();
                Ok(Outcome::of(POLICY.reference(&key), effect))
            }
            Intent::Limit(limit) => {
                let request = ApplyLimitRequest { limit: Some(*limit.clone()), validate_only };
                let effect = server.limits().apply_limit(request).await?.get_ref().effect();
                Ok(Outcome::of(LIMIT.reference(&key), effect))
            }
            Intent::Bios(intent) => {
                let request =
                    ApplyBiosIntentRequest { bios_intent: Some(*intent.clone()), validate_only };
                let effect =
                    server.bios_intents().apply_bios_intent(request).await?.get_ref().effect();
                Ok(Outcome::of(FIRMWARE_SETTINGS.reference(&key), effect))
            }
            Intent::Updates(intent) => {
                let request = ApplyUpdateIntentRequest {
                    update_intent: Some(*intent.clone()),
                    validate_only,
                };
                let effect =
                    server.update_intents().apply_update_intent(request).await?.get_ref().effect();
                Ok(Outcome::of(FIRMWARE_COMPONENTS.reference(&key), effect))
            }
            Intent::UpdatePolicy(policy) => {
                let request = ApplyUpdatePolicyRequest {
                    update_policy: Some(*policy.clone()),
                    validate_only,
                };
                let effect =
                    server.update_policies().apply_update_policy(request).await?.get_ref().effect();
                Ok(Outcome::of(UPDATE_POLICY.reference(&key), effect))
            }
            Intent::Sriov(intent) => intent.send(server, self.document, validate_only).await,
            Intent::Chart(object) => {
                let effect = apply_chart::send(server, object, validate_only).await?;
                Ok(Outcome::of(apply_chart::kind(object).reference(&key), effect))
            }
            Intent::Machine(intent) => {
                Ok(Outcome::of(intent.reference(), intent.send(server, validate_only).await?))
            }
            Intent::Rollout(rollout) => {
                let request =
                    ApplyRolloutRequest { rollout: Some(*rollout.clone()), validate_only };
                let effect = server.rollouts().apply_rollout(request).await?.get_ref().effect();
                Ok(Outcome::of(ROLLOUT.reference(&key), effect))
            }
            Intent::Host(parts) => parts.send(server, &key, validate_only).await,
            Intent::Subscription(subscription) => {
                let subscription = Some(*subscription.clone());
                let request = ApplySubscriptionRequest { subscription, validate_only };
                let reply = server.subscriptions().apply_subscription(request).await?;
                Ok(Outcome::of(SUBSCRIPTION.reference(&key), reply.get_ref().effect()))
            }
        }
    }
}

/// What became of one object.
pub(super) struct Line {
    object: String,
    effect: Effect,
}

pub(super) fn line(object: String, effect: Effect) -> Line {
    Line { object, effect }
}

impl Line {
    fn text(&self) -> String {
        let word = match self.effect {
            Effect::Created => "created",
            Effect::Unchanged => "unchanged",
            Effect::Updated | Effect::Unspecified => "configured",
        };
        format!("{} {word}", self.object)
    }
}
