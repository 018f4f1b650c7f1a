//! What can go wrong when the simulator is set up or waited for.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::Status;

/// An error of the simulator itself. Simulated failures are [`crate::Fault`]s.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{option} is {value}, but at most {limit} can be simulated")]
    TooMany { option: &'static str, value: usize, limit: usize },
    #[error("unknown {what} {name:?}: expected one of {known}")]
    UnknownName { what: &'static str, name: String, known: String },
    #[error("the network boot URL must be an http or https URL")]
    NetworkBootUrl,
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot create a directory for the disks")]
    DiskDirectory(#[source] io::Error),
    #[error("cannot set up the node {name}: {cause:#}")]
    Node { name: String, cause: anyhow::Error },
    #[error("cannot make a certificate")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up TLS for gRPC")]
    GrpcTls(#[source] tonic::transport::Error),
    #[error("cannot set up a BMC's HTTP client")]
    MediaClient(#[source] reqwest::Error),
    #[error("cannot read the recording {}", path.display())]
    Recording { path: PathBuf, source: io::Error },
    #[error("{} did not get there within {limit:?}: {last:?}", last.name)]
    Timeout { limit: Duration, last: Box<Status> },
    #[error("nothing got to {point} within {limit:?}")]
    NotReached { point: String, limit: Duration },
}
