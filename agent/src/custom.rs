//! Deploys by a program that somebody has added to the boot image.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rackwright_proto::agent::v1::CustomDeploy;
use rackwright_proto::hardware::v1::Disk;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio_util::sync::CancellationToken;

use crate::deploy::{Site, ensure_fits};
use crate::disk::{OpenDisk, device_name};
use crate::job::Job;
use crate::write::Image;
use crate::{Machine, config_drive};

const POLL: Duration = Duration::from_millis(50);
const LONGEST_LINE: u64 = 4096;

pub fn deploy(
    custom: &CustomDeploy,
    machine: &dyn Machine,
    disks: &[Disk],
    job: &Arc<Job>,
) -> Result<()> {
    let (method, order) = (&custom.method, custom.deploy.clone().unwrap_or_default());
    let mut command = Command::new(find_program(method, machine)?);
    ensure!(
        order.software_raid.as_ref().is_none_or(|raid| raid.volumes.is_empty()),
        "software RAID cannot be built for a custom deploy: have the program build it"
    );
    let mut site = Site::claim(&order, machine, disks, job)?;
    let OpenDisk { name, geometry, .. } = site.root.open;
    let image = order.image.as_ref().map(|image| Image::open(image, job)).transpose()?;
    let drive = config_drive::of(&order, geometry.sector_size, job)?;
    let drive = drive.map(|drive| in_memory(&drive)).transpose()?;

    let spared: Vec<_> = site.spared.disks.iter().map(|disk| device_name(disk)).collect();
    command.env("RACKWRIGHT_ROOT_DISK", name).env("RACKWRIGHT_SPARED_DISKS", spared.join(" "));
    command.env("RACKWRIGHT_BOOT_MODE", if order.legacy_boot { "legacy" } else { "uefi" });
    if let Some(image) = &image {
        ensure_fits(image.size, name, geometry)?;
        command.env("RACKWRIGHT_IMAGE_BYTES", image.size.to_string());
    }
    if let Some(drive) = &drive {
        let path = format!("/proc/{}/fd/{}", process::id(), drive.as_raw_fd());
        command.env("RACKWRIGHT_CONFIG_DRIVE", path);
    }
    if order.clean_first {
        site.clean(job)?;
    }
    drop(site);

    job.announce(&format!("running the deploy program {method}"));
    run(command, image, job).with_context(|| format!("the deploy program {method} failed"))?;
    // The host loses power next, and the program may have left its writes in the cache.
    for disk in disks.iter().filter(|disk| !spared.contains(&device_name(disk))) {
        OpenDisk::new(device_name(disk), machine.read_disk(disk), job)?.sync()?;
    }
    Ok(())
}

fn find_program(method: &str, machine: &dyn Machine) -> Result<PathBuf> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    ensure!(
        !method.is_empty() && method.chars().all(is_plain),
        "the custom deploy method {method:?} is not the name of a file"
    );
    let program = machine.deploy_programs().map(|directory| directory.join(method));
    program
        .filter(|program| program.is_file())
        .with_context(|| format!("the boot image has no deploy program {method}"))
}

fn in_memory(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("config-drive", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    Ok(file)
}

fn run(mut command: Command, image: Option<Image>, job: &Job) -> Result<()> {
    let (output, printer) = io::pipe()?;
    command.stdin(Stdio::piped()).stdout(printer.try_clone()?).stderr(printer).process_group(0);
    job.ensure_wanted()?;
    let mut child = command.spawn().context("it does not start")?;
    // It holds the pipe open, and the output would never end.
    drop(command);
    job.note_disk_write();
    let mut input = child.stdin.take();
    let stop = job.stop.child_token();
    let (fed, status, last_line) = thread::scope(|scope| {
        let last_line = scope.spawn(|| log_lines(output, job));
        let status = scope.spawn(|| supervise(child, &stop));
        let fed = image.zip(input.as_mut()).map_or(Ok(()), |(image, input)| feed(image, input));
        // The end of its input tells the program that the image is whole and sound.
        match fed {
            Ok(()) => input = None,
            Err(_) => stop.cancel(),
        }
        let status = status.join().unwrap_or_else(|panic| resume_unwind(panic));
        (fed, status, last_line.join().unwrap_or_default())
    });
    job.ensure_wanted()?;
    fed?;
    let status = status?;
    ensure!(status.success(), "{status}, after it printed {:?}", job.log.censor(&last_line));
    Ok(())
}

/// A program need not read the image.
fn feed(mut image: Image, input: &mut impl Write) -> Result<()> {
    let is_unread = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe)
    };
    image.copy_to(input).or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
}

/// Returns the last that is not empty.
fn log_lines(output: impl Read, job: &Job) -> String {
    let (mut output, mut line, mut last) = (BufReader::new(output), Vec::new(), String::new());
    while let Ok(1..) = output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
        if !line.trim_ascii().is_empty() {
            last = String::from_utf8_lossy(line.trim_ascii()).into_owned();
            job.log.info(&last);
        }
        line.clear();
    }
    last
}

/// Waits until the program ends or is stopped, and leaves none of its processes behind.
fn supervise(mut child: Child, stop: &CancellationToken) -> io::Result<ExitStatus> {
    let id = Pid::from_child(&child);
    // Not reaped yet, so that no other group can have taken its number.
    let ended = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while !stop.is_cancelled() && waitid(WaitId::Pid(id), ended)?.is_none() {
        thread::sleep(POLL);
    }
    // Fails only if the group is empty.
    let _ = kill_process_group(id, Signal::KILL);
    child.wait()
}
