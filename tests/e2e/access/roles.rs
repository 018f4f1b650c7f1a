//! Every RPC that reflection shows, called by every role and by strangers.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use futures::future::join_all;
use futures::stream;
use prost::Message;
use prost_types::FileDescriptorProto;
use rackwright_mesh::pki::{Authority, Identity};
use rackwright_mesh::{Channel, Role, connect};
use tonic::client::{Grpc, GrpcService};
use tonic::transport::{self, Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use super::{Site, code};
use crate::support::{Mesh, in_time};

#[tokio::test(flavor = "multi_thread")]
async fn each_rpc_lets_in_its_roles_and_audits_whom_it_refuses() {
    let site = Site::start(Mesh::builder().env("RACKWRIGHT_LOG", "off")).await;
    let (found, allowed) = (methods(&site.as_role(Role::Viewer)).await, allowed());
    let listed = BTreeSet::from_iter(allowed.keys().cloned());
    let undecided = Vec::from_iter(found.symmetric_difference(&listed));
    assert!(undecided.is_empty(), "allowed.txt and the API differ in {undecided:#?}");

    let (mut wrong, mut refused) = (Vec::new(), BTreeSet::new());
    for role in Role::ALL {
        let channel = site.as_role(role);
        let replies = join_all(found.iter().map(|path| call(channel.clone(), path))).await;
        for (path, reply) in found.iter().zip(replies) {
            let is_allowed = allowed[path].contains(&role.name());
            match (is_allowed, code(reply.clone())) {
                (false, Code::PermissionDenied) => _ = refused.insert(format!("{role} {path}")),
                // What a handler says to an empty request.
                (true, Code::Ok | Code::InvalidArgument | Code::NotFound) => {}
                (true, Code::FailedPrecondition) => {}
                _ => wrong.push(format!("{role} {path}: {reply:?}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let audit = site.audit().into_iter().filter(|line| line["outcome"] == "PermissionDenied");
    let audited = audit.map(|line| format!("{} {}", line["role"], line["method"]).replace('"', ""));
    assert_eq!(BTreeSet::from_iter(audited), refused);

    strangers_get_no_answer(&site, &found).await;
    agents_listeners_take_no_certificate_for_a_token(&site).await;
}

async fn strangers_get_no_answer(site: &Site, methods: &BTreeSet<String>) {
    let address = site.mesh.address(Role::Inventory);
    let channel = |identity| plain_client(site, &address, Role::Inventory, identity);
    let admin = channel(Some(site.authority.issue(Role::Admin).unwrap()));
    call(admin, "rackwright.inventory.v1.HostService/ListHosts").await.unwrap();

    let another = Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap();
    for stranger in [None, Some(another.issue(Role::Admin).unwrap())] {
        let channel = channel(stranger);
        for path in methods {
            // A status that a server has sent has no source.
            let failure = call(channel.clone(), path).await.unwrap_err();
            assert!(failure.source().is_some(), "{path}: {failure:?}");
        }
    }
}

async fn agents_listeners_take_no_certificate_for_a_token(site: &Site) {
    let of_hosts = ["agent.v1.AgentService/CheckIn"];
    let of_nodes =
        ["network.v1.NodeAgentService/ReportNode", "network.v1.NodeAgentService/WatchOrders"];
    for (port, service, expected) in [
        (&site.mesh.agent_port, Role::Inventory, &of_hosts[..]),
        (&site.mesh.node_agent_port, Role::Network, &of_nodes[..]),
    ] {
        let address = port.to_string();
        let as_role =
            |role| connect(&address, service, &site.authority.issue(role).unwrap().into()).unwrap();
        let found = methods(&as_role(Role::Viewer)).await;
        assert_eq!(found, expected.iter().map(|it| format!("rackwright.{it}")).collect());
        for path in &found {
            let nobody = plain_client(site, &address, service, None);
            assert_eq!(code(call(nobody, path).await), Code::Unauthenticated, "{path}");
            for role in Role::ALL {
                assert_eq!(code(call(as_role(role), path).await), Code::Unauthenticated, "{path}");
            }
        }
        let of_the_api =
            call(as_role(Role::Admin), "rackwright.inventory.v1.HostService/ListHosts");
        assert_eq!(code(of_the_api.await), Code::Unimplemented);
    }
}

/// The names of the roles, by `SERVICE/METHOD`.
fn allowed() -> BTreeMap<String, Vec<&'static str>> {
    let (mut service, mut allowed) = ("", BTreeMap::new());
    for line in include_str!("allowed.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        match words.next() {
            Some(method) if line.starts_with(' ') => {
                allowed.insert(format!("rackwright.{service}/{method}"), words.collect());
            }
            name => service = name.unwrap_or_default(),
        }
    }
    allowed
}

/// All but gRPC's own health and reflection.
async fn methods(channel: &Channel) -> BTreeSet<String> {
    let ask = async |question| {
        let request =
            ServerReflectionRequest { host: String::new(), message_request: Some(question) };
        let mut client = ServerReflectionClient::new(channel.clone());
        let mut replies = client.server_reflection_info(stream::iter([request])).await.unwrap();
        replies.get_mut().message().await.unwrap().unwrap().message_response.unwrap()
    };
    let MessageResponse::ListServicesResponse(list) =
        ask(MessageRequest::ListServices(String::new())).await
    else {
        panic!("reflection lists no services");
    };
    let mut paths = BTreeSet::new();
    for name in list.service.into_iter().map(|it| it.name).filter(|it| !it.starts_with("grpc.")) {
        let MessageResponse::FileDescriptorResponse(files) =
            ask(MessageRequest::FileContainingSymbol(name.clone())).await
        else {
            panic!("reflection does not describe {name}");
        };
        let file = FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
        let service =
            file.service.iter().find(|it| name == format!("{}.{}", file.package(), it.name()));
        paths.extend(service.unwrap().method.iter().map(|it| format!("{name}/{}", it.name())));
    }
    paths
}

/// Sends an empty message, which is one of every type, and waits for the reply to begin.
async fn call<C>(channel: C, path: &str) -> Result<(), Status>
where
    C: GrpcService<tonic::body::Body, ResponseBody = tonic::body::Body>,
{
    let mut client = Grpc::new(channel);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let (uri, codec) = (format!("/{path}").parse().unwrap(), ProstCodec::<(), ()>::default());
    in_time(path, client.server_streaming(Request::new(()), uri, codec)).await.map(drop)
}

/// Unlike the product's client, it can do without a certificate, and never tries again.
fn plain_client(
    site: &Site,
    address: &str,
    service: Role,
    identity: Option<Identity>,
) -> transport::Channel {
    let authority = Certificate::from_pem(site.authority.issue(Role::Viewer).unwrap().ca_pem);
    let mut tls =
        ClientTlsConfig::new().ca_certificate(authority).domain_name(service.server_name());
    if let Some(Identity { certificate_pem, key_pem, .. }) = identity {
        tls = tls.identity(transport::Identity::from_pem(certificate_pem, key_pem));
    }
    let endpoint = Endpoint::from_shared(format!("https://{address}")).unwrap();
    endpoint.tls_config(tls).unwrap().connect_lazy()
}
