//! The Secret with which an `oci://` image is pulled. Inventory reports a bad one as a provisioning
//! error; the gateway adds what only Kubernetes knows, its type, and Metal3's two warnings.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_proto::inventory::v1 as api;
use rackwright_store::Key;
use serde_json::Value;

use super::events::Trouble;
use super::objects::secret_named;

/// The types of Secret, each with its key.
const FORMATS: [(&str, &str); 2] = [
    ("kubernetes.io/dockerconfigjson", ".dockerconfigjson"),
    ("kubernetes.io/dockercfg", ".dockercfg"),
];
const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// The pull of an image that a host does not run yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    pub secret: Key,
    registry: String,
}

impl Pull {
    pub fn of(host: &BareMetalHost) -> Option<Self> {
        let image = host.spec.image.as_ref()?;
        let running = host.status.as_ref().is_some_and(|it| it.provisioning.image.url == image.url);
        let (scheme, _) = image.url.split_once("://")?;
        let secret = secret_named(host, &image.oci_auth_secret_name)?;
        (scheme.eq_ignore_ascii_case("oci") && !running)
            .then(|| Self { secret, registry: registry_of(&image.url).to_owned() })
    }

    /// Why `secret` will not do. The message quotes none of its data.
    pub fn objection(&self, secret: &Secret) -> Option<(Trouble, String)> {
        let name = secret.name_any();
        let Some(key) = config_key(secret) else {
            let type_ = secret.type_.as_deref().unwrap_or("Opaque");
            let message = format!("Secret {name:?} has unsupported type {type_:?}");
            return Some((Trouble::ImageAuthFormat, message));
        };
        let config = secret.data.as_ref().and_then(|data| data.get(key));
        let config = config.and_then(|config| serde_json::from_slice::<Value>(&config.0).ok());
        let entries = config.as_ref().and_then(|it| it.get("auths").unwrap_or(it).as_object());
        let cause = match entries {
            None => "it is not a Docker configuration".to_owned(),
            Some(entries) if entries.iter().any(|(name, entry)| self.is_served_by(name, entry)) => {
                return None;
            }
            Some(_) => format!("it has none for the registry {}", self.registry),
        };
        Some((
            Trouble::ImageAuthParse,
            format!("Cannot take credentials from Secret {name:?}: {cause}"),
        ))
    }

    fn is_served_by(&self, name: &str, entry: &Value) -> bool {
        let names = [registry_of(name), &self.registry];
        let has = |field| entry[field].as_str().is_some_and(|text| !text.is_empty());
        (names[0].eq_ignore_ascii_case(names[1]) || names.iter().all(|it| DOCKER_HUB.contains(it)))
            && ["auth", "username", "identitytoken"].into_iter().any(has)
    }
}

/// Takes a Docker configuration out of a Secret whose type does not declare it.
pub fn enforce_type(secret: &Secret, message: &mut api::Secret) {
    for (_, key) in FORMATS.into_iter().filter(|(_, key)| Some(*key) != config_key(secret)) {
        message.data.remove(key);
    }
}

fn config_key(secret: &Secret) -> Option<&'static str> {
    FORMATS.into_iter().find(|(type_, _)| secret.type_.as_deref() == Some(type_)).map(|it| it.1)
}

/// The host and port of a URL, with or without a scheme.
fn registry_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split_once('/').map_or(rest, |(authority, _)| authority);
    authority.rsplit_once('@').map_or(authority, |(_, host)| host)
}
