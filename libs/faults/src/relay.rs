//! The wire between real services and simulated BMCs, where a trial's faults strike.

#![allow(clippy::unwrap_used, reason = "only tests use it, and a panic fails them")]

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;

use axum::body::{Body, Bytes};
use axum::response::Response;
use http::header::{CONTENT_LENGTH, DATE, HOST};
use http::{HeaderMap, Method, Request, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::{Cached, Fault, Point, Reply, Trial};

const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

/// Passes on one request at a time, and only during [`Relay::during`].
pub struct Relay {
    trial: Trial,
    rack_url: String,
    client: reqwest::Client,
    bmcs: Vec<Bmc>,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
}

/// What a crash strikes.
pub trait Victim {
    /// Ends it where it stands, and returns once it has started again.
    fn crash(&mut self) -> impl Future<Output = ()>;
}

struct Bmc {
    name: String,
    address: SocketAddr,
    /// By URL.
    pages: HashMap<String, Cached<Answer>>,
    /// It has handed out a token that no request has carried yet.
    has_new_session: bool,
    /// Sessions whose token the service never got to save. Only the BMC's expiry can end them.
    orphans: usize,
}

struct Arrival {
    bmc: usize,
    request: Request<Bytes>,
    /// Dropping it breaks the connection.
    reply: oneshot::Sender<Answer>,
}

#[derive(Clone, Default, PartialEq)]
struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Relay {
    /// Each of the named servers of the rack gets a port of its own.
    pub async fn start(
        trial: &Trial,
        client: reqwest::Client,
        rack_url: String,
        servers: impl IntoIterator<Item = String>,
    ) -> Self {
        let ((queue, arrivals), mut bmcs) = (mpsc::unbounded_channel(), Vec::new());
        for (index, name) in servers.into_iter().enumerate() {
            let (listener, queue) =
                (TcpListener::bind("127.0.0.1:0").await.unwrap(), queue.clone());
            bmcs.push(Bmc {
                name,
                address: listener.local_addr().unwrap(),
                pages: HashMap::new(),
                has_new_session: false,
                orphans: 0,
            });
            let handler = move |request: Request<Body>| arrive(queue.clone(), index, request);
            tokio::spawn(
                axum::serve(listener, axum::Router::new().fallback(handler)).into_future(),
            );
        }
        Self { trial: trial.clone(), rack_url, client, bmcs, arrivals }
    }

    /// `text`, with the server's relay in place of the rack's URL.
    pub fn reroute(&self, server: &str, text: &str) -> String {
        let bmc = self.bmcs.iter().find(|bmc| bmc.name == server).unwrap();
        text.replace(&self.rack_url, &format!("http://{}", bmc.address))
    }

    pub fn orphaned_sessions(&self) -> usize {
        self.bmcs.iter().map(|bmc| bmc.orphans).sum()
    }

    /// Relays until `work` is done, and never stops in the middle of a request or a crash.
    pub async fn during<T>(
        &mut self,
        victim: &mut impl Victim,
        work: impl Future<Output = T>,
    ) -> T {
        let (finish, mut finished) = oneshot::channel::<()>();
        let working = async move {
            let _finish = finish;
            work.await
        };
        let relaying = async {
            loop {
                tokio::select! {
                    biased;
                    _ = &mut finished => return,
                    Some(arrival) = self.arrivals.recv() => self.relay(arrival, victim).await,
                }
            }
        };
        tokio::join!(working, relaying).0
    }

    async fn relay(&mut self, Arrival { bmc, request, reply }: Arrival, victim: &mut impl Victim) {
        // Its sender has been killed.
        if reply.is_closed() {
            return;
        }
        self.bmcs[bmc].has_new_session &= !request.headers().contains_key("x-auth-token");
        let step = format!("{} {}", self.bmcs[bmc].name, describe(&request));
        let outcome = match *request.method() {
            Method::GET => self.read(bmc, &step, &request).await,
            _ => self.write(bmc, &step, &request).await,
        };
        match outcome {
            Reply::Came(answer) => _ = reply.send(answer),
            Reply::Lost => {}
            Reply::Crash => {
                victim.crash().await;
                for bmc in &mut self.bmcs {
                    bmc.orphans += usize::from(std::mem::take(&mut bmc.has_new_session));
                }
            }
            Reply::Suffer(fault) => unreachable!("{fault:?} is not asked for"),
        }
    }

    async fn read(&mut self, bmc: usize, step: &str, request: &Request<Bytes>) -> Reply<Answer> {
        let answer = self.forward(request).await;
        // No cache keeps a refusal.
        if !answer.status.is_success() {
            return Reply::Came(answer);
        }
        let page = self.bmcs[bmc].pages.entry(request.uri().to_string()).or_default();
        page.read(&self.trial, step, answer)
    }

    async fn write(&mut self, bmc: usize, step: &str, request: &Request<Bytes>) -> Reply<Answer> {
        self.trial.wrote(step);
        let fault = self.trial.at(Point::Call, step);
        // It shows only if the test fails.
        eprintln!("{step}: {fault:?}");
        match fault {
            Some(Fault::CrashBefore) => return Reply::Crash,
            Some(Fault::LostRequest) => return Reply::Lost,
            _ => {}
        }
        let answer = self.forward(request).await;
        let is_login = request.uri().path() == SESSIONS && answer.status.is_success();
        let reply = match fault {
            None => Reply::Came(answer),
            Some(Fault::CrashAfter) => Reply::Crash,
            // Nothing below the service sends a POST again, so any repeat has to be its own retry.
            Some(Fault::Repeat) if request.method() != Method::POST => {
                Reply::Came(self.forward(request).await)
            }
            Some(_) => Reply::Lost,
        };
        match reply {
            Reply::Came(_) => self.bmcs[bmc].has_new_session |= is_login,
            _ => self.bmcs[bmc].orphans += usize::from(is_login),
        }
        reply
    }

    async fn forward(&self, request: &Request<Bytes>) -> Answer {
        let (url, mut headers) =
            (format!("{}{}", self.rack_url, request.uri()), request.headers().clone());
        headers.remove(HOST);
        let onward = self.client.request(request.method().clone(), url).headers(headers);
        let response = onward.body(request.body().clone()).send().await.unwrap();
        let (status, mut headers) = (response.status(), response.headers().clone());
        // The date would make each answer a new one.
        headers.remove(DATE);
        headers.remove(CONTENT_LENGTH);
        Answer { status, headers, body: response.bytes().await.unwrap() }
    }
}

async fn arrive(
    queue: mpsc::UnboundedSender<Arrival>,
    bmc: usize,
    request: Request<Body>,
) -> Response {
    let ((head, body), (reply, replied)) = (request.into_parts(), oneshot::channel());
    let answered = async {
        let request = Request::from_parts(head, axum::body::to_bytes(body, usize::MAX).await.ok()?);
        queue.send(Arrival { bmc, request, reply }).ok()?;
        replied.await.ok()
    };
    let Some(Answer { status, headers, body }) = answered.await else {
        let broken =
            futures::stream::iter([Err::<Bytes, _>(io::Error::other("the reply is lost"))]);
        return Response::new(Body::from_stream(broken));
    };
    let mut response = Response::new(Body::from(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// Without the numbers of sessions and tasks, which a fault would move.
fn describe(request: &Request<Bytes>) -> String {
    let path = request.uri().path().trim_end_matches(|it: char| it.is_ascii_digit());
    let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let reset = body["ResetType"].as_str().unwrap_or_default();
    format!("{} {path} {reset}", request.method()).trim_end().into()
}
