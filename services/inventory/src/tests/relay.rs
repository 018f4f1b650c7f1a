//! A relay in front of a simulated BMC, at which a trial's faults strike real requests.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, LOCATION};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rackwright_faults::{Fault, Point, Trial};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::rig::http_client;

const TOKEN: &str = "x-auth-token";

pub struct Relay {
    pub address: SocketAddr,
    bmc_url: String,
    client: reqwest::Client,
    trial: Trial,
    /// The last answer at each path.
    shown: Mutex<HashMap<String, Response<Bytes>>>,
    /// The path and token of each session that the service has no means to end.
    strays: Mutex<Vec<(String, HeaderValue)>>,
    crashes: Mutex<Vec<oneshot::Sender<()>>>,
}

impl Relay {
    pub async fn start(bmc_url: String, trial: Trial) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, client) = (listener.local_addr().unwrap(), http_client());
        let (shown, strays, crashes) = Default::default();
        let relay = Arc::new(Self { address, bmc_url, client, trial, shown, strays, crashes });
        let serving = relay.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let relay = serving.clone();
                let service = service_fn(move |request| relay.clone().serve(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        relay
    }

    /// A request at which the service is to crash. It stays unanswered until this is dropped.
    pub fn take_crash(&self) -> Option<oneshot::Sender<()>> {
        self.crashes.lock().pop()
    }

    /// Stands for the BMC's expiry, but ends only the sessions that nothing else can: those whose
    /// login was never answered.
    pub async fn expire_strays(&self) {
        let strays = std::mem::take(&mut *self.strays.lock());
        for (path, token) in strays {
            let logout = self.client.delete(format!("{}{path}", self.bmc_url));
            logout.header(TOKEN, token).send().await.unwrap();
        }
    }

    /// An error breaks the connection.
    async fn serve(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let (body, path) = (body.collect().await?.to_bytes(), head.uri.path());
        let step = format!("{} {}", head.method, path.trim_end_matches(char::is_numeric));
        let point = if head.method == Method::GET { Point::Read } else { Point::Call };
        if point == Point::Call {
            self.trial.wrote(&step);
        }
        let fault = self.trial.at(point, step);
        match fault {
            Some(Fault::CrashBefore) => return self.crash().await,
            Some(Fault::LostRequest) => bail!("the request is lost"),
            Some(Fault::Repeat | Fault::LostReply | Fault::CrashAfter) => {
                self.note_unheard(&self.forward(&head, &body).await?)
            }
            _ => {}
        }
        let mut reply = match fault {
            Some(Fault::CrashAfter) => return self.crash().await,
            Some(Fault::LostReply) => bail!("the reply is lost"),
            _ => self.forward(&head, &body).await?,
        };
        if point == Point::Read && reply.status().is_success() {
            let mut shown = self.shown.lock();
            let stale = shown.get(path).filter(|_| fault == Some(Fault::StaleRead));
            reply = stale.cloned().unwrap_or(reply);
            shown.insert(path.into(), reply.clone());
        }
        Ok(reply.map(Full::new))
    }

    async fn forward(&self, head: &Parts, body: &Bytes) -> Result<Response<Bytes>> {
        let mut headers = head.headers.clone();
        headers.remove(HOST);
        let request =
            self.client.request(head.method.clone(), format!("{}{}", self.bmc_url, head.uri));
        let reply = request.headers(headers).body(body.clone()).send().await?;
        let (head, body) = Response::from(reply).into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }

    fn note_unheard(&self, reply: &Response<Bytes>) {
        if let Some((path, token)) = reply.headers().get(LOCATION).zip(reply.headers().get(TOKEN)) {
            self.strays.lock().push((path.to_str().unwrap().into(), token.clone()));
        }
    }

    async fn crash<T>(&self) -> Result<T> {
        let (crash, done) = oneshot::channel();
        self.crashes.lock().push(crash);
        _ = done.await;
        bail!("the service has crashed")
    }
}
