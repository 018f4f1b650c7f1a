//! The logins in pull secrets.

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::Secret;
use oci_client::Reference;
use rackwright_oci::{Login, read_docker_config};

use super::mirrors::after;

/// Each with the registry, namespace or repository that it is for.
#[derive(Default)]
pub struct Credentials(Vec<(String, Login)>);

impl Credentials {
    /// `None` if it is malformed.
    pub fn add(&mut self, secret: &Secret) -> Option<()> {
        let data = |key| secret.data.as_ref().and_then(|data| data.get(key));
        if let Some(json) = data(".dockerconfigjson").or(data(".dockercfg")) {
            let entries = read_docker_config(&json.0)?.into_iter();
            self.0.extend(entries.filter_map(|it| Some((it.scope, it.login?))));
        }
        Some(())
    }

    /// The most specific first.
    pub fn logins(&self, reference: &Reference) -> Vec<Login> {
        let name = reference.whole();
        let mut found: Vec<_> =
            self.0.iter().filter(|(scope, _)| after(scope, &name).is_some()).collect();
        found.sort_by_key(|(scope, _)| Reverse(scope.len()));
        found.into_iter().map(|(_, login)| login.clone()).collect()
    }
}
