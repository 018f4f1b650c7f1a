//! The roles in the manual, against those of `deploy/`.
//!
//! Most tests run with the deployed roles. They speak for the manual's too, as long as those agree.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Manifests, ManualRoles, name_of};

/// Verb, API group, resource, and the object's name if the right is for that one alone.
type Right<'a> = (&'a str, &'a str, &'a str, Option<&'a str>);

fn rights<'a>(roles: impl IntoIterator<Item = &'a Value>) -> BTreeSet<Right<'a>> {
    let list = |it: &'a Value| it.as_array().into_iter().flatten();
    let mut rights = BTreeSet::new();
    for rule in roles.into_iter().flat_map(|role| list(&role["rules"])) {
        let words = |field| list(&rule[field]).map(|it| it.as_str().unwrap());
        let any = rule["resourceNames"].is_null().then_some(None);
        for name in words("resourceNames").map(Some).chain(any) {
            for (verb, group) in
                words("verbs").flat_map(|v| words("apiGroups").map(move |g| (v, g)))
            {
                rights.extend(words("resources").map(|resource| (verb, group, resource, name)));
            }
        }
    }
    rights
}

async fn deployed(account: &str) -> Vec<&'static Value> {
    let manifests = Manifests::plain().await;
    let bindings = manifests.of_kind("ClusterRoleBinding").chain(manifests.of_kind("RoleBinding"));
    let is_own =
        |it: &&Value| it["subjects"].as_array().unwrap().iter().any(|it| it["name"] == account);
    let references = bindings.filter(is_own).map(|it| &it["roleRef"]);
    references
        .map(|it| manifests.get(it["kind"].as_str().unwrap(), it["name"].as_str().unwrap()))
        .collect()
}

/// Those of `wanted` that `given` does not cover.
fn lacking<'a>(wanted: &BTreeSet<Right<'a>>, given: &BTreeSet<Right<'a>>) -> Vec<Right<'a>> {
    assert!(!wanted.is_empty());
    wanted
        .difference(given)
        .filter(|it| !given.contains(&(it.0, it.1, it.2, None)))
        .copied()
        .collect()
}

fn manual_roles_of_gateway() -> Vec<Value> {
    let mut roles = ManualRoles::of_kubernetes_page();
    roles.retain(|it| !["rackwright-observer", "rackwright-bootstrap"].contains(&name_of(it)));
    roles
}

#[tokio::test]
async fn the_gateway_is_deployed_with_every_right_that_the_manual_gives_it() {
    let (manual, deployed) = (manual_roles_of_gateway(), deployed("gateway").await);
    // The deployed role names the one ConfigMap that is ever patched.
    assert_eq!(lacking(&rights(&manual), &rights(deployed)), [("patch", "", "configmaps", None)]);
}

#[tokio::test]
async fn the_manual_gives_the_gateway_the_rights_that_it_is_deployed_with() {
    let (manual, mut deployed) = (manual_roles_of_gateway(), deployed("gateway").await);
    // The manual's roles leave out webhooks, and what the operator config deploys.
    deployed
        .retain(|it| !["rackwright-admission", "rackwright-sriov-deployer"].contains(&name_of(it)));
    let certificate = ("create", "", "secrets", Some("rackwright-webhook-tls"));
    assert_eq!(lacking(&rights(deployed), &rights(&manual)), [certificate]);
}

#[tokio::test]
async fn the_manual_gives_bootstrap_the_rights_that_it_is_deployed_with() {
    let mut manual = ManualRoles::of_kubernetes_page();
    manual.retain(|it| name_of(it) == "rackwright-bootstrap");
    assert_eq!(lacking(&rights(deployed("bootstrap").await), &rights(&manual)), []);
}

#[tokio::test]
async fn the_manual_lists_the_rights_that_maintenance_is_deployed_with() {
    let roles = ManualRoles::of_page(include_str!("../../docs/drain.md"));
    assert_eq!(rights(&roles), rights(deployed("maintenance").await));
}
