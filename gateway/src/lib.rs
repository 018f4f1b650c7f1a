//! Custom resources to service calls, and back.
