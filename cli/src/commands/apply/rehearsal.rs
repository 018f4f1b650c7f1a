//! What `plan` needs of a batch: what would become of each object, and the resources that bear on hosts.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use rackwright_manifests::sro::{self, release_to_proto};
use rackwright_proto::meta::v1::{Effect, Origin};
use rackwright_proto::rollout::v1::PreviewPlanRequest;
use rackwright_proto::{chart, firmware, inventory, maintenance, network, rollout};
use rackwright_store::Key;
use serde::Serialize;
use tonic::{Result as Reply, Status};
use tonic_types::StatusExt;

use super::Batch;
use super::change::{Change, Intent};
use super::host::stored_host;
use super::sriov::Sriov;
use crate::client::{CONCURRENT_CALLS, Server, is_general, lacks_service};
use crate::commands::files::key;

/// What would become of one object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Created,
    Changed,
    Unchanged,
    /// It could not be compared with the stored one.
    Unknown,
    Refused,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    /// Such as `secret/bmc`.
    pub object: String,
    pub namespace: String,
    pub effect: Fate,
    /// Why it is refused, or what else its author should know.
    pub remarks: Vec<String>,
}

#[derive(Default)]
pub struct Rehearsal {
    pub verdicts: Vec<Verdict>,
    /// For the plan service, one resource in each.
    pub resources: Vec<PreviewPlanRequest>,
    /// Nodes or the SR-IOV config would change, which the plan service cannot suppose.
    pub grounds_change: bool,
}

impl Batch<'_> {
    /// Has the services judge every object, and stores none.
    pub async fn rehearse(&self, server: &Server) -> Result<Rehearsal> {
        let mut rehearsal = Rehearsal::default();
        let mut grounds_change = false;
        for stage in self.stages() {
            let calls = stream::iter(stage).map(|change| async move {
                let rehearsed = change.rehearse(server, grounds_change).await;
                rehearsed.map_err(|failure| server.explain(change.service(), failure))
            });
            let rehearsed: Vec<_> = calls.buffered(CONCURRENT_CALLS).try_collect().await?;
            for (change, (verdicts, resource)) in stage.iter().zip(rehearsed) {
                grounds_change |=
                    change.is_ground() && verdicts.iter().any(|it| it.effect != Fate::Unchanged);
                rehearsal.verdicts.extend(verdicts);
                rehearsal.resources.extend(resource);
            }
        }
        Ok(Rehearsal { grounds_change, ..rehearsal })
    }
}

