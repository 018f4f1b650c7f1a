//! Whether each service answers a real call, which takes its TLS, its roles and its store.

use futures::future::join_all;
use rackwright_mesh::{Role, Security, status};
use tonic::{Code, Status};

use super::report::Finding;
use crate::client::{Addresses, Connection, Server, lacks_service};

pub async fn check(connection: &Connection) -> Vec<Finding> {
    let addresses = &connection.addresses;
    if Role::SERVICES.iter().all(|service| addresses.given(*service).is_none()) {
        return vec![Finding::skipped("all", "give --server, or a --NAME-server for each")];
    }
    let security = match connection.identity() {
        Ok(security) => security,
        Err(error) => {
            let remedy = "give the --tls-dir of an admin or a viewer, or the server's --data-dir";
            return vec![Finding::failed("all", error, remedy)];
        }
    };
    let checks = Role::SERVICES.map(async |service| {
        let Some(given) = addresses.given(service) else {
            return vec![Finding::skipped(service, format!("give --{service}-server"))];
        };
        // One by one, since a client fails over and would hide a dead replica.
        join_all(given.split(',').map(|it| check_at(it.trim(), service, addresses, &security)))
            .await
    });
    join_all(checks).await.into_iter().flatten().collect()
}

async fn check_at(
    address: &str,
    service: Role,
    addresses: &Addresses,
    security: &Security,
) -> Finding {
    let (subject, option) = (format!("{service} at {address}"), addresses.option(service));
    let server = match Server::new(address, security) {
        Ok(server) => server,
        Err(error) => return Finding::failed(subject, error, format!("correct {option}")),
    };
    let Err(failure) = list_one(&server, service).await else {
        return Finding::ok(subject, "answers");
    };
    let cause = status::describe(&failure);
    if lacks_service(&failure) && addresses.own(service).is_none() {
        let why = format!("another service listens there; give --{service}-server");
        return Finding::skipped(subject, why);
    }
    if failure.code() == Code::PermissionDenied {
        let detail = format!("answers, but refuses this certificate: {cause}");
        return Finding::warning(subject, detail, "give the --tls-dir of an admin or a viewer");
    }
    let advice = server.advice(service, &failure, &option);
    let otherwise = "read the service's log, and run `rackwright doctor --only stores` beside it";
    Finding::failed(subject, cause, advice.as_deref().unwrap_or(otherwise))
}

async fn list_one(server: &Server, service: Role) -> Result<(), Status> {
    macro_rules! list {
        ($client:ident.$method:ident($package:ident::$request:ident)) => {{
            use rackwright_proto::$package::v1::$request;
            let request = $request { page_size: 1, ..Default::default() };
            server.$client().$method(request).await.map(drop)
        }};
    }
    match service {
        Role::Inventory => list!(hosts.list_hosts(inventory::ListHostsRequest)),
        Role::Image => list!(images.list_os_images(image::ListOsImagesRequest)),
        Role::Maintenance => list!(policies.list_policies(maintenance::ListPoliciesRequest)),
        Role::Firmware => {
            list!(update_policies.list_update_policies(firmware::ListUpdatePoliciesRequest))
        }
        Role::Network => list!(networks.list_networks(network::ListNetworksRequest)),
        Role::Chart => list!(releases.list_releases(chart::ListReleasesRequest)),
        Role::Machine => list!(hci_logins.list_logins(machine::ListLoginsRequest)),
        Role::Rollout => list!(rollouts.list_rollouts(rollout::ListRolloutsRequest)),
        _ => Err(Status::invalid_argument(format!("{service} is no service"))),
    }
}
