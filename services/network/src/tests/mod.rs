//! The plan, and the service around it.
