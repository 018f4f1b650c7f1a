//! RAID levels, and their arithmetic.

#[derive(Debug, PartialEq, Eq)]
pub struct Level {
    /// As a host's spec writes it.
    pub name: &'static str,
    pub raid_type: &'static str,
    /// What BMCs from before `RAIDType` call it. RAID 5 and 6 share theirs.
    pub volume_type: &'static str,
    min_drives: usize,
    redundancy: Redundancy,
}

#[derive(Debug, PartialEq, Eq)]
enum Redundancy {
    Mirror,
    StripedMirrors,
    Parity { drives: usize, spans: usize },
}

use Redundancy::*;

pub static LEVELS: [Level; 7] = [
    Level::new("0", "RAID0", "NonRedundant", 1, Parity { drives: 0, spans: 1 }),
    Level::new("1", "RAID1", "Mirrored", 2, Mirror),
    Level::new("5", "RAID5", "StripedWithParity", 3, Parity { drives: 1, spans: 1 }),
    Level::new("6", "RAID6", "StripedWithParity", 4, Parity { drives: 2, spans: 1 }),
    Level::new("1+0", "RAID10", "SpannedMirrors", 4, StripedMirrors),
    Level::new("5+0", "RAID50", "SpannedStripesWithParity", 6, Parity { drives: 1, spans: 2 }),
    Level::new("6+0", "RAID60", "SpannedStripesWithParity", 8, Parity { drives: 2, spans: 2 }),
];

impl Level {
    const fn new(
        name: &'static str,
        raid_type: &'static str,
        volume_type: &'static str,
        min_drives: usize,
        redundancy: Redundancy,
    ) -> Self {
        Self { name, raid_type, volume_type, min_drives, redundancy }
    }

    pub fn takes(&self, drives: usize) -> bool {
        drives >= self.min_drives
            && match self.redundancy {
                Mirror => drives == 2,
                StripedMirrors => drives.is_multiple_of(2),
                Parity { spans, .. } => drives.is_multiple_of(spans),
            }
    }

    /// Such as "at least 3".
    pub fn describe_drives(&self) -> String {
        match self.redundancy {
            Mirror => "2".to_owned(),
            Parity { spans: 1, .. } => format!("at least {}", self.min_drives),
            _ => format!("an even number of at least {}", self.min_drives),
        }
    }

    /// How much of each of its drives a volume takes.
    pub fn bytes_per_drive(&self, size_bytes: u64, drives: usize) -> u64 {
        let holding_data = match self.redundancy {
            Mirror => 1,
            StripedMirrors => drives / 2,
            Parity { drives: parity, spans } => drives.saturating_sub(parity * spans),
        };
        size_bytes.div_ceil(holding_data.max(1) as u64)
    }
}
