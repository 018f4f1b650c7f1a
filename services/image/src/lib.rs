//! The image service: boot media, config drives and the OS image cache.
