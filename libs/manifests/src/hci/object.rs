//! An object of a manifest, and the rules that it must meet.

use std::fmt;

use kube::api::ObjectMeta;
use rackwright_proto::machine::v1::{Handling, Image};
use rackwright_rules::Violation;
use rackwright_rules::machine::{
    check_cluster, check_load_balancer, check_virtual_machine, own_balancer,
};
use serde::Deserialize;
use serde_json::Value;

use super::Kind;
use super::mirror::{self, Version};
use crate::error::once_per_field;
use crate::kubernetes::metadata_rules;
use crate::manifest::decode;
use crate::{Manifest, Problem};

/// These stand in for what another object supplies.
const ANY_CLUSTER: &str = "any";
const ANY_KUBERNETES_VERSION: &str = "v1.0.0";

#[derive(Clone, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub version: Version,
    pub metadata: ObjectMeta,
    /// It has only fields of its schema, with their types. Null if the object has none.
    pub spec: Value,
}

impl Object {
    pub(super) fn read(kind: Kind, version: Version, value: Value) -> Result<Manifest, Problem> {
        #[derive(Deserialize)]
        struct Parts {
            metadata: ObjectMeta,
            #[serde(default)]
            spec: Value,
        }
        let Parts { metadata, spec } = decode(value)?;
        Ok(Manifest::Hci(Box::new(Self { kind, version, metadata, spec })))
    }

    pub(crate) fn rules(&self) -> Vec<Problem> {
        let at = self.kind.spec_path();
        let spec = at.split('.').skip(1).fold(&self.spec, |parent, name| &parent[name]);
        let found = match self.kind {
            _ if spec.is_null() => vec![Problem::new(at, "is required")],
            Kind::Cluster | Kind::ClusterTemplate => self.cluster_rules(spec, at),
            Kind::Machine | Kind::MachineTemplate | Kind::VirtualMachine => {
                self.machine_rules(spec, at)
            }
            Kind::LoadBalancer | Kind::OldLoadBalancer => {
                let name = self.metadata.name.as_deref().unwrap_or_default();
                self.balancer_rules(name, spec, ANY_KUBERNETES_VERSION, at)
            }
        };
        once_per_field(metadata_rules(&self.metadata), found)
    }

    fn cluster_rules(&self, spec: &Value, at: &str) -> Vec<Problem> {
        let cluster = mirror::cluster_spec(&self.metadata, spec);
        let found = problems(check_cluster(&cluster), cluster.handling, at);
        let Some(balancer) = spec.get("azureStackHCILoadBalancer") else { return found };

        let name = match mirror::cluster_name(&self.metadata).or(self.metadata.name.as_deref()) {
            Some(cluster) if self.kind == Kind::Cluster => own_balancer(cluster),
            _ => String::new(),
        };
        let within = format!("{at}.azureStackHCILoadBalancer");
        let mut more =
            self.balancer_rules(&name, balancer, mirror::text(&spec["version"]), &within);
        for Problem { field, message } in &mut more {
            if field == "metadata.name" {
                *message = format!("makes its load balancer {name:?}, which {message}");
            } else if *field == format!("{within}.image") {
                *field = format!("{at}.version");
                *message = "must be like v1.30.4, unless the load balancer names its image".into();
            }
        }
        once_per_field(found, more)
    }

    fn machine_rules(&self, spec: &Value, at: &str) -> Vec<Problem> {
        let mut machine = mirror::virtual_machine_spec(&self.metadata, spec);
        if self.kind != Kind::VirtualMachine {
            machine.cluster_name = ANY_CLUSTER.into();
        }
        self.default_image(&mut machine.image, ANY_KUBERNETES_VERSION);
        problems(check_virtual_machine(&machine), machine.handling, at)
    }

    fn balancer_rules(&self, name: &str, spec: &Value, kubernetes: &str, at: &str) -> Vec<Problem> {
        let mut balancer = mirror::load_balancer_spec(&self.metadata, spec);
        balancer.cluster_name = ANY_CLUSTER.into();
        self.default_image(&mut balancer.image, kubernetes);
        problems(check_load_balancer(name, &balancer), balancer.handling, at)
    }

    fn default_image(&self, image: &mut Option<Image>, kubernetes: &str) {
        mirror::default_image(image.get_or_insert_default(), self.version, kubernetes);
    }
}

/// Names the fields as the object spells them, where `at` is what the API calls `spec`.
fn problems(violations: Vec<Violation>, handling: Option<Handling>, at: &str) -> Vec<Problem> {
    let lines = violations.into_iter().map(|it| format!("{}: {}", it.field, it.message));
    let problem = |line: String| {
        let line = mirror::respell(&line);
        let (field, message) = line.split_once(": ")?;
        let within = field.strip_prefix("spec").map(|rest| format!("{at}{rest}"));
        Some(Problem::new(within.unwrap_or_else(|| field.into()), message))
    };
    lines.chain(handling.map(|handling| handling.unreadable)).filter_map(problem).collect()
}

/// The spec may hold bootstrap data.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.kind.name()).field("name", &self.metadata.name).finish_non_exhaustive()
    }
}
