//! The `rackwright` command: the client, and the launcher of each part.

mod arguments;
mod client;
mod commands;
mod data_dir;
mod kinds;
mod launch;
mod output;

use std::process::ExitCode;

use crate::commands::claim::Setback;

#[tokio::main]
async fn main() -> ExitCode {
    match arguments::parse().run().await {
        Ok(code) => code,
        Err(error) => {
            output::report(&error);
            ExitCode::from(error.downcast_ref().map_or(1, Setback::exit_code))
        }
    }
}
