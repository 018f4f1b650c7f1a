//! How each service is started, be it alone or with the others.

use std::net::SocketAddr;

use anyhow::Result;
use rackwright_mesh::Api;
use rackwright_mesh::Role::{self, Chart, Firmware, Image, Inventory, Maintenance, Network};
use rackwright_store::Context;

use super::servers::{Caller, Dial};

/// Implemented by the options of each service.
pub trait Service: clap::Args {
    const ROLE: Role;
    const CALLS: &[Role];

    /// Those that it opens itself, and that a standby relays.
    fn listeners(&self) -> Vec<(&'static str, SocketAddr)> {
        Vec::new()
    }

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api>;
}

impl<S: Service> Caller for S {
    const CALLS: &[Role] = <S as Service>::CALLS;
}

/// The service's API, which answers only while its store may.
pub async fn start(service: impl Service, context: Context, dial: Dial<'_>) -> Result<Api> {
    let store = context.store.clone();
    Ok(store.guard(service.start(context, dial).await?))
}

impl Service for rackwright_inventory::Options {
    const ROLE: Role = Inventory;
    const CALLS: &[Role] = &[Image, Maintenance];

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        rackwright_inventory::start(self, context, dial(Image)?, dial(Maintenance)?).await
    }
}

impl Service for rackwright_image::Options {
    const ROLE: Role = Image;
    const CALLS: &[Role] = &[];

    fn listeners(&self) -> Vec<(&'static str, SocketAddr)> {
        vec![("image", self.image_listen)]
    }

    async fn start(self, context: Context, _: Dial<'_>) -> Result<Api> {
        rackwright_image::start(self, context).await
    }
}

impl Service for rackwright_maintenance::Options {
    const ROLE: Role = Maintenance;
    const CALLS: &[Role] = &[];

    async fn start(self, context: Context, _: Dial<'_>) -> Result<Api> {
        rackwright_maintenance::start(self, context).await
    }
}

impl Service for rackwright_firmware::Options {
    const ROLE: Role = Firmware;
    const CALLS: &[Role] = &[Inventory, Image, Maintenance];

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        let peers = rackwright_firmware::Peers {
            inventory: dial(Inventory)?,
            image: dial(Image)?,
            maintenance: dial(Maintenance)?,
        };
        rackwright_firmware::start(self, context, peers).await
    }
}

impl Service for rackwright_network::Options {
    const ROLE: Role = Network;
    const CALLS: &[Role] = &[Maintenance];

    fn listeners(&self) -> Vec<(&'static str, SocketAddr)> {
        vec![("node-agent", self.node_agent_listen)]
    }

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        rackwright_network::start(self, context, dial(Maintenance)?).await
    }
}

impl Service for rackwright_chart::Options {
    const ROLE: Role = Chart;
    const CALLS: &[Role] = &[Maintenance];

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        rackwright_chart::start(self, context, dial(Maintenance)?).await
    }
}

impl Service for rackwright_machine::Options {
    const ROLE: Role = Role::Machine;
    const CALLS: &[Role] = &[Maintenance];

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        rackwright_machine::start(self, context, dial(Maintenance)?).await
    }
}

impl Service for rackwright_rollout::Options {
    const ROLE: Role = Role::Rollout;
    const CALLS: &[Role] = &[Inventory, Firmware, Network, Chart, Maintenance];

    async fn start(self, context: Context, dial: Dial<'_>) -> Result<Api> {
        let peers = rackwright_rollout::Peers {
            inventory: dial(Inventory)?,
            firmware: dial(Firmware)?,
            network: dial(Network)?,
            chart: dial(Chart)?,
            maintenance: dial(Maintenance)?,
        };
        rackwright_rollout::start(self, context, peers).await
    }
}
