//! Custom resource types, reading of manifests, and conversion to and from the API.
