//! Reads a cluster's CRDs and Deployments, to have them judged.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use kube::{Api, Client};
use rackwright_cluster::Doing;
use rackwright_gateway::Ignored;
use tokio::time::timeout;

use super::crds::{self, Crd};
use super::report::Finding;
use super::rivals;
use crate::launch::serve::HomeOptions;

const PATIENCE: Duration = Duration::from_secs(60);
const PAGE: u32 = 200;

#[derive(clap::Args)]
pub struct ClusterChecks {
    #[command(flatten)]
    home: HomeOptions,

    // What the gateway leaves alone needs no CRDs, and may be another operator's.
    #[command(flatten)]
    ignored: Ignored,

    /// baremetal-operator is meant to run, since it still has some of the hosts
    #[arg(long, env = "RACKWRIGHT_SHARED_FLEET", value_parser = BoolishValueParser::new())]
    shared_fleet: bool,
}

impl ClusterChecks {
    pub async fn check(&self) -> Vec<Finding> {
        let findings = timeout(PATIENCE, self.read_and_judge()).await;
        findings.context("it does not answer").flatten().unwrap_or_else(|error| {
            let remedy = "check that kubectl reaches the cluster in the same way";
            vec![Finding::failed("API server", error, remedy)]
        })
    }

    async fn read_and_judge(&self) -> Result<Vec<Finding>> {
        let Some(client) = self.home.clone().resolve()?.connect().await? else {
            return Ok(vec![Finding::skipped("all", "give --kubeconfig or --in-cluster")]);
        };
        let version = client.apiserver_version().await.doing("reach it")?.git_version;
        let mut findings = vec![Finding::ok("API server", format!("Kubernetes {version}"))];
        let is_used = |group: &str| !crds::is_group_ignored(group, self.ignored);
        let mut ours = rackwright_manifests::crds();
        ours.retain(|crd| !crds::is_kind_ignored(crd, self.ignored));
        for group in crds::GROUPS {
            findings.extend(match is_used(group) {
                true => check_group(&client, group, &ours).await,
                false => vec![Finding::skipped(group, "it is switched off")],
            });
        }
        findings.extend(match deployments(&client).await {
            Ok(deployments) => rivals::judge(&deployments, is_used, self.shared_fleet),
            Err(error) => vec![unread(rivals::SUBJECT, "Deployments", &error)],
        });
        Ok(findings)
    }
}

/// One by one, since a cluster's other CRDs may be many megabytes.
async fn check_group(client: &Client, group: &str, ours: &[Crd]) -> Vec<Finding> {
    let api = Api::<Crd>::all(client.clone());
    let names = crds::names(group, ours);
    let reads = join_all(names.iter().map(|name| api.get_opt(name))).await;
    match reads.into_iter().filter_map(Result::transpose).collect::<kube::Result<Vec<_>>>() {
        Ok(installed) => crds::judge(group, ours, &installed),
        Err(error) => vec![unread(group, "CRDs", &error)],
    }
}

async fn deployments(client: &Client) -> kube::Result<Vec<Deployment>> {
    let (api, mut all) = (Api::<Deployment>::all(client.clone()), Vec::new());
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

fn unread(subject: &str, what: &str, error: &kube::Error) -> Finding {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            Finding::skipped(subject, format!("this account may not read the cluster's {what}"))
        }
        _ => Finding::failed(
            subject,
            format!("cannot read the {what}: {}", rackwright_cluster::cause(error)),
            "check the API server and the account's credentials",
        ),
    }
}
