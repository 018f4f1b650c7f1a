//! `rackwright get`.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use futures::future::try_join_all;
use rackwright_store::Key;
use serde_json::{Value, json};

use crate::client::{Connection, Follower, Query, Selection, Server, Subject, Update};
use crate::kinds::{Column, Item, Kind};
use crate::output::{self, Failures, Syntax, Table, Template};

const FORMATS: &str = "table, wide, json, yaml, name or jsonpath=TEMPLATE";

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    selection: Selection,

    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    #[arg(value_parser = Format::parse, help = format!("How to print the objects: {FORMATS}"))]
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

#[derive(Clone)]
pub enum Format {
    Table,
    Wide,
    Name,
    Document(Syntax),
    JsonPath(Template),
}

impl Format {
    fn parse(text: &str) -> Result<Self> {
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("table", "") => Self::Table,
            ("wide", "") => Self::Wide,
            ("name", "") => Self::Name,
            ("json", "") => Self::Document(Syntax::Json),
            ("yaml", "") => Self::Document(Syntax::Yaml),
            ("jsonpath", template) => Self::JsonPath(Template::parse(template)?),
            _ => bail!("use {FORMATS}"),
        })
    }

    fn is_table(&self) -> bool {
        matches!(self, Self::Table | Self::Wide)
    }
}

impl Get {
    pub async fn run(self) -> Result<()> {
        let subjects = self.selection.resolve_each()?;
        let server = self.connection.open()?;
        let subjects = try_join_all(subjects.into_iter().map(|it| it.located(&server))).await?;
        if self.watch {
            let [subject] = &subjects[..] else { bail!("--watch takes one kind at a time") };
            return watch(&server, subject, self.printer(subject)).await;
        }

        let (mut found, mut missing) = (Vec::new(), Failures::default());
        for subject in &subjects {
            let (items, absent) = subject.fetch(&server).await?;
            found.extend((!items.is_empty()).then_some((subject, items)));
            absent.into_result().unwrap_or_else(|error| missing.absorb(error));
        }
        let one_named = matches!(&subjects[..], [subject] if subject.keys.len() == 1);
        let document = || -> Result<Value> {
            let items = found.iter().flat_map(|(_, items)| items).map(|item| item.manifest());
            Ok(match &items.collect::<Result<Vec<_>>>()?[..] {
                [item] if one_named => item.clone(),
                items => {
                    json!({ "apiVersion": "v1", "kind": "List", "metadata": {}, "items": items })
                }
            })
        };
        match &self.output {
            _ if found.is_empty() && !missing.is_empty() => {}
            Format::Document(syntax) => output::print(syntax.render(&document()?)?)?,
            Format::JsonPath(template) => {
                output::print_script(template.render(&document()?).as_bytes())?
            }
            _ if found.is_empty() => output::note(subjects[0].none_found()),
            _ => {
                for (index, (subject, items)) in found.iter().enumerate() {
                    if index > 0 && self.output.is_table() && !self.no_headers {
                        output::print("")?;
                    }
                    Printer { kinds: subjects.len() > 1, ..self.printer(subject) }.print(items)?;
                }
            }
        }
        missing.into_result()
    }

    fn printer(&self, subject: &Subject) -> Printer {
        Printer {
            headers: !self.no_headers,
            namespaces: subject.query.namespace.is_empty(),
            ..Printer::new(subject.kind, self.output.clone())
        }
    }
}

