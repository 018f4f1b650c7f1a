//! The web dashboard: the fleet, its rollouts and the approval queue.
//!
//! ```text
//! browser -> guard -> assets
//!                  -> session -> feed   <- the services' watches, while a page is open
//!                             -> host   -> their Get calls
//!                             -> orders -> approve, deny, steer
//! ```
//!
//! It stores nothing but its two login tokens.

mod assets;
mod audit;
mod feed;
mod guard;
mod host;
mod listener;
mod orders;
mod refusal;
mod session;
#[cfg(test)]
mod tests;
mod tokens;
mod wording;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::{Router, middleware};
use rackwright_mesh::{Channel, Tasks, parse_duration};

use crate::feed::Feed;
use crate::listener::Listener;
use crate::session::Sessions;
pub use crate::tokens::Access;
use crate::tokens::Tokens;

const LARGEST_BODY: usize = 64 << 10;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "dashboard")]
pub struct Options {
    /// Where to serve the dashboard. Anything but loopback needs --dashboard-tls-dir
    #[arg(long, env = "RACKWRIGHT_DASHBOARD_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:0")]
    pub dashboard_listen: SocketAddr,

    /// Serve HTTPS, with the tls.crt and tls.key of this directory
    #[arg(long, env = "RACKWRIGHT_DASHBOARD_TLS_DIR", value_name = "DIR")]
    pub dashboard_tls_dir: Option<PathBuf>,

    /// Holds admin.token and viewer.token, made if they are missing [default: dashboard in the
    /// data directory]
    #[arg(long, env = "RACKWRIGHT_DASHBOARD_TOKEN_DIR", value_name = "DIR")]
    pub dashboard_token_dir: Option<PathBuf>,

    /// The label of hosts that names their rack
    #[arg(long, env = "RACKWRIGHT_DASHBOARD_RACK_LABEL", value_name = "LABEL")]
    #[arg(default_value = "rack")]
    pub dashboard_rack_label: String,

    /// How long a login lasts
    #[arg(long, env = "RACKWRIGHT_DASHBOARD_SESSION_TIME", value_name = "DURATION")]
    #[arg(default_value = "12h", value_parser = parse_duration)]
    pub dashboard_session_time: Duration,
}

/// The services that it shows. An admin's orders need the admin role there.
#[derive(Clone)]
pub struct Peers {
    pub inventory: Channel,
    pub maintenance: Channel,
    pub firmware: Channel,
    pub network: Channel,
    pub rollout: Channel,
}

/// A dashboard that has its port and its tokens, and serves once it is started.
pub struct Dashboard {
    options: Options,
    listener: Listener,
    tokens: Tokens,
    token_dir: PathBuf,
}

struct App {
    peers: Peers,
    tokens: Tokens,
    sessions: Sessions,
    feed: Feed,
    rack_label: String,
    scheme: Scheme,
}

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Http,
    Https,
}

impl Scheme {
    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
        }
    }
}

impl Dashboard {
    /// `data_dir` is a directory that only the dashboard uses.
    pub async fn bind(options: Options, data_dir: &Path) -> Result<Self> {
        let listener = Listener::bind(&options, &data_dir.join("port")).await?;
        let token_dir = options.dashboard_token_dir.clone().unwrap_or_else(|| data_dir.into());
        Ok(Self { tokens: Tokens::open(&token_dir)?, options, listener, token_dir })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.listener.scheme().name(), self.listener.address)
    }

    pub fn token_dir(&self) -> &Path {
        &self.token_dir
    }

    /// Logs in whoever opens it, so it belongs in no log. Browsers send a fragment to nobody.
    pub fn login_link(&self, access: Access) -> String {
        format!("{}/#token={}", self.url(), self.tokens.of(access))
    }

    /// Serves in the background until `tasks` stop. No service is called before somebody logs in.
    pub fn start(self, peers: Peers, tasks: &Tasks) {
        let Self { options, listener, tokens, .. } = self;
        let scheme = listener.scheme();
        let app = Arc::new(App {
            feed: Feed::new(peers.clone(), tasks.clone()),
            sessions: Sessions::new(
                options.dashboard_session_time,
                scheme,
                listener.address.port(),
            ),
            rack_label: options.dashboard_rack_label,
            peers,
            tokens,
            scheme,
        });
        let routes = Router::new()
            .route("/api/login", post(session::log_in))
            .route("/api/logout", post(session::log_out))
            .route("/api/session", get(session::describe))
            .route("/api/feed", get(feed::stream))
            .route("/api/host", get(host::describe))
            .route("/api/approve", post(orders::approve))
            .route("/api/deny", post(orders::deny))
            .route("/api/steer", post(orders::steer))
            .fallback(get(assets::serve))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(middleware::from_fn_with_state(app.clone(), guard::check))
            .layer(middleware::from_fn_with_state(app.clone(), audit::record))
            .with_state(app);
        tasks.spawn_until_stopped("the dashboard", listener.serve(routes));
    }
}
