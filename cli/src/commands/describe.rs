//! `rackwright describe`.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use futures::{StreamExt, stream};
use rackwright_mesh::status;
use rackwright_proto::inventory::v1::Host;
use rackwright_proto::rollout::v1::{GetTimelineRequest, GetTimelineResponse, Happening};
use rackwright_store::Key;

use crate::client::{Connection, Selection, Server, is_general};
use crate::kinds::{self, Item, downcast};
use crate::output::{self, Sheet, age};

/// Each is a call to every service.
const TIMELINES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Describe {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    connection: Connection,
}

impl Describe {
    pub async fn run(self) -> Result<()> {
        let subject = self.selection.resolve()?;
        let server = self.connection.open()?;
        let subject = subject.located(&server).await?;
        let (mut items, missing) = subject.fetch(&server).await?;
        let mut timelines = HashMap::new();
        if subject.kind == &kinds::HOST && !items.is_empty() {
            timelines = fetch_timelines(&server, &items).await;
            for host in items.iter_mut().filter(|it| timelines.contains_key(&it.key())) {
                drop_events(host);
            }
            items = kinds::with_firmware(&server, items).await;
        }
        let describe = |item: &Item| {
            let timeline = timelines.get(&item.key()).map(describe_timeline).unwrap_or_default();
            Ok(format!("{}\n{timeline}", kinds::describe(&**item)?).trim_end().to_owned())
        };
        let sheets: Vec<_> = items.iter().map(describe).collect::<Result<_>>()?;
        if !sheets.is_empty() {
            output::print(sheets.join("\n\n\n"))?;
        } else if missing.is_empty() {
            output::note(subject.none_found());
        }
        missing.into_result()
    }
}

/// As many as can be had. A host without one is described by what inventory knows.
async fn fetch_timelines(server: &Server, hosts: &[Item]) -> HashMap<Key, GetTimelineResponse> {
    let calls = stream::iter(hosts).map(|host| async move {
        let Key { namespace, name } = host.key();
        (host.key(), server.timelines().get_timeline(GetTimelineRequest { namespace, name }).await)
    });
    let (mut replies, mut timelines) = (calls.buffered(TIMELINES_AT_ONCE), HashMap::new());
    while let Some((key, reply)) = replies.next().await {
        match reply {
            Ok(timeline) => drop(timelines.insert(key, timeline.into_inner())),
            Err(failure) => {
                output::note(format_args!(
                    "warning: only inventory's events are shown for {key}, since the rollout \
                     service gave no timeline: {}",
                    status::describe(&failure)
                ));
                if is_general(&failure) {
                    break;
                }
            }
        }
    }
    timelines
}

/// They are in its timeline.
fn drop_events(item: &mut Item) {
    if let Some(mut host) = downcast::<Host>(&**item).cloned() {
        host.status.iter_mut().for_each(|status| status.events.clear());
        *item = Rc::new(host);
    }
}

fn describe_timeline(timeline: &GetTimelineResponse) -> String {
    let row =
        |it: &Happening| [age(it.time), it.service.clone(), it.reason.clone(), it.message.clone()];
    let mut sheet = Sheet::default();
    sheet.field("Node", timeline.node.as_ref().map_or("", |node| &node.name));
    let columns = ["AGE", "SERVICE", "REASON", "MESSAGE"];
    sheet.table("Timeline", columns, timeline.happenings.iter().map(row));
    sheet.table("Waiting", columns, timeline.waits.iter().map(row));
    if timeline.waits.is_empty() && timeline.gaps.is_empty() {
        sheet.field("Waiting", "for nothing");
    }
    sheet.list("No answer from", &timeline.gaps);
    sheet.text()
}
