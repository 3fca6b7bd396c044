//! Targets that are passed over, and the end of a roll that has none left.

use super::Purpose;
use super::roll::Running;
use super::survey::Request;
use crate::api::Phase;
use crate::plan::listed;

impl Running<'_, '_> {
    pub(super) fn pass_over_unchanged(&mut self) {
        for (position, _) in self.plan.targets.iter().enumerate().filter(|(_, target)| target.unchanged) {
            self.status.progress.unchanged += usize::from(!self.status.cursor.taken.contains(position));
            self.status.cursor.taken.insert(position);
        }
    }

    pub(super) fn pass_over<'n>(&mut self, hosts: impl Iterator<Item = &'n str> + Clone, why: &str) {
        self.count_as_skipped(hosts.clone());
        self.agenda.warn("HostsSkipped", format!("{why}: {}", listed(hosts)));
    }

    /// Hosts whose marks show that they have been through this before.
    pub(super) fn pass_over_done(&mut self, hosts: &[&str]) {
        self.count_as_skipped(hosts.iter().copied());
        let why = match &self.spec.run_key {
            _ if self.plan.procedure().joins() => "joined already",
            Some(_) => "done under this runKey already",
            None => "done already, under this name and spec",
        };
        self.agenda.note("HostsSkipped", format!("{why}: {}", listed(hosts)));
    }

    fn count_as_skipped<'n>(&mut self, hosts: impl Iterator<Item = &'n str>) {
        for position in hosts.filter_map(|name| self.plan.position(name)) {
            self.status.cursor.taken.insert(position);
            self.status.progress.skipped += 1;
        }
    }

    /// No target is left to admit: ends the operation once its hosts are back and the gates hold.
    pub(super) fn conclude(&mut self) {
        if !self.status.hosts.is_empty() {
            return;
        }
        if !self.fleet.spec.gates.is_empty() && self.status.cursor.batches_begun > 0 {
            let request = Request { purpose: Purpose::LastGates, candidates: &[] };
            if !self.sweep(request).is_some_and(|sweep| self.passes_gates(sweep, request)) {
                return;
            }
        }
        let targets = self.plan.targets.iter().enumerate();
        let left: Vec<_> = targets
            .filter(|(at, _)| !self.status.cursor.taken.contains(*at))
            .map(|(_, target)| target.name.as_str())
            .collect();
        if !left.is_empty() {
            self.pass_over(left.into_iter(), "out of service, or no longer in the fleet");
        }
        let phase = if self.status.progress.failed > 0 { Phase::Failed } else { Phase::Succeeded };
        self.end(phase);
    }
}
