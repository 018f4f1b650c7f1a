//! Reads back what the kernel, and the agent through it, have put on the console.

use std::fs::File;
use std::io::{self, Read};

use rustix::fs::{Mode, OFlags};

const WARNING: u32 = 4;

/// Warnings and worse, which is how the agent's own lines are marked. Oldest first.
pub fn warnings() -> io::Result<Vec<String>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut log = File::from(rustix::fs::open("/dev/kmsg", flags, Mode::empty())?);
    let (mut record, mut lines) = ([0; 8192], Vec::new());
    // Each read gives one record, and fails once there is none left.
    while let Ok(length @ 1..) = log.read(&mut record) {
        lines.extend(warning(&String::from_utf8_lossy(&record[..length])));
    }
    Ok(lines)
}

fn warning(record: &str) -> Option<String> {
    let (fields, text) = record.lines().next()?.split_once(';')?;
    let level = fields.split(',').next()?.parse::<u32>().ok()? & 7;
    let own = text.strip_prefix("rackwright-agent: ");
    (level <= WARNING).then(|| own.map_or_else(|| format!("kernel: {text}"), String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_warnings_are_kept_and_the_kernels_are_marked() {
        let error = "3,7,51,-;ata1: reset; failed\n SUBSYSTEM=ata\n";
        assert_eq!(warning(error).unwrap(), "kernel: ata1: reset; failed");
        assert_eq!(warning("12,8,60,-;rackwright-agent: INFO up\n").unwrap(), "INFO up");
        assert_eq!(warning("6,9,70,-;Command line: quiet\n"), None);
    }
}
