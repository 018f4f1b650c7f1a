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

mod command;
mod lab;
mod mesh;
mod process;
mod waiting;

pub use command::{Output, Run, corpus, rackwright, tool};
pub use lab::Lab;
pub use mesh::{Mesh, Part};
pub use process::{Port, Process};
pub use waiting::{DEADLINE, eventually, in_time, within};
