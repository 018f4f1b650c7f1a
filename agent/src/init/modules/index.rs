//! What depmod knows: which module drives a device, and what must be loaded with it.

use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Index {
    modules: HashMap<String, Module>,
    /// Patterns, and the module that each stands for.
    aliases: Vec<(String, String)>,
    planned: HashSet<String>,
}

#[derive(Clone, Default)]
struct Module {
    file: String,
    /// Names or aliases.
    before: Vec<String>,
    after: Vec<String>,
}

impl Index {
    /// From the texts of modules.dep, modules.alias and modules.softdep.
    pub fn parse(dependencies: &str, aliases: &str, soft_dependencies: &str) -> Self {
        let mut index = Self::default();
        for (file, needs) in dependencies.lines().filter_map(|line| line.split_once(':')) {
            let before = needs.split_whitespace().rev().map(module_name).collect();
            let module = Module { file: file.into(), before, after: Vec::new() };
            index.modules.insert(module_name(file), module);
        }
        let aliases =
            aliases.lines().filter_map(|line| line.strip_prefix("alias ")?.rsplit_once(' '));
        index.aliases = aliases.map(|(pattern, name)| (pattern.into(), name.into())).collect();
        for line in soft_dependencies.lines().filter_map(|line| line.strip_prefix("softdep ")) {
            let mut words = line.split_whitespace();
            let Some(module) = words.next().and_then(|name| index.modules.get_mut(name)) else {
                continue;
            };
            let mut is_after = false;
            for word in words {
                match word {
                    "pre:" | "post:" => is_after = word == "post:",
                    _ if is_after => module.after.push(word.into()),
                    _ => module.before.push(word.into()),
                }
            }
        }
        index
    }

    /// The files to load, in order, for a module's name or a device's modalias.
    /// A file is returned only the first time that it is needed.
    pub fn plan(&mut self, wanted: &str) -> Vec<String> {
        let mut files = Vec::new();
        for name in self.resolve(wanted) {
            let Some(module) = self.modules.get(&name).cloned() else { continue };
            if self.planned.insert(name) {
                files.extend(module.before.iter().flat_map(|needed| self.plan(needed)));
                files.push(module.file);
                files.extend(module.after.iter().flat_map(|companion| self.plan(companion)));
            }
        }
        files
    }

    fn resolve(&self, wanted: &str) -> Vec<String> {
        let name = wanted.replace('-', "_");
        if self.modules.contains_key(&name) {
            return vec![name];
        }
        let fits =
            |(pattern, _): &&(String, String)| matches(pattern.as_bytes(), wanted.as_bytes());
        self.aliases.iter().filter(fits).map(|(_, name)| name.clone()).collect()
    }
}

pub fn module_name(file: &str) -> String {
    file.rsplit('/').next().unwrap_or(file).trim_end_matches(".ko").replace('-', "_")
}

/// Matches a shell pattern with `*`, `?` and sets such as `[0-9A]`.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| matches(rest, &text[skipped..])),
        ([b'[', rest @ ..], [byte, text @ ..]) => {
            let Some(end) = rest.iter().position(|&it| it == b']') else { return false };
            let in_range = |it: &[u8]| it[1] == b'-' && (it[0]..=it[2]).contains(byte);
            let set = &rest[..end];
            (set.contains(byte) || set.windows(3).any(in_range)) && matches(&rest[end + 1..], text)
        }
        ([wanted, rest @ ..], [byte, text @ ..]) => {
            (*wanted == b'?' || wanted == byte) && matches(rest, text)
        }
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index() -> Index {
        Index::parse(
            "ata/ahci.ko: ata/libata.ko scsi_mod.ko\nata/libata.ko: scsi_mod.ko\nscsi_mod.ko:\n\
             sd_mod.ko: crc-t10dif.ko scsi_mod.ko\ncrc-t10dif.ko:\ncrct10dif-pclmul.ko:\n\
             usb-storage.ko: scsi_mod.ko\n",
            "# Aliases\nalias pci:v*d*sv*sd*bc01sc06i01* ahci\nalias crct10dif crct10dif_pclmul\n\
             alias usb:v05ACp120?d0[0-2]* usb_storage\n",
            "softdep crc_t10dif pre: crct10dif\nsoftdep scsi_mod post: sd_mod\n\
             softdep ahci pre: built_in\nsoftdep absent pre: ahci\n",
        )
    }

    #[test]
    fn a_device_gets_its_driver_after_all_that_it_needs_and_only_once() {
        let mut index = index();
        let controller = "pci:v00008086d00002922sv00001AF4sd00001100bc01sc06i01";
        let expected =
            "scsi_mod.ko crct10dif-pclmul.ko crc-t10dif.ko sd_mod.ko ata/libata.ko ata/ahci.ko";
        assert_eq!(index.plan(controller).join(" "), expected);
        assert!(index.plan(controller).is_empty());
        assert_eq!(index.plan("usb-storage"), ["usb-storage.ko"]);
    }

    #[test]
    fn patterns_match_whole_aliases() {
        for (alias, driven) in [
            ("usb:v05ACp1202d0100", true),
            ("usb:v05ACp1202d0300", false),
            ("usb:v05ACp120", false),
            ("pci:v00008086d00002922sv0sd0bc01sc06i00", false),
        ] {
            assert_eq!(!index().plan(alias).is_empty(), driven, "{alias}");
        }
    }
}
