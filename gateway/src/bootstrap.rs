//! The Secrets that an installation needs before its first pod can start, and their renewal.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use rackwright_mesh::Role;
use rackwright_mesh::pki::{Authority, Identity};
use rackwright_store::StoreKey;

use crate::cluster;
use crate::error::describe;
use crate::patch::post_params;

const AUTHORITY: &str = "rackwright-ca";
const AUTHORITY_FILE: &str = "authority.pem";
const CERT_MANAGER_ANNOTATION: &str = "cert-manager.io/certificate-name";

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct BootstrapOptions {
    /// How to reach the cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, env = "RACKWRIGHT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Where Rackwright is installed [default: the client's namespace]
    #[arg(long, env = "RACKWRIGHT_NAMESPACE")]
    pub namespace: Option<String>,

    /// Create nothing; renew the certificates that are due
    #[arg(long, env = "RACKWRIGHT_RENEW_ONLY", value_parser = BoolishValueParser::new())]
    pub renew_only: bool,

    /// Leave the certificates to another issuer, such as cert-manager
    #[arg(long, env = "RACKWRIGHT_STORE_KEY_ONLY", value_parser = BoolishValueParser::new())]
    pub store_key_only: bool,
}

/// Creates what is missing of the store key, the authority and an identity for each role, and
/// renews the certificates that are due.
pub async fn bootstrap(options: BootstrapOptions) -> Result<()> {
    let BootstrapOptions { kubeconfig, namespace, renew_only, store_key_only } = options;
    ensure!(!(renew_only && store_key_only), "give --renew-only or --store-key-only, not both");
    let (client, _) = cluster::connect(kubeconfig.as_deref()).await?;
    let namespace = namespace.unwrap_or_else(|| client.default_namespace().to_owned());
    let secrets = Secrets(Api::namespaced(client, &namespace));

    if !renew_only {
        let store_key = StoreKey::generate_text()?;
        secrets.ensure("rackwright-store-key", "Opaque", &[("store.key", &store_key)]).await?;
        // A login token is 256 random bits in hex too.
        let (admin, viewer) = (StoreKey::generate_text()?, StoreKey::generate_text()?);
        let tokens = [("admin.token", admin.trim()), ("viewer.token", viewer.trim())];
        secrets.ensure("rackwright-dashboard", "Opaque", &tokens).await?;
        if store_key_only {
            return Ok(());
        }
        let new_authority = Authority::generate_pem()?;
        secrets.ensure(AUTHORITY, "Opaque", &[(AUTHORITY_FILE, &new_authority)]).await?;
    }
    certify(&secrets, &authority(&secrets).await?, renew_only).await
}

/// Renews the authority's own certificate first, if that is due.
async fn authority(secrets: &Secrets) -> Result<Authority> {
    let kept = secrets.get(AUTHORITY).await?;
    let kept = kept.with_context(|| format!("there is no Secret {AUTHORITY}"))?;
    let unusable = || format!("the Secret {AUTHORITY} holds no usable authority");
    let authority = Authority::from_pem(text(&kept, AUTHORITY_FILE)?).with_context(unusable)?;
    let Some(renewed) = authority.renewed_pem(SystemTime::now()).with_context(unusable)? else {
        return Ok(authority);
    };
    let kept = secrets.renew(kept, &[(AUTHORITY_FILE, &renewed)]).await?;
    Authority::from_pem(text(&kept, AUTHORITY_FILE)?)
}

async fn certify(secrets: &Secrets, authority: &Authority, renew_only: bool) -> Result<()> {
    let (mut wanted, mut stranger) = (Vec::new(), None);
    for role in Role::ALL {
        let name = format!("rackwright-tls-{role}");
        let Some(secret) = secrets.get(&name).await? else {
            wanted.extend((!renew_only).then_some((role, name, None)));
            continue;
        };
        let identity = identity_in(&secret);
        if !authority.is_in(&identity.ca_pem) {
            tracing::warn!("{name} does not trust the authority in {AUTHORITY}, and is left alone");
            stranger = Some(name);
        } else if !secret.annotations().contains_key(CERT_MANAGER_ANNOTATION)
            && !authority.is_content_with(&identity, role, SystemTime::now())
        {
            wanted.push((role, name, Some(secret)));
        }
    }
    for (role, name, old) in wanted {
        if let Some(stranger) = &stranger {
            bail!(
                "cannot issue {name}: {stranger} does not trust the authority in {AUTHORITY}; \
                 restore that Secret, or delete every rackwright-tls-* Secret to have them issued anew"
            );
        }
        match old {
            Some(old) => {
                let identity = authority.reissue(role, &identity_in(&old).ca_pem)?;
                secrets.renew(old, &identity.files()).await?
            }
            None => {
                secrets.ensure(&name, "kubernetes.io/tls", &authority.issue(role)?.files()).await?
            }
        };
    }
    Ok(())
}

/// A file that is missing is empty, and so broken.
fn identity_in(secret: &Secret) -> Identity {
    let file = |name| text(secret, name).unwrap_or_default().to_owned();
    Identity { ca_pem: file("ca.crt"), certificate_pem: file("tls.crt"), key_pem: file("tls.key") }
}

struct Secrets(Api<Secret>);

impl Secrets {
    async fn get(&self, name: &str) -> Result<Option<Secret>> {
        let reply = self.0.get_opt(name).await;
        reply.map_err(|error| anyhow!("cannot read the Secret {name}: {}", describe(&error)))
    }

    /// Returns the Secret that the cluster holds, which has `files` only if it is new.
    async fn ensure(&self, name: &str, type_: &str, files: &[(&str, &str)]) -> Result<Secret> {
        if let Some(secret) = self.get(name).await? {
            return Ok(secret);
        }
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.into()),
                labels: Some([("app.kubernetes.io/part-of".into(), "rackwright".into())].into()),
                ..ObjectMeta::default()
            },
            type_: Some(type_.into()),
            data: Some(data(files)),
            ..Secret::default()
        };
        match self.0.create(&post_params(), &secret).await {
            Ok(secret) => {
                tracing::info!("created the Secret {name}");
                Ok(secret)
            }
            // Another run came first.
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                self.get(name).await?.with_context(|| format!("the Secret {name} came and went"))
            }
            Err(error) => Err(anyhow!("cannot create the Secret {name}: {}", describe(&error))),
        }
    }

    /// Replaces `files` unless the Secret has changed since it was read. Returns what it then holds.
    async fn renew(&self, mut secret: Secret, files: &[(&str, &str)]) -> Result<Secret> {
        let name = secret.name_any();
        secret.data.get_or_insert_default().extend(data(files));
        match self.0.replace(&name, &post_params(), &secret).await {
            Ok(secret) => {
                tracing::info!("renewed the Secret {name}");
                Ok(secret)
            }
            // Another run came first, or else the next one finds it still due.
            Err(kube::Error::Api(status)) if status.is_conflict() => {
                self.get(&name).await?.with_context(|| format!("the Secret {name} is gone"))
            }
            Err(error) => Err(anyhow!("cannot renew the Secret {name}: {}", describe(&error))),
        }
    }
}

fn data(files: &[(&str, &str)]) -> BTreeMap<String, ByteString> {
    files.iter().map(|&(file, text)| (file.into(), ByteString(text.into()))).collect()
}

fn text<'a>(secret: &'a Secret, file: &str) -> Result<&'a str> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(file));
    bytes
        .and_then(|bytes| str::from_utf8(&bytes.0).ok())
        .with_context(|| format!("the Secret {} has no text under {file}", secret.name_any()))
}
