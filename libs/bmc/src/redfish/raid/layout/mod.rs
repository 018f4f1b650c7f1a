//! Which volumes to keep, delete and create. Nothing here calls a BMC.
//!
//! Volumes are created in the order of the layout, and the search takes its choices in a fixed
//! order. So a plan that is made again after each write is the rest of the same plan.

mod placement;
#[cfg(test)]
mod tests;
mod wanted;

use rackwright_proto::hardware::v1::HardwareRaid;

use self::placement::Search;
use self::wanted::Wanted;
use super::level::Level;
use super::survey::{Controller, Drive, Volume};

/// Deleting comes first.
#[derive(Debug)]
pub struct Plan<'a> {
    pub delete: Vec<Existing<'a>>,
    pub create: Vec<NewVolume<'a>>,
}

type Existing<'a> = (&'a Controller, &'a Volume);

#[derive(Debug)]
pub struct NewVolume<'a> {
    pub name: &'a str,
    pub controller: &'a Controller,
    pub level: &'static Level,
    pub drives: Vec<&'a Drive>,
    /// None for all the space.
    pub size_bytes: Option<u64>,
}

impl Plan<'_> {
    pub fn writes(&self) -> usize {
        self.delete.len() + self.create.len()
    }
}

/// Fails with the reason why `layout` cannot be had.
pub fn plan<'a>(
    layout: &'a HardwareRaid,
    controllers: &'a [Controller],
    may_delete: bool,
) -> Result<Plan<'a>, String> {
    let wanted = Wanted::all(layout, controllers)?;
    let existing: Vec<Existing> =
        controllers.iter().flat_map(|it| it.volumes.iter().map(move |v| (it, v))).collect();
    if let Some((controller, volume)) = existing.iter().find(|(_, it)| it.drives.is_empty())
        && !wanted.is_empty()
    {
        let (volume, controller) = (&volume.id, &controller.id);
        return Err(format!(
            "the BMC does not say which drives hold volume {volume} of {controller}"
        ));
    }

    let keeping = |serves: &[Option<usize>]| {
        let missing = (0..wanted.len()).filter(|index| !serves.contains(&Some(*index)));
        let those = |kept: bool| {
            let chosen = existing.iter().zip(serves).filter(|(_, it)| it.is_some() == kept);
            chosen.map(|(volume, _)| *volume).collect::<Vec<_>>()
        };
        let search = Search::new(&wanted, &those(true), may_delete);
        let create = search.place(&missing.map(|index| &wanted[index]).collect::<Vec<_>>())?;
        Ok::<_, String>(Plan { delete: those(false), create })
    };
    // A volume that matches may yet be in the way of another. The last to be asked for goes first.
    let mut serves = pair_off(&wanted, &existing);
    let plan = loop {
        let attempt = keeping(&serves);
        match serves.iter_mut().filter(|it| it.is_some()).max() {
            Some(last) if attempt.is_err() => *last = None,
            _ => break attempt?,
        }
    };
    match plan.delete.first() {
        Some((controller, volume)) if !may_delete => Err(format!(
            "volume {} of {} would have to be deleted, which is not allowed here",
            volume.id, controller.id
        )),
        _ => Ok(plan),
    }
}

/// For each existing volume, the wanted one that it serves as. Pairs off as many as can be.
fn pair_off(wanted: &[Wanted], existing: &[Existing]) -> Vec<Option<usize>> {
    let matches: Vec<Vec<usize>> = (wanted.iter())
        .map(|it| (0..existing.len()).filter(|index| it.is_met_by(existing[*index])).collect())
        .collect();
    let mut serves = vec![None; existing.len()];
    for index in 0..wanted.len() {
        claim(index, &matches, &mut serves, &mut vec![false; existing.len()]);
    }
    serves
}

/// Finds `wanted` a volume, if need be by moving the one that has it to another.
fn claim(
    wanted: usize,
    matches: &[Vec<usize>],
    serves: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    matches[wanted].iter().any(|&volume| {
        let is_free = !std::mem::replace(&mut tried[volume], true)
            && serves[volume].is_none_or(|rival| claim(rival, matches, serves, tried));
        if is_free {
            serves[volume] = Some(wanted);
        }
        is_free
    })
}
