//! Kubernetes clients for the services that act on a cluster, and their errors in words.

pub mod untrusted;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

const LONGEST_CAUSE: usize = 300;

/// The cluster that Rackwright runs in.
#[derive(Clone, Debug, Default)]
pub enum Home {
    #[default]
    None,
    Kubeconfig(PathBuf),
    /// The pod's own account.
    InCluster,
}

impl Home {
    /// Reads the configuration, and sends nothing yet.
    pub async fn connect(self) -> Result<Option<Client>> {
        let config = match self {
            Self::None => return Ok(None),
            Self::InCluster => {
                Config::incluster().context("cannot use the pod's service account")?
            }
            Self::Kubeconfig(path) => {
                // The parser's errors quote the file.
                let unusable = |_| anyhow!("cannot use the kubeconfig {}", path.display());
                let file = Kubeconfig::read_from(&path).map_err(unusable)?;
                let options = KubeConfigOptions::default();
                Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
            }
        };
        build(config).map(Some).context("cannot make a client for the cluster")
    }
}

pub fn build(mut config: Config) -> kube::Result<Client> {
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
