//! Packing windows into rounds, as the queue would serve them if each took equally long.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;

use super::budgets::{Scope, has_room};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Limit<'a> {
    Budget(Scope<'a>),
    Pool(&'a str),
}

/// One unit's place under one limit.
pub struct Seat<'a> {
    pub limit: Limit<'a>,
    pub allowed: usize,
    /// What it counts as: itself, or its domain.
    pub name: Cow<'a, str>,
    /// That name is counted even without a window.
    pub is_down: bool,
    /// The unit itself is down, so work on it costs nothing.
    pub is_free: bool,
    /// How many names are counted without a window.
    pub down: usize,
}

#[derive(Default)]
struct Round<'a> {
    in_window: HashSet<Cow<'a, str>>,
    /// Those of them that were not down before.
    taken_down: usize,
}

#[derive(Default)]
pub struct Rounds<'a> {
    used: HashMap<(Limit<'a>, usize), Round<'a>>,
    /// The first round that may have room for a seat of this kind. It spares a search from the start.
    first_open: HashMap<Kind<'a>, usize>,
    pub count: usize,
}

/// Seats that any round has room for alike.
type Kind<'a> = (Limit<'a>, usize, bool, bool, Option<Cow<'a, str>>);

impl<'a> Seat<'a> {
    fn kind(&self) -> Kind<'a> {
        let is_shared = matches!(self.limit, Limit::Budget(Scope::Spread { .. }));
        (self.limit, self.allowed, self.is_down, self.is_free, is_shared.then(|| self.name.clone()))
    }

    fn fits(&self, round: Option<&Round<'_>>) -> bool {
        let is_new = round.is_none_or(|it| !it.in_window.contains(&self.name));
        let (in_window, taken_down) =
            round.map_or((0, 0), |it| (it.in_window.len(), it.taken_down));
        let unavailable = self.down + taken_down + usize::from(is_new && !self.is_down);
        has_room(self.allowed, in_window + usize::from(is_new), unavailable, self.is_free)
    }
}

impl<'a> Rounds<'a> {
    /// The first round with room, counted from 0, and the limit that closed the one before it.
    /// Fails with a limit that never has room.
    pub fn place(&mut self, seats: &[Seat<'a>]) -> Result<(usize, Option<Limit<'a>>), Limit<'a>> {
        if let Some(seat) = seats.iter().find(|seat| !seat.fits(None)) {
            return Err(seat.limit);
        }
        let (mut round, mut limited_by) = (0, None);
        for seat in seats {
            let first = self.first_open.entry(seat.kind()).or_default();
            while !seat.fits(self.used.get(&(seat.limit, *first))) {
                *first += 1;
            }
            if *first > round {
                (round, limited_by) = (*first, Some(seat.limit));
            }
        }
        while let Some(full) = seats.iter().find(|it| !it.fits(self.used.get(&(it.limit, round)))) {
            (round, limited_by) = (round + 1, Some(full.limit));
        }
        for seat in seats {
            let used = self.used.entry((seat.limit, round)).or_default();
            let is_new = used.in_window.insert(seat.name.clone());
            used.taken_down += usize::from(is_new && !seat.is_down);
        }
        self.count = self.count.max(round + 1);
        Ok((round, limited_by))
    }
}

impl fmt::Display for Limit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Budget(scope) => scope.fmt(f),
            Self::Pool(name) => f.write_str(name),
        }
    }
}
