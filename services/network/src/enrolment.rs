//! The one-time token with which the agent of a node outside a cluster enrols.
//!
//! The agent brings a secret of its own, and its first call ties the token to that. So a copy of a
//! spent token is worthless, and an agent that missed the reply only has to call again.

use std::time::{Duration, SystemTime};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const TIME_TO_ENROL: Duration = Duration::from_hours(24);
const SHORTEST_SECRET: usize = 32;

/// Holds digests only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Enrolment {
    Invited { token: String, until: SystemTime },
    Enrolled { token: String, secret: String },
}

impl Enrolment {
    /// Also returns the token.
    pub fn invite(now: SystemTime) -> (Self, String) {
        let token = [Uuid::new_v4(), Uuid::new_v4()].map(|half| half.simple().to_string()).concat();
        (Self::Invited { token: digest_of(&token), until: now + TIME_TO_ENROL }, token)
    }

    pub fn has_token(&self, shown: &str) -> bool {
        let (Self::Invited { token, .. } | Self::Enrolled { token, .. }) = self;
        *token == digest_of(shown)
    }

    /// What it becomes by a call with its token and this secret, or why the call is refused.
    pub fn admit(&self, shown: &str, now: SystemTime) -> Result<Self, &'static str> {
        match self {
            Self::Invited { until, .. } if now >= *until => {
                Err("the token was not used within a day; issue another")
            }
            Self::Invited { .. } if shown.len() < SHORTEST_SECRET => {
                Err("enrolling needs a secret of at least 32 characters")
            }
            Self::Invited { token, .. } => {
                Ok(Self::Enrolled { token: token.clone(), secret: digest_of(shown) })
            }
            Self::Enrolled { secret, .. } if *secret == digest_of(shown) => Ok(self.clone()),
            Self::Enrolled { .. } => Err("another agent has used the token; issue another"),
        }
    }
}

fn digest_of(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_enrols_one_agent_within_a_day() {
        let (now, [mine, other]) = (SystemTime::UNIX_EPOCH, ["a", "b"].map(|it| it.repeat(32)));
        let (invited, token) = Enrolment::invite(now);
        assert!(invited.has_token(&token) && !invited.has_token(""));
        assert!(invited.admit("short", now).unwrap_err().contains("32 characters"));
        assert!(invited.admit(&mine, now + TIME_TO_ENROL).unwrap_err().contains("within a day"));

        let enrolled = invited.admit(&mine, now).unwrap();
        assert_eq!(enrolled.admit(&mine, now + 400 * TIME_TO_ENROL), Ok(enrolled.clone()));
        assert!(enrolled.admit(&other, now).unwrap_err().contains("another agent"));
    }
}
