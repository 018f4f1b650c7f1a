//! The processors.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::{env, fs, io};

use rackwright_proto::hardware::v1::Cpu;

use crate::init::sysfs;

pub fn read(root: &Path) -> io::Result<Cpu> {
    let text = fs::read_to_string(root.join("proc/cpuinfo"))?;
    let threads: Vec<_> =
        text.split("\n\n").map(fields).filter(|it| it.contains_key("processor")).collect();
    let first =
        |key| threads.first().and_then(|thread| thread.get(key)).copied().unwrap_or_default();
    let distinct = |keys: &[&str]| {
        let places = threads.iter().map(|thread| keys.iter().map(|key| thread.get(key)).collect());
        places.collect::<HashSet<Vec<_>>>().len() as u32
    };
    let top_kilohertz = root.join("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    let megahertz = sysfs::number(top_kilohertz).map(|kilohertz: f64| kilohertz / 1000.0);
    let flags: BTreeSet<_> = first("flags").split_whitespace().collect();
    Ok(Cpu {
        arch: env::consts::ARCH.into(),
        model: first("model name").into(),
        clock_megahertz: megahertz.or_else(|| first("cpu MHz").parse().ok()).unwrap_or(0.0).round(),
        flags: flags.into_iter().map(Into::into).collect(),
        count: threads.len() as u32,
        sockets: distinct(&["physical id"]),
        cores: distinct(&["physical id", "core id"]),
    })
}

fn fields(paragraph: &str) -> HashMap<&str, &str> {
    let pairs = paragraph.lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(key, value)| (key.trim(), value.trim())).collect()
}
