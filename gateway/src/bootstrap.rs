//! The Secrets that an installation needs before its first pod can start.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use rackwright_store::StoreKey;

use crate::cluster;
use crate::error::describe;
use crate::patch::post_params;

const AUTHORITY: &str = "rackwright-ca";
const AUTHORITY_FILE: &str = "authority.pem";

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct BootstrapOptions {
    /// How to reach the cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, env = "RACKWRIGHT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Where Rackwright is installed [default: the client's namespace]
    #[arg(long, env = "RACKWRIGHT_NAMESPACE")]
    pub namespace: Option<String>,
}

/// Creates the authority, an identity for each role and the store key. What exists is kept.
pub async fn bootstrap(options: BootstrapOptions) -> Result<()> {
    let (client, _) = cluster::connect(options.kubeconfig.as_deref()).await?;
    let namespace = options.namespace.unwrap_or_else(|| client.default_namespace().to_owned());
    let secrets = Secrets(Api::namespaced(client, &namespace));

    let store_key = StoreKey::generate_text()?;
    secrets.ensure("rackwright-store-key", "Opaque", &[("store.key", &store_key)]).await?;
    let new_authority = Authority::generate_pem()?;
    let kept = secrets.ensure(AUTHORITY, "Opaque", &[(AUTHORITY_FILE, &new_authority)]).await?;
    let authority = Authority::from_pem(text(&kept, AUTHORITY_FILE)?)
        .with_context(|| format!("the Secret {AUTHORITY} holds no usable authority"))?;

    let (mut existing, mut missing) = (Vec::new(), Vec::new());
    for role in Role::ALL {
        let name = format!("rackwright-tls-{role}");
        match secrets.get(&name).await? {
            Some(secret) => existing.push(secret),
            None => missing.push((name, authority.issue(role)?)),
        }
    }
    for (name, identity) in missing {
        for peer in &existing {
            ensure!(
                text(peer, "ca.crt")?.contains(identity.ca_pem.trim()),
                "cannot issue {name}: {} does not trust the authority in {AUTHORITY}; restore that \
                 Secret, or delete every rackwright-tls-* Secret to have them issued anew",
                peer.name_any()
            );
        }
        secrets.ensure(&name, "kubernetes.io/tls", &identity.files()).await?;
    }
    Ok(())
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
        let data = files.iter().map(|&(file, text)| (file.into(), ByteString(text.into())));
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.into()),
                labels: Some([("app.kubernetes.io/part-of".into(), "rackwright".into())].into()),
                ..ObjectMeta::default()
            },
            type_: Some(type_.into()),
            data: Some(data.collect()),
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
}

fn text<'a>(secret: &'a Secret, file: &str) -> Result<&'a str> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(file));
    bytes
        .and_then(|bytes| str::from_utf8(&bytes.0).ok())
        .with_context(|| format!("the Secret {} has no text under {file}", secret.name_any()))
}
