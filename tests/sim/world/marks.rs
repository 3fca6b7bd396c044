//! The marks on a host, as the contract suite pins them.

use std::collections::BTreeMap;

use super::World;
use crate::api::Notes;
use crate::host::{Marked, Refusal};
use crate::plan::{Marks, MarksRequest};

#[derive(Clone, Default)]
pub struct HostMarks {
    /// By Procedure, with their epoch and serial.
    pub notes: BTreeMap<String, ((u64, u32), Notes)>,
    pub joined_by: Option<String>,
    pub bootstrapped_by: Option<String>,
    /// With the operation that completed each.
    pub runs: BTreeMap<String, String>,
}

impl World {
    pub fn receive_marks(&mut self, at: usize, request: &MarksRequest) -> Marked {
        let before = self.machines[at].marks.clone();
        let marks = self.keep_marks(at, request)?;
        self.observe_marks(at, request, &before);
        Ok(marks)
    }

    fn keep_marks(&mut self, at: usize, request: &MarksRequest) -> Marked {
        let machine = &mut self.machines[at];
        let writes =
            request.notes.is_some() || request.joined_by.is_some() || request.bootstrapped_by.is_some();
        if writes && machine.disk_is_full {
            return Err(Refusal::Storage("no space left".into()));
        }
        let marks = &mut machine.marks;
        if let Some(write) = &request.notes {
            if let Some(journal) = machine.journals.get(&None).filter(|journal| journal.epoch > write.epoch) {
                return Err(Refusal::OldEpoch(journal.epoch));
            }
            let version = (write.epoch, write.serial);
            if marks.notes.get(&request.procedure).is_none_or(|(kept, _)| *kept < version) {
                marks.notes.insert(request.procedure.clone(), (version, write.notes.clone()));
            }
        }
        marks.joined_by = marks.joined_by.take().or(request.joined_by.clone());
        marks.bootstrapped_by = marks.bootstrapped_by.take().or(request.bootstrapped_by.clone());
        if let Some((run, by)) = request.run.clone().zip(request.completed_by.clone()) {
            marks.runs.entry(run).or_insert(by);
        }
        Ok(Marks {
            has_completed: request.run.as_ref().is_some_and(|run| marks.runs.contains_key(run)),
            notes: marks.notes.get(&request.procedure).map(|(_, notes)| notes.clone()).unwrap_or_default(),
            joined_by: marks.joined_by.clone(),
            bootstrapped_by: marks.bootstrapped_by.clone(),
            ..Marks::default()
        })
    }
}
