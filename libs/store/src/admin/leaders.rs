//! Who leads, as seen from outside the replicas.

use std::collections::BTreeMap;

use crate::{Card, Database, Error, Share};

/// The replica that has the lead, by service. The database must hold a store.
pub async fn leaders(url: &str) -> Result<BTreeMap<String, Card>, Error> {
    let query = sqlx::query_as(
        "SELECT service, card FROM rackwright_leases
         WHERE name = $1 AND expires > clock_timestamp()",
    );
    let rows: Vec<(String, Vec<u8>)> =
        Database::at(url)?.fetch(query.bind(Share::lead().0)).await?;
    let card = |bytes: &[u8]| rmp_serde::from_slice(bytes).unwrap_or_default();
    Ok(rows.into_iter().map(|(service, bytes)| (service, card(&bytes))).collect())
}
