//! End-to-end tests: the built `rackwright` binary, as real processes, against simulated servers.

#![allow(clippy::unwrap_used)]

mod access;
mod ahead;
mod certificates;
mod chart;
mod cli;
mod conversion;
mod crashes;
mod dashboard;
mod deploy;
mod examples;
mod faults;
mod firmware;
mod kubernetes;
mod limits;
mod machine;
mod maintenance;
mod monitoring;
mod operations;
mod other_bmcs;
mod provisioning;
mod qemu;
mod release;
mod replicas;
mod roles;
mod rollout;
mod sriov;
mod sriov_operator;
mod stores;
mod support;
mod webhooks;
