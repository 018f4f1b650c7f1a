//! The client of `rackwright-moc` and the simulated agent, against each other.

mod access;
mod faults;
mod resources;

use std::time::Duration;

use rackwright_moc::wire::compute::{Attachments, Name, Storage, VirtualMachine};
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{IpConfiguration, NetworkInterface, VirtualNetwork};
use rackwright_moc::{Agent, Credential, Error, Resource, Ticket};

use super::{CloudAgent, ErrorCode, Fault, Kind, Operation, Options, Power, When};

const LIMIT: Duration = Duration::from_secs(60);
const GROUP: &str = "shop";

async fn log_in(cloud: &CloudAgent, document: &str) -> Result<Credential, Error> {
    Credential::log_in(cloud.address(), &Ticket::read(document.as_bytes()).unwrap()).await
}

fn client(cloud: &CloudAgent, credential: &Credential) -> Agent {
    Agent::new(cloud.address(), Some(credential), LIMIT).unwrap()
}

/// In plaintext, which saves the search for an RSA key.
async fn empty_cloud(options: Options) -> (CloudAgent, Agent) {
    let cloud = CloudAgent::start(Options { plaintext: true, ..options }).await.unwrap();
    let agent = Agent::new(cloud.address(), None, LIMIT).unwrap();
    (cloud, agent)
}

async fn cloud_with_network(options: Options) -> (CloudAgent, Agent) {
    let (cloud, agent) = empty_cloud(options).await;
    agent.post(network()).await.unwrap();
    agent.post(group()).await.unwrap();
    (cloud, agent)
}

fn group() -> Group {
    Group::named("basement", GROUP)
}

fn network() -> VirtualNetwork {
    VirtualNetwork::named(GROUP, "net")
}

fn nic(vm: &str) -> NetworkInterface {
    let ip_configurations = vec![IpConfiguration { network: "net".into(), ..Default::default() }];
    NetworkInterface { ip_configurations, ..NetworkInterface::named(GROUP, &format!("{vm}-nic")) }
}

fn vm(name: &str) -> VirtualMachine {
    let os_disk = Some(Name { name: format!("{name}-disk") });
    VirtualMachine {
        storage: Some(Storage { os_disk, image: "linux".into(), ..Storage::default() }),
        network: Some(Attachments { interfaces: vec![Name { name: nic(name).name }] }),
        ..VirtualMachine::named(GROUP, name)
    }
}

fn code<T>(reply: Result<T, Error>) -> Option<ErrorCode> {
    reply.err().expect("the call has succeeded").code()
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(20));
    let polling = async {
        while !holds().await {
            ticks.tick().await;
        }
    };
    tokio::time::timeout(LIMIT, polling).await.unwrap();
}
