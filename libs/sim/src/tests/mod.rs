//! The simulator as a client sees it, over plain HTTP.

mod agent;
mod bios;
mod booting;
mod client;
mod faults;
mod fixtures;
mod holds;
mod iso;
mod network_boot;
mod node;
mod protocol;
mod replay;
mod updates;
mod vendors;

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{FileServer, Rack, RackOptions, Running, Server, Status};

const LIMIT: Duration = Duration::from_secs(60);
const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

async fn rack(options: RackOptions) -> (Rack, Bmc) {
    let rack = Rack::start(options).await.unwrap();
    let bmc = Bmc::of(&rack, 0);
    (rack, bmc)
}

async fn plain_rack() -> (Rack, Bmc) {
    rack(RackOptions { hosts: 2, ..RackOptions::default() }).await
}

/// A file server, and the URL of `content` on it as `cd.iso`.
async fn serve_iso(content: Vec<u8>) -> (FileServer, String) {
    let files = FileServer::start().await.unwrap();
    let url = files.put("cd.iso", content);
    (files, url)
}

fn client() -> Client {
    let _ = crate::http::crypto().install_default();
    Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap()
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Answer {
    async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.unwrap_or_default() }
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The status, and the last part of the `MessageId`.
    fn refusal(&self) -> (u16, &str) {
        let id = self.body["error"]["@Message.ExtendedInfo"][0]["MessageId"].as_str();
        (self.status, id.unwrap_or_default().rsplit('.').next().unwrap())
    }
}

/// One server's BMC, with Basic credentials.
#[derive(Clone)]
struct Bmc {
    client: Client,
    url: String,
    server: Server,
}

impl Bmc {
    fn of(rack: &Rack, index: usize) -> Self {
        Self { client: client(), url: rack.url(), server: rack.host(index).clone() }
    }

    fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// `path` is absolute if it starts with `/redfish`, and otherwise below the system.
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let base = if path.starts_with("/redfish") { "" } else { &self.server.system_path() };
        self.anonymous(method, &format!("{base}{path}"))
            .basic_auth(self.server.username(), Some(self.server.password()))
    }

    async fn get(&self, path: &str) -> Answer {
        Answer::of(self.request(Method::GET, path)).await
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::POST, path).json(&body)).await
    }

    async fn patch(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::PATCH, path).json(&body)).await
    }

    async fn log_in(&self) -> Answer {
        let body = json!({"UserName": self.server.username(), "Password": self.server.password()});
        Answer::of(self.anonymous(Method::POST, SESSIONS).json(&body)).await
    }

    async fn in_session(&self, login: &Answer, method: Method, path: &str) -> Answer {
        let token = login.header("x-auth-token");
        Answer::of(self.anonymous(method, path).header("x-auth-token", token)).await
    }

    fn reset_request(&self, kind: &str) -> RequestBuilder {
        self.request(Method::POST, "/Actions/ComputerSystem.Reset")
            .json(&json!({"ResetType": kind}))
    }

    async fn reset(&self, kind: &str) -> Answer {
        Answer::of(self.reset_request(kind)).await
    }

    async fn set_boot(&self, target: &str, enabled: &str) -> Answer {
        self.patch("", boot(target, enabled)).await
    }

    async fn insert(&self, url: &str) -> Answer {
        self.post("/VirtualMedia/CD1/Actions/VirtualMedia.InsertMedia", json!({"Image": url})).await
    }

    async fn boot_from(&self, url: &str) -> Status {
        assert_eq!(self.insert(url).await.status, 204);
        assert_eq!(self.set_boot("Cd", "Once").await.status, 204);
        self.boot("On").await
    }

    /// Resets, and waits until the firmware has handed over.
    async fn boot(&self, kind: &str) -> Status {
        assert_eq!(self.reset(kind).await.status, 204);
        self.until(|status| status.running != Running::Firmware).await
    }

    async fn until(&self, condition: impl FnMut(&Status) -> bool) -> Status {
        self.server.wait_until(LIMIT, condition).await.unwrap()
    }

    /// Asks a task monitor until it gives the operation's own answer.
    async fn outcome(&self, accepted: &Answer) -> Answer {
        assert_eq!(accepted.status, 202);
        let poll = async {
            loop {
                let answer = self.get(accepted.header("location")).await;
                if answer.status != 202 {
                    return answer;
                }
            }
        };
        tokio::time::timeout(LIMIT, poll).await.unwrap()
    }
}

fn boot(target: &str, enabled: &str) -> Value {
    json!({"Boot": {"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": enabled}})
}
