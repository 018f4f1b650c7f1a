//! A NIC's name with a range of its virtual functions, such as `ens1f0#0-3`.

use std::fmt;
use std::str::FromStr;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VfRange {
    pub first: u32,
    pub last: u32,
}

/// An item of `pf_names`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PfName<'a> {
    pub name: &'a str,
    pub range: Option<VfRange>,
}

impl VfRange {
    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub fn contains(self, id: u32) -> bool {
        (self.first..=self.last).contains(&id)
    }
}

impl FromStr for VfRange {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (first, last) = text.split_once('-').ok_or(())?;
        let (first, last) = (first.parse().map_err(drop)?, last.parse().map_err(drop)?);
        if first <= last { Ok(Self { first, last }) } else { Err(()) }
    }
}

impl fmt::Display for VfRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

impl<'a> PfName<'a> {
    pub fn parse(item: &'a str) -> Result<Self, String> {
        let Some((name, range)) = item.split_once('#') else {
            return Ok(Self { name: item, range: None });
        };
        match range.parse() {
            Ok(range) => Ok(Self { name, range: Some(range) }),
            Err(()) => Err(format!(
                "{item:?} is not NAME#FIRST-LAST with FIRST at most LAST, such as \"{name}#3-3\""
            )),
        }
    }
}
