//! The roles in the manual, against those of `deploy/`.
//!
//! Some tests run the gateway with the manual's roles. They speak for its ServiceAccount too,
//! because that may do all that those allow.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Manifests, name_of};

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

async fn deployed(account: &str) -> BTreeSet<Right<'static>> {
    let manifests = Manifests::plain().await;
    let bindings = manifests.of_kind("ClusterRoleBinding").chain(manifests.of_kind("RoleBinding"));
    let is_own =
        |it: &&Value| it["subjects"].as_array().unwrap().iter().any(|it| it["name"] == account);
    let references = bindings.filter(is_own).map(|it| &it["roleRef"]);
    rights(
        references
            .map(|it| manifests.get(it["kind"].as_str().unwrap(), it["name"].as_str().unwrap())),
    )
}

fn first_yaml_block(page: &str) -> Vec<Value> {
    let block = page.split("```").find_map(|block| block.strip_prefix("yaml\n"));
    serde_saphyr::from_multiple(block.unwrap()).unwrap()
}

#[tokio::test]
async fn the_gateway_is_deployed_with_every_right_that_the_manual_gives_it() {
    let mut roles = first_yaml_block(include_str!("../../docs/kubernetes.md"));
    roles.retain(|it| !["rackwright-observer", "rackwright-bootstrap"].contains(&name_of(it)));
    let (deployed, mut lacking) = (deployed("gateway").await, rights(&roles));
    assert!(!lacking.is_empty());
    lacking.retain(|it| !deployed.contains(it) && !deployed.contains(&(it.0, it.1, it.2, None)));
    // The deployed role names the one ConfigMap that is ever patched.
    assert_eq!(Vec::from_iter(lacking), [("patch", "", "configmaps", None)]);
}

#[tokio::test]
async fn the_manual_lists_the_rights_that_maintenance_is_deployed_with() {
    let roles = first_yaml_block(include_str!("../../docs/drain.md"));
    assert_eq!(rights(&roles), deployed("maintenance").await);
}
