//! What one replica decides for all. It touches no BMC, so a replica of any site can do it.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rackwright_store::{Edit, Error, Key, Leases, Share, site_of};

use crate::record::{HostRecord, Turn};
use crate::turns::Turns;
use crate::{State, metrics};

/// Lets the changes of a busy fleet share one pass.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(100);

/// Returns once this process has the lead, which it then keeps, and knows all that its last holder saved.
pub async fn await_lead(state: &State) {
    if let Some(leases) = state.leases() {
        leases.until(|leases| leases.holds(&Share::lead())).await;
        state.hosts.store().catch_up().await;
    }
}

pub async fn run(state: Arc<State>, leases: Leases, provisioning_limit: NonZeroUsize) {
    await_lead(&state).await;
    let (mut changes, mut unserved) = (state.hosts.changes(), BTreeMap::new());
    loop {
        let sites = leases.sites();
        let marked = mark_unserved(&state, &sites, &mut unserved).await;
        let outcome = marked.and(grant_turns(&state, &sites, provisioning_limit).await);
        tokio::time::sleep(PAUSE_BETWEEN_PASSES).await;
        if let Err(error) = outcome {
            tracing::warn!(%error, "cannot save what the lead has decided");
            // A grant may have been saved all the same.
            state.hosts.store().catch_up().await;
            continue;
        }
        tokio::select! {
            Ok(()) = changes.changed() => {}
            () = leases.until(|leases| leases.sites() != sites) => {}
        }
    }
}

/// `counts` keeps the sites that are served again, as zero.
async fn mark_unserved(
    state: &State,
    sites: &BTreeSet<String>,
    counts: &mut BTreeMap<String, i64>,
) -> Result<(), Error> {
    let is_unserved = |host: &HostRecord| !sites.contains(host.site());
    let hosts = state
        .hosts
        .scan(Unbounded, usize::MAX, |it| it.record.inbox.unserved || is_unserved(&it.record));
    counts.values_mut().for_each(|count| *count = 0);
    for host in hosts.iter().filter(|it| is_unserved(&it.record)) {
        *counts.entry(host.record.site().into()).or_default() += 1;
    }
    counts.extend(sites.iter().map(|site| (site.clone(), 0)));
    counts
        .iter()
        .for_each(|(site, count)| metrics::UNSERVED.with_label_values(&[site]).set(*count));

    let mark = |host: &mut HostRecord| {
        // Its former site cannot let it go.
        if is_unserved(host) {
            host.move_to_labelled_site();
        }
        host.inbox.unserved = is_unserved(host);
    };
    let outdated = hosts.iter().filter(|it| {
        let host = &it.record;
        !(host.inbox.unserved && is_unserved(host) && host.site() == site_of(&host.metadata))
    });
    edit_all(state, outdated.map(|it| &it.key), mark).await
}

/// Each site has a network of its own, and the turns held at a lost one must stop no other.
async fn grant_turns(
    state: &State,
    sites: &BTreeSet<String>,
    limit: NonZeroUsize,
) -> Result<(), Error> {
    let hosts = state.hosts.scan(Unbounded, usize::MAX, |it| it.record.turn() != Turn::Unneeded);
    for site in sites {
        let here = || hosts.iter().filter(|it| it.record.site() == site);
        let place =
            |host: &HostRecord| if host.has_saved_turn() { Turn::Held } else { host.turn() };
        let turns = Turns::new(limit, here().map(|it| (it.key.clone(), place(&it.record))));
        let next = here().filter(|it| !it.record.has_saved_turn() && turns.is_granted(&it.key));
        let grant = |host: &mut HostRecord| {
            host.inbox.turn_granted |=
                host.site() == site && matches!(host.turn(), Turn::Wanted { .. });
        };
        let next: Vec<_> = next.map(|it| &it.key).collect();
        edit_all(state, next, grant).await?;
    }
    Ok(())
}

fn edit_all<'a>(
    state: &'a State,
    hosts: impl IntoIterator<Item = &'a Key>,
    change: impl Fn(&mut HostRecord) + Copy + Send + 'a,
) -> impl Future<Output = Result<(), Error>> + Send + 'a {
    let decide = move |host: Option<&HostRecord>| {
        Ok(host.cloned().map_or(Edit::Keep, |mut host| {
            change(&mut host);
            Edit::Put(host)
        }))
    };
    let mut edits = Vec::new();
    for host in hosts {
        edits.push(state.hosts.update(host, decide));
    }
    async { join_all(edits).await.into_iter().try_for_each(|edited| edited.map(drop)) }
}
