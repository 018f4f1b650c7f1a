//! Versions and constraints as Helm reads them, which is unlike both Cargo and npm: `1.2` is a
//! range, `!=` exists, and one prerelease in a range admits the prereleases of all its versions.

use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Error, Result, bail};
use regex::Regex;

const LONGEST_CONSTRAINT: usize = 1024;

/// Ordered by precedence, in which build metadata has no part.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let has_wildcard = text.split(['-', '+']).next()?.contains(['x', 'X', '*']);
        Self::pattern(text).filter(|_| !has_wildcard).map(|(version, _)| version)
    }

    /// Also tells how many numbers come before the end or a wildcard.
    fn pattern(text: &str) -> Option<(Self, usize)> {
        let (text, build) = split(text.strip_prefix('v').unwrap_or(text), '+');
        let (core, prerelease) = split(text, '-');
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        if !build.iter().chain(&prerelease).all(|words| words.split('.').all(is_word)) {
            return None;
        }
        let (mut numbers, mut given) = ([0; 3], 0);
        for (at, part) in core.split('.').enumerate() {
            let slot = numbers.get_mut(at)?;
            if !matches!(part, "x" | "X" | "*") {
                let number = part.parse().ok()?;
                if given == at {
                    (*slot, given) = (number, at + 1);
                }
            }
        }
        let identify =
            |word: &str| word.parse().map_or(Identifier::Word(word.into()), Identifier::Number);
        let words = prerelease.iter().flat_map(|words| words.split('.')).map(identify).collect();
        Some((Self { numbers, is_release: prerelease.is_none(), prerelease: words }, given))
    }
}

fn split(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    Unequal,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// The longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::Unequal),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
];

struct Term {
    operator: Operator,
    bound: Version,
    given: usize,
}

impl Term {
    fn admits(&self, version: &Version) -> bool {
        let Self { operator, bound, given } = self;
        let by_first = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        let order = if *given == 3 { version.cmp(bound) } else { by_first(*given) };
        let within = |count: usize| version >= bound && by_first(count.min(*given)).is_eq();
        match operator {
            Operator::Equal => version >= bound && order.is_eq(),
            Operator::Unequal => order.is_ne(),
            Operator::Above if *given == 0 => version > bound,
            Operator::Above => order.is_gt(),
            Operator::AtLeast => version >= bound,
            Operator::Below => version < bound,
            Operator::AtMost => order.is_le(),
            Operator::Tilde if *given == 3 && bound.numbers == [0; 3] => version >= bound,
            Operator::Tilde => within(2),
            Operator::Caret => within(bound.numbers.iter().take_while(|&&it| it == 0).count() + 1),
        }
    }
}

pub struct Constraint {
    text: String,
    /// A version must meet every term of one range.
    ranges: Vec<Vec<Term>>,
}

impl Constraint {
    /// The version, if the constraint is nothing but a whole one.
    pub fn exact(&self) -> Option<&str> {
        Version::pattern(&self.text).filter(|(_, given)| *given == 3).map(|_| self.text.as_str())
    }

    /// The offer that is spelled like the constraint, or else the highest that meets it.
    pub fn choose<'a, T>(&self, offers: impl Iterator<Item = (&'a str, T)>) -> Result<T> {
        let mut offers: Vec<_> =
            offers.filter_map(|(text, offer)| Some((Version::parse(text)?, text, offer))).collect();
        offers.sort_by(|left, right| (&right.0, right.1).cmp(&(&left.0, left.1)));
        let spelled = offers.iter().position(|(_, text, _)| *text == self.text);
        let found =
            spelled.or_else(|| offers.iter().position(|(version, ..)| self.admits(version)));
        match (found, offers.first()) {
            (Some(at), _) => Ok(offers.swap_remove(at).2),
            (None, None) => bail!("it has no version of that chart"),
            (None, Some((_, newest, _))) => {
                bail!("no version matches {:?}; the newest is {newest:.100}", self.text)
            }
        }
    }

    fn admits(&self, version: &Version) -> bool {
        self.ranges.iter().any(|terms| {
            (version.is_release || terms.iter().any(|term| !term.bound.is_release))
                && terms.iter().all(|term| term.admits(version))
        })
    }
}

impl FromStr for Constraint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > LONGEST_CONSTRAINT {
            bail!("the version constraint is over the limit of {LONGEST_CONSTRAINT} bytes");
        }
        let text = if text.trim().is_empty() { "*" } else { text.trim() };
        let ranges = text.split("||").map(range).collect::<Option<_>>();
        let ranges = ranges.with_context(|| format!("{text:?} is not a version constraint"))?;
        Ok(Self { text: text.into(), ranges })
    }
}

