//! The rules of each part of the engine, as tables. They need no I/O and no clock.
//!
//! Like the simulation, they are compiled into the library's tests, so that the engine need not export its parts.

mod admission;
mod fleet;
mod host;
mod ledger;
mod operation;
mod promises;
mod scene;
mod sharing;
pub mod states;
mod status;
mod step;
