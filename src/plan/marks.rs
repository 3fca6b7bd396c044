//! What hosts remember beyond any one operation.

use std::collections::BTreeSet;

use crate::api::Notes;

/// The names of `joining` hosts that are known not to have joined.
pub type Unjoined = BTreeSet<String>;

/// A host's marks. Operations are named by their ids.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// Of the Procedure that was asked about.
    pub notes: Notes,
    pub joined_by: Option<String>,
    /// That mark may be about another machine, or about this one before it was reimaged.
    pub joined_in_doubt: bool,
    /// Some are unsigned, and taken for this machine's only because no other is known to use its `stateDir`.
    pub is_presumed: bool,
    /// Written on every host before a Bootstrap runs its first step.
    pub bootstrapped_by: Option<String>,
    /// The run that was asked about has completed here.
    pub has_completed: bool,
}

/// A read of a host's marks, after any writes. Of each `_by`, the first ever written stays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarksRequest {
    pub procedure: String,
    /// Names an operation from Git, in hex digits.
    pub run: Option<String>,
    /// Marks `run` as completed.
    pub completed_by: Option<String>,
    pub notes: Option<NotesWrite>,
    pub joined_by: Option<String>,
    pub bootstrapped_by: Option<String>,
}

/// The notes with the highest epoch and serial count. An epoch below the journal's is refused.
#[derive(Clone, Debug, PartialEq)]
pub struct NotesWrite {
    pub epoch: u64,
    pub serial: u32,
    pub notes: Notes,
}

impl MarksRequest {
    pub fn read(procedure: &str) -> Self {
        Self { procedure: procedure.into(), ..Self::default() }
    }
}

/// Which journals of `runOn` steps can go: those whose latest epoch is an ended operation's, and no hold's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retirement {
    /// The ids of operations that have ended. Each step's key begins with one, and a dot.
    pub operations: Vec<String>,
    /// Their own subjects, whose journals may have no step.
    pub subjects: Vec<String>,
    /// Nothing is known of holds with a later epoch.
    pub through_epoch: u64,
    pub held_epochs: Vec<u64>,
}
