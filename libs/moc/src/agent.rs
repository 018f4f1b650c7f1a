//! Calls on the agent's resources. None is repeated here: the caller looks before it tries again.

use std::net::Ipv6Addr;
use std::time::Duration;

use anyhow::Context;
use tonic::Request;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::wire::admin::version_agent_client::VersionAgentClient;
use crate::wire::admin::{VersionQuery, VersionReply};
use crate::wire::{ErrorCode, Operation};
use crate::{Credential, Error, Resource};

pub const CORRELATION_HEADER: &str = "correlation-id-4b54b6c9-647a-4929-be87-481ba63fc04d";
pub(crate) const READ_DEADLINE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Address {
    /// Also the name that its certificate must have.
    pub host: String,
    pub port: u16,
    pub login_port: u16,
}

impl Address {
    pub(crate) fn for_login(&self, authority: &str) -> anyhow::Result<Channel> {
        self.dial(self.login_port, Some(self.trusting(authority)))
    }

    pub(crate) fn with(&self, credential: &Credential) -> anyhow::Result<Channel> {
        let identity = Identity::from_pem(&credential.certificate, &credential.key);
        self.dial(self.port, Some(self.trusting(&credential.authority).identity(identity)))
    }

    fn trusting(&self, authority: &str) -> ClientTlsConfig {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
        tls.domain_name(&self.host).timeout(CONNECT_TIMEOUT)
    }

    fn dial(&self, port: u16, tls: Option<ClientTlsConfig>) -> anyhow::Result<Channel> {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let host = self.host.parse::<Ipv6Addr>().map_or(self.host.clone(), |ip| format!("[{ip}]"));
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{host}:{port}"))
            .with_context(|| format!("{host:?} is not a host name"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true);
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls)?;
        }
        Ok(endpoint.connect_lazy())
    }
}

/// Connects on first use, and again after a loss. Its clones share the connection.
#[derive(Clone)]
pub struct Agent {
    channel: Channel,
    write_deadline: Duration,
    correlation_id: Option<AsciiMetadataValue>,
}

impl Agent {
    /// Without a credential it speaks plaintext, as an agent in debug mode does.
    pub fn new(
        address: &Address,
        credential: Option<&Credential>,
        write_deadline: Duration,
    ) -> anyhow::Result<Self> {
        let channel = match credential {
            Some(credential) => address.with(credential)?,
            None => address.dial(address.port, None)?,
        };
        Ok(Self { channel, write_deadline, correlation_id: None })
    }

    /// An ID that is empty, or that no header can carry, is not sent.
    pub fn correlated(self, id: &str) -> Self {
        Self { correlation_id: id.parse().ok().filter(|_| !id.is_empty()), ..self }
    }

    /// `None` only if the agent says that there is no such thing.
    pub async fn get<R: Resource>(&self, named: R) -> Result<Option<R>, Error> {
        let name = named.name().to_owned();
        let Some(found) = self.read(named).await? else { return Ok(None) };
        let found = found.into_iter().find(|it| it.name().eq_ignore_ascii_case(&name));
        found
            .map(Some)
            .ok_or_else(|| Error::Unanswered(format!("its reply says nothing of {name}")))
    }

    pub async fn list<R: Resource>(&self, scope: &str) -> Result<Vec<R>, Error> {
        Ok(self.read(R::named(scope, "")).await?.unwrap_or_default())
    }

    pub async fn post<R: Resource>(&self, resource: R) -> Result<(), Error> {
        self.invoke(resource, Operation::Post).await.map(drop)
    }

    /// Takes what [`Self::get`] returned, for its version. What is gone already counts as deleted.
    pub async fn delete<R: Resource>(&self, resource: R) -> Result<(), Error> {
        unless_absent(self.invoke(resource, Operation::Delete).await).map(drop)
    }

    pub async fn version(&self) -> Result<VersionReply, Error> {
        let mut client = VersionAgentClient::new(self.channel.clone());
        Ok(within(READ_DEADLINE, client.get(VersionQuery {})).await?.into_inner())
    }

    async fn read<R: Resource>(&self, named: R) -> Result<Option<Vec<R>>, Error> {
        unless_absent(self.invoke(named, Operation::Get).await)
    }

    async fn invoke<R: Resource>(&self, item: R, operation: Operation) -> Result<Vec<R>, Error> {
        let deadline = match operation {
            Operation::Get => READ_DEADLINE.min(self.write_deadline),
            _ => self.write_deadline,
        };
        let mut request = Request::new((item, operation));
        if let Some(id) = &self.correlation_id {
            request.metadata_mut().insert(CORRELATION_HEADER, id.clone());
        }
        within(deadline, R::invoke(self.channel.clone(), request)).await
    }
}

fn unless_absent<T>(reply: Result<T, Error>) -> Result<Option<T>, Error> {
    match reply {
        Err(error) if error.code() == Some(ErrorCode::NotFound) => Ok(None),
        reply => reply.map(Some),
    }
}

pub(crate) async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = tonic::Result<T>>,
) -> Result<T, Error> {
    let late = |_| Error::Unanswered(format!("it took more than {deadline:?}"));
    Ok(tokio::time::timeout(deadline, call).await.map_err(late)??)
}
