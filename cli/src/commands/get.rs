//! `rackwright get`.

use anyhow::Result;
use clap::builder::BoolishValueParser;
use serde_json::json;

use crate::client::{Connection, Follower, Query, Selection, Server, Subject, Update};
use crate::kinds::{Column, Item, Kind};
use crate::output::{self, Syntax, Table};

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    selection: Selection,

    /// How to print the objects
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// Go on printing objects as they change
    #[arg(short, long, env = "RACKWRIGHT_WATCH", value_parser = BoolishValueParser::new())]
    watch: bool,

    /// Leave out the first line of a table
    #[arg(long, env = "RACKWRIGHT_NO_HEADERS", value_parser = BoolishValueParser::new())]
    no_headers: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

impl Format {
    fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
            _ => None,
        }
    }
}

impl Get {
    pub async fn run(self) -> Result<()> {
        let subject = self.selection.resolve()?;
        let server = self.connection.open()?;
        let mut printer = Printer::new(subject.kind, self.output);
        printer.headers = !self.no_headers;
        printer.namespaces = subject.query.namespace.is_empty();
        if self.watch {
            return watch(&server, &subject, printer).await;
        }

        let (items, missing) = subject.fetch(&server).await?;
        match (self.output.syntax(), &items[..]) {
            (_, []) if !missing.is_empty() => {}
            (Some(syntax), [item]) if subject.keys.len() == 1 => {
                output::print(syntax.render(&item.manifest()?)?)?;
            }
            (Some(syntax), items) => {
                let items: Vec<_> =
                    items.iter().map(|item| item.manifest()).collect::<Result<_>>()?;
                let list =
                    json!({ "apiVersion": "v1", "kind": "List", "metadata": {}, "items": items });
                output::print(syntax.render(&list)?)?;
            }
            (None, []) => output::note(subject.none_found()),
            (None, items) => printer.print(items)?,
        }
        missing.into_result()
    }
}

async fn watch(server: &Server, subject: &Subject, mut printer: Printer) -> Result<()> {
    let mut query = subject.query.clone();
    if !subject.keys.is_empty() {
        subject.fetch(server).await?.1.into_result()?;
        query = Query::covering(&subject.keys);
    }
    let mut follower = Follower::start(server, subject.kind, query).await?;
    // The first state is printed in one piece, so that its columns line up.
    let (mut unprinted, mut synced) = (Vec::new(), false);
    while !output::reader_left() {
        match follower.next().await? {
            Update::Put(item) | Update::Removed(item) => {
                if subject.keys.is_empty() || subject.keys.contains(&item.key()) {
                    unprinted.push(item);
                }
            }
            Update::Synced => synced = true,
            Update::Interrupted(cause) => {
                output::note(format_args!("warning: reconnecting to the server: {cause}"));
            }
        }
        if synced && !unprinted.is_empty() {
            printer.print(&std::mem::take(&mut unprinted))?;
        }
    }
    Ok(())
}

/// Prints objects as rows, or as a stream of documents.
pub struct Printer {
    kind: &'static Kind,
    format: Format,
    /// Whether they are yet to be printed.
    headers: bool,
    namespaces: bool,
    table: Table,
}

impl Printer {
    pub fn new(kind: &'static Kind, format: Format) -> Self {
        Self { kind, format, headers: true, namespaces: false, table: Table::default() }
    }

    pub fn print(&mut self, items: &[Item]) -> Result<()> {
        let lines = match self.format.syntax() {
            Some(syntax) => {
                let documents = items.iter().map(|item| syntax.render_next(&item.manifest()?));
                documents.collect::<Result<_>>()?
            }
            None if self.format == Format::Name => {
                items.iter().map(|item| self.kind.reference(&item.key())).collect()
            }
            None => self.rows(items),
        };
        output::print(lines.join("\n"))
    }

    fn rows(&mut self, items: &[Item]) -> Vec<String> {
        let mut rows = Vec::new();
        if std::mem::take(&mut self.headers) {
            let titles = self.kind.columns.iter();
            let titles =
                titles.map(|(Column::Always(title) | Column::Wide(title))| title.to_string());
            rows.push(self.row("NAMESPACE", "NAME", titles.collect(), "AGE".into()));
        }
        for item in items {
            let metadata = item.metadata();
            let age = output::age(metadata.create_time);
            rows.push(self.row(&metadata.namespace, &metadata.name, item.cells(), age));
        }
        self.table.lines(rows)
    }

    fn row(&self, namespace: &str, name: &str, cells: Vec<String>, age: String) -> Vec<String> {
        let shown = cells.into_iter().zip(self.kind.columns).filter_map(|(cell, column)| {
            (self.format == Format::Wide || matches!(column, Column::Always(_))).then_some(cell)
        });
        let namespace = self.namespaces.then(|| namespace.to_owned());
        namespace.into_iter().chain([name.to_owned()]).chain(shown).chain([age]).collect()
    }
}
