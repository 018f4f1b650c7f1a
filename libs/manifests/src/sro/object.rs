//! The objects of a manifest that go to the chart service, and the rules that each must meet.

use std::fmt;

use kube::api::ObjectMeta;
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::{check_module, check_preflight, check_release};

use super::{
    PreflightValidation, SpecialResource, SpecialResourceModule, module_to_proto,
    preflight_to_proto, release_to_proto,
};
use crate::Problem;
use crate::error::{camel_case, once_per_field};
use crate::kubernetes::metadata_rules;
use crate::rackwright::rollout_of;

#[derive(Clone, PartialEq)]
pub enum Object {
    Release(SpecialResource),
    Module(SpecialResourceModule),
    Preflight(PreflightValidation),
}

impl Object {
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Release(resource) => &resource.metadata,
            Self::Module(module) => &module.metadata,
            Self::Preflight(validation) => &validation.metadata,
        }
    }

    pub(crate) fn rules(&self) -> Vec<Problem> {
        let name = self.metadata().name.as_deref().unwrap_or_default();
        let mut found = metadata_rules(self.metadata());
        let violations = match self {
            Self::Release(resource) => {
                found.extend(rollout_of(&resource.metadata).err());
                found.extend(resource.spec.set.iter().flat_map(|set| set.rules("spec.set")));
                for (place, dependency) in resource.spec.dependencies.iter().enumerate() {
                    let at = format!("spec.dependencies[{place}].set");
                    found.extend(dependency.set.iter().flat_map(|set| set.rules(&at)));
                }
                check_release(
                    name,
                    &release_to_proto(resource, Origin::Direct).spec.unwrap_or_default(),
                )
            }
            Self::Module(module) => {
                found.extend(module.spec.set.iter().flat_map(|set| set.rules("spec.set")));
                check_module(
                    name,
                    &module_to_proto(module, Origin::Direct).spec.unwrap_or_default(),
                )
            }
            // The API's rule would offer a kernel version, which this kind cannot name.
            Self::Preflight(validation) if validation.spec.update_image.is_empty() => {
                found.push(Problem::new("spec.updateImage", "is required"));
                Vec::new()
            }
            Self::Preflight(validation) => check_preflight(
                &preflight_to_proto(validation, Origin::Direct).spec.unwrap_or_default(),
            ),
        };
        let respelt =
            violations.into_iter().map(|it| Problem::new(resource_field(&it.field), it.message));
        once_per_field(found, respelt.collect())
    }
}

/// Annotations may hold a copy of a password.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Release(_) => "SpecialResource",
            Self::Module(_) => "SpecialResourceModule",
            Self::Preflight(_) => "PreflightValidation",
        };
        f.debug_struct(kind).field("name", &self.metadata().name).finish_non_exhaustive()
    }
}

/// Such as `spec.watch[0].apiVersion` for `spec.watches[0].api_version`.
pub fn resource_field(api_field: &str) -> String {
    let spell = |step: &str| {
        let (name, index) = step.split_at(step.find('[').unwrap_or(step.len()));
        let name = match name {
            "values_json" => "set".into(),
            "watches" => "watch".into(),
            "selectors" => "selector".into(),
            "insecure_skip_tls_verify" => name.into(),
            _ => camel_case(name),
        };
        name + index
    };
    Vec::from_iter(api_field.split('.').map(spell)).join(".")
}
