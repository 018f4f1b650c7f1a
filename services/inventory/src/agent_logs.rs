//! The end of each agent's log, in a bounded amount of memory. None of it is stored.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use rackwright_store::Key;

const LONGEST_LINE: usize = 1000;
const BYTES_PER_HOST: usize = 32 << 10;
/// Beyond this, the logs that have been quiet for longest are dropped.
const BYTES_IN_ALL: usize = 16 << 20;

#[derive(Default)]
pub struct AgentLogs {
    logs: HashMap<Key, Log>,
    /// By when each was last written.
    by_age: BTreeMap<u64, Key>,
    writes: u64,
    bytes: usize,
}

#[derive(Default)]
struct Log {
    /// Whole lines, each with its newline.
    text: VecDeque<u8>,
    written: u64,
    /// The number and digest of the lines in the last check-in.
    last_batch: (usize, u64),
}

impl AgentLogs {
    pub fn append(&mut self, host: &Key, lines: &[String]) {
        if lines.is_empty() {
            self.logs.get_mut(host).into_iter().for_each(|log| log.last_batch = (0, 0));
            return;
        }
        let mut log = self.take(host).unwrap_or_default();
        // An agent that got no answer sends the same lines again, ahead of its new ones.
        let (count, known) = log.last_batch;
        let repeated = lines.get(..count).is_some_and(|first| digest(first) == known);
        lines.iter().skip(if repeated { count } else { 0 }).for_each(|line| log.push(line));
        log.text.shrink_to_fit();

        self.writes += 1;
        (log.written, log.last_batch) = (self.writes, (lines.len(), digest(lines)));
        self.bytes += log.text.len();
        self.by_age.insert(log.written, host.clone());
        self.logs.insert(host.clone(), log);
        while self.bytes > BYTES_IN_ALL
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.take(&oldest);
        }
    }

    /// Oldest first.
    pub fn tail(&mut self, host: &Key, limit: usize) -> Vec<String> {
        let Some(log) = self.logs.get_mut(host) else { return Vec::new() };
        let text = String::from_utf8_lossy(log.text.make_contiguous());
        text.lines().skip(text.lines().count().saturating_sub(limit)).map(Into::into).collect()
    }

    pub fn forget(&mut self, host: &Key) {
        self.take(host);
    }

    fn take(&mut self, host: &Key) -> Option<Log> {
        let log = self.logs.remove(host)?;
        self.by_age.remove(&log.written);
        self.bytes -= log.text.len();
        Some(log)
    }
}

impl Log {
    fn push(&mut self, line: &str) {
        let line = line[..line.floor_char_boundary(LONGEST_LINE)].trim_end();
        self.text.extend(line.bytes().map(|byte| if byte == b'\n' { b' ' } else { byte }));
        self.text.push_back(b'\n');
        while self.text.len() > BYTES_PER_HOST {
            while self.text.pop_front().is_some_and(|byte| byte != b'\n') {}
        }
    }
}

fn digest(lines: &[String]) -> u64 {
    let mut hasher = DefaultHasher::new();
    lines.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: usize) -> Key {
        Key::new("rack", &number.to_string())
    }

    #[test]
    fn lines_that_are_sent_again_are_kept_once() {
        let mut logs = AgentLogs::default();
        for batch in [&["a"][..], &["b"], &["b", "c\nd"], &[], &["b"]] {
            logs.append(&host(0), &Vec::from_iter(batch.iter().map(|line| (*line).into())));
        }
        assert_eq!(logs.tail(&host(0), 10), ["a", "b", "c d", "b"]);
        assert_eq!(logs.tail(&host(0), 2), ["c d", "b"]);
        logs.forget(&host(0));
        assert_eq!((logs.tail(&host(0), 10).len(), logs.bytes), (0, 0));
    }

    #[test]
    fn a_host_keeps_its_latest_lines() {
        let mut logs = AgentLogs::default();
        logs.append(
            &host(0),
            &Vec::from_iter((0..100).map(|n| format!("{n:03}{}", "é".repeat(600)))),
        );
        let kept = logs.tail(&host(0), 100);
        assert_eq!((kept.len(), &kept[0][..3], &kept[31][..3]), (32, "068", "099"));
        assert!(kept.iter().all(|line| line.len() == 999));
    }

    #[test]
    fn a_fleet_keeps_the_logs_written_last() {
        let mut logs = AgentLogs::default();
        let lines = ["x".repeat(999), "y".repeat(999)];
        (0..10_000).for_each(|number| logs.append(&host(number), &lines));
        let held: usize = logs.logs.values().map(|log| log.text.capacity()).sum();
        assert!(held <= BYTES_IN_ALL && held > BYTES_IN_ALL / 2, "{held}");
        assert!(logs.tail(&host(0), 10).is_empty());
        assert_eq!(logs.tail(&host(9_999), 10), lines);
    }
}
