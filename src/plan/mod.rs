//! What the objects mean, worked out with no I/O: hosts, templates, budgets, batches and the frozen plan.

mod argv;
mod budget;
mod cron;
mod destination;
mod down;
mod file;
mod fleet;
mod flow;
mod freeze;
mod frozen;
mod inventory;
mod marks;
mod mention;
mod nodes;
mod overlay;
mod pace;
mod params;
mod placement;
mod problem;
mod procedure;
mod range;
mod request;
mod room;
mod secrets;
mod shell;
mod step;
pub mod template;
mod text;
mod vet;
mod window;

#[cfg(test)]
pub mod fixtures;

pub use budget::*;
pub use down::*;
pub use file::*;
pub use fleet::*;
pub use freeze::*;
pub use frozen::*;
pub use inventory::*;
pub use marks::*;
pub use nodes::*;
pub use overlay::overlay;
pub use pace::*;
pub use params::resolve as resolve_params;
pub use placement::Placement;
pub use problem::*;
pub use procedure::vet_steps;
pub use request::*;
pub use room::*;
pub use secrets::*;
pub use shell::*;
pub use step::*;
pub use text::*;
pub use window::*;
