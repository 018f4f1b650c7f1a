//! Secrets, and what hosts read from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rackwright_bmc::{Credentials, Trust};
use rackwright_proto::image::v1::ConfigDriveSpec;
use rackwright_proto::inventory::v1::{CredentialsVersion, Secret, SecretReference};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::password::{self, PASSWORD, USERNAME};
use rackwright_store::{Collection, Key, Proto, Record, Stored};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::State;
use crate::reach::BmcId;
use crate::record::HostRecord;
use crate::rotation::Rotation;

const CA_KEY: &str = "ca.crt";
/// Those of Kubernetes' two types of registry secret.
const REGISTRY_KEYS: [&str; 2] = [".dockerconfigjson", ".dockercfg"];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretRecord {
    pub metadata: Proto<Metadata>,
    /// Its data, and the version that Kubernetes gave it.
    pub content: Proto<Secret>,
    #[serde(default)]
    pub rotation: Rotation,
}

impl SecretRecord {
    pub fn text(&self, key: &str) -> Option<&str> {
        password::text(self.content.data.get(key)?)
    }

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

rackwright_store::resources!(SecretRecord);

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
        .flat_map(|bmc| [&bmc.credentials_name, &bmc.ca_secret_name])
        .chain(spec.image.iter().map(|image| &image.oci_auth_secret_name))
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
    /// Changes with the address, the trust in its certificate, the password in use, or any edit of
    /// the secret.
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
#[derive(Clone, Default)]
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
        let editions: Vec<_> = self.0.values().map(|secret| edition(secret, host)).collect();
        format!("{} {} [{}]", host.inbox.edition, host.is_deleted(), editions.join(", "))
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
        let text = |field| {
            secret
                .record
                .text(field)
                .ok_or_else(|| CredentialError::Empty { secret: key.clone(), field })
        };
        let (username, mut password) = (text(USERNAME)?, text(PASSWORD)?);
        if let Some(change) = secret.record.rotation.change() {
            password = change.text(change.in_use(BmcId::of(host).as_ref()));
        }
        let authorities = self.0.get(&bmc.ca_secret_name).map(|it| edition(it, host));
        Ok(Access {
            credentials: Credentials { username: username.into(), password: password.into() },
            stamp: format!(
                "{} {}{}{}{} {}",
                edition(secret, host),
                bmc.disable_certificate_verification,
                bmc.pinned_certificate_sha256,
                bmc.ca_secret_name,
                authorities.unwrap_or_default(),
                bmc.address
            ),
            version: CredentialsVersion {
                secret: Some(SecretReference { name: key.name, namespace: key.namespace }),
                version: secret.record.version(),
            },
        })
    }

    /// Which certificates the host's BMC may show. The strictest of its settings counts.
    pub fn trust(&self, host: &HostRecord) -> Result<Trust, String> {
        let Some(bmc) = &host.spec.bmc else { return Ok(Trust::Verify) };
        if !bmc.pinned_certificate_sha256.is_empty() {
            let pin = rackwright_rules::normal_fingerprint(&bmc.pinned_certificate_sha256);
            let pin = pin.and_then(|pin| hex::decode(pin).ok()?.try_into().ok());
            return pin
                .map(Trust::Pinned)
                .ok_or("the BMC's pinned SHA-256 is not 64 hex digits".into());
        }
        if bmc.ca_secret_name.is_empty() {
            return Ok(if bmc.disable_certificate_verification {
                Trust::Any
            } else {
                Trust::Verify
            });
        }
        let key = Key::new(&host.metadata.namespace, &bmc.ca_secret_name);
        let secret = self.0.get(&key.name);
        let secret = secret.ok_or_else(|| format!("the BMC's CA secret {key} does not exist"))?;
        let pem =
            secret.record.text(CA_KEY).filter(|pem| pem.contains("-----BEGIN CERTIFICATE-----"));
        pem.map(|pem| Trust::Authorities(pem.as_bytes().into())).ok_or_else(|| {
            format!("the BMC's CA secret {key} holds no PEM certificate in '{CA_KEY}'")
        })
    }

    /// The Docker config for the host's `oci://` image, or nothing. The image service reads it.
    pub fn registry_config(&self, host: &HostRecord) -> Result<Vec<u8>, String> {
        let is_oci = |url: &str| url.get(..6).is_some_and(|it| it.eq_ignore_ascii_case("oci://"));
        let image = host.spec.image.as_ref();
        let Some(image) = image.filter(|it| is_oci(&it.url) && !it.oci_auth_secret_name.is_empty())
        else {
            return Ok(Vec::new());
        };
        let key = Key::new(&host.metadata.namespace, &image.oci_auth_secret_name);
        let secret = self.0.get(&key.name);
        let secret =
            secret.ok_or_else(|| format!("the image's pull secret {key} does not exist"))?;
        let config = REGISTRY_KEYS.iter().find_map(|key| secret.record.text(key));
        config.map(Vec::from).ok_or_else(|| {
            format!(
                "the image's pull secret {key} is neither of type dockerconfigjson nor dockercfg"
            )
        })
    }

    /// The parts of the config drive whose secret exists, and has no key for them.
    pub fn lacking_keys(&self, host: &HostRecord) -> impl Iterator<Item = &'static str> {
        let spec = &host.spec;
        let parts = [
            ("userData", &spec.user_data),
            ("networkData", &spec.network_data),
            ("metaData", &spec.meta_data),
        ];
        parts.into_iter().filter_map(move |(key, secret)| {
            self.value(host, &secret.as_ref()?.name, key).ok()?.is_none().then_some(key)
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

/// Changes with each edit of a secret. A rotation writes to it often, but only the change at the
/// host's own BMC is news for the host.
fn edition(secret: &Stored<SecretRecord>, host: &HostRecord) -> String {
    match secret.record.rotation.change() {
        Some(change) => {
            format!("{}/{}", secret.record.version(), change.in_use(BmcId::of(host).as_ref()).0)
        }
        None => secret.revision.0.to_string(),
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

#[cfg(test)]
mod tests {
    use rackwright_proto::inventory::v1::Image;

    use super::*;

    #[test]
    fn every_secret_of_a_host_is_looked_for_in_its_namespace() {
        let theirs = || Some(SecretReference { name: "theirs".into(), namespace: "other".into() });
        let mut host = HostRecord::default();
        host.metadata.namespace = "tenant".into();
        (host.spec.user_data, host.spec.network_data) = (theirs(), theirs());
        host.spec.meta_data = theirs();
        host.spec.preprovisioning_network_data_name = "other/theirs".into();
        host.spec.image.get_or_insert_default().oci_auth_secret_name = "../other/theirs".into();
        let bmc = host.spec.bmc.get_or_insert_default();
        (bmc.credentials_name, bmc.ca_secret_name) = ("login".into(), "ca".into());
        assert_eq!(Vec::from_iter(used_by(&host).map(|key| key.namespace)), ["tenant"; 7]);
        assert!(local_name(&host, theirs().as_ref()).unwrap_err().contains("outside"));
    }

    #[test]
    fn a_pull_secret_must_exist_and_hold_a_docker_config() {
        let config = |url: &str, key: Option<&str>| {
            let mut host = HostRecord::default();
            let (url, oci_auth_secret_name) = (url.into(), "pull".into());
            host.spec.image = Some(Image { url, oci_auth_secret_name, ..Image::default() });
            let secret = used_by(&host).zip(key).map(|(name, key)| {
                let mut record = SecretRecord::default();
                record.content.data.insert(key.into(), "{}".into());
                let (revision, cause) = Default::default();
                (name.name.clone(), Arc::new(Stored { key: name, revision, record, cause }))
            });
            Secrets(secret.collect()).registry_config(&host)
        };
        let oci = "oci://registry.test/os:1";
        for key in REGISTRY_KEYS {
            assert_eq!(config(oci, Some(key)), Ok("{}".into()));
        }
        assert!(config(oci, None).unwrap_err().ends_with("default/pull does not exist"));
        assert!(config(oci, Some("password")).unwrap_err().contains("neither of type"));
        assert_eq!(config("https://files.test/os.raw", None), Ok(Vec::new()));
    }
}
