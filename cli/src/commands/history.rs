//! `rackwright history`.

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{Entry, ListEntriesRequest};
use serde_json::{Value, json};

use crate::client::{Connection, Server};
use crate::kinds::{plain_word, target_cells};
use crate::output::{self, Syntax, Table, time};

const COLUMNS: [&str; 9] =
    ["TIME", "ACTION", "NODE", "HOST", "OWNER", "ACTOR", "REASON", "WINDOW", "LIMITS"];
const NARROW_COLUMNS: usize = 7;

#[derive(clap::Args)]
pub struct History {
    /// Only what happened to nodes of this name
    #[arg(long, env = "RACKWRIGHT_NODE", value_name = "NAME")]
    node: Option<String>,

    /// Only what happened to hosts of this name
    #[arg(long, env = "RACKWRIGHT_HOST", value_name = "NAME")]
    host: Option<String>,

    /// How to print the entries
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
}

impl History {
    pub async fn run(self) -> Result<()> {
        let entries = self.list(&self.connection.open()?).await?;
        let documents = || entries.iter().map(document).collect::<Vec<_>>();
        match self.output {
            Format::Json => output::print(Syntax::Json.render(&documents())?),
            Format::Yaml => output::print(Syntax::Yaml.render(&documents())?),
            _ if entries.is_empty() => {
                output::note("No entries found");
                Ok(())
            }
            Format::Table => output::print(table(&entries, NARROW_COLUMNS)),
            Format::Wide => output::print(table(&entries, COLUMNS.len())),
        }
    }

    async fn list(&self, server: &Server) -> Result<Vec<Entry>> {
        let labels = [("node", &self.node), ("host", &self.host)];
        let terms =
            labels.iter().filter_map(|(key, name)| Some(format!("{key}={}", name.as_ref()?)));
        let label_selector = terms.collect::<Vec<_>>().join(",");
        let mut request = ListEntriesRequest { label_selector, ..ListEntriesRequest::default() };
        let mut entries = Vec::new();
        loop {
            let page = server.history().list_entries(request.clone()).await;
            let page =
                page.map_err(|failure| server.explain(Role::Maintenance, failure))?.into_inner();
            entries.extend(page.entries);
            if page.next_page_token.is_empty() {
                return Ok(entries);
            }
            request.page_token = page.next_page_token;
        }
    }
}

fn table(entries: &[Entry], columns: usize) -> String {
    let rows = [COLUMNS.map(String::from)].into_iter().chain(entries.iter().map(cells));
    Table::default().lines(rows.map(|row| row.into_iter().take(columns).collect())).join("\n")
}

fn cells(entry: &Entry) -> [String; 9] {
    let [node, host] = target_cells(entry.target.as_ref());
    let action = plain_word(entry.action().as_str_name(), "ACTION_");
    let Entry { owner, actor, reason, window, limits, .. } = entry.clone();
    [time(entry.time), action, node, host, owner, actor, reason, window, limits.join("; ")]
}

fn document(entry: &Entry) -> Value {
    let mut document: Value =
        COLUMNS.map(str::to_lowercase).into_iter().zip(cells(entry)).collect();
    document["limits"] = json!(entry.limits);
    document
}
