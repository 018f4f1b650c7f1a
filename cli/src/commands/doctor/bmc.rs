//! Whether a BMC answers: from this machine, or from inventory.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use futures::StreamExt;
use rackwright_bmc::{Bmc, Credentials, ErrorKind, Trust};
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{GetHostLogsRequest, GetHostRequest};
use rackwright_store::Key;
use tonic::Request;

use super::report::Finding;
use crate::client::{CONCURRENT_CALLS, Connection, Namespace};
use crate::commands::direct_bmc::{self, PASSWORD_VARIABLE};

/// Inventory gives up on a BMC sooner than this.
const PATIENCE: Duration = Duration::from_mins(2);

#[derive(clap::Args)]
pub struct BmcChecks {
    /// Have inventory call the BMCs of these stored hosts, separated by commas
    #[arg(long, env = "RACKWRIGHT_HOST", value_name = "NAME", value_delimiter = ',')]
    host: Vec<String>,

    #[command(flatten)]
    namespace: Namespace,

    /// Call this BMC from here: an address as in a host's spec, or an http(s) URL
    #[arg(long, env = "RACKWRIGHT_BMC", value_name = "ADDRESS", requires = "username")]
    #[arg(hide_env_values = true)]
    bmc: Option<String>,

    /// Its account
    #[arg(short, long, env = "RACKWRIGHT_BMC_USERNAME", value_name = "NAME")]
    username: Option<String>,

    /// A file whose first line is the password, or - for standard input [default: the value of
    /// RACKWRIGHT_BMC_PASSWORD]
    #[arg(long, env = "RACKWRIGHT_BMC_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// PEM certificates to trust besides the system's
    #[arg(long, env = "RACKWRIGHT_BMC_CA_FILE", value_name = "FILE")]
    bmc_ca_file: Option<PathBuf>,

    /// Accept any TLS certificate from that BMC
    #[arg(long, env = "RACKWRIGHT_DISABLE_CERTIFICATE_VERIFICATION")]
    #[arg(value_parser = BoolishValueParser::new())]
    disable_certificate_verification: bool,
}

impl BmcChecks {
    pub async fn check(&self, connection: &Connection) -> Vec<Finding> {
        let stored = futures::stream::iter(&self.host).map(async |name| {
            self.ask_inventory(name, connection).await.unwrap_or_else(|error| {
                Finding::failed(name, error, "check the name, --namespace and inventory's address")
            })
        });
        let mut findings: Vec<_> = stored.buffered(CONCURRENT_CALLS).collect().await;
        if let Some(address) = &self.bmc {
            findings.push(self.call(address).await.unwrap_or_else(|error| {
                Finding::failed("--bmc", error, "correct the options, and try again")
            }));
        }
        if findings.is_empty() {
            findings.push(Finding::skipped("all", "give --host NAME, or --bmc ADDRESS -u NAME"));
        }
        findings
    }

    async fn ask_inventory(&self, name: &str, connection: &Connection) -> Result<Finding> {
        let (key, server) = (self.namespace.host(name)?, connection.open()?);
        let explain = |failure| server.explain(Role::Inventory, failure);
        let Key { namespace, name } = key.clone();
        let request = GetHostRequest { namespace: namespace.clone(), name: name.clone() };
        let host = server.hosts().get_host(request).await.map_err(explain)?.into_inner().host;
        let host = host.unwrap_or_default();
        let (spec, status) = (host.spec.unwrap_or_default(), host.status.unwrap_or_default());
        if spec.bmc.is_none_or(|bmc| bmc.address.is_empty()) {
            return Ok(Finding::skipped(key, "the host has no BMC address"));
        }
        if spec.paused || spec.detach.is_some() {
            return Ok(Finding::skipped(key, "a paused or detached host's BMC is never called"));
        }

        // The event log is what inventory reads on request, over Redfish and IPMI alike.
        let request = GetHostLogsRequest { namespace, name, limit: 1, agent_only: false };
        let mut request = Request::new(request);
        request.set_timeout(PATIENCE);
        let reply = server.operator().get_host_logs(request).await.map_err(explain)?;
        let mut cause = reply.into_inner().bmc_error;
        if cause.is_empty() || cause.contains("shows no event log") {
            return Ok(Finding::ok(key, "its BMC answers inventory"));
        }
        if !status.error_message.is_empty() && status.error_message != cause {
            cause = format!("{cause}; the host's error is: {}", status.error_message);
        }
        let remedy = format!(
            "check its spec.bmc and its Secret, and the route from inventory to the BMC, which \
             --bmc tries from here; then run `rackwright retry -n {} {}`",
            key.namespace, key.name
        );
        Ok(Finding::failed(key, cause, remedy))
    }

    async fn call(&self, address: &str) -> Result<Finding> {
        let address = direct_bmc::address(address)?;
        let connector = direct_bmc::connector(self.bmc_ca_file.as_deref())?;
        let trust = if self.disable_certificate_verification { Trust::Any } else { Trust::Verify };
        let bmc = Bmc::new(&connector, &address, self.credentials()?, trust);
        let reading = bmc.read().await;
        bmc.close().await;
        let subject = address.host();
        Ok(match reading {
            Ok(it) => Finding::ok(subject, format!("answers, and the power is {:?}", it.power)),
            Err(error) => Finding::failed(subject, &error, remedy(error.kind())),
        })
    }

    fn credentials(&self) -> Result<Credentials> {
        let password = direct_bmc::password(self.password_file.as_deref())?;
        ensure!(!password.is_empty(), "no password: set {PASSWORD_VARIABLE} or --password-file");
        let username = self.username.clone().unwrap_or_default();
        Ok(Credentials { username, password: password.into() })
    }
}

fn remedy(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Unreachable => "check the address and port, and the route from this machine",
        ErrorKind::Tls => "give the BMC's certificate or its authority with --bmc-ca-file",
        ErrorKind::Unauthorized => {
            "check the account and its password; many BMCs lock an account after a few tries"
        }
        ErrorKind::NotFound => "`rackwright probe` lists the systems that the address may name",
        ErrorKind::Protocol => "check that the address's scheme and port are those of the BMC",
        ErrorKind::Unsupported => "check that the BMC has this protocol enabled and licensed",
        ErrorKind::Busy | ErrorKind::AwaitsBoot | ErrorKind::Refused => {
            "try again in a minute, and restart the BMC if it stays so"
        }
    }
}
