//! Clients for clusters, and their errors in words.

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use super::Home;

pub const NO_ANSWER: &str = "the cluster did not answer in time";
const LARGEST_KUBECONFIG: usize = 1 << 20;
const LONGEST_CAUSE: usize = 300;

pub async fn for_home(home: Home) -> Result<Option<Client>> {
    let config = match home {
        Home::None => return Ok(None),
        Home::InCluster => Config::incluster().context("cannot use the pod's service account")?,
        Home::Kubeconfig(path) => {
            // The parser's errors quote the file.
            let unusable = |_| anyhow!("cannot use the kubeconfig {}", path.display());
            let file = Kubeconfig::read_from(&path).map_err(unusable)?;
            let options = KubeConfigOptions::default();
            Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
        }
    };
    build(config).map(Some).context("cannot make a client for the cluster")
}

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

fn build(mut config: Config) -> kube::Result<Client> {
    // It would retry a refused eviction for minutes, and hide why.
    config.default_retry = false;
    Client::try_from(config)
}

pub fn if_found<T>(reply: kube::Result<T>) -> kube::Result<Option<T>> {
    match reply {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        reply => reply.map(Some),
    }
}

/// One line, which stays the same for as long as the trouble does.
pub fn cause(error: &kube::Error) -> String {
    let text = match error {
        // This is how kube passes on a body that is not from Kubernetes.
        kube::Error::Api(status) if status.reason.contains(' ') || status.message.is_empty() => {
            format!("the server answered with status {}", status.code)
        }
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::SerdeError(_) => "the answer is not from a Kubernetes API server".into(),
        _ => {
            let chain = anyhow::Chain::new(error).last().map(ToString::to_string);
            // rustls goes on to tell the present time.
            let root = chain.unwrap_or_default();
            root.split(": verification time").next().unwrap_or_default().to_owned()
        }
    };
    text.lines().next().unwrap_or_default().chars().take(LONGEST_CAUSE).collect()
}

pub trait Doing<T> {
    /// Words an error as "cannot ACTION: CAUSE".
    fn doing(self, action: &str) -> Result<T>;
}

impl<T> Doing<T> for kube::Result<T> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|error| anyhow!("cannot {action}: {}", cause(&error)))
    }
}
