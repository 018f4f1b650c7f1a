//! `TimelineService`: what every service knows of one host, in the order in which it happened.

mod firmware;
mod inventory;
mod maintenance;
mod node;
mod rollouts;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rackwright_mesh::{Api, Role, status};
use rackwright_proto::Timestamp;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_proto::rollout::v1::timeline_service_server::{
    TimelineService, TimelineServiceServer,
};
use rackwright_proto::rollout::v1::{GetTimelineRequest, GetTimelineResponse, Happening};
use rackwright_store::Key;
use tonic::{Code, Request, Response, Result, Status};

use crate::State;

const MOST_HAPPENINGS: usize = 200;
/// For each service. Somebody is waiting at a terminal.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn api(state: &Arc<State>) -> Api {
    Api::default().with(TimelineServiceServer::new(TimelineApi(state.clone())))
}

struct TimelineApi(Arc<State>);

#[tonic::async_trait]
impl TimelineService for TimelineApi {
    async fn get_timeline(
        &self,
        request: Request<GetTimelineRequest>,
    ) -> Result<Response<GetTimelineResponse>> {
        let GetTimelineRequest { namespace, name } = request.get_ref();
        if name.is_empty() {
            return Err(status::invalid("name", "is required"));
        }
        let (host, peers) = (&Key::new(namespace, name), &self.0.peers);
        let of_its_node = async {
            let (node, maintenance) = match in_time(maintenance::node(peers, host)).await {
                Ok(node) => {
                    let story = in_time(maintenance::story(peers, host, node.as_ref())).await;
                    (node, story)
                }
                Err(failure) => (None, Err(failure)),
            };
            let (network, chart) = tokio::join!(
                in_time(node::network(peers, node.as_ref())),
                in_time(node::chart(peers, node.as_ref()))
            );
            (node, maintenance, network, chart)
        };
        let (inventory, firmware, (node, maintenance, network, chart)) = tokio::join!(
            in_time(inventory::story(peers, host)),
            in_time(firmware::story(peers, host)),
            of_its_node
        );
        if inventory.as_ref().is_err_and(|failure| failure.code() == Code::NotFound) {
            return Err(status::not_found("host", host));
        }
        let timeline = weave([
            (Role::Inventory, inventory),
            (Role::Rollout, Ok(rollouts::story(&self.0, host))),
            (Role::Maintenance, maintenance),
            (Role::Firmware, firmware),
            (Role::Network, network),
            (Role::Chart, chart),
        ]);
        Ok(Response::new(GetTimelineResponse { node, ..timeline }))
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let reply = tokio::time::timeout(PATIENCE, call).await;
    reply.map_err(|_| Status::deadline_exceeded("it did not answer in time"))?
}

/// The message of a reply, or `None` for NOT_FOUND.
fn found<T>(reply: Result<Response<T>>) -> Result<Option<T>> {
    match reply {
        Err(failure) if failure.code() == Code::NotFound => Ok(None),
        reply => Ok(Some(reply?.into_inner())),
    }
}

fn weave(stories: impl IntoIterator<Item = (Role, Result<Story>)>) -> GetTimelineResponse {
    let mut timeline = GetTimelineResponse::default();
    for (service, story) in stories {
        let signed = |it| Happening { service: service.name().into(), ..it };
        match story {
            Ok(story) => {
                timeline.happenings.extend(story.happenings.into_iter().map(signed));
                timeline.waits.extend(story.waits.into_iter().map(signed));
            }
            Err(failure) => {
                timeline.gaps.push(format!("{service}: {}", status::describe(&failure)))
            }
        }
    }
    sort(&mut timeline.happenings);
    timeline.happenings.drain(..timeline.happenings.len().saturating_sub(MOST_HAPPENINGS));
    timeline
}

/// Times in whole seconds are those of work on the hardware. Within its second, that follows the
/// claims and grants, and comes before the end of its window or rollout.
fn sort(happenings: &mut [Happening]) {
    let ends = happenings.iter().filter(|it| ["Closed", "RolloutEnded"].contains(&&*it.reason));
    let ends = BTreeSet::from_iter(ends.filter_map(|it| it.time).map(|it| (it.seconds, it.nanos)));
    let moment = |Timestamp { seconds, nanos }| match nanos {
        0 => {
            let end = ends.range((seconds, 1)..(seconds, i32::MAX)).next();
            (seconds, end.map_or(i32::MAX, |(_, nanos)| nanos - 1))
        }
        _ => (seconds, nanos),
    };
    happenings.sort_by_key(|it| it.time.map(moment));
}

/// What one service tells.
#[derive(Default)]
struct Story {
    happenings: Vec<Happening>,
    waits: Vec<Happening>,
}

impl Story {
    /// What has no time has not happened.
    fn happened(&mut self, time: Option<Timestamp>, reason: &str, message: impl Into<String>) {
        self.happenings.extend(time.map(|_| line(time, reason, message.into())));
    }

