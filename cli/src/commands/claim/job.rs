//! The user's command, as a child process.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);

pub struct Job {
    child: Child,
    own_group: bool,
}

impl Job {
    pub fn start(program: &OsStr, arguments: &[OsString]) -> Result<Self, String> {
        let mut command = Command::new(program);
        // A group lets us stop what the command has started too, but may not read the terminal.
        let own_group = !io::stdin().is_terminal() && !io::stderr().is_terminal();
        if own_group {
            command.process_group(0);
        }
        let child = command.args(arguments).kill_on_drop(true).spawn();
        let child = child.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        Ok(Self { child, own_group })
    }

    pub async fn finish(&mut self) -> Result<(), String> {
        match self.child.wait().await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("the command ended with {status}")),
            Err(error) => Err(format!("cannot wait for the command: {error}")),
        }
    }

    pub async fn stop(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            let Some(id) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) else {
                return;
            };
            let send = if self.own_group { kill_process_group } else { kill_process };
            // It may have ended just now, which the wait tells.
            let _ = send(id, signal);
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        }
    }
}
