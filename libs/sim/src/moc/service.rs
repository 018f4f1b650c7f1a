//! The gRPC services on the agent's two ports.

use std::net::SocketAddr;
use std::sync::Arc;

use rackwright_moc::Address;
use rackwright_moc::wire::admin::version_agent_server::{VersionAgent, VersionAgentServer};
use rackwright_moc::wire::admin::{VersionQuery, VersionReply};
use rackwright_moc::wire::compute::virtual_machine_agent_server::*;
use rackwright_moc::wire::compute::{VirtualMachineBatch, VirtualMachineReply};
use rackwright_moc::wire::group::group_agent_server::*;
use rackwright_moc::wire::group::{GroupBatch, GroupReply};
use rackwright_moc::wire::network::load_balancer_agent_server::*;
use rackwright_moc::wire::network::network_interface_agent_server::*;
use rackwright_moc::wire::network::virtual_network_agent_server::*;
use rackwright_moc::wire::network::*;
use rackwright_moc::wire::security::authentication_agent_server::*;
use rackwright_moc::wire::security::identity_agent_server::*;
use rackwright_moc::wire::security::key_vault_agent_server::*;
use rackwright_moc::wire::security::secret_agent_server::*;
use rackwright_moc::wire::security::*;
use rackwright_moc::wire::storage::virtual_hard_disk_agent_server::*;
use rackwright_moc::wire::storage::{VirtualHardDiskBatch, VirtualHardDiskReply};
use rackwright_moc::wire::{ErrorCode, Operation};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Server, ServerTlsConfig};
use tonic::{Request, Response};

use super::refusal::{refusal, to_status};
use super::{Call, Kind, Shared, Stored, access};
use crate::Error;

type Reply<T> = tonic::Result<Response<T>>;

#[derive(Clone)]
struct Service(Arc<Shared>);

pub async fn serve(shared: &Arc<Shared>, stop: &CancellationToken) -> Result<Address, Error> {
    let (service, options) = (Service(shared.clone()), &shared.options);
    let tls = ServerTlsConfig::new().identity(shared.authority.server.clone());
    let authority = Certificate::from_pem(shared.authority.certificate.pem());
    let mutual = (!options.plaintext).then(|| tls.clone().client_ca_root(authority));

    let login = Routes::new(AuthenticationAgentServer::new(service.clone()));
    let resources = resource_routes(&service)
        .add_service(IdentityAgentServer::new(service.clone()))
        .add_service(VersionAgentServer::new(service));
    Ok(Address {
        host: options.host.clone(),
        port: listen(options.listen, mutual, resources, stop).await?,
        login_port: listen(options.login_listen, Some(tls), login, stop).await?,
    })
}

async fn listen(
    address: SocketAddr,
    tls: Option<ServerTlsConfig>,
    routes: Routes,
    stop: &CancellationToken,
) -> Result<u16, Error> {
    let failed = |source| Error::Listen { address, source };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    let mut server = Server::builder();
    if let Some(tls) = tls {
        server = server.tls_config(tls).map_err(Error::GrpcTls)?;
    }
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let stopped = stop.clone().cancelled_owned();
    tokio::spawn(server.add_routes(routes).serve_with_incoming_shutdown(incoming, stopped));
    Ok(port)
}

impl Service {
    async fn resource<R: Stored>(&self, request: Request<(Vec<R>, i32)>) -> Reply<Vec<R>> {
        let (items, operation) = request.get_ref();
        let ([item], Ok(operation)) = (items.as_slice(), Operation::try_from(*operation)) else {
            let message = "only a GET, POST or DELETE of one resource is simulated";
            return Err(to_status(refusal(ErrorCode::InvalidInput, message)));
        };
        let (call, item) = (Call::of(&request, R::KIND, operation, item.name()), item.clone());
        let caller = access::check_caller(&request);
        let effect = move |it: &Shared| caller.and_then(|()| it.cloud().invoke(item, operation));
        self.0.clone().answer(call, effect).await
    }
}

macro_rules! resource_services {
    ($($agent:ident in $server:ident: $batch:ident to $reply:ident;)*) => {
        $(#[tonic::async_trait]
        impl $agent for Service {
            async fn invoke(&self, request: Request<$batch>) -> Reply<$reply> {
                let reply = self.resource(request.map(|batch| (batch.items, batch.operation)));
                Ok(reply.await?.map(|items| $reply { items }))
            }
        })*

        fn resource_routes(service: &Service) -> Routes {
            Routes::default()$(.add_service($server::new(service.clone())))*
        }
    };
}

resource_services! {
    GroupAgent in GroupAgentServer: GroupBatch to GroupReply;
    KeyVaultAgent in KeyVaultAgentServer: KeyVaultBatch to KeyVaultReply;
    LoadBalancerAgent in LoadBalancerAgentServer: LoadBalancerBatch to LoadBalancerReply;
    NetworkInterfaceAgent in NetworkInterfaceAgentServer: NetworkInterfaceBatch to NetworkInterfaceReply;
    SecretAgent in SecretAgentServer: SecretBatch to SecretReply;
    VirtualHardDiskAgent in VirtualHardDiskAgentServer: VirtualHardDiskBatch to VirtualHardDiskReply;
    VirtualMachineAgent in VirtualMachineAgentServer: VirtualMachineBatch to VirtualMachineReply;
    VirtualNetworkAgent in VirtualNetworkAgentServer: VirtualNetworkBatch to VirtualNetworkReply;
}

#[tonic::async_trait]
impl AuthenticationAgent for Service {
    async fn login(&self, request: Request<LoginQuery>) -> Reply<LoginReply> {
        let name = request.get_ref().identity.as_ref().map_or("", |identity| &identity.name);
        let call = Call::of(&request, Kind::Login, Operation::Post, name);
        self.0.clone().answer(call, |shared| access::log_in(shared, request)).await
    }
}

#[tonic::async_trait]
impl IdentityAgent for Service {
    async fn operate_certificates(&self, request: Request<RenewalQuery>) -> Reply<RenewalReply> {
        let call = Call::of(&request, Kind::Renewal, Operation::Post, &request.get_ref().identity);
        self.0.clone().answer(call, |shared| access::renew(shared, request)).await
    }
}

#[tonic::async_trait]
impl VersionAgent for Service {
    async fn get(&self, request: Request<VersionQuery>) -> Reply<VersionReply> {
        let call = Call::of(&request, Kind::Version, Operation::Get, "");
        let caller = access::check_caller(&request);
        let reply = VersionReply { version: "simulated".into(), moc_version: "v0.25.0".into() };
        self.0.clone().answer(call, |_| caller.map(|()| reply)).await
    }
}