    /// An empty message is no wait.
    fn waits(&mut self, since: Option<Timestamp>, reason: &str, message: impl Into<String>) {
        let message = message.into();
        if !message.is_empty() {
            self.waits.push(line(since, reason, message));
        }
    }

    fn assigned(&mut self, since: Option<Timestamp>, rollout: &str, status: AssignmentStatus) {
        self.happened(since, "Assigned", format!("rollout {rollout} released it"));
        let reason = match status.state() {
            AssignmentState::Done => return,
            AssignmentState::Unspecified => "Assigned".into(),
            state => reason(state.as_str_name(), "ASSIGNMENT_STATE_"),
        };
        self.waits(since, &reason, sentence([&format!("for rollout {rollout}"), &status.message]));
    }
}

fn line(time: Option<Timestamp>, reason: &str, message: String) -> Happening {
    Happening { time, service: String::new(), reason: reason.into(), message }
}

/// The name of a constant of the API in CamelCase.
fn reason(constant: &str, prefix: &str) -> String {
    let words = constant.trim_start_matches(prefix).split('_');
    let capitalised = |word: &str| {
        let (initial, rest) = word.split_at_checked(1).unwrap_or_default();
        initial.to_owned() + &rest.to_lowercase()
    };
    words.map(capitalised).collect()
}

/// The parts that are not empty, with colons between them.
fn sentence<const N: usize>(parts: [&str; N]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story(seconds: impl IntoIterator<Item = i64>) -> Result<Story> {
        let mut story = Story::default();
        for seconds in seconds {
            story.happened(Some(Timestamp { seconds, nanos: 0 }), "Tick", seconds.to_string());
        }
        Ok(story)
    }

    #[test]
    fn stories_are_merged_by_time_and_a_silent_service_is_named() {
        let timeline = weave([
            (Role::Inventory, story([1, 3])),
            (Role::Chart, Err(Status::unavailable("connection refused"))),
            (Role::Maintenance, story([2])),
        ]);
        let tellers = Vec::from_iter(timeline.happenings.iter().map(|it| &*it.service));
        assert_eq!(tellers, ["inventory", "maintenance", "inventory"]);
        assert_eq!(timeline.gaps, ["chart: connection refused"]);
    }

    #[test]
    fn work_on_the_hardware_comes_between_the_grant_and_the_close_of_its_second() {
        let mut happenings = [("PowerOn", 0), ("Verified", 0), ("Closed", 900), ("Granted", 100)]
            .map(|(reason, nanos)| line(Some(Timestamp { seconds: 1, nanos }), reason, "".into()));
        sort(&mut happenings);
        assert_eq!(happenings.map(|it| it.reason), ["Granted", "PowerOn", "Verified", "Closed"]);
    }

    #[test]
    fn a_long_timeline_keeps_its_end() {
        let happenings = weave([(Role::Inventory, story(0..500))]).happenings;
        assert_eq!((happenings.len(), &*happenings[0].message), (200, "300"));
    }
}
