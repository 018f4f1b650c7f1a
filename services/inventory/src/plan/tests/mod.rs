//! The plan, run against a model of a server, with the clock in the test's hands.

mod adoption;
mod agent;
mod boot;
mod data_image;
mod disks;
mod enrolment;
mod executor;
mod faults;
mod gates;
mod limits;
mod machine;
mod next_image;
mod offers;
mod peers;
mod power;
mod preview;
mod provisioning;
mod raid;
mod removal;
mod restored;
mod windows;
mod world;
