//! One object of a batch, and the call that applies it.

use rackwright_manifests::metal3::manifest_field;
use rackwright_manifests::rackwright::rollout_field;
use rackwright_manifests::sriov::resource_field;
use rackwright_manifests::{Document, sro};
use rackwright_mesh::{Role, status};
use rackwright_proto::firmware::v1::{
    ApplyBiosIntentRequest, ApplyUpdateIntentRequest, ApplyUpdatePolicyRequest, BiosIntent,
    UpdateIntent, UpdatePolicy,
};
use rackwright_proto::inventory::v1::{
    ApplySecretRequest, ApplySubscriptionRequest, Secret, Subscription,
};
use rackwright_proto::maintenance::v1::{ApplyLimitRequest, ApplyPolicyRequest, Limit, Policy};
use rackwright_proto::rollout::v1::{ApplyRolloutRequest, Rollout};
use tonic::Status;
use tonic_types::StatusExt;

use super::chart;
use super::host::HostParts;
use super::machine::Machinery;
use super::outcome::Outcome;
use super::sriov::Sriov;
use crate::client::Server;
use crate::commands::files::key;
use crate::kinds::{
    FIRMWARE_COMPONENTS, FIRMWARE_SETTINGS, LIMIT, POLICY, ROLLOUT, SECRET, SUBSCRIPTION,
    UPDATE_POLICY, network_message,
};

pub struct Change<'a> {
    pub document: &'a Document,
    pub intent: Intent<'a>,
}

pub enum Intent<'a> {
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

impl Change<'_> {
    pub fn service(&self) -> Role {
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

    pub async fn send(&self, server: &Server, validate_only: bool) -> Result<Outcome, Status> {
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
                let effect = chart::send(server, object, validate_only).await?;
                Ok(Outcome::of(chart::kind(object).reference(&key), effect))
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

    /// A refusal, with its fields spelt as in a manifest.
    pub fn causes(&self, refusal: &Status) -> Vec<String> {
        let spell = |field: &str| match &self.intent {
            Intent::Machine(intent) => intent.spell(self.document, field),
            Intent::Sriov(_) => resource_field(field),
            Intent::Chart(_) => sro::resource_field(field),
            Intent::Rollout(_) => rollout_field(field),
            _ => manifest_field(field),
        };
        let reword = |message: String| match self.intent {
            Intent::Sriov(_) => network_message(&message),
            _ => message,
        };
        let Some(request) = refusal.get_details_bad_request() else {
            return vec![reword(status::describe(refusal))];
        };
        let violations = request.field_violations.into_iter();
        violations.map(|it| format!("{}: {}", spell(&it.field), reword(it.description))).collect()
    }
}
