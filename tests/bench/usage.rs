//! What a process has used, from /proc.

use std::fs::{self, File};
use std::time::Duration;

use rustix::fs::{Advice, fadvise};

use crate::support::Process;

/// The kernel keeps a file that was just written in large pieces, and maps each piece whole. A
/// process would then seem to hold code that it never ran.
pub fn drop_binary_from_cache() {
    let binary = File::open(env!("CARGO_BIN_EXE_rackwright")).unwrap();
    binary.sync_all().unwrap();
    fadvise(&binary, 0, None, Advice::DontNeed).unwrap();
}

/// CPU time in all threads, past and present.
pub fn cpu(process: &Process) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    TICK * user_and_system.map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}

pub fn peak_mebibytes(process: &Process) -> f64 {
    mebibytes(process, "VmHWM:")
}

pub fn resident_mebibytes(process: &Process) -> f64 {
    mebibytes(process, "VmRSS:")
}

/// The pages that no file backs, and those that one does. Processes of one binary share the latter.
pub fn own_and_mapped_mebibytes(process: &Process) -> (f64, f64) {
    (mebibytes(process, "RssAnon:"), mebibytes(process, "RssFile:"))
}

fn mebibytes(process: &Process, label: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let kibibytes = status.split_once(label).unwrap().1.split_whitespace().next().unwrap();
    kibibytes.parse::<f64>().unwrap() / 1024.0
}
