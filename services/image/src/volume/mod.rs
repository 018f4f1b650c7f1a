//! Lays out small, read-only file systems.
//!
//! Every file is contiguous and every time stamp is fixed. So the same files give the same bytes,
//! and a file can be replaced without knowing more than its offset. Paths are constants of this
//! crate: ASCII, short, and few enough for each directory to fit in 2 KiB.

pub mod fat;
pub mod iso;

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy)]
pub struct File<'a> {
    /// From the root, with `/` between its parts.
    pub path: &'a str,
    pub size: u32,
}

/// A volume without the contents of its files. What it does not mention is zero.
pub struct Layout {
    /// The volume's own structures, which come first.
    pub head: Vec<u8>,
    /// Where each file begins, in the order given.
    pub offsets: Vec<u64>,
    pub size: u64,
}

struct Directory<'a> {
    name: &'a str,
    /// The root is its own parent.
    parent: usize,
    children: BTreeMap<&'a str, Node>,
}

/// An index into the directories or the files.
#[derive(Clone, Copy)]
enum Node {
    Directory(usize),
    File(usize),
}

/// The directories that hold `files`, ordered by depth, parent and name. The root is the first.
fn directories<'a>(files: &[File<'a>]) -> Vec<Directory<'a>> {
    let paths: Vec<Vec<_>> = files.iter().map(|file| file.path.split('/').collect()).collect();
    let prefixes: BTreeSet<_> = paths
        .iter()
        .flat_map(|path| (0..path.len()).map(|depth| (depth, &path[..depth])))
        .collect();
    let index_of = |path: &[&str]| prefixes.iter().take_while(|(_, each)| *each != path).count();

    let mut tree = vec![Directory { name: "", parent: 0, children: BTreeMap::new() }];
    for (name, above) in prefixes.iter().filter_map(|(_, path)| path.split_last()) {
        let (index, parent) = (tree.len(), index_of(above));
        tree[parent].children.insert(name, Node::Directory(index));
        tree.push(Directory { name, parent, children: BTreeMap::new() });
    }
    for (index, (name, above)) in paths.iter().filter_map(|path| path.split_last()).enumerate() {
        tree[index_of(above)].children.insert(name, Node::File(index));
    }
    tree
}

fn put(block: &mut [u8], offset: usize, bytes: &[u8]) {
    block[offset..offset + bytes.len()].copy_from_slice(bytes);
}
