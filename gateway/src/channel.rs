//! The ways to the services.

use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tower::util::BoxCloneSyncService;

/// Whatever carries gRPC to one service. Like kube's client, it hides what that is.
pub type Channel = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;
pub type Channels = Services<Channel>;

/// The services that the gateway calls.
#[derive(Clone)]
pub struct Services<C = rackwright_mesh::Channel> {
    pub inventory: C,
    pub image: C,
    pub maintenance: C,
    pub firmware: C,
    pub network: C,
    pub chart: C,
    pub machine: C,
    pub rollout: C,
}

impl From<Services> for Channels {
    fn from(services: Services) -> Self {
        Self {
            inventory: Channel::new(services.inventory),
            image: Channel::new(services.image),
            maintenance: Channel::new(services.maintenance),
            firmware: Channel::new(services.firmware),
            network: Channel::new(services.network),
            chart: Channel::new(services.chart),
            machine: Channel::new(services.machine),
            rollout: Channel::new(services.rollout),
        }
    }
}
