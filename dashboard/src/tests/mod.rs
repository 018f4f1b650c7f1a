//! The server over real HTTP, with a stand-in for inventory's watch.

mod access;
mod feed;

use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use clap::{Args, FromArgMatches};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use rackwright_mesh::{Role, Security, Tasks, connect};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tonic::Status;

use crate::session::PROOF_HEADER;
use crate::{Dashboard, Options, Peers};

fn options(flags: &[&str]) -> Options {
    let command = Options::augment_args(clap::Command::new("test").no_binary_name(true));
    Options::from_arg_matches(&command.get_matches_from(flags)).unwrap()
}

fn client() -> ClientBuilder {
    #[allow(deprecated, reason = "ring is the one provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().timeout(Duration::from_secs(120))
}

struct Site {
    url: String,
    client: Client,
    directory: TempDir,
}

impl Site {
    async fn start(flags: &[&str]) -> Self {
        Self::with(flags, Router::new()).await
    }

    /// Every call that `services` does not take fails.
    async fn with(flags: &[&str], services: Router) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let services = services
            .fallback(async || Status::internal("out of order").into_http::<axum::body::Body>());
        let server = tonic::transport::Server::builder().add_routes(services.into());
        tokio::spawn(
            server.serve_with_incoming(tonic::transport::server::TcpIncoming::from(listener)),
        );

        let channel = || connect(&address, Role::Inventory, &Security::Plaintext).unwrap();
        let peers = Peers {
            inventory: channel(),
            maintenance: channel(),
            firmware: channel(),
            network: channel(),
            rollout: channel(),
        };
        let directory = TempDir::new().unwrap();
        let dashboard = Dashboard::bind(options(flags), directory.path()).await.unwrap();
        let url = dashboard.url();
        dashboard.start(peers, &Tasks::default());
        Self { url, client: client().build().unwrap(), directory }
    }

    fn token(&self, role: &str) -> String {
        fs::read_to_string(self.directory.path().join(format!("{role}.token"))).unwrap()
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).header(ORIGIN, &self.url).json(body)
    }

    async fn log_in(&self, role: &str) -> User {
        let login = json!({ "token": self.token(role), "name": "ada" });
        let reply = self.post("/api/login", &login).send().await.unwrap();
        let set_cookie = reply.headers()[SET_COOKIE].to_str().unwrap().to_owned();
        let proof = reply.json::<Value>().await.unwrap()["proof"].as_str().unwrap().into();
        User { set_cookie, proof }
    }
}

struct User {
    set_cookie: String,
    proof: String,
}

impl User {
    fn cookie(&self) -> &str {
        self.set_cookie.split(';').next().unwrap()
    }

    fn signs(&self, request: RequestBuilder) -> RequestBuilder {
        request.header(COOKIE, self.cookie()).header(PROOF_HEADER, &self.proof)
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}