async fn watch(server: &Server, subject: &Subject, mut printer: Printer) -> Result<()> {
    let mut query = subject.query.clone();
    if !subject.keys.is_empty() {
        subject.fetch(server).await?.1.into_result()?;
        query = Query::covering(&subject.keys);
    }
    let is_wanted = |item: &Item| subject.keys.is_empty() || subject.keys.contains(&item.key());
    let mut follower = Follower::start(server, subject.kind, query).await?;
    printer.leave_room();
    // The first state is printed in one piece, so that its columns line up.
    let (mut unprinted, mut synced) = (Vec::new(), false);
    while !output::reader_left() {
        match follower.next().await? {
            Update::Put(item) | Update::Removed(item) if !is_wanted(&item) => {}
            Update::Removed(item) if synced && printer.format.is_table() => {
                printer.shown.remove(&item.key());
                output::note(format_args!(
                    "{} is no longer listed",
                    subject.kind.reference(&item.key())
                ));
            }
            Update::Put(item) | Update::Removed(item) => unprinted.push(item),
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
    headers: bool,
    namespaces: bool,
    /// Whether names are printed with their kind.
    kinds: bool,
    table: Table,
    /// The last row of each object, without its age.
    shown: HashMap<Key, Vec<String>>,
    /// The footnotes that have been given.
    noted: HashSet<String>,
}

impl Printer {
    pub fn new(kind: &'static Kind, format: Format) -> Self {
        let (table, shown, noted) = Default::default();
        Self { kind, format, headers: true, namespaces: false, kinds: false, table, shown, noted }
    }

    pub fn print(&mut self, items: &[Item]) -> Result<()> {
        let lines = match &self.format {
            Format::Document(syntax) => {
                let documents = items.iter().map(|item| syntax.render_next(&item.manifest()?));
                documents.collect::<Result<_>>()?
            }
            Format::JsonPath(template) => {
                return items.iter().try_for_each(|item| {
                    output::print_script(template.render(&item.manifest()?).as_bytes())
                });
            }
            Format::Name => items.iter().map(|item| self.kind.reference(&item.key())).collect(),
            Format::Table | Format::Wide => self.rows(items),
        };
        if !lines.is_empty() {
            output::print(lines.join("\n"))?;
        }
        if self.format.is_table() {
            let footnotes = items.iter().flat_map(|item| item.footnotes());
            footnotes.filter(|note| self.noted.insert(note.clone())).for_each(output::note);
        }
        Ok(())
    }

    /// Makes the columns wide enough for the words that are yet to come.
    fn leave_room(&mut self) {
        let widest = self.row("", "", self.titles().map(self.kind.widest).collect());
        self.table.make_room(&widest);
    }

    /// Leaves out rows that tell nothing new. Headers come first, and again if the columns move.
    fn rows(&mut self, items: &[Item]) -> Vec<String> {
        let (mut rows, mut needs_headers) = (Vec::new(), self.shown.is_empty());
        for item in items {
            let key = item.key();
            let name = if self.kinds { self.kind.reference(&key) } else { key.name.clone() };
            let mut row = self.row(&key.namespace, &name, item.cells());
            if self.shown.insert(key, row.clone()).as_ref() != Some(&row) {
                row.push(output::age(item.metadata().create_time));
                needs_headers |= self.table.make_room(&row);
                rows.push(row);
            }
        }
        if self.headers && needs_headers {
            let mut titles =
                self.row("NAMESPACE", "NAME", self.titles().map(String::from).collect());
            titles.push("AGE".into());
            rows.insert(0, titles);
        }
        self.table.lines(rows)
    }

    fn titles(&self) -> impl Iterator<Item = &'static str> {
        self.kind.columns.iter().map(|(Column::Always(title) | Column::Wide(title))| *title)
    }

    fn row(&self, namespace: &str, name: &str, cells: Vec<String>) -> Vec<String> {
        let shown = cells.into_iter().zip(self.kind.columns).filter_map(|(cell, column)| {
            (matches!(self.format, Format::Wide) || matches!(column, Column::Always(_)))
                .then_some(cell)
        });
        let namespace = self.namespaces.then(|| namespace.to_owned());
        namespace.into_iter().chain([name.to_owned()]).chain(shown).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use rackwright_proto::inventory::v1::{Host, HostSpec, HostState, HostStatus};
    use rackwright_proto::meta::v1::Metadata;

    use super::*;
    use crate::kinds::HOST;

    fn host(name: &str, state: HostState) -> [Item; 1] {
        [Rc::new(Host {
            metadata: Some(Metadata { name: name.into(), ..Metadata::default() }),
            spec: Some(HostSpec::default()),
            status: Some(HostStatus { state: state.into(), ..HostStatus::default() }),
        })]
    }

    #[test]
    fn a_watch_prints_only_news_and_under_its_headers() {
        let mut printer = Printer::new(&HOST, Format::Wide);
        printer.leave_room();
        let first = printer.rows(&host("a", HostState::Available));
        assert!(printer.rows(&host("a", HostState::Available)).is_empty());
        let later = printer.rows(&host("a", HostState::ExternallyProvisioned));
        assert_eq!((later.len(), later[0].find("false")), (1, first[0].find("ONLINE")));
        let moved = printer.rows(&host("a-longer-name", HostState::Available));
        assert_eq!((moved.len(), moved[1].find("false")), (2, moved[0].find("ONLINE")));
    }
}
