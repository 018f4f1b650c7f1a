//! Runs qemu-img, always with the format stated, on files whose headers have been checked.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io};

use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::os_image::failure::Failure;
use crate::os_image::sniff::Format;

const PROGRAM: &str = "qemu-img";
const TIMEOUT: Duration = Duration::from_hours(1);
const LONGEST_COMPLAINT: u64 = 500;
/// How `check` says that there is unused space, and nothing worse.
const ONLY_LEAKS: i32 = 3;

/// One line of what `map` prints.
#[derive(Deserialize)]
struct Mapping {
    length: u64,
    data: bool,
    /// Where the file has it, unless it is compressed.
    offset: Option<u64>,
}

pub fn note_if_missing() {
    let path = env::var_os("PATH").unwrap_or_default();
    if !env::split_paths(&path).any(|directory| directory.join(PROGRAM).is_file()) {
        tracing::info!("{PROGRAM} is not installed, so qcow2, vdi and vmdk images will be refused");
    }
}

/// Returns how many bytes of data the image has. Needed because `convert` reads whatever is missing
/// from a file as zeros, and succeeds.
pub async fn examine(format: Format, image: &Path, file_size: u64) -> Result<u64, Failure> {
    let (status, complaint) = run(format, command(&["check", "-q"], format, image), drop).await?;
    if !matches!(status.code(), Some(0 | ONLY_LEAKS)) {
        return Err(Failure::Damaged(format, complaint));
    }

    let (mut data_size, mut needed, mut understood) = (0u64, 0, true);
    let note = |line: String| match serde_json::from_str(line.trim_matches(['[', ']', ','])) {
        Ok(Mapping { length, data: true, offset }) => {
            data_size = data_size.saturating_add(length);
            needed = needed.max(offset.map_or(0, |offset| offset.saturating_add(length)));
        }
        Ok(_) => {}
        Err(_) => understood = false,
    };
    let (status, complaint) =
        run(format, command(&["map", "--output=json"], format, image), note).await?;
    if !status.success() || !understood {
        return Err(Failure::Conversion(format, format!("it cannot be mapped: {complaint}")));
    }
    // A sound qcow2 may end within its last cluster, and `check` has seen to the rest.
    if needed > file_size && format != Format::Qcow2 {
        return Err(Failure::Damaged(format, format!("it has {file_size} bytes of {needed}")));
    }
    Ok(data_size)
}

/// Makes `raw` a file with holes.
pub async fn convert(format: Format, image: &Path, raw: &Path) -> Result<(), Failure> {
    let mut convert = command(&["convert", "-O", "raw"], format, image);
    convert.arg(raw);
    let (status, complaint) = run(format, convert, drop).await?;
    if status.success() { Ok(()) } else { Err(Failure::Conversion(format, complaint)) }
}

fn command(arguments: &[&str], format: Format, image: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments).args(["-f", &format.to_string()]).arg(image);
    command
}

/// Returns the first line of its standard error, or else its status in words.
async fn run(
    format: Format,
    mut command: Command,
    mut take_line: impl FnMut(String),
) -> Result<(ExitStatus, String), Failure> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::NoQemuImg(format),
        _ => Failure::Conversion(format, error.to_string()),
    })?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (output, mut errors) = pipes.ok_or(io::Error::from(ErrorKind::BrokenPipe))?;
    let read_output = async {
        let mut lines = BufReader::new(output).lines();
        while let Some(line) = lines.next_line().await? {
            take_line(line);
        }
        Ok(())
    };
    let read_errors = async {
        let mut start = Vec::new();
        (&mut errors).take(LONGEST_COMPLAINT).read_to_end(&mut start).await?;
        tokio::io::copy(&mut errors, &mut tokio::io::sink()).await?;
        Ok(String::from_utf8_lossy(&start).lines().next().map(str::to_owned))
    };
    let ended = async { tokio::try_join!(child.wait(), read_output, read_errors) };
    let Ok(ended) = tokio::time::timeout(TIMEOUT, ended).await else {
        return Err(Failure::Conversion(format, "it took over an hour".into()));
    };
    let (status, (), complaint) = ended?;
    Ok((status, complaint.unwrap_or_else(|| status.to_string())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_missing_program_is_named_with_its_package() {
        let absent = Command::new("/nonexistent/qemu-img");
        let failure = run(Format::Qcow2, absent, drop).await.unwrap_err().to_string();
        assert!(failure.contains("needs qemu-img") && failure.contains("qemu-utils"), "{failure}");
    }
}
