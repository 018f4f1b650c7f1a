//! A service's claims in maintenance: a replica of them, and the calls that change them.

mod sight;

use std::sync::Arc;

use rackwright_mesh::Channel;
use rackwright_proto::claim_name;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::Notice;
use rackwright_store::{Key, Known, News, Replica};
use tonic::Result;

use sight::IfOwn;
pub use sight::{ClaimSight, Owner};

/// A claim is named by the owner and target of a spec, such as [`on_node`] and [`on_host`] give.
pub struct Claims<O> {
    channel: Channel,
    replica: Replica<IfOwn<O>>,
}

/// A node of the cluster that Rackwright runs in.
pub fn on_node(owner: &str, node: &str) -> ClaimSpec {
    let node = Some(NodeName { name: node.into(), ..NodeName::default() });
    let target = Some(Target { node, host: None });
    ClaimSpec { owner: owner.into(), target, ..ClaimSpec::default() }
}

pub fn on_host(owner: &str, host: &Key) -> ClaimSpec {
    let Key { namespace, name } = host.clone();
    let target = Some(Target { node: None, host: Some(HostName { namespace, name }) });
    ClaimSpec { owner: owner.into(), target, ..ClaimSpec::default() }
}

/// A claim on a host is kept in the host's namespace.
fn key(spec: &ClaimSpec) -> Key {
    let host = spec.target.as_ref().and_then(|target| target.host.as_ref());
    Key::new(host.map_or("", |host| &host.namespace), &claim_name(spec))
}

impl<O: Owner> Claims<O> {
    pub fn new(maintenance: Channel) -> Self {
        Self { channel: maintenance, replica: Replica::default() }
    }

    /// Never returns. The claims of others are no news.
    pub async fn follow(&self, tell: impl Fn(News<Arc<ClaimSight>>)) {
        let open = || {
            let mut client = self.client();
            async move { client.watch_claims(WatchClaimsRequest::default()).await }
        };
        let unwrap = |it: WatchClaimsResponse| Notice {
            change: it.change(),
            resource: it.claim,
            cursor: it.cursor,
        };
        let tell = |news: News<IfOwn<O>>| match news {
            News::All => tell(News::All),
            News::Changed(key, IfOwn(Some(claim), _)) => tell(News::Changed(key, claim)),
            News::Changed(..) => {}
        };
        self.replica.follow("the claims", open, unwrap, tell).await;
    }

    pub fn get(&self, claim: &ClaimSpec) -> Known<ClaimSight> {
        match self.replica.get(&key(claim)) {
            Known::Unknown => Known::Unknown,
            Known::Present(IfOwn(Some(claim), _)) => Known::Present(ClaimSight::clone(&claim)),
            _ => Known::Absent,
        }
    }

    /// `None` while maintenance cannot be asked.
    pub fn all(&self) -> Option<Vec<Arc<ClaimSight>>> {
        self.replica.store_id()?;
        let own = |key: &Key| self.replica.get(key).present()?.0.clone();
        let claims = self.replica.keys().iter().filter_map(own).collect();
        // The replica may have been lost halfway.
        self.replica.store_id().map(|_| claims)
    }

    /// Filing a claim again renews it.
    pub async fn file(&self, spec: ClaimSpec) -> Result<()> {
        let Key { namespace, name } = key(&spec);
        let metadata = Some(Metadata { namespace, name, ..Metadata::default() });
        let claim = Some(Claim { metadata, spec: Some(spec), status: None });
        self.client().apply_claim(ApplyClaimRequest { claim, validate_only: false }).await.map(drop)
    }

    /// Returns the claim as it stands now, which the replica may not show yet.
    pub async fn renew(&self, claim: &ClaimSpec) -> Result<ClaimSight> {
        let Key { namespace, name } = key(claim);
        let reply = self.client().renew_claim(RenewClaimRequest { namespace, name }).await?;
        Ok(reply.into_inner().claim.unwrap_or_default().into())
    }

    /// `reboots` is that of the turn which the report is about.
    pub async fn report(
        &self,
        claim: &ClaimSpec,
        report: Report,
        reboots: u32,
        message: String,
    ) -> Result<()> {
        let (Key { namespace, name }, report) = (key(claim), report.into());
        let request = ReportClaimRequest { namespace, name, report, message, reboots };
        self.client().report_claim(request).await.map(drop)
    }

    pub async fn release(&self, claim: &ClaimSpec) -> Result<()> {
        let Key { namespace, name } = key(claim);
        let request = DeleteClaimRequest { namespace, name, ..Default::default() };
        self.client().delete_claim(request).await.map(drop)
    }

    fn client(&self) -> ClaimServiceClient<Channel> {
        ClaimServiceClient::new(self.channel.clone())
    }
}
