//! The live view: a few lines that are drawn again and again in the same place.

use super::settled;
use super::summary::headline;
use crate::api::{Duration, HostState, HostStatus, RollingOperation, Time};
use crate::cli::output::{Screen, Tone, clip};
use crate::cli::words::span;

const MOST_HOSTS: usize = 12;

/// It fits the screen: a line that wrapped or scrolled away could not be drawn over.
pub fn frame(
    operation: &RollingOperation,
    left: Option<Duration>,
    footer: &[String],
    now: Time,
    screen: Screen,
) -> Vec<String> {
    let (columns, rows) = screen.size.unwrap_or((80, 24));
    let status = operation.state();
    let mut lines = vec![headline(operation, screen)];
    if let Some(start) = status.started_at {
        let (over, total) = (settled(&status.progress), status.progress.total.max(1));
        let width = columns.saturating_sub(42).clamp(10, 50);
        let filled = (width * over / total).min(width);
        let bar = screen.paint(Tone::Good, &"#".repeat(filled))
            + &screen.paint(Tone::Faint, &"-".repeat(width - filled));
        let left = left.map(|left| format!(", about {} left", span(left))).unwrap_or_default();
        lines.push(format!("[{bar}] {:3}%  {} gone{left}", 100 * over / total, span(now - start)));
    }

    let mut hosts: Vec<_> =
        status.cursor.once.iter().chain(&status.hosts).filter(|host| !host.state.is_leaving()).collect();
    // Whatever holds the batch up is in view, however many others there are.
    hosts.sort_by_key(|host| (host.state != HostState::Halted, host.state != HostState::Running));
    let room = rows.saturating_sub(footer.len() + 4).clamp(1, MOST_HOSTS);
    lines.extend(screen.table(2, &hosts.iter().take(room).map(|host| row(host, now)).collect::<Vec<_>>()));
    if hosts.len() > room {
        lines.push(format!("  and {} more in flight", hosts.len() - room));
    }
    lines.extend_from_slice(footer);
    lines.iter().take(rows.max(2) - 1).map(|line| clip(line, columns.max(2) - 1)).collect()
}

fn row(host: &HostStatus, now: Time) -> Vec<(Tone, String)> {
    let (tone, state) = match host.state {
        HostState::Halted => (Tone::Bad, "HALTED"),
        HostState::Running => (Tone::Busy, "running"),
        HostState::Finished => (Tone::Good, "soaking"),
        _ => (Tone::Faint, "waiting"),
    };
    let deadline = host.deadline.filter(|_| host.state == HostState::Running);
    let limit = deadline.map(|end| format!(" of {}", span(end - host.since))).unwrap_or_default();
    let place = host.step.as_ref().map(|place| format!("{}/{}", place.phase, place.name));
    vec![
        (Tone::Plain, if host.is_operation() { "(once)".into() } else { host.name.clone() }),
        (tone, state.into()),
        (Tone::Plain, place.unwrap_or_default()),
        (Tone::Faint, format!("{}{limit}", span(now - host.since))),
    ]
}
