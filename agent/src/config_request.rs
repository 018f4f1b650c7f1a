//! Gets the config of an agent whose medium carries no token, in the name of its machine.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use http::{StatusCode, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use prost::Message;
use rackwright_proto::agent::v1::BootConfig;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::backoff::Backoff;

const ARGUMENT: &str = "rackwright.config_url=";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const LARGEST_CONFIG: usize = 256 << 10;

/// What a machine can say of itself without a secret.
pub struct MachineNames {
    /// Of its physical ports.
    pub macs: Vec<String>,
    /// From SMBIOS. Empty if it has none.
    pub uuid: String,
}

/// Where a kernel's arguments tell the agent to ask for its config. The last one counts.
pub fn config_url(kernel_arguments: &str) -> Option<&str> {
    kernel_arguments.split_whitespace().rev().find_map(|word| word.strip_prefix(ARGUMENT))
}

/// The config that a medium carried, if that has a token. Otherwise asks until the image service
/// has one, with fresh `names` each time, since a port can appear late.
pub async fn complete_config(
    carried: BootConfig,
    kernel_arguments: &str,
    names: impl Fn() -> MachineNames,
) -> Result<BootConfig> {
    if !carried.token.is_empty() {
        return Ok(carried);
    }
    let url = config_url(kernel_arguments).with_context(|| {
        format!("the medium has no token, and the kernel has no argument {ARGUMENT}URL")
    })?;
    let is_usable = |uri: Uri| uri.scheme_str() == Some("http") && uri.query().is_none();
    if !url.parse().is_ok_and(is_usable) {
        bail!("{ARGUMENT}{url} is not a plain http URL");
    }
    info!("asking {url} for this machine's config");
    let (mut backoff, mut last_problem) = (Backoff::default(), String::new());
    loop {
        let MachineNames { macs, uuid } = names();
        let macs: String = macs.iter().map(|mac| format!("mac={mac}&")).collect();
        let answer = timeout(ANSWER_TIMEOUT, ask(format!("{url}?{macs}uuid={uuid}"))).await;
        let problem = match answer {
            Ok(Ok(config)) => return Ok(config),
            Ok(Err(error)) => error.root_cause().to_string(),
            Err(_) => "the image service does not answer".into(),
        };
        if problem != last_problem {
            warn!("cannot get a config, and will keep trying: {problem}");
        }
        last_problem = problem;
        sleep(backoff.next_pause()).await;
    }
}

async fn ask(url: String) -> Result<BootConfig> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let response = client.get(url.parse()?).await?;
    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => bail!("no host that is being booted names this machine"),
        StatusCode::CONFLICT => bail!("several hosts name this machine"),
        status => bail!("the image service answered {status}"),
    }
    let body = Limited::new(response.into_body(), LARGEST_CONFIG).collect().await;
    Ok(BootConfig::decode(body.map_err(|error| anyhow!(error))?.to_bytes())?)
}
