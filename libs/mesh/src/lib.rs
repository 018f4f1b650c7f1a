//! What every service needs to serve and call gRPC: TLS, telemetry and shutdown.
