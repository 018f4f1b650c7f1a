//! The feed, and the watches behind it.

use axum::extract::Request;
use axum::routing::post;
use rackwright_proto::inventory::v1::{
    Host, HostState, HostStatus, WatchHostsRequest, WatchHostsResponse,
};
use rackwright_proto::meta::v1::{Change, Metadata};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;

use super::*;

const DEADLINE: Duration = Duration::from_secs(120);

/// One call of WatchHosts, which ends when this is dropped.
struct Watch(UnboundedSender<WatchHostsResponse>);

impl Watch {
    fn send(&self, change: Change, number: usize, state: HostState) {
        let labels = [("rack".into(), format!("r{}", number / 40))].into();
        let metadata = Metadata { name: format!("host-{number}"), labels, ..Metadata::default() };
        let status = HostStatus { state: state.into(), ..HostStatus::default() };
        let host = Host { metadata: Some(metadata), spec: None, status: Some(status) };
        let host = Some(host).filter(|_| change != Change::Synced);
        self.0.send(WatchHostsResponse { change: change.into(), host, cursor: None }).unwrap();
    }

    fn snapshot(&self, hosts: usize) {
        (0..hosts).for_each(|number| self.send(Change::Put, number, HostState::Available));
        self.send(Change::Synced, 0, HostState::Unspecified);
    }
}

async fn site() -> (Site, UnboundedReceiver<Watch>) {
    let (opened, watches) = unbounded_channel();
    let watch_hosts = tower::service_fn(move |_: tonic::Request<WatchHostsRequest>| {
        let (sender, mut messages) = unbounded_channel();
        opened.send(Watch(sender)).ok();
        let stream =
            futures::stream::poll_fn(move |cx| messages.poll_recv(cx).map(|it| it.map(Ok)));
        std::future::ready(Ok::<_, Status>(tonic::Response::new(stream)))
    });
    let handler = move |request: Request| async move {
        Grpc::new(ProstCodec::default()).server_streaming(watch_hosts, request).await
    };
    let path = "/rackwright.inventory.v1.HostService/WatchHosts";
    (Site::with(&[], Router::new().route(path, post(handler))).await, watches)
}

async fn next(watches: &mut UnboundedReceiver<Watch>) -> Watch {
    timeout(DEADLINE, watches.recv()).await.unwrap().unwrap()
}

struct Page(reqwest::Response, Vec<u8>);

impl Page {
    async fn open(site: &Site) -> Self {
        let request = site.log_in("viewer").await.signs(site.get("/api/feed"));
        Self(request.send().await.unwrap(), Vec::new())
    }

    /// Reads until a line has something at `pointer`.
    async fn until(&mut self, pointer: &str) -> Value {
        loop {
            while let Some(end) = self.1.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.1.drain(..=end).collect();
                let line: Value = serde_json::from_slice(&line).unwrap();
                if let Some(found) = line.pointer(pointer) {
                    return found.clone();
                }
            }
            self.1.extend(self.0.chunk().await.unwrap().unwrap());
        }
    }
}

#[tokio::test]
async fn ten_thousand_hosts_are_sent_once_and_then_only_their_changes() {
    let (site, mut watches) = site().await;
    let mut page = Page::open(&site).await;
    let watch = next(&mut watches).await;
    watch.snapshot(10_000);
    let all = page.until("/hosts/all").await;
    assert_eq!(all.as_object().unwrap().len(), 10_000);
    assert!(all.to_string().len() < 100 * 10_000);

    watch.send(Change::Put, 6, HostState::Available);
    watch.send(Change::Put, 7, HostState::Provisioning);
    let row = json!(["working", "provisioning", false, "", "", { "rack": "r0" }]);
    assert_eq!(page.until("/hosts/changed").await, json!({ "default/host-7": row }));
    watch.send(Change::Removed, 8, HostState::Unspecified);
    assert_eq!(page.until("/hosts/changed").await, json!({ "default/host-8": null }));
}

#[tokio::test]
async fn pages_share_one_watch_that_ends_with_the_last_of_them() {
    let (site, mut watches) = site().await;
    let mut first = Page::open(&site).await;
    let watch = next(&mut watches).await;
    watch.snapshot(1);
    first.until("/hosts/all").await;

    let mut second = Page::open(&site).await;
    drop(first);
    second.until("/hosts/all/default~1host-0").await;
    assert!(watches.is_empty());
    drop(second);
    timeout(DEADLINE, watch.0.closed()).await.unwrap();
}

#[tokio::test]
async fn a_lost_service_is_told_and_so_is_its_return() {
    let (site, mut watches) = site().await;
    assert_eq!(Page::open(&site).await.until("/queue/lost").await, "out of order");
    timeout(DEADLINE, next(&mut watches).await.0.closed()).await.unwrap();

    let mut page = Page::open(&site).await;
    let watch = next(&mut watches).await;
    watch.snapshot(2);
    page.until("/hosts/all/default~1host-1").await;
    drop(watch);
    page.until("/hosts/lost").await;
    let watch = next(&mut watches).await;
    watch.snapshot(1);
    assert_eq!(page.until("/hosts/all").await.as_object().unwrap().len(), 1);
}

#[tokio::test]
async fn a_failed_read_of_a_host_is_unknown_and_not_absent() {
    let site = Site::start(&[]).await;
    let request = site.log_in("viewer").await.signs(site.get("/api/host?namespace=a&name=b"));
    let host: Value = request.send().await.unwrap().json().await.unwrap();
    for section in ["inventory", "firmware", "bios", "network", "timeline"] {
        assert_eq!(host[section], json!({ "unknown": "out of order" }));
    }
}
