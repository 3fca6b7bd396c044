//! Judging the first batch without taking it.

use super::Purpose;
use super::choose::Next;
use super::opening::Finding;
use super::roll::Running;
use super::survey::Request;
use super::verdict::Verdict;
use crate::plan::{Host, head, listed};

impl Running<'_, '_> {
    /// What a dry run finds: whether the first batch could go now. `None` until the sweep has ended.
    pub(super) fn rehearse(&mut self) -> Option<String> {
        let done = match self.take_census(false)? {
            Finding::Go { done } => done,
            Finding::Refused(why) => return Some(format!("it would be refused: {why}")),
        };
        let mut candidates = self.candidates();
        candidates.retain(|host| done.binary_search(&host.name.as_str()).is_err());
        if candidates.is_empty() {
            return Some("no host would be restarted".into());
        }
        let survey = self.survey(Request { purpose: Purpose::Admission, candidates: &candidates })?;
        if let Some(gate) = survey.sweep.failed_gates.first() {
            return Some(format!("gate {:?} fails now: {}", gate.name, head(&gate.message, 500)));
        }
        let names = |hosts: &[&Host]| listed(hosts.iter().map(|host| &host.name));
        let next = self.choose(&candidates, &survey, self.pace.size_after(0));
        if let Next::Batch(batch) = &next
            && matches!(self.judge(batch, &survey), Verdict::Go)
            && let Some(why) = self.unknown_role(batch, &candidates, &survey)
        {
            return Some(format!("the first batch would be blocked: {why}"));
        }
        Some(match next {
            Next::Batch(batch) => match (self.judge(&batch, &survey), self.closed_until()) {
                (Verdict::Go, None) => format!("the first batch could go now: {}", names(&batch.hosts)),
                (Verdict::Go, Some(opens)) => {
                    format!("the first batch would wait for the window at {opens}: {}", names(&batch.hosts))
                }
                (Verdict::Behind(_, excess), _) => format!("the first batch would wait: {}", excess.sentence),
                (Verdict::Exceeded(excess), _) => {
                    format!("the first batch would be blocked: {excess}")
                }
            },
            Next::Skip(hosts) => format!("it would begin by skipping {}", names(&hosts)),
            Next::Behind(_) | Next::Later => {
                "the first batch would wait for hosts that another operation holds".into()
            }
            Next::Never(why) => why,
        })
    }
}
