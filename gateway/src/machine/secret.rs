//! The key `value` of a Secret, read only when the Secret has changed.

use k8s_openapi::api::core::v1::Secret;
use rackwright_store::Key;

use super::Session;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct SecretValue(Option<Reading>);

struct Reading {
    key: Key,
    /// `None` if there was no such Secret.
    version: Option<String>,
    value: Option<Vec<u8>>,
}

impl SecretValue {
    /// The inner error says why there is no value.
    pub async fn read(&mut self, session: &Session, key: &Key) -> Result<Result<Vec<u8>, String>> {
        let watched = session.secrets.get(key).and_then(|it| it.metadata.resource_version.clone());
        let reading = match self.0.take().filter(|it| it.key == *key && it.version == watched) {
            Some(reading) => reading,
            None => match fetch(session, key).await {
                Ok(secret) => Reading {
                    key: key.clone(),
                    version: secret.as_ref().and_then(|it| it.metadata.resource_version.clone()),
                    value: secret.and_then(value),
                },
                Err(Error::Refused(cause)) => return Ok(Err(format!("cannot be read: {cause}"))),
                Err(error) => return Err(error),
            },
        };
        Ok(match self.0.insert(reading) {
            Reading { version: None, .. } => Err("does not exist".into()),
            Reading { value, .. } => value.clone().ok_or_else(|| "has no key \"value\"".into()),
        })
    }
}

pub async fn fetch(session: &Session, key: &Key) -> Result<Option<Secret>> {
    if !is_name(&key.name) {
        return Ok(None);
    }
    Ok(session.cluster.within::<Secret>(&key.namespace).get_opt(&key.name).await?)
}

/// The name comes from a spec, and goes into a URL, where `../` would lead to another namespace.
fn is_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    name.starts_with(char::is_alphanumeric) && name.bytes().all(is_allowed)
}

pub fn value(secret: Secret) -> Option<Vec<u8>> {
    Some(secret.data?.remove("value")?.0).filter(|value| !value.is_empty())
}

/// Where Cluster API keeps the kubeconfig of a cluster.
pub fn kubeconfig_of(cluster: &Key) -> Key {
    Key::new(&cluster.namespace, &format!("{}-kubeconfig", cluster.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_namespace() {
        assert!(is_name("edge-1.bootstrap"));
        for name in ["", "..", "a/../../../other/secrets/b", "a%2F..", "a?watch=1"] {
            assert!(!is_name(name), "{name}");
        }
    }
}
