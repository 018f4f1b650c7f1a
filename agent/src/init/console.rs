//! Logs through the kernel, which copies each line to every console: screen and serial port.

use std::fs::{self, File};
use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The kernel refuses records of about 1 KiB.
const LONGEST_RECORD: usize = 900;

pub fn start_logging() {
    // Lifts the rate limit. If this fails, there is nowhere to say so yet.
    let _ = fs::write("/proc/sys/kernel/printk_devkmsg", "on\n");
    let format =
        tracing_subscriber::fmt::layer().with_ansi(false).without_time().with_target(false);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO);
    tracing_subscriber::registry().with(format.with_writer(|| KernelLog)).with(ours).init();
}

struct KernelLog;

impl Write for KernelLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Ok(mut log) = File::options().write(true).open("/dev/kmsg") else {
            return io::stderr().write(line);
        };
        for part in line.trim_ascii().chunks(LONGEST_RECORD) {
            // As warnings, which is the least that the image's command line lets through.
            log.write_all(&[b"<4>rackwright-agent: ", part, b"\n"].concat())?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
