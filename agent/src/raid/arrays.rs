//! The kernel's software RAID.

use std::io;

use rackwright_proto::hardware::v1::Disk;

use crate::BlockDevice;

/// How far into its members a volume's data begins. The superblock and bitmap lie before that.
pub const DATA_OFFSET: u64 = 16 << 20;

pub trait Arrays {
    /// Stops every running array that has a member on one of these disks.
    fn stop(&self, disks: &[&Disk]) -> io::Result<()>;

    /// Creates and starts arrays on disks that have just been partitioned, and that are not open.
    fn create(&self, arrays: &[Array<'_>]) -> io::Result<()>;

    fn open(&self, array: &Array<'_>) -> io::Result<Box<dyn BlockDevice>>;
}

#[derive(Debug)]
pub struct Array<'a> {
    /// As in /dev/md0.
    pub number: usize,
    pub name: String,
    pub kind: ArrayKind,
    /// Each disk, and the number of its partition.
    pub members: Vec<(&'a Disk, usize)>,
}

impl Array<'_> {
    pub fn device(&self) -> String {
        format!("/dev/md{}", self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArrayKind {
    /// RAID 1, of so many bytes.
    Mirror(u64),
    /// The same with the superblock at the end, so that firmware can read each member by itself.
    BootMirror(u64),
    /// RAID 0.
    Stripe,
    /// RAID 1+0.
    StripedMirrors,
}
