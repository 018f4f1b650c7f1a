//! End-to-end tests: the built `rackwright` binary, as real processes, against simulated servers.

#![allow(clippy::unwrap_used)]

mod chart;
mod cli;
mod conversion;
mod crashes;
mod dashboard;
mod deploy;
mod examples;
mod firmware;
mod kubernetes;
mod machine;
mod maintenance;
mod operations;
mod other_bmcs;
mod provisioning;
mod qemu;
mod rollout;
mod sriov;
mod sriov_operator;
mod support;
mod webhooks;
