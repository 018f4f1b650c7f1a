//! Runs a workflow with faults at each of its steps, and compares it with an undisturbed run.
//!
//! ```text
//! Workflow   a story, told once undisturbed and then once for each schedule of faults
//! Trial      one telling: the story asks it for faults, and tells it of effects
//! World      what a story leaves behind, to rest and be compared
//! Relay      for a story on real parts: deals the faults to requests for simulated BMCs
//! ```
//!
//! A service's tests supply the story and the world. Which faults strike, and what counts as harm,
//! is decided here for all of them.

mod fault;
mod lag;
mod relay;
mod schedule;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;
mod workflow;

pub use fault::{Fault, Point};
pub use lag::{Cached, Watched};
pub use relay::{Relay, Victim};
pub use trial::{Effect, Reply, Trial};
pub use workflow::{Workflow, World};
