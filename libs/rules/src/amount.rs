//! A count or a percentage of nodes.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

impl Amount {
    /// A percentage rounds down, but not to zero, or a small cluster could never be maintained.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(0) => 0,
            Self::Percent(percent) => (percent * total / 100).max(1),
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.trim().strip_suffix('%') {
            Some(percent) => {
                percent.trim_end().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Count),
        };
        amount.ok_or_else(|| {
            format!("{text:?} is neither a count nor a whole percentage from 0% to 100%")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts() {
        let of_25 = |text: &str| text.parse::<Amount>().map(|amount| amount.of(25)).ok();
        assert_eq!(
            ["3", "0", "10%", " 1 %", "0%", "100%"].map(of_25),
            [3, 0, 2, 1, 0, 25].map(Some)
        );
        assert_eq!(["", "-1", "101%", "2.5%", "ten", "%"].map(of_25), [None; 6]);
    }
}
