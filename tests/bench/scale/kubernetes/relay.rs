//! Stands before the API server, and records each write with its body.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::serve::ListenerExt;
use http::header::{CONTENT_TYPE, HOST, TRANSFER_ENCODING};
use http::{Method, Request, Response, StatusCode};
use kube::Client;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::Author;

pub struct Write {
    pub author: Author,
    pub request: Request<Bytes>,
    pub status: StatusCode,
    /// `None` if it was refused.
    pub result: Option<Identity>,
    ended: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub uid: String,
    pub resource_version: String,
}

#[derive(Default)]
pub struct Recorder {
    writes: Mutex<Vec<Write>>,
    under_way: AtomicUsize,
    most_at_once: AtomicUsize,
}

pub struct Relay {
    kubeconfig: NamedTempFile,
    _serving: JoinSet<()>,
}

impl Write {
    pub fn is_event(&self) -> bool {
        self.request.uri().path().ends_with("/events")
    }

    /// Such as `PUT baremetalhosts/status: 200 OK`.
    pub fn sort(&self) -> String {
        let words = self.request.uri().path().split('/').skip_while(|it| *it != "namespaces");
        let resource = Vec::from_iter(words.skip(2).step_by(2)).join("/");
        format!("{} {resource}: {}", self.request.method(), self.status)
    }
}

impl Identity {
    pub fn of(object: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        serde_json::from_slice::<Object>(object).unwrap().metadata
    }
}

impl Relay {
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }
}

impl Recorder {
    /// Passes the gateway's requests on with `client`.
    pub async fn relay(self: &Arc<Self>, client: Client) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let config = json!({
            "clusters": [{"name": "relay", "cluster": {"server": server}}],
            "contexts": [{
                "name": "relay",
                "context": {"cluster": "relay", "namespace": client.default_namespace()},
            }],
            "current-context": "relay",
        });
        let kubeconfig = NamedTempFile::new().unwrap();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();

        let recorder = self.clone();
        let routes = Router::new().fallback(move |request: Request<Body>| async move {
            let (mut head, body) = request.into_parts();
            head.headers.remove(HOST);
            let request = Request::from_parts(head, whole(body).await);
            let reply = recorder.send(&client, Author::Gateway, request).await;
            reply.map_err(|_| StatusCode::BAD_GATEWAY)
        });
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        let mut serving = JoinSet::new();
        serving.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Relay { kubeconfig, _serving: serving }
    }

    /// Creates a Secret or a BareMetalHost.
    pub async fn create(&self, client: &Client, object: &Value) {
        let path = match object["kind"].as_str() {
            Some("Secret") => "/api/v1/namespaces/default/secrets",
            _ => "/apis/metal3.io/v1alpha1/namespaces/default/baremetalhosts",
        };
        let request = Request::post(path).header(CONTENT_TYPE, "application/json");
        let request = request.body(object.to_string().into()).unwrap();
        let reply = self.send(client, Author::User, request).await.unwrap();
        assert_eq!(reply.status(), StatusCode::CREATED);
    }

    pub fn last_write(&self) -> Option<Instant> {
        self.writes.lock().unwrap().last().map(|write| write.ended)
    }

    /// The writes since the last call, and the most that were under way at once.
    pub fn take(&self) -> (Vec<Write>, usize) {
        let writes = std::mem::take(&mut *self.writes.lock().unwrap());
        (writes, self.most_at_once.swap(0, Ordering::Relaxed))
    }

    async fn send(
        &self,
        client: &Client,
        author: Author,
        request: Request<Bytes>,
    ) -> kube::Result<Response<Body>> {
        let sending = client.send(request.clone().map(Into::into));
        // The Lease is renewed whatever the hosts do.
        if request.method() == Method::GET || request.uri().path().contains("/leases") {
            return Ok(sending.await?.map(Body::new));
        }
        let under_way = self.under_way.fetch_add(1, Ordering::Relaxed) + 1;
        self.most_at_once.fetch_max(under_way, Ordering::Relaxed);
        let (mut head, body) = sending.await.unwrap().into_parts();
        // The reply is passed on in one piece.
        head.headers.remove(TRANSFER_ENCODING);
        let (status, body) = (head.status, whole(Body::new(body)).await);
        self.under_way.fetch_sub(1, Ordering::Relaxed);

        let result = status.is_success().then(|| Identity::of(&body));
        let write = Write { author, request, status, result, ended: Instant::now() };
        self.writes.lock().unwrap().push(write);
        Ok(Response::from_parts(head, body.into()))
    }
}

async fn whole(body: Body) -> Bytes {
    to_bytes(body, usize::MAX).await.unwrap()
}
