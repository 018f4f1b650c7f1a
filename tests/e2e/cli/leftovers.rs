//! What these tests start must not outlive them.

use std::{env, fs, future, thread};

use crate::support::{eventually, tool};

const AS_VICTIM: &str = "E2E_AS_VICTIM";

/// Runs a copy of itself, which starts a program and is then killed.
#[tokio::test]
async fn a_program_outlives_its_thread_but_not_the_test_binary() {
    if env::var_os(AS_VICTIM).is_some() {
        let runtime = tokio::runtime::Handle::current();
        let start = move || {
            let mut program = tool("sh", ["-c", "echo up; exec sleep 600"]).spawn();
            runtime.block_on(program.line_after("up"));
            program
        };
        let joined = tokio::task::spawn_blocking(|| thread::spawn(start).join().unwrap());
        let program = joined.await.unwrap();
        println!("started {}", program.id());
        return future::pending().await;
    }
    let (binary, test) = (env::current_exe().unwrap(), thread::current());
    let arguments = ["--exact", test.name().unwrap(), "--nocapture"];
    let mut victim = tool(binary.to_str().unwrap(), arguments).env(AS_VICTIM, "1").spawn();
    let status = format!("/proc/{}/status", victim.line_after("started ").await);
    let runs = || fs::read_to_string(&status).is_ok_and(|status| !status.contains("zombie"));
    assert!(runs());
    victim.kill();
    eventually("the end of the program", async || (!runs()).then_some(())).await;
}
