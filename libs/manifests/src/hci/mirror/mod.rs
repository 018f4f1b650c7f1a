//! The custom resources as JSON, to and from the API, in whichever version a cluster serves.
