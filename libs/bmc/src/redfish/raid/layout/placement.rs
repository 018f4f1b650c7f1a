//! Finds drives for the volumes that have to be created.
//!
//! A volume gets the fewest and smallest drives that hold it, all of one medium and protocol.
//! Volumes share drives only where they name the same ones.

use super::wanted::{Wanted, share_of};
use super::{Existing, NewVolume};
use crate::redfish::raid::level::Level;
use crate::redfish::raid::survey::{Controller, Role};

/// Ends the search for a layout that has very many ways of not fitting.
const MAX_CHOICES: usize = 2000;

/// A volume's hold on drives.
#[derive(Clone)]
struct Claim<'a> {
    controller: &'a Controller,
    drives: Vec<usize>,
    level: Option<&'static Level>,
    bytes_per_drive: u64,
}

pub struct Search<'a, 'w> {
    layout: &'w [Wanted<'a>],
    /// Those of kept volumes, and then those that the search has come to.
    claims: Vec<Claim<'a>>,
    may_take_plain_disks: bool,
    choices: usize,
}

impl<'a, 'w> Search<'a, 'w> {
    pub fn new(
        layout: &'w [Wanted<'a>],
        kept: &[Existing<'a>],
        may_take_plain_disks: bool,
    ) -> Self {
        let claim = |&(controller, volume): &Existing<'a>| Claim {
            controller,
            drives: volume.drives.clone(),
            level: volume.level,
            bytes_per_drive: share_of(volume),
        };
        Self { layout, claims: kept.iter().map(claim).collect(), may_take_plain_disks, choices: 0 }
    }

    pub fn place(mut self, missing: &[&Wanted<'a>]) -> Result<Vec<NewVolume<'a>>, String> {
        let kept = self.claims.len();
        self.extend(missing)?;
        let volume = |(wanted, claim): (&&Wanted<'a>, &Claim<'a>)| NewVolume {
            name: wanted.name,
            controller: claim.controller,
            level: wanted.level,
            drives: claim.drives.iter().map(|index| &claim.controller.drives[*index]).collect(),
            size_bytes: wanted.size_bytes,
        };
        Ok(missing.iter().zip(&self.claims[kept..]).map(volume).collect())
    }

    /// Adds a claim for each of `missing`, or fails with what stopped the best choice.
    fn extend(&mut self, missing: &[&Wanted<'a>]) -> Result<(), String> {
        let Some((wanted, rest)) = missing.split_first() else { return Ok(()) };
        let options = match wanted.drives.is_empty() {
            true => self.options(wanted),
            false => vec![self.named(wanted).map_err(|why| format!("{}: {why}", wanted.title))?],
        };
        let mut obstacle = None;
        for claim in options {
            self.choices += 1;
            self.claims.push(claim);
            let Err(why) = self.extend(rest) else { return Ok(()) };
            self.claims.pop();
            obstacle.get_or_insert(why);
            if self.choices > MAX_CHOICES {
                break;
            }
        }
        Err(obstacle.unwrap_or_else(|| self.describe_shortage(wanted)))
    }

    fn named(&self, wanted: &Wanted<'a>) -> Result<Claim<'a>, String> {
        let controller = wanted.controllers[0];
        for &index in &wanted.drives {
            let drive = &controller.drives[index];
            let differs = |it: &Claim| it.drives != wanted.drives || it.level != Some(wanted.level);
            let why = match drive.role {
                Role::Unavailable(why) => why,
                Role::PlainDisk if !self.may_take_plain_disks => {
                    "is a plain disk, whose data may not be deleted here"
                }
                _ if !wanted.suits(drive) => "does not agree with rotational",
                _ if self.claims_on(controller, index).any(differs) => {
                    "is in another volume, with other drives or another level"
                }
                _ => continue,
            };
            return Err(format!("drive {} {why}", drive.id));
        }
        self.fit(wanted, controller, wanted.drives.clone())
            .ok_or_else(|| "its drives have too little space".to_owned())
    }

    /// The sets of free drives that would do, best first. Of sets that are alike, only one.
    fn options(&self, wanted: &Wanted<'a>) -> Vec<Claim<'a>> {
        let mut options = Vec::new();
        for &controller in &wanted.controllers {
            let drive = |index: &usize| &controller.drives[*index];
            let kind = |index: &usize| (drive(index).rotational, &drive(index).protocol);
            let cost =
                |index: &usize| (drive(index).role == Role::PlainDisk, drive(index).size_bytes);
            let mut free = self.free(wanted, controller);
            free.sort_by_key(|index| (kind(index), cost(index)));
            for group in free.chunk_by(|a, b| kind(a) == kind(b)) {
                let counts = (1..=group.len()).filter(|count| {
                    wanted.level.takes(*count) && wanted.count.is_none_or(|it| it == *count)
                });
                let mut sets: Vec<_> = counts.flat_map(|count| group.windows(count)).collect();
                sets.dedup_by(|a, b| a.iter().map(cost).eq(b.iter().map(cost)));
                let claims =
                    sets.iter().filter_map(|set| self.fit(wanted, controller, set.to_vec()));
                options.extend(claims);
            }
        }
        options.sort_by_cached_key(|claim| {
            let drives = || claim.drives.iter().map(|index| &claim.controller.drives[*index]);
            let sizes = || drives().map(|drive| drive.size_bytes);
            let plain_disks = drives().filter(|drive| drive.role == Role::PlainDisk).count();
            (plain_disks, claim.drives.len(), sizes().min() != sizes().max(), sizes().max())
        });
        options
    }

    fn free(&self, wanted: &Wanted, controller: &Controller) -> Vec<usize> {
        let is_named = |index: &usize| {
            let mut naming = self.layout.iter().filter(|it| it.drives.contains(index));
            naming.any(|it| it.controllers[0].id == controller.id)
        };
        let is_free = |index: &usize| {
            let drive = &controller.drives[*index];
            let may_hold_data = matches!(drive.role, Role::PlainDisk | Role::Unexplained);
            (drive.role == Role::Available || may_hold_data && self.may_take_plain_disks)
                && wanted.suits(drive)
                && self.claims_on(controller, *index).next().is_none()
                && !is_named(index)
        };
        (0..controller.drives.len()).filter(is_free).collect()
    }

    fn fit(
        &self,
        wanted: &Wanted,
        controller: &'a Controller,
        mut drives: Vec<usize>,
    ) -> Option<Claim<'a>> {
        let room_on = |index: &usize| {
            let taken = self.claims_on(controller, *index).map(|claim| claim.bytes_per_drive);
            taken.fold(controller.drives[*index].size_bytes, u64::saturating_sub)
        };
        let room = drives.iter().map(room_on).min()?;
        let needed = wanted.size_bytes.map(|size| wanted.level.bytes_per_drive(size, drives.len()));
        let bytes_per_drive = needed.unwrap_or(room);
        drives.sort_unstable();
        let claim = Claim { controller, drives, level: Some(wanted.level), bytes_per_drive };
        (1..=room).contains(&bytes_per_drive).then_some(claim)
    }

    fn claims_on(&self, controller: &Controller, drive: usize) -> impl Iterator<Item = &Claim<'a>> {
        let is_on =
            move |it: &&Claim| it.controller.id == controller.id && it.drives.contains(&drive);
        self.claims.iter().filter(is_on)
    }

    fn describe_shortage(&self, wanted: &Wanted) -> String {
        let count =
            wanted.count.map_or_else(|| wanted.level.describe_drives(), |it| it.to_string());
        let medium = match wanted.rotational {
            Some(true) => "spinning ",
            Some(false) => "flash ",
            None => "",
        };
        let size = wanted.size_bytes.map(|bytes| format!(" with room for {} GiB", bytes >> 30));
        let free = wanted.controllers.iter().map(|it| self.free(wanted, it).len()).max();
        let mut drives = wanted.controllers.iter().flat_map(|it| &it.drives);
        let remedy = if !self.may_take_plain_disks && drives.any(|it| it.role == Role::Unexplained)
        {
            "; the BMC does not say which drives hold data, so name unused ones in physicalDisks"
        } else {
            ""
        };
        format!(
            "{} needs {count} {medium}drives of one kind on one controller{}, and {} are free{remedy}",
            wanted.title,
            size.unwrap_or_default(),
            free.unwrap_or_default()
        )
    }
}
