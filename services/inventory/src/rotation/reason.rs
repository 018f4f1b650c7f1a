//! Why a BMC does not have the new password yet.

use crate::reach::Obstacle;

const WAITING: &str = "waiting: ";

#[derive(Clone, Default)]
pub struct Reason {
    /// The host that the cause speaks of.
    host: Option<String>,
    cause: String,
    /// It ends with nobody's help.
    pub passes: bool,
}

impl Reason {
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { host: None, cause: cause.into(), passes: false }
    }

    pub fn passing(host: &str, cause: &str) -> Self {
        Self { host: Some(host.into()), cause: cause.into(), passes: true }
    }

    pub fn obstacle(host: &str, obstacle: &Obstacle) -> Self {
        let passes = *obstacle == Obstacle::Unsent;
        Self { host: Some(host.into()), cause: obstacle.to_string(), passes }
    }

    /// As it is listed under `name`, which it does not repeat.
    pub fn shown_for(&self, name: &str) -> String {
        let waiting = if self.passes { WAITING } else { "" };
        match self.host.as_ref().filter(|host| *host != name) {
            Some(other) => format!("{waiting}{other}: {}", self.cause),
            None => format!("{waiting}{}", self.cause),
        }
    }
}

/// Whether a host with this entry in a rotation's `pending_hosts` gets on with nobody's help.
pub fn is_passing_reason(shown: &str) -> bool {
    shown.is_empty() || shown.starts_with(WAITING)
}
