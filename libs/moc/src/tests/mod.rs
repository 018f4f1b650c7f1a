//! What needs no agent. The calls are tested in `libs/sim`, against the simulated one.

mod ticket;
mod wire;
