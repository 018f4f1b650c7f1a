//! The plan, run against a model of a server, with the clock in the test's hands.

mod adoption;
mod boot;
mod data_image;
mod disks;
mod gates;
mod interruptions;
mod lifecycle;
mod limits;
mod machine;
mod next_image;
mod offers;
mod power;
mod preview;
mod raid;
mod restored;
mod windows;
mod world;
