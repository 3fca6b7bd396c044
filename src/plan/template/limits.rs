//! What one evaluation may take. Work is charged before it is done, and memory is charged as work.

use std::cell::Cell;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::fault::{Fault, Outcome};

pub const SOURCE: Limit = Limit("it is longer", 1024 * 1024, "bytes");
pub const TOKENS: Limit = Limit("it is longer", 50_000, "names, constants and operators");
pub const NAME: Limit = Limit("a name is longer", 256, "bytes");
pub const NESTING: Limit = Limit("tags and brackets are nested deeper", 32, "levels");
pub const CHAIN: Limit = Limit("a chain is longer", 250, "operators, filters, lookups or branches");
pub const CALLS: Limit = Limit("macros and expressions are nested deeper", 300, "levels");
pub const DEPTH: Limit = Limit("a value is nested deeper", 128, "levels");
pub const TEXT: Limit = Limit("it makes a text longer", 8 * 1024 * 1024, "bytes");
pub const RENDERED: Limit = Limit("it renders to more", 256 * 1024, "bytes");
pub const WORK: Limit = Limit("it takes more work", 1_000_000, "steps");
pub const PATTERN: Limit = Limit("a regular expression is longer", 16 * 1024, "bytes");
pub const AUTOMATON: Limit = Limit("a regular expression compiles to more", 1024 * 1024, "bytes");

/// How many bytes make a step when they are copied or compared, searched, or read one character at a time.
pub const COPIED: usize = 64;
pub const SEARCHED: usize = 32;
pub const READ: usize = 8;

#[derive(Clone, Copy)]
pub struct Limit(&'static str, pub usize, &'static str);

impl Limit {
    pub fn check(self, amount: usize) -> Outcome<()> {
        if amount > self.1 { Err(self.fault()) } else { Ok(()) }
    }

    pub fn fault(self) -> Fault {
        Fault::of_source(format!(
            "{} than the limit of {} {}; simplify it, or move the work into a script",
            self.0, self.1, self.2
        ))
    }
}

#[derive(Default)]
pub struct Meter {
    steps: Cell<usize>,
    /// Those among the steps that a memo has probably saved.
    spared: Cell<usize>,
    depth: Cell<usize>,
}

impl Meter {
    pub fn spend(&self, steps: usize) -> Outcome<()> {
        let spent = self.steps.get().saturating_add(steps);
        WORK.check(spent)?;
        self.steps.set(spent);
        Ok(())
    }

    /// For work that is remembered. It counts all the same, so that no verdict depends on what ran before.
    pub fn reserve(&self, steps: usize) -> Outcome<()> {
        self.spend(steps).map(|()| self.spared.set(self.spared.get() + steps))
    }

    /// Every recursion of an evaluation passes through here.
    pub fn nested<T>(&self, inner: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let depth = self.depth.get();
        CALLS.check(depth)?;
        self.spend(1)?;
        self.depth.set(depth + 1);
        let outcome = inner();
        self.depth.set(depth);
        outcome
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        note_work(self.steps.get() - self.spared.get());
    }
}

thread_local! {
    static RECENT_WORK: Cell<usize> = const { Cell::new(0) };
}

/// An ordinary source costs less than what its caller does around it, and is not counted.
pub fn note_work(steps: usize) {
    const ORDINARY: usize = 100;
    RECENT_WORK.set(RECENT_WORK.get().saturating_add(steps.saturating_sub(ORDINARY)));
}

/// Callers loop over thousands of hosts without yielding. Once such a loop proves costly, the runtime is told
/// to move its other tasks off this thread.
pub fn giving_way<T>(work: impl FnOnce() -> T) -> T {
    const COSTLY: usize = 200_000;
    let is_shared =
        || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    if RECENT_WORK.get() < COSTLY || !is_shared() {
        return work();
    }
    RECENT_WORK.set(0);
    tokio::task::block_in_place(work)
}
