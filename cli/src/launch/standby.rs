//! A replica without the lead. It passes connections on, so clients need not know which one leads.

use std::time::Duration;

use futures::future::select_all;
use rackwright_store::{Leases, Share};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Out of descriptors, an accept fails at once, again and again.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Returns when this replica has the lead. TLS passes through unopened.
pub async fn relay(leases: &Leases, listeners: &[(&str, &TcpListener)]) {
    let lead = Share::lead();
    while !leases.holds(&lead) {
        let leader = leases.holder(&lead).map(|card| card.addresses);
        // Dropped with a leader that is gone or paused, which has the clients connect again.
        let mut connections = JoinSet::new();
        let passing_on = async {
            // While nobody leads, connections wait in the listeners' queues.
            let Some(leader) = &leader else { return std::future::pending().await };
            loop {
                let arrivals = listeners.iter().map(|(_, listener)| Box::pin(listener.accept()));
                let (arrival, index, _) = select_all(arrivals).await;
                match (arrival, leader.get(listeners[index].0)) {
                    (Ok((client, _)), Some(address)) => {
                        connections.spawn(pass_on(client, address.clone()));
                    }
                    _ => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
                }
                while connections.try_join_next().is_some() {}
            }
        };
        let change = leases.until(|leases| {
            leases.holds(&lead) || leases.holder(&lead).map(|card| card.addresses) != leader
        });
        tokio::select! {
            biased;
            () = change => {}
            () = passing_on => {}
        }
    }
}

async fn pass_on(mut client: TcpStream, leader: String) -> std::io::Result<()> {
    let mut leader = TcpStream::connect(leader).await?;
    client.set_nodelay(true)?;
    leader.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut leader).await.map(drop)
}
