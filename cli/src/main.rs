//! The `rackwright` command: the client, and the launcher of each part.

mod arguments;
mod client;
mod commands;
mod data_dir;
mod kinds;
mod launch;
mod output;

use std::process::ExitCode;

use anyhow::Context;
use mimalloc::MiMalloc;
use tokio::runtime::Builder;

use crate::arguments::Command;
use crate::commands::claim::Setback;

/// With thousands of hosts, the C library's allocator spends a fifth of the time on finding room.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

fn main() -> ExitCode {
    launch::restore_process_name();
    let command = arguments::parse();
    // The gateway only passes messages on, and handing them between threads would cost it more.
    let mut runtime = match command {
        Command::Gateway(_) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build().context("cannot start");
    match runtime.and_then(|runtime| runtime.block_on(command.run())) {
        Ok(code) => code,
        Err(error) => {
            output::report(&error);
            ExitCode::from(error.downcast_ref().map_or(1, Setback::exit_code))
        }
    }
}
