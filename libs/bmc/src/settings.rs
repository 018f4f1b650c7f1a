//! What a caller chooses: who to log in as, whom to trust, how long to wait.

use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

/// A BMC account.
#[derive(Clone, Debug)]
pub struct Credentials {
    pub username: String,
    pub password: SecretString,
}

/// Which TLS certificates to accept from a BMC.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Those that the system's roots or [`Settings::extra_roots_pem`] vouch for.
    Verify,
    /// All of them.
    Any,
    /// Only those that this PEM bundle holds or vouches for.
    Authorities(Arc<[u8]>),
    /// Only the one with this SHA-256, whatever its name and dates.
    Pinned([u8; 32]),
}

/// Timeouts, retries and extra certificates, for every BMC of a [`crate::Connector`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// For DNS, TCP and TLS together.
    pub connect_timeout: Duration,
    /// For one request, up to the last byte of its reply.
    pub request_timeout: Duration,
    /// How long an unused connection stays open.
    pub idle_timeout: Duration,
    /// How often a request is tried in all, when it meets a 5xx or a broken connection.
    pub attempts: u32,
    /// The pause before the second attempt. It doubles each time.
    pub retry_pause: Duration,
    /// The longest `Retry-After` that is waited for. A longer one fails the call as busy.
    pub max_retry_after: Duration,
    /// How often a write is tried in all, when the system is in a state that will pass.
    pub busy_attempts: u32,
    /// The pause between those attempts, and after finding every session slot taken.
    pub busy_pause: Duration,
    /// How long a refused password rests. It doubles with each refusal, up to 16 times this.
    pub login_backoff: Duration,
    /// The pause between looks at a task or a media slot.
    pub poll_interval: Duration,
    /// How long a task may run.
    pub task_timeout: Duration,
    /// The slowest upload of a firmware image that is waited for, in bytes a second. The BMC then
    /// has [`Self::task_timeout`] more to answer.
    pub slowest_upload: u64,
    /// How long a media slot or a RAID controller may take to show a change.
    pub settle_timeout: Duration,
    /// How long logging out may take, for one session or for all.
    pub close_timeout: Duration,
    /// PEM certificates to trust besides the system's: authorities, or BMCs' own (pinned).
    pub extra_roots_pem: Vec<u8>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(15),
            request_timeout: Duration::from_secs(60),
            // Embedded web servers often hang up after 5 s; a write must not race with that. And
            // in a fleet, idle connections take more memory than anything else.
            idle_timeout: Duration::from_millis(1500),
            attempts: 4,
            retry_pause: Duration::from_millis(250),
            max_retry_after: Duration::from_secs(30),
            busy_attempts: 6,
            busy_pause: Duration::from_secs(10),
            login_backoff: Duration::from_secs(30),
            poll_interval: Duration::from_secs(1),
            task_timeout: Duration::from_secs(300),
            slowest_upload: 128 << 10,
            settle_timeout: Duration::from_secs(60),
            close_timeout: Duration::from_secs(5),
            extra_roots_pem: Vec::new(),
        }
    }
}
