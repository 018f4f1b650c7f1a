//! Admission of BareMetalHosts and BMCEventSubscriptions. It asks no service, so it works while
//! inventory is down.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::routing::MethodRouter;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::api::{Patch, PatchParams};
use rackwright_manifests::Problem;
use rackwright_manifests::kubernetes::LabelSelector;
use rackwright_manifests::metal3::{
    admit_host, admit_host_update, admit_subscription, admit_subscription_update,
};
use rackwright_store::Backoff;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::converted::is_denied;
use super::review::{Verdict, route_changes};
use super::{Endpoint, Hook, Registration};
use crate::error::Result;
use crate::metrics::count_write;
use crate::patch::FIELD_MANAGER;

/// How soon a change to the configuration, the webhook's Secret or the gateway's rights is noticed.
const RECHECK: Duration = Duration::from_secs(60);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), longest: RECHECK };
/// Finalizers, labels and owners can change even while no gateway runs.
const CHANGES_WISHES: &str = "request.operation == 'CREATE' || object.?spec != oldObject.?spec || \
                              object.metadata.?annotations != oldObject.metadata.?annotations";

const HOSTS: Hook = Hook {
    name: "baremetalhost.metal3.io",
    path: "/validate-metal3-io-v1alpha1-baremetalhost",
    group: "metal3.io",
    version: "v1alpha1",
    resources: &["baremetalhosts"],
    operations: &["CREATE", "UPDATE"],
};
const SUBSCRIPTIONS: Hook = Hook {
    name: "bmceventsubscription.metal3.io",
    path: "/validate-metal3-io-v1alpha1-bmceventsubscription",
    resources: &["bmceventsubscriptions"],
    ..HOSTS
};

pub fn routes() -> Router {
    Router::new()
        .route(HOSTS.path, judged_by(admit_host, admit_host_update))
        .route(SUBSCRIPTIONS.path, judged_by(admit_subscription, admit_subscription_update))
}

fn judged_by<K: DeserializeOwned + 'static>(
    create: fn(&K) -> Vec<Problem>,
    update: fn(&K, &K) -> Vec<Problem>,
) -> MethodRouter {
    route_changes(move |old: Option<Value>, new: Value| async move {
        let old = old.and_then(|old| serde_json::from_value(old).ok());
        let problems = match (old, serde_json::from_value(new)) {
            (Some(old), Ok(new)) => update(&old, &new),
            (None, Ok(new)) => create(&new),
            (_, Err(error)) => vec![Problem { field: String::new(), message: error.to_string() }],
        };
        Ok(Verdict { problems, ..Verdict::default() })
    })
}

/// Named after the gateways' namespace, since each installation may serve another part of a fleet.
pub fn configuration_name(endpoint: &Endpoint) -> String {
    format!("{}-metal3-admission", endpoint.namespace())
}

/// For the leader. An installation that wants no admission need not grant the right to this.
pub async fn register(endpoint: &Endpoint) -> Infallible {
    let (mut failures, mut was_denied) = (0, false);
    loop {
        let mut pause = RECHECK;
        match renew(endpoint).await {
            Ok(Standing::Current) => (failures, was_denied) = (0, false),
            Ok(Standing::Denied) if was_denied => {}
            Ok(Standing::Denied) => {
                let name = configuration_name(endpoint);
                tracing::info!("hosts have no admission webhook: the gateway may not write {name}");
                was_denied = true;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot register the admission webhooks for hosts");
                failures += 1;
                pause = BACKOFF.pause(failures, fastrand::u16(..));
            }
        }
        sleep(pause).await;
    }
}

enum Standing {
    Current,
    Denied,
}

async fn renew(endpoint: &Endpoint) -> Result<Standing> {
    let (cluster, name) = (endpoint.cluster(), configuration_name(endpoint));
    let api = cluster.within::<ValidatingWebhookConfiguration>("");
    let stored = match api.get_opt(&name).await {
        reply if is_denied(&reply) => return Ok(Standing::Denied),
        reply => reply?.and_then(|found| found.webhooks).unwrap_or_default(),
    };
    let Some(registration) = endpoint.registration().await? else { return Ok(Standing::Current) };
    let (namespace, selector) = (cluster.namespace.as_deref(), cluster.hosts.selector());
    let wanted = entries(&registration, namespace, selector);
    // The API server adds fields of its own.
    let agrees = |(stored, wanted): (_, &Value)| {
        let stored = json!(stored);
        wanted.as_object().into_iter().flatten().all(|(field, value)| stored[field] == *value)
    };
    if stored.len() == wanted.len() && stored.iter().zip(&wanted).all(agrees) {
        return Ok(Standing::Current);
    }
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": wanted,
    });
    count_write::<ValidatingWebhookConfiguration>("apply");
    let params = PatchParams::apply(FIELD_MANAGER).force();
    match api.patch(&name, &params, &Patch::Apply(configuration)).await {
        reply if is_denied(&reply) => Ok(Standing::Denied),
        reply => Ok(reply.map(|_| Standing::Current)?),
    }
}

/// Covers no object that may be another operator's. Under a selector that leaves out subscriptions,
/// which do not bear their hosts' labels.
fn entries(
    registration: &Registration,
    namespace: Option<&str>,
    hosts: Option<&str>,
) -> Vec<Value> {
    let selector = |text: &str| json!(LabelSelector::from_text(text));
    let in_namespace = namespace.map(|name| format!("kubernetes.io/metadata.name={name}"));
    let entry = |hook| {
        let mut entry = registration.entry(hook);
        entry["rules"][0]["scope"] = "Namespaced".into();
        entry["matchConditions"] =
            json!([{"name": "changes-wishes", "expression": CHANGES_WISHES}]);
        entry["namespaceSelector"] = selector(in_namespace.as_deref().unwrap_or_default());
        entry["objectSelector"] = selector(hosts.unwrap_or_default());
        entry
    };
    [Some(&HOSTS), hosts.is_none().then_some(&SUBSCRIPTIONS)]
        .into_iter()
        .flatten()
        .map(entry)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::webhook::Address;

    #[test]
    fn the_hooks_fail_closed_for_the_hosts_that_are_served_and_no_others() {
        let address = Address::Service { namespace: "rackwright".into(), name: "gateway".into() };
        let registration = Registration { address, ca_bundle: String::new() };
        let scope = |hook: &Value| {
            json!([hook["failurePolicy"], hook["namespaceSelector"], hook["objectSelector"]])
        };
        let whole = entries(&registration, None, None);
        assert_eq!(
            Value::from_iter(whole.iter().map(scope)),
            json!([["Fail", {}, {}], ["Fail", {}, {}]])
        );

        let part = entries(&registration, Some("fleet"), Some("rack=a,!old"));
        let namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": "fleet"}});
        let not_old = json!({"key": "old", "operator": "DoesNotExist"});
        let hosts = json!({"matchLabels": {"rack": "a"}, "matchExpressions": [not_old]});
        assert_eq!(Vec::from_iter(part.iter().map(scope)), [json!(["Fail", namespace, hosts])]);
    }
}
