//! What the end-to-end tests share.
//!
//! ```ignore
//! let lab = Lab::start(2).await;
//! let mesh = Mesh::builder().separate().tls().boot_image(&lab).start().await;
//! mesh.apply(&lab.manifests_with_image()).await;
//! mesh.wait_for_state("host-0", HostState::Provisioned).await;
//! assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
//! ```
//!
//! The simulator runs on the test's own runtime, so nothing here blocks.

mod accounts;
mod cluster;
mod command;
mod island;
mod lab;
mod manifests;
mod manual;
mod mesh;
mod network;
mod objects;
mod part;
mod pod;
#[allow(dead_code, reason = "the tests of several crates share it")]
#[path = "../../../libs/store/src/tests/server.rs"]
mod postgres;
mod process;
mod replicas;
mod scenarios;
mod waiting;

pub use cluster::Cluster;
pub use command::{Run, corpus, rackwright, recordings, tool};
pub use lab::Lab;
pub use manifests::Manifests;
pub use manual::ManualRoles;
pub use mesh::{Builder, Mesh};
pub use objects::{Objects, name_of, resource, revision};
pub use part::Part;
pub use postgres::PostgresServer;
pub use process::{Port, Process};
pub use replicas::{Fault, Outage, Replicas};
pub use scenarios::run_all;
pub(crate) use scenarios::side_by_side;
pub use waiting::{DEADLINE, eventually, in_time, within};

pub fn http_client() -> reqwest::Client {
    #[allow(deprecated, reason = "ring is the one provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}
