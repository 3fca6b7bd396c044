//! Judging the first batch without taking it.

use super::availability::Verdict;
use super::choose::{Next, choose, unknown_role};
use super::sweeps::Sweeper;
use crate::engine::reason::Forecast;
use crate::engine::{Context, Ledger, Output, Purpose};
use crate::plan::{Host, listed};

/// Whether the first batch of these could go now. `None` until the sweep has ended.
pub fn forecast<'a>(
    cx: &Context<'a>,
    candidates: &[&'a Host],
    ledger: &Ledger,
    out: &mut Output,
) -> Option<Forecast<'a>> {
    if candidates.is_empty() {
        return Some(Forecast::NoHost);
    }
    let found =
        Sweeper { cx, turns: &[], ledger, purpose: Purpose::Admission, candidates }.availability(out)?;
    if let Some(gate) = found.sweep.failed_gates.first() {
        return Some(Forecast::Gate(gate));
    }
    let unknown_role = |batch: &_| unknown_role(cx, batch, candidates, found.sweep);
    let size = cx.pace(&out.status).size_after(0);
    Some(match choose(cx, candidates, size, &found, &[], out.status.cursor.round) {
        Next::Batch(batch) => match (found.judge(&batch), unknown_role(&batch), cx.closed_until()) {
            (Verdict::Go, Some(obstacle), _) => Forecast::Halt(obstacle),
            (Verdict::Go, None, Some(opens)) => Forecast::Window(opens, listed(batch.names())),
            (Verdict::Go, None, None) => Forecast::Go(listed(batch.names())),
            (Verdict::Behind(_, excess), ..) => Forecast::Behind(excess),
            (Verdict::Exceeded(excess), ..) => Forecast::Exceeded(excess),
        },
        Next::Skip(hosts) => Forecast::Skip(listed(hosts)),
        Next::Behind(_) | Next::Later => Forecast::HeldHosts,
        Next::Never(why) => Forecast::NoBatch(why),
    })
}