impl Change<'_> {
    async fn rehearse(
        &self,
        server: &Server,
        grounds_change: bool,
    ) -> Reply<(Vec<Verdict>, Option<PreviewPlanRequest>)> {
        let verdicts = self.judge(server, grounds_change).await?;
        let is_refused = verdicts.iter().any(|it| it.effect == Fate::Refused);
        Ok((verdicts, self.resource(server, is_refused).await?))
    }

    async fn judge(&self, server: &Server, grounds_change: bool) -> Reply<Vec<Verdict>> {
        let name = &self.document.object;
        let verdict = |object, effect, remarks| Verdict {
            object,
            namespace: name.namespace.clone(),
            effect,
            remarks,
        };
        let (effect, remarks) = match self.send(server, true).await {
            Ok(mut outcome) => {
                let lines = outcome.lines.into_iter();
                let mut warnings = || std::mem::take(&mut outcome.warnings);
                return Ok(lines
                    .map(|it| verdict(it.object, fate(it.effect), warnings()))
                    .collect());
            }
            // The plan service reaches the others, wherever they listen.
            Err(failure) if lacks_service(&failure) && self.bears_on_hosts() => {
                let service = self.service();
                (Fate::Unknown, vec![format!("the {service} service does not listen here")])
            }
            Err(failure) if is_general(&failure) => return Err(failure),
            Err(refusal) if is_about_origin(&refusal) => {
                let remark = "it comes from Kubernetes; apply it with kubectl";
                (self.compare(server).await?, vec![remark.into()])
            }
            Err(refusal) if grounds_change && self.is_node_policy() => {
                let causes = self.causes(&refusal).join("; ");
                let remark = format!("refused until the nodes or the config change: {causes}");
                (Fate::Unknown, vec![remark])
            }
            Err(refusal) => (Fate::Refused, self.causes(&refusal)),
        };
        Ok(vec![verdict(format!("{}/{}", name.kind.to_lowercase(), name.name), effect, remarks)])
    }

    fn is_ground(&self) -> bool {
        matches!(&self.intent, Intent::Sriov(it) if matches!(**it, Sriov::Config(..) | Sriov::Node(_)))
    }

    fn is_node_policy(&self) -> bool {
        matches!(&self.intent, Intent::Sriov(it) if matches!(**it, Sriov::Policy(_)))
    }

    fn bears_on_hosts(&self) -> bool {
        matches!(self.intent, Intent::Host(_)) || self.whole_resource().is_some()
    }

    async fn resource(
        &self,
        server: &Server,
        is_refused: bool,
    ) -> Reply<Option<PreviewPlanRequest>> {
        let Intent::Host(parts) = &self.intent else {
            return Ok(self.whole_resource().filter(|_| !is_refused));
        };
        // A refused host goes along, so that the plan cannot pass it over as harmless.
        let stored = match stored_host(server, &key(self.document)).await {
            Err(failure) if lacks_service(&failure) && parts.has_host() => None,
            stored => stored?,
        };
        let hosts = Vec::from_iter(parts.over(stored));
        Ok((!hosts.is_empty()).then(|| PreviewPlanRequest { hosts, ..Default::default() }))
    }

    /// Of the kinds whose manifest is the whole resource.
    fn whole_resource(&self) -> Option<PreviewPlanRequest> {
        let mut request = PreviewPlanRequest::default();
        match &self.intent {
            Intent::Rollout(it) => request.rollouts.push(*it.clone()),
            Intent::Policy(it) => request.policies.push(*it.clone()),
            Intent::Limit(it) => request.limits.push(*it.clone()),
            Intent::Bios(it) => request.bios_intents.push(*it.clone()),
            Intent::Updates(it) => request.update_intents.push(*it.clone()),
            Intent::UpdatePolicy(it) => request.update_policies.push(*it.clone()),
            Intent::Sriov(intent) => match &**intent {
                Sriov::Policy(it) => request.node_policies.push(it.clone()),
                Sriov::Pool(it) => request.pools.push(it.clone()),
                Sriov::Config(..) | Sriov::Node(_) | Sriov::Network(..) => return None,
            },
            Intent::Chart(sro::Object::Release(it)) => {
                request.releases.push(release_to_proto(it, Origin::Direct));
            }
            Intent::Chart(_)
            | Intent::Host(_)
            | Intent::Machine(_)
            | Intent::Secret(_)
            | Intent::Subscription(_) => return None,
        }
        Some(request)
    }

    /// A service judges no change of another origin's resource, so its spec and labels are
    /// compared here. No service gives back the values of a Secret.
    async fn compare(&self, server: &Server) -> Reply<Fate> {
        macro_rules! compare {
            ($wanted:expr, $client:ident.$get:ident($package:ident::$request:ident).$field:ident) => {{
                let wanted = &$wanted;
                let metadata = wanted.metadata.clone().unwrap_or_default();
                let Key { namespace, name } = Key::of(&metadata);
                let reply =
                    server.$client().$get($package::v1::$request { namespace, name }).await?;
                let stored = reply.into_inner().$field.unwrap_or_default();
                stored.spec == wanted.spec
                    && stored.metadata.unwrap_or_default().labels == metadata.labels
            }};
        }
        let is_same = match &self.intent {
            Intent::Host(parts) => {
                let stored = stored_host(server, &key(self.document)).await?;
                let Some(host) = parts.over(stored) else { return Ok(Fate::Unknown) };
                compare!(host, hosts.get_host(inventory::GetHostRequest).host)
            }
            Intent::Rollout(it) => {
                compare!(it, rollouts.get_rollout(rollout::GetRolloutRequest).rollout)
            }
            Intent::Policy(it) => {
                compare!(it, policies.get_policy(maintenance::GetPolicyRequest).policy)
            }
            Intent::Limit(it) => compare!(it, limits.get_limit(maintenance::GetLimitRequest).limit),
            Intent::Bios(it) => {
                compare!(
                    it,
                    bios_intents.get_bios_intent(firmware::GetBiosIntentRequest).bios_intent
                )
            }
            Intent::Updates(it) => compare!(
                it,
                update_intents.get_update_intent(firmware::GetUpdateIntentRequest).update_intent
            ),
            Intent::UpdatePolicy(it) => compare!(
                it,
                update_policies.get_update_policy(firmware::GetUpdatePolicyRequest).update_policy
            ),
            Intent::Subscription(it) => compare!(
                it,
                subscriptions.get_subscription(inventory::GetSubscriptionRequest).subscription
            ),
            Intent::Sriov(intent) => match &**intent {
                Sriov::Policy(it) => compare!(
                    it,
                    node_policies.get_node_policy(network::GetNodePolicyRequest).node_policy
                ),
                Sriov::Network(_, it) => {
                    compare!(it, networks.get_network(network::GetNetworkRequest).network)
                }
                Sriov::Pool(it) => compare!(it, pools.get_pool(maintenance::GetPoolRequest).pool),
                Sriov::Config(..) | Sriov::Node(_) => return Ok(Fate::Unknown),
            },
            Intent::Chart(sro::Object::Release(it)) => compare!(
                release_to_proto(it, Origin::Direct),
                releases.get_release(chart::GetReleaseRequest).release
            ),
            Intent::Chart(_) | Intent::Machine(_) | Intent::Secret(_) => return Ok(Fate::Unknown),
        };
        Ok(if is_same { Fate::Unchanged } else { Fate::Changed })
    }
}

fn fate(effect: Effect) -> Fate {
    match effect {
        Effect::Created => Fate::Created,
        Effect::Unchanged => Fate::Unchanged,
        Effect::Updated | Effect::Unspecified => Fate::Changed,
    }
}

fn is_about_origin(refusal: &Status) -> bool {
    let unmet = refusal.get_details_precondition_failure();
    unmet.is_some_and(|all| all.violations.iter().any(|it| it.subject == "metadata.origin"))
}
