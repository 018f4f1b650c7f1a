//! What makes a resource valid, shared by the services and by manifest checks.
