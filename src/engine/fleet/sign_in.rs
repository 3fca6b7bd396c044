//! Signing in: how ledgers that share machines, and know nothing else of each other, take turns.
//!
//! A ledger posts on every host that it is at work, and reads who else has. It goes only if nobody has. Of two that
//! see each other, the younger takes its postings down until the older is through.

use super::Upkeep;
use crate::api::{Hold, SignIn, SignInState, Work};
use crate::plan::ledger_id;

impl Upkeep<'_> {
    /// A sign-in outlasts every hold that is worked on, since both are in one compare-and-swap.
    pub(super) fn follow_operations(&mut self) {
        let status = self.ledger.status();
        let old = status.sharing.sign_in.clone();
        let holders = || status.holds.iter().filter(|hold| hold.is_at_work()).map(|hold| &hold.owner);
        let is_holding = |work: &Work| holders().any(|owner| owner.operation == work.operation);
        let of_holder =
            || holders().next().map(|it| Work { operation: it.operation.clone(), since: it.since });
        let work = self.inputs.wanted_by.clone().or_else(|| old.clone().map(|it| it.work).filter(is_holding));
        let work = work.or_else(of_holder);
        let (state, granted_in) = old.map_or((SignInState::Asking, 0), |old| (old.state, old.granted_in));
        self.ledger.edit().sharing.sign_in = work.map(|work| SignIn { work, state, granted_in });
    }

    /// Promise 1, budget: a sign-in is granted only by a round that has posted it, and has then seen no other.
    pub(super) fn judge_sign_in(&mut self) {
        let (own, status) = (ledger_id(self.inputs.object), self.ledger.edit());
        let (Some(sign_in), round) = (&mut status.sharing.sign_in, &status.sharing.round) else { return };
        let rivals =
            || status.elsewhere.iter().filter_map(|other| Some((other.rival()?.since, &other.ledger)));
        let has_older = rivals().any(|rival| rival < (sign_in.work.since, &own));
        let can_yield = has_older && !status.holds.iter().any(Hold::is_at_work);
        let state = match sign_in.state {
            _ if can_yield => SignInState::Yielding,
            SignInState::Asking | SignInState::Granted if rivals().next().is_none() => SignInState::Granted,
            SignInState::Asking | SignInState::Granted | SignInState::Yielding => SignInState::Asking,
        };
        if std::mem::replace(&mut sign_in.state, state) != state {
            sign_in.granted_in = round.number;
        }
    }
}
