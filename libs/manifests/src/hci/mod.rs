//! The kinds of cluster-api-provider-azurestackhci.

pub mod mirror;
