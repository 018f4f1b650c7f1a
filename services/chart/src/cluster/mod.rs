//! The cluster, as watches show it.

mod feed;
#[cfg(test)]
pub mod model;
mod sights;

pub use feed::{Feed, Feeds, Selection, Sight, Unopened};
pub use sights::{
    LABELLED_ANNOTATION, Live, NodeSight, PodSight, Whole, condition, images_of, items, text,
};