fn range(text: &str) -> Option<Vec<Term>> {
    static SPAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([^\s,]+)\s+-\s+([^\s,]+)").expect("the pattern is valid"));
    let text = SPAN.replace_all(text, ">=$1 <=$2");
    let is_gap = |character: char| character == ',' || character.is_whitespace();
    let (mut rest, mut terms) = (text.trim(), Vec::new());
    loop {
        let marked = OPERATORS.iter().find_map(|(mark, it)| Some((*it, rest.strip_prefix(mark)?)));
        let (operator, after) = marked.unwrap_or((Operator::Equal, rest));
        let after = after.trim_start();
        let (word, after) = after.split_once(is_gap).unwrap_or((after, ""));
        let (bound, given) = Version::pattern(word)?;
        terms.push(Term { operator, bound, given });
        rest = after.trim_start_matches(is_gap);
        if rest.is_empty() {
            return Some(terms);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const OFFERS: &str = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.2.3+a 1.2.3+b 1.2.9 v1.3.0 1.10.0 \
        2.0.0-rc.2 2.0.0-rc.10 2.0.0 2.1 3.0.0-beta latest 9.x";

    fn choose(constraint: &str) -> Result<&'static str> {
        constraint.parse::<Constraint>()?.choose(OFFERS.split(' ').map(|text| (text, text)))
    }

    #[test]
    fn constraints_choose_as_helm_does() {
        for (constraints, chosen) in [
            (&["", "*", "x", ">1", "!=1.x", "~0.0.0", "^2", "2.1.0", "=>2"][..], "2.1"),
            (&["1", "1.x", "1.*.*", "^1.2.3", "~1", "<2", "<=1", "1.2 - 1", "^v1.2"], "1.10.0"),
            (&["1.2", "1.2.X", "~1.2.3", "~> 1.2", "<=1.2", ">= 1.2, < 1.3", "<1.3"], "1.2.9"),
            (&["1.3.0", "v1.3.0", "=1.3", ">1.2 <1.10", "^1 != 1.10.0", "0.1 || 1.3"], "v1.3.0"),
            (&["1.2.3", "1.2.3+b", "1.2.3+c", "0.1 - 1.2.3"], "1.2.3+b"),
            (&["1.2.3+a"], "1.2.3+a"),
            (&["^0.0.3"], "0.0.3"),
            (&["^0.0"], "0.0.4"),
            (&["^0.2.3", "^0.2"], "0.2.9"),
            (&["^0"], "0.3.0"),
            (&[">=0.0.0-0", "3.0.0-beta", "^3.0.0-0", "*-0"], "3.0.0-beta"),
            (&[">=1.0.0-0 <2.0.0", "<2.0.0-z"], "2.0.0-rc.10"),
        ] {
            for constraint in constraints {
                assert_eq!(choose(constraint).unwrap(), chosen, "{constraint}");
            }
        }
    }

    #[test]
    fn what_cannot_be_met_or_read_says_so() {
        let error = |constraint| choose(constraint).unwrap_err().to_string();
        assert_eq!(error(">=3"), "no version matches \">=3\"; the newest is 3.0.0-beta");
        for constraint in ["latest", "1.2.3.4", ">=", "1 ||", "1.2.3-", "1..2", ">>1", "é"] {
            assert!(error(constraint).ends_with("is not a version constraint"), "{constraint}");
        }
    }

    fn dotted(numbers: &[u64]) -> String {
        numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".")
    }

    /// The first version that begins with `numbers`, and the first after those.
    fn span(numbers: &[u64]) -> [[u64; 3]; 2] {
        let first = [0, 1, 2].map(|at| numbers.get(at).copied().unwrap_or(0));
        let mut after = first;
        after[numbers.len() - 1] += 1;
        [first, after]
    }

    proptest! {
        #[test]
        fn a_constraint_chooses_the_highest_release_of_its_interval(
            bound in vec(0..3_u64, 1..=3),
            operator in "|=|!=|>|>=|<|<=|~|\\^",
            offers in vec([0..3_u64, 0..3_u64, 0..3_u64], 1..12),
        ) {
            let [first, after] = span(&bound);
            let until = |count: usize| span(&bound[..count.min(bound.len())])[1];
            let admits = |offer: &&[u64; 3]| match &*operator {
                "!=" => !(first..after).contains(offer),
                ">" => **offer >= after,
                ">=" => **offer >= first,
                "<" => **offer < first,
                "<=" => **offer < after,
                "~" => bound == [0; 3] || (first..until(2)).contains(offer),
                "^" => (first..until(bound.iter().position(|it| *it > 0).unwrap_or(2) + 1)).contains(offer),
                _ => (first..after).contains(offer),
            };
            let constraint: Constraint = format!("{operator}{}", dotted(&bound)).parse().unwrap();
            let texts: Vec<_> = offers.iter().map(|it| (dotted(it), Some(it))).collect();
            let candidates: Vec<_> = offers.iter().map(|it| (dotted(it) + "-rc.1", None)).collect();
            let all = texts.iter().chain(&candidates).map(|(text, offer)| (&**text, *offer));
            prop_assert_eq!(constraint.choose(all).ok(), offers.iter().filter(admits).max().map(Some));
        }
    }
}
