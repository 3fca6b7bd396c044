use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Within, cron};
use crate::api::{Duration, Lifecycle, RollingSchedule, Time, Window};

/// When hosts may start.
#[derive(Debug)]
pub struct Windows(Vec<Schedule>);

#[derive(Debug)]
pub struct Schedule {
    pub times: Timetable,
    duration: Duration,
}

/// The times of a cron expression in a time zone.
#[derive(Debug)]
pub struct Timetable {
    start: Cron,
    zone: TimeZone,
}

impl Windows {
    /// Reads the rules of each time zone from the machine.
    pub fn new(windows: &[Window]) -> Result<Self, String> {
        let parse = |Window { start, duration, time_zone }: &Window| {
            let schedule = Schedule { times: Timetable::new(start, time_zone)?, duration: *duration };
            if *duration == Duration::ZERO || schedule.times.starts_after(Time::default()).next().is_none() {
                return Err(format!("{start:?} for {duration} is never open"));
            }
            Ok(schedule)
        };
        windows.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// In the order of the fleet's `windows`.
    pub fn schedules(&self) -> &[Schedule] {
        &self.0
    }

    /// When the next one opens, or `None` if hosts may start now.
    pub fn closed_until(&self, now: Time) -> Option<Time> {
        let never = now + Duration::seconds(100 * 365 * 24 * 3600);
        let next = |schedule: &Schedule| {
            // The first start after this is in the past exactly when its window is still open.
            let reach = Time::from(now.utc() - schedule.duration.std());
            schedule.times.starts_after(reach).next().map_or(never, |start| instant(&start))
        };
        self.0.iter().map(next).min().filter(|start| *start > now)
    }

    /// Whether one of these times falls into a window, within the next hundred openings or so.
    pub fn are_open_at_any(&self, times: &Timetable, mut now: Time) -> bool {
        for _ in 0..100 {
            let Some(start) = times.starts_after(now).next() else { break };
            let Some(opening) = self.closed_until(instant(&start)) else { return true };
            now = Time::from(opening.utc() - Duration::seconds(1).std());
        }
        false
    }
}

impl Timetable {
    fn new(expression: &str, zone: &str) -> Result<Self, String> {
        Ok(Self {
            start: cron::parse(expression).within(format_args!("{expression:?}"))?,
            zone: zone_named(zone)?,
        })
    }

    /// With all else that can be wrong with a schedule alone.
    pub fn of(schedule: &RollingSchedule) -> Result<Self, String> {
        const MAX_LABEL: usize = 63;
        let spec = &schedule.spec;
        zone_named(&spec.time_zone).within("timeZone")?;
        let times = Self::new(&spec.schedule, &spec.time_zone).within("schedule")?;
        if times.starts_after(Time::default()).next().is_none() {
            Err(format!("schedule: {:?} never comes", spec.schedule))
        } else if spec.starting_deadline == Duration::ZERO {
            Err("startingDeadline must be longer than 0s".into())
        } else if schedule.name().len() > MAX_LABEL {
            Err(format!("its runs have its name as a label, so that can have {MAX_LABEL} characters at most"))
        } else {
            Ok(times)
        }
    }

    pub fn starts_after(&self, time: Time) -> impl Iterator<Item = ZonedDateTime> {
        let second = Timestamp::from_second(time.utc().timestamp()).ok();
        let mut last = second.map(|second| second.to_zoned_datetime(self.zone.clone()));
        std::iter::from_fn(move || {
            last = self.start.find_next_occurrence(last.as_ref()?, false).ok();
            last.clone()
        })
    }
}

pub fn instant(time: &ZonedDateTime) -> Time {
    Time::default() + Duration::seconds(time.timestamp().as_second())
}

fn zone_named(name: &str) -> Result<TimeZone, String> {
    // The default needs no tzdata.
    if name == "UTC" {
        return Ok(TimeZone::UTC);
    }
    let zones = jiff::tz::db();
    zones.get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        if zones.is_definitively_empty() {
            format!("this machine has no rules for the time zone {name:?}: install tzdata, or set TZDIR")
        } else {
            format!("{name:?} is not an IANA time zone, such as Europe/Berlin, in this machine's tzdata")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{at, yaml};

    fn windows(text: &str) -> Result<Windows, String> {
        Windows::new(&yaml::<Vec<Window>>(text))
    }

    fn assert_states(text: &str, states: &[(&str, Option<&str>)]) {
        for (now, opens) in states {
            assert_eq!(windows(text).unwrap().closed_until(at(now)), opens.map(at), "at {now}");
        }
    }

    #[test]
    fn a_window_stays_open_across_midnight() {
        assert_states(
            "[{start: '0 22 * * FRI', duration: 4h, timeZone: America/New_York}]",
            &[
                ("2026-01-09T21:59:59.5-05:00", Some("2026-01-09T22:00:00-05:00")),
                ("2026-01-09T22:00:00-05:00", None),
                ("2026-01-10T01:59:59.9-05:00", None),
                ("2026-01-10T02:00:00-05:00", Some("2026-01-16T22:00:00-05:00")),
            ],
        );
    }

    #[test]
    fn a_start_that_the_clock_skips_opens_just_after() {
        assert_states(
            "[{start: '30 2 * * *', duration: 1h, timeZone: Europe/Berlin}]",
            &[
                ("2026-03-29T01:59:00+01:00", Some("2026-03-29T03:00:00+02:00")),
                ("2026-03-29T03:59:00+02:00", None),
                ("2026-03-29T04:00:00+02:00", Some("2026-03-30T02:30:00+02:00")),
            ],
        );
    }

    #[test]
    fn a_start_that_the_clock_repeats_opens_once() {
        assert_states(
            "[{start: '30 2 * * *', duration: 20m, timeZone: Europe/Berlin}]",
            &[
                ("2026-10-25T02:35:00+02:00", None),
                ("2026-10-25T02:05:00+01:00", Some("2026-10-26T02:30:00+01:00")),
                ("2026-10-25T02:35:00+01:00", Some("2026-10-26T02:30:00+01:00")),
            ],
        );
    }

    #[test]
    fn duration_is_elapsed_time() {
        assert_states(
            "[{start: '0 1 * * *', duration: 3h, timeZone: Europe/Berlin}]",
            &[
                ("2026-03-29T04:59:00+02:00", None),
                ("2026-10-25T02:59:00+01:00", None),
                ("2026-10-25T03:00:00+01:00", Some("2026-10-26T01:00:00+01:00")),
            ],
        );
    }

    #[test]
    fn no_windows_means_always() {
        assert_states("[]", &[("2026-01-01T00:00:00Z", None)]);
    }

    #[test]
    fn bad_windows_are_refused() {
        for (text, why) in [
            ("[{start: '0 0 2 * * *', duration: 1h}]", "five fields"),
            ("[{start: '0 2 30 2 *', duration: 1h}]", "never open"),
            ("[{start: '0 2 * * *', duration: 0s}]", "never open"),
            ("[{start: '0 2 * * *', duration: 1h, timeZone: Berlin}]", "IANA"),
        ] {
            assert!(windows(text).unwrap_err().contains(why), "{text}");
        }
    }
}
