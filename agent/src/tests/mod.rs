//! The agent on sparse files, against servers on the loopback interface. The usual Linux tools
//! make the images and judge the results.

mod arrays;
mod check_in;
mod clean;
mod custom;
mod deploy;
mod drives;
mod erase;
mod faults;
mod images;
mod machine;
mod raid;
pub mod server;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Failure, Success, Task};

use self::machine::FileMachine;
use crate::run::Workbench;

/// Runs a program, and returns all that it printed. Words are split at spaces.
fn tool(command: &str, input: &str) -> String {
    let mut words = command.split(' ');
    let program = words.next().unwrap();
    let mut child = Command::new(program)
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("this test needs {program} on PATH: {error}"));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // This is how blkid says that it found nothing.
    assert!(output.status.success() || text.is_empty(), "{command}: {text}");
    text
}

async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("waited in vain")
}

async fn perform(machine: &Arc<FileMachine>, work: Work) -> Result<Success, Failure> {
    let run = Workbench::new(machine.clone(), Arc::default())
        .start(Task { work: Some(work), ..Task::default() });
    in_time(run.end().cancelled()).await;
    match run.state() {
        State::Failure(failure) => Err(failure),
        State::Success(success) => Ok(success),
        State::Progress(_) => unreachable!(),
    }
}

async fn assert_refused(machine: &Arc<FileMachine>, work: Work, cause: &str) {
    let Failure { message, disks_touched, erasures } = perform(machine, work).await.unwrap_err();
    assert!(message.contains(cause), "{cause:?} is not in {message:?}");
    assert!(!message.contains(server::SECRET) && !message.contains("127.0.0.1"), "{message}");
    assert_eq!((disks_touched, machine.writes(), erasures.len()), (false, 0, 0), "{message}");
}
