//! Software RAID, through mdadm. With no udev here, an array runs only if a task has started it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use rackwright_proto::hardware::v1::Disk;

use super::{drive, ioctl, sysfs};
use crate::disk::device_name;
use crate::raid::arrays::DATA_OFFSET;
use crate::{Array, ArrayKind, Arrays, BlockDevice};

const PROGRAM: &str = "/sbin/mdadm";

pub struct Mdadm;

impl Arrays for Mdadm {
    fn stop(&self, disks: &[&Disk]) -> io::Result<()> {
        let blocks = Path::new("/sys/block");
        let names = disks.iter().map(|disk| sysfs::base_name(Path::new(device_name(disk))));
        let names: Vec<_> = names.collect();
        let is_on_disks = |member: &String| {
            names.iter().any(|disk| disk == member || blocks.join(disk).join(member).exists())
        };
        for array in sysfs::names(blocks)?.iter().filter(|name| name.starts_with("md")) {
            let members = sysfs::names(blocks.join(array).join("slaves")).unwrap_or_default();
            if members.iter().any(is_on_disks) {
                run(&["--stop".into(), format!("/dev/{array}")])?;
            }
        }
        Ok(())
    }

    fn create(&self, arrays: &[Array<'_>]) -> io::Result<()> {
        for (disk, _) in arrays.iter().flat_map(|array| &array.members) {
            ioctl::reread_partitions(&File::open(device_name(disk))?)?;
        }
        fs::create_dir_all("/run/mdadm")?;
        // In KiB/s. The first synchronisation would slow the image down, so the installed system
        // gets to finish it. What is written meanwhile goes to every mirror.
        fs::write("/proc/sys/dev/raid/speed_limit_max", "1000")?;
        arrays.iter().try_for_each(|array| run(&create_arguments(array)))
    }

    fn open(&self, array: &Array<'_>) -> io::Result<Box<dyn BlockDevice>> {
        drive::open_to_write(&array.device())
    }
}

fn create_arguments(array: &Array<'_>) -> Vec<String> {
    let shape = match array.kind {
        ArrayKind::Mirror(size) => format!(
            "--metadata=1.2 --level=1 --size={}K --data-offset={}K",
            size >> 10,
            DATA_OFFSET >> 10
        ),
        ArrayKind::BootMirror(size) => format!("--metadata=1.0 --level=1 --size={}K", size >> 10),
        ArrayKind::Stripe => "--metadata=1.2 --level=0".into(),
        ArrayKind::StripedMirrors => "--metadata=1.2 --level=10".into(),
    };
    // With any host as its home, an array has its name whatever the installed system is called.
    let words = format!(
        "--create {} --run --homehost=any --name={} {shape} --raid-devices={}",
        array.device(),
        array.name,
        array.members.len(),
    );
    let members = array.members.iter().map(|(disk, number)| {
        let disk = device_name(disk);
        let joint = if disk.ends_with(|c: char| c.is_ascii_digit()) { "p" } else { "" };
        format!("{disk}{joint}{number}")
    });
    words.split(' ').map(String::from).chain(members).collect()
}

fn run(arguments: &[String]) -> io::Result<()> {
    let output = Command::new(PROGRAM)
        .args(arguments)
        .env("MDADM_NO_UDEV", "1")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {PROGRAM}: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let complaint = sysfs::trimmed(&output.stderr).replace('\n', " ");
    Err(io::Error::other(format!("`mdadm {}` failed: {complaint}", arguments.join(" "))))
}
