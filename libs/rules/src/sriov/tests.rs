//! The SR-IOV rules.
