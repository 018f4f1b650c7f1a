//! `rackwright retry`.

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::RetryHostRequest;
use rackwright_store::Key;
use uuid::Uuid;

use crate::client::{Connection, Namespace};
use crate::kinds::HOST;
use crate::output;

#[derive(clap::Args)]
pub struct Retry {
    /// The name of the host
    host: String,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    connection: Connection,
}

impl Retry {
    pub async fn run(self) -> Result<()> {
        let key = self.namespace.host(&self.host)?;
        let server = self.connection.open()?;
        let Key { namespace, name } = key.clone();
        let request = RetryHostRequest { namespace, name, order_id: Uuid::new_v4().to_string() };
        server
            .hosts()
            .retry_host(request)
            .await
            .map_err(|failure| server.explain(Role::Inventory, failure))?;
        output::print(format!("{} retry requested", HOST.reference(&key)))
    }
}
