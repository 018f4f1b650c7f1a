//! Passing a call to the replica that has its host, once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rackwright_mesh::{Channel, Role, Security, connect};
use rackwright_store::{Card, Key, Leases, Share};
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::{Request, Result, Status};

use crate::State;
use crate::shares::lack_of_replica;

/// Marks a call that is not to be passed on again. It grants nothing.
const FORWARDED: &str = "rackwright-forwarded";
const DEADLINE: &str = "grpc-timeout";
const GRPC_LISTENER: &str = "grpc";

/// Returns the owner's reply from the calling method, unless the host is for this process.
macro_rules! forward {
    ($peers:expr, $host:expr, $client:ident::$method:ident($request:ident)) => {
        if let Some(owner) = $peers.owner($host, $request.metadata()).await? {
            let mut client = $client::new(owner.channel.clone());
            let reply = client.$method($crate::grpc::forward::onward($request));
            return owner.while_it_has_the_host(Box::pin(reply)).await;
        }
    };
}
pub(super) use forward;

#[derive(Clone)]
pub struct Peers {
    state: Arc<State>,
    security: Security,
    /// By address.
    channels: Arc<Mutex<HashMap<String, Channel>>>,
}

pub(super) struct Owner<'a> {
    pub channel: Channel,
    address: String,
    share: Share,
    leases: &'a Leases,
}

impl Peers {
    pub fn new(state: Arc<State>, security: Security) -> Self {
        Self { state, security, channels: Arc::default() }
    }

    /// `None` if the host is this process's, or there is no such host. Waits out a handover.
    pub(super) async fn owner(&self, host: &Key, call: &MetadataMap) -> Result<Option<Owner<'_>>> {
        let Some(leases) = self.state.leases() else { return Ok(None) };
        let Some(host) = self.state.hosts.get(host) else { return Ok(None) };
        let (share, site) = (host.record.share(), host.record.site());
        if leases.holds(&share) {
            return Ok(None);
        }
        if call.contains_key(FORWARDED) {
            return Err(changing_hands());
        }
        let is_between_owners = |leases: &Leases| {
            leases.is_live()
                && !leases.holds(&share)
                && leases.holder(&share).is_none()
                && leases.sites().contains(site)
        };
        leases.until(|leases| !is_between_owners(leases)).await;
        match leases.holder(&share).and_then(address_of) {
            Some(address) => {
                Ok(Some(Owner { channel: self.channel(&address, leases)?, address, share, leases }))
            }
            None if leases.sites().contains(site) => Err(changing_hands()),
            None => Err(Status::unavailable(lack_of_replica(site))),
        }
    }

    fn channel(&self, address: &str, leases: &Leases) -> Result<Channel> {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(address) {
            return Ok(channel.clone());
        }
        let live: Vec<_> = leases.others().into_iter().filter_map(address_of).collect();
        channels.retain(|address, _| live.contains(address));
        let channel = connect(address, Role::Inventory, &self.security).map_err(|error| {
            Status::internal(format!("cannot call the host's replica: {error:#}"))
        })?;
        channels.insert(address.into(), channel.clone());
        Ok(channel)
    }
}

impl Owner<'_> {
    /// A replica that is paused or cut off would keep the caller until its deadline.
    pub async fn while_it_has_the_host<T>(
        &self,
        reply: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let has_lost_it = |leases: &Leases| {
            leases.holder(&self.share).and_then(address_of).as_ref() != Some(&self.address)
        };
        tokio::select! {
            reply = reply => reply,
            () = self.leases.until(has_lost_it) => Err(changing_hands()),
        }
    }
}

/// Keeps the message and the deadline, and nothing by which the caller is known.
pub(super) fn onward<T>(request: Request<T>) -> Request<T> {
    let deadline = request.metadata().get(DEADLINE).cloned();
    let mut request = Request::new(request.into_inner());
    request.metadata_mut().insert(FORWARDED, MetadataValue::from_static("1"));
    if let Some(deadline) = deadline {
        request.metadata_mut().insert(DEADLINE, deadline);
    }
    request
}

/// Callers answer it by sending the call again.
pub(super) fn changing_hands() -> Status {
    Status::unavailable("the host is passing to another replica")
}

fn address_of(mut replica: Card) -> Option<String> {
    replica.addresses.remove(GRPC_LISTENER)
}
