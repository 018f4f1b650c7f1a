//! What the cluster and the options give for reaching registries. It is read anew each time.

use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::Client;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::credentials::Credentials;
use super::mirrors::{Mirrors, Serves};
use crate::Options;
use crate::cluster::{items, text};
use crate::platform::reads::{self, Apis, OPENSHIFT_CONFIG, Resource};

const CONFIG_NAMESPACE: &str = "openshift-config";
const IMAGE_CONFIG: Resource = Resource(OPENSHIFT_CONFIG, "Image", "images");
const MIRROR_SETS: [(Resource, &str, Serves); 3] = [
    (
        Resource(OPENSHIFT_CONFIG, "ImageDigestMirrorSet", "imagedigestmirrorsets"),
        "imageDigestMirrors",
        Serves::Digests,
    ),
    (
        Resource(OPENSHIFT_CONFIG, "ImageTagMirrorSet", "imagetagmirrorsets"),
        "imageTagMirrors",
        Serves::Tags,
    ),
    (
        Resource(
            "operator.openshift.io/v1alpha1",
            "ImageContentSourcePolicy",
            "imagecontentsourcepolicies",
        ),
        "repositoryDigestMirrors",
        Serves::Digests,
    ),
];

/// What a pod would pull its image with.
#[derive(Debug, Default, PartialEq)]
pub struct PodAccess {
    pub namespace: String,
    pub pull_secrets: Vec<String>,
    /// Lends its pull secrets to a pod that names none. Empty is the default one.
    pub service_account: String,
}

pub struct Access {
    pub credentials: Credentials,
    pub mirrors: Mirrors,
    pub authorities: Vec<CertificateDer<'static>>,
}

impl Access {
    pub async fn gather(
        options: &Options,
        cluster: &Client,
        pod: Option<&PodAccess>,
    ) -> Result<Self> {
        reads::in_time(async {
            let apis = Apis::discover(cluster).await?;
            let (credentials, mirrors, authorities) = tokio::try_join!(
                credentials(options, cluster, pod),
                mirrors(options, &apis),
                authorities(options, cluster, &apis),
            )?;
            Ok(Self { credentials, mirrors, authorities })
        })
        .await
    }
}

async fn credentials(
    options: &Options,
    cluster: &Client,
    pod: Option<&PodAccess>,
) -> Result<Credentials> {
    let mut secrets: Vec<Secret> = Vec::new();
    if let Some(pod) = pod {
        for name in pull_secrets(cluster, pod).await? {
            // A kubelet also goes on without one that is missing.
            secrets.extend(reads::get(cluster, &pod.namespace, &name).await?);
        }
    }
    if let Some(option) = &options.registry_pull_secret {
        let named = option.split_once('/');
        let (namespace, name) = named.context("--registry-pull-secret must be NAMESPACE/NAME")?;
        let secret = reads::get(cluster, namespace, name).await?;
        secrets.push(secret.with_context(|| format!("the pull secret {option} does not exist"))?);
    }
    secrets.extend(reads::get(cluster, CONFIG_NAMESPACE, "pull-secret").await?);

    let mut credentials = Credentials::default();
    for secret in &secrets {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        credentials.add(secret).with_context(|| format!("the pull secret {name} is malformed"))?;
    }
    Ok(credentials)
}

async fn pull_secrets(cluster: &Client, pod: &PodAccess) -> Result<Vec<String>> {
    if !pod.pull_secrets.is_empty() {
        return Ok(pod.pull_secrets.clone());
    }
    let name = if pod.service_account.is_empty() { "default" } else { &pod.service_account };
    let account: Option<ServiceAccount> = reads::get(cluster, &pod.namespace, name).await?;
    let secrets = account.and_then(|it| it.image_pull_secrets).unwrap_or_default();
    Ok(secrets.into_iter().map(|it| it.name).collect())
}

async fn mirrors(options: &Options, apis: &Apis) -> Result<Mirrors> {
    let path = &options.registries_conf;
    let mut mirrors = match tokio::fs::read_to_string(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Mirrors::default()),
        Err(error) => Err(error.into()),
        Ok(text) => Mirrors::parse(&text),
    }
    .with_context(|| format!("cannot read {}", path.display()))?;
    for (resource, field, serves) in MIRROR_SETS {
        for set in apis.list(resource).await? {
            items(&set["spec"][field]).iter().for_each(|entry| mirrors.add(entry, serves));
        }
    }
    Ok(mirrors)
}

async fn authorities(
    options: &Options,
    cluster: &Client,
    apis: &Apis,
) -> Result<Vec<CertificateDer<'static>>> {
    let data = async |name| {
        let map: Option<ConfigMap> = reads::get(cluster, CONFIG_NAMESPACE, name).await?;
        anyhow::Ok(map.and_then(|it| it.data).unwrap_or_default())
    };
    let mut bundles = Vec::from_iter(data("user-ca-bundle").await?.remove("ca-bundle.crt"));
    let config = apis.get(IMAGE_CONFIG, None, "cluster").await?;
    bundles.extend(data(text(&config["spec"]["additionalTrustedCA"]["name"])).await?.into_values());

    // One bad entry in the cluster's bundles must not cut off every registry.
    let mut authorities: Vec<_> = bundles.iter().flat_map(|it| usable(it.as_bytes())).collect();
    if let Some(path) = &options.registry_ca_file {
        let pem = tokio::fs::read(path).await;
        let found = usable(&pem.with_context(|| format!("cannot read {}", path.display()))?);
        if found.is_empty() {
            return Err(anyhow!("{} holds no certificate", path.display()));
        }
        authorities.extend(found);
    }
    Ok(authorities)
}

fn usable(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let certificates = CertificateDer::pem_slice_iter(pem).flatten();
    certificates.filter(|it| RootCertStore::empty().add(it.clone()).is_ok()).collect()
}
