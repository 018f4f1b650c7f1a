//! Secrets, and what hosts read from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rackwright_bmc::Credentials;
use rackwright_proto::image::v1::ConfigDriveSpec;
use rackwright_proto::inventory::v1::{CredentialsVersion, Secret, SecretReference};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Collection, Key, Proto, Record, Resource, Stored};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::State;
use crate::record::HostRecord;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SecretRecord {
    pub metadata: Proto<Metadata>,
    /// Its data, and the version that Kubernetes gave it.
    pub content: Proto<Secret>,
}

impl SecretRecord {
    pub fn version(&self) -> String {
        match self.content.version.as_str() {
            "" => self.metadata.generation.to_string(),
            version => version.to_owned(),
        }
    }
}

impl Record for SecretRecord {
    const KIND: &'static str = "secret";
}

impl Resource for SecretRecord {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }
}

/// The secrets that a host names. They are only ever looked for in its own namespace.
pub fn used_by(host: &HostRecord) -> impl Iterator<Item = Key> {
    let spec = &host.spec;
    let config_drive = [&spec.user_data, &spec.network_data, &spec.meta_data]
        .into_iter()
        .flatten()
        .map(|it| &it.name);
    let names = spec
        .bmc
        .iter()
        .map(|bmc| &bmc.credentials_name)
        .chain([&spec.preprovisioning_network_data_name]);
    names
        .chain(config_drive)
        .filter(|name| !name.is_empty())
        .map(|name| Key::new(&host.metadata.namespace, name))
}

/// Finds the hosts that use a secret.
pub fn term(secret: &Key) -> String {
    format!("secret:{secret}")
}

pub async fn wake_their_hosts(state: Arc<State>) {
    loop {
        let (_, mut changes) = state.secrets.snapshot();
        state.waker.wake_all();
        while let Ok(change) = changes.next().await {
            state
                .hosts
                .find(&term(change.key()))
                .iter()
                .for_each(|host| state.waker.wake(&host.key));
        }
    }
}

/// What it takes to log in to a host's BMC.
pub struct Access {
    pub credentials: Credentials,
    pub version: CredentialsVersion,
    /// Changes with the address, the trust in its certificate, or any edit of the secret.
    pub stamp: String,
}

/// Worded as Metal3 words them, because people search for and alert on these messages.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("No BMC CredentialsName defined: set spec.bmc.credentialsName")]
    Unnamed,
    #[error("BMC CredentialsName secret doesn't exist: {0}")]
    Missing(Key),
    #[error("Empty BMC address: set spec.bmc.address")]
    NoAddress,
    #[error(
        "Validation error with BMC credentials: '{field}' in secret {secret} is empty, missing or not text"
    )]
    Empty { secret: Key, field: &'static str },
}

/// One host's secrets, by name, at one moment.
#[derive(Default)]
pub struct Secrets(pub BTreeMap<String, Arc<Stored<SecretRecord>>>);

impl Secrets {
    pub fn of(host: &HostRecord, all: &Collection<SecretRecord>) -> Self {
        // Or whoever may create hosts in a namespace could use secrets that were never put there.
        let same_origin = |secret: &Arc<Stored<SecretRecord>>| {
            secret.record.metadata.origin == host.metadata.origin
        };
        let found = used_by(host).filter_map(|key| all.get(&key).filter(same_origin));
        Self(found.map(|secret| (secret.key.name.clone(), secret)).collect())
    }

    /// Changes whenever something changes that might mend a failure.
    pub fn inputs(&self, host: &HostRecord) -> String {
        let revisions: Vec<_> = self.0.values().map(|secret| secret.revision.0).collect();
        format!("{} {} {revisions:?}", host.inbox.edition, host.is_deleted())
    }

