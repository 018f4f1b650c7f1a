//! Clients for other clusters, from kubeconfigs that are not trusted.

use futures::FutureExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::build;

pub const NO_ANSWER: &str = "the cluster did not answer in time";
const LARGEST_KUBECONFIG: usize = 1 << 20;

pub fn for_other(kubeconfig: &[u8]) -> Result<Client, String> {
    let config = read(kubeconfig).map_err(|cause| format!("its kubeconfig {cause}"))?;
    build(config).map_err(|_| "its kubeconfig has an unusable certificate, key or proxy".into())
}

/// Whoever wrote a kubeconfig must not get to run commands here, or to read our files.
pub fn check_kubeconfig(kubeconfig: &[u8]) -> Result<(), String> {
    read(kubeconfig).map(drop).map_err(str::to_owned)
}

/// The causes are fixed texts, so that none can quote a credential.
fn read(kubeconfig: &[u8]) -> Result<Config, &'static str> {
    if kubeconfig.len() > LARGEST_KUBECONFIG {
        return Err("is over the limit of 1 MiB");
    }
    let file = str::from_utf8(kubeconfig).ok().and_then(|text| Kubeconfig::from_yaml(text).ok());
    let file = file.ok_or("is not in the kubeconfig format")?;

    let users = || file.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    if users().any(|user| user.exec.is_some() || user.auth_provider.is_some()) {
        return Err("may not use an exec or auth-provider plugin");
    }
    let clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let paths = users()
        .flat_map(|user| [&user.token_file, &user.client_certificate, &user.client_key])
        .chain(clusters.map(|cluster| &cluster.certificate_authority));
    if paths.flatten().next().is_some() {
        return Err("may not name a file: put certificates, keys and tokens inside it");
    }
    // Only a plugin could make this wait.
    Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
        .now_or_never()
        .and_then(Result::ok)
        .filter(|config| config.cluster_url.scheme().is_some())
        .ok_or("needs a current context, whose cluster has a valid server URL and authority")
}
