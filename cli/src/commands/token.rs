//! `rackwright token`.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use rackwright_mesh::Role;
use rackwright_proto::network::v1::IssueNodeTokenRequest;
use rackwright_store::Key;

use crate::client::Connection;
use crate::kinds::NODE;
use crate::output;

#[derive(clap::Args)]
pub struct Token {
    /// The name of the node. Its earlier token stops working
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    node: String,

    #[command(flatten)]
    connection: Connection,
}

impl Token {
    pub async fn run(self) -> Result<()> {
        let (server, key) = (self.connection.open()?, Key::new("", &self.node));
        let request = IssueNodeTokenRequest { name: self.node };
        let reply = server.network_nodes().issue_node_token(request).await;
        let reply = reply.map_err(|failure| server.explain(Role::Network, failure))?;
        output::print(reply.into_inner().token)?;
        if let Ok(None) = NODE.verbs.get(&server, &key).await {
            output::note(format_args!(
                "warning: the maintenance service knows no node {}; apply a Node of that name, \
                 so that its NICs can be changed",
                key.name
            ));
        }
        Ok(())
    }
}