    pub fn access(&self, host: &HostRecord) -> Result<Access, CredentialError> {
        let bmc = host
            .spec
            .bmc
            .as_ref()
            .filter(|bmc| !bmc.credentials_name.is_empty())
            .ok_or(CredentialError::Unnamed)?;
        let key = Key::new(&host.metadata.namespace, &bmc.credentials_name);
        let secret = self.0.get(&key.name).ok_or_else(|| CredentialError::Missing(key.clone()))?;
        if bmc.address.is_empty() {
            return Err(CredentialError::NoAddress);
        }
        let content = &secret.record.content;
        let text = |field| {
            let text =
                content.data.get(field).and_then(|value| str::from_utf8(value).ok()).map(str::trim);
            text.filter(|text| !text.is_empty())
                .ok_or_else(|| CredentialError::Empty { secret: key.clone(), field })
        };
        Ok(Access {
            credentials: Credentials {
                username: text("username")?.into(),
                password: text("password")?.into(),
            },
            stamp: format!(
                "{} {} {}",
                secret.revision.0, bmc.disable_certificate_verification, bmc.address
            ),
            version: CredentialsVersion {
                secret: Some(SecretReference { name: key.name, namespace: key.namespace }),
                version: secret.record.version(),
            },
        })
    }

    /// The network data of the agent, as JSON, or nothing.
    pub fn agent_network_data(&self, host: &HostRecord) -> Result<Vec<u8>, String> {
        self.network_data(host, &host.spec.preprovisioning_network_data_name)
    }

    pub fn config_drive(&self, host: &HostRecord) -> Result<ConfigDriveSpec, String> {
        let Metadata { uid, namespace, name, .. } = &*host.metadata;
        let defaults = [("uuid", uid), ("metal3-namespace", namespace)].into_iter().chain(
            ["metal3-name", "name", "local-hostname", "local_hostname"].map(|key| (key, name)),
        );
        let mut meta_data: Map<_, _> =
            defaults.map(|(key, value)| (key.into(), value.as_str().into())).collect();
        if let Some(secret) = local_name(host, host.spec.meta_data.as_ref())? {
            meta_data.extend(mapping(secret, self.required(host, secret, "metaData")?)?);
        }
        let user_data = local_name(host, host.spec.user_data.as_ref())?
            .map(|secret| self.required(host, secret, "userData"));
        Ok(ConfigDriveSpec {
            meta_data: Value::from(meta_data).to_string().into_bytes(),
            user_data: user_data.transpose()?.unwrap_or_default().to_vec(),
            network_data: match local_name(host, host.spec.network_data.as_ref())? {
                Some(secret) => self.network_data(host, secret)?,
                None => self.agent_network_data(host)?,
            },
        })
    }

    fn network_data(&self, host: &HostRecord, secret: &str) -> Result<Vec<u8>, String> {
        if secret.is_empty() {
            return Ok(Vec::new());
        }
        let data = mapping(secret, self.value(host, secret, "networkData")?.unwrap_or_default())?;
        Ok(if data.is_empty() { Vec::new() } else { Value::from(data).to_string().into_bytes() })
    }

    fn required(&self, host: &HostRecord, secret: &str, key: &str) -> Result<&[u8], String> {
        self.value(host, secret, key)?
            .ok_or_else(|| format!("secret {secret} has neither the key '{key}' nor 'value'"))
    }

    fn value(&self, host: &HostRecord, secret: &str, key: &str) -> Result<Option<&[u8]>, String> {
        let missing =
            || format!("the {key} secret {}/{secret} does not exist", host.metadata.namespace);
        let data = &self.0.get(secret).ok_or_else(missing)?.record.content.data;
        Ok(data.get(key).or_else(|| data.get("value")).map(Vec::as_slice))
    }
}

fn local_name<'a>(
    host: &HostRecord,
    reference: Option<&'a SecretReference>,
) -> Result<Option<&'a str>, String> {
    match reference.filter(|reference| !reference.name.is_empty()) {
        Some(SecretReference { name, namespace })
            if !namespace.is_empty() && *namespace != host.metadata.namespace =>
        {
            Err(format!("secret {namespace}/{name} is outside the host's namespace"))
        }
        reference => Ok(reference.map(|reference| reference.name.as_str())),
    }
}

/// The parser's own message would quote the secret, so only the line is passed on.
fn mapping(secret: &str, yaml: &[u8]) -> Result<Map<String, Value>, String> {
    serde_saphyr::from_slice::<Option<Map<String, Value>>>(yaml)
        .map(Option::unwrap_or_default)
        .map_err(|error| {
            let line = error
                .location()
                .map(|location| format!(" (line {})", location.line()))
                .unwrap_or_default();
            format!("secret {secret} does not hold a YAML or JSON mapping{line}")
        })
}
