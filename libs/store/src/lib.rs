//! Records with revisions and watches, their gRPC verbs, and the reconcile loop.
