//! A machine's board, as the contract suite pins it.

use super::World;
use crate::plan::{Board, Posted};

impl World {
    pub fn visit_board(&mut self, at: usize, entries: &[Posted]) -> Board {
        let machine = &mut self.machines[at];
        let is_refused = machine.disk_is_full && !entries.is_empty();
        for entry in entries.iter().filter(|_| !is_refused) {
            let slot = (entry.ledger.clone(), entry.place.clone());
            if machine.board.get(&slot).is_none_or(|old| old.version() < entry.version()) {
                machine.board.insert(slot, entry.clone());
            }
        }
        Board {
            entries: machine.board.values().cloned().collect(),
            epoch: machine.journals.get(&None).map_or(0, |journal| journal.epoch),
            unwritten: is_refused.then(|| "no space left".into()),
        }
    }
}
