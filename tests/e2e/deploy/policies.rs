//! The NetworkPolicies, against the calls that the containers' arguments name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::built::{Built, container, options, selects, variable};
use super::{items, text};
use crate::support::name_of;

const ANYWHERE: &str = "anywhere";
const MONITORING: &str = "monitoring";

/// From whom, to which Deployment, at which port.
type Edge<'a> = (&'a str, &'a str, u64);

pub fn assert_mirror_the_calls(built: &Built) {
    let closed = json!({"podSelector": {}, "policyTypes": ["Ingress"]});
    assert!(built.all("NetworkPolicy").any(|policy| policy["spec"] == closed));
    let (needed, allowed) = (needed(built), allowed(built));
    assert!(needed.contains(&("gateway", "maintenance", 7700)), "{needed:?}");
    assert_eq!(Vec::from_iter(needed.difference(&allowed)), [&("", "", 0); 0], "blocked");
    assert_eq!(Vec::from_iter(allowed.difference(&needed)), [&("", "", 0); 0], "needless");
}

fn needed(built: &Built) -> BTreeSet<Edge<'_>> {
    let mut edges = BTreeSet::new();
    for deployment in built.all("Deployment") {
        let name = name_of(deployment);
        let is_replica = variable(deployment, "RACKWRIGHT_DATABASE_URL").is_object();
        for (option, value) in options(deployment) {
            let listening = value.strip_prefix("0.0.0.0:").map(|port| port.parse().unwrap());
            match (option, listening) {
                ("--metrics-listen", Some(port)) => edges.extend([(MONITORING, name, port)]),
                ("--listen", Some(port)) if is_replica => {
                    let command = |it: &Value| container(it)["args"][1].clone();
                    let peers =
                        built.all("Deployment").filter(|it| command(it) == command(deployment));
                    edges.extend(peers.map(|peer| (name_of(peer), name, port)));
                }
                ("--listen", _) => {}
                // For agents, BMCs and the API server, none of which is a pod.
                (_, Some(port)) => edges.extend([(ANYWHERE, name, port)]),
                _ if option.ends_with("-server") => {
                    edges.extend(
                        behind(built, value).into_iter().map(|(to, port)| (name, to, port)),
                    );
                }
                _ => {}
            }
        }
    }
    edges
}

/// The Deployments and the port that `SERVICE:PORT` leads to.
pub fn behind<'a>(built: &'a Built, address: &str) -> Vec<(&'a str, u64)> {
    let (name, port) = address.split_once(':').unwrap();
    let Some(service) = built.get("Service", name) else { return Vec::new() };
    let port: u64 = port.parse().unwrap();
    let target =
        &items(&service["spec"]["ports"]).find(|it| it["port"] == port).unwrap()["targetPort"];
    let selector = json!({"matchLabels": service["spec"]["selector"]});
    let end = |deployment: &'a Value| {
        let port = items(&container(deployment)["ports"]).find(|it| it["name"] == text(target));
        (name_of(deployment), port.unwrap()["containerPort"].as_u64().unwrap())
    };
    built.all("Deployment").filter(|it| selects(&selector, it)).map(end).collect()
}

fn allowed(built: &Built) -> BTreeSet<Edge<'_>> {
    let selected = |selector: &Value| -> Vec<&str> {
        built.all("Deployment").filter(|it| selects(selector, it)).map(name_of).collect()
    };
    let monitoring =
        json!({"namespaceSelector": {"matchLabels": {"rackwright.io/monitoring": "true"}}});
    let callers = |peer: &Value| {
        if *peer == monitoring {
            return vec![MONITORING];
        }
        assert_eq!(*peer, json!({"podSelector": peer["podSelector"]}));
        selected(&peer["podSelector"])
    };
    let mut edges = BTreeSet::new();
    for policy in built.all("NetworkPolicy") {
        for rule in items(&policy["spec"]["ingress"]) {
            assert!(items(&rule["ports"]).next().is_some(), "{} opens every port", name_of(policy));
            let from = match items(&rule["from"]).next() {
                Some(_) => items(&rule["from"]).flat_map(callers).collect(),
                None => vec![ANYWHERE],
            };
            for to in selected(&policy["spec"]["podSelector"]) {
                for port in items(&rule["ports"]).map(|it| it["port"].as_u64().unwrap()) {
                    edges.extend(from.iter().map(|from| (*from, to, port)));
                }
            }
        }
    }
    edges
}
