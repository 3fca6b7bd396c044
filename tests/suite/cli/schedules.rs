//! RollingSchedules. The simulation has their calendars, outages and history.

use rollgate_lab::{Controller, wait_for, wait_until};

use super::*;

fn schedule(site: &Site, times: &str) {
    let spec = json!({"schedule": times, "timeZone": "Asia/Kathmandu", "template": {"hosts": ["*"]}});
    site.apply(&[manifest("RollingSchedule", "patch", spec)]);
}

#[track_caller]
fn comes_to(site: &Site, result: &str) -> Value {
    let status = || site.store.read("rollingschedules/patch").unwrap()["status"].take();
    wait_for(result, || Some(status()).filter(|status| status["lastResult"] == result))
}

#[test]
fn two_controllers_make_one_run_of_a_time_and_its_halt_keeps_others_away() {
    let site = Site::new(1);
    let _second = Controller::serve(rollgate(), &site.store, &[]).unwrap();
    site.web(1).fail_at("restart");
    // Once, at the next minute that there is time to store it before.
    let time = chrono::DateTime::from_timestamp_secs((now().as_secs() as i64 + 65) / 60 * 60).unwrap();
    schedule(&site, &(time + chrono::TimeDelta::minutes(345)).format("%-M %-H * * *").to_string());

    let (status, name) = (comes_to(&site, "Halted"), time.format("patch-%Y%m%d-%H%M").to_string());
    assert!(site.web(1).log().at("drain").as_secs() as i64 >= time.timestamp());
    let blocked = condition(&status, "Blocked");
    assert_eq!([&status["lastRun"], &blocked["status"], &blocked["reason"]], [&name, "True", "RunHalted"]);
    let tomorrow = (time + chrono::TimeDelta::minutes(345 + 24 * 60)).format("%FT%T+05:45").to_string();
    site.cli("get rollingschedules").ends(0, &["Halted", &tomorrow]);
    site.cli("start --from-schedule patch").ends(1, &[&format!("{name} has not finished")]);

    site.web(1).repair();
    site.cli(&format!("retry {name}")).ends(0, &[]);
    assert_eq!(condition(&comes_to(&site, "Succeeded"), "Blocked")["status"], "False");
    site.assert_actions(&[&["drain", "refused", "restart", "resume"]]);
    assert_eq!(site.store.list("rollingoperations").unwrap().len(), 1);
}

#[test]
fn a_run_by_hand_counts_as_one_of_its_runs_and_outlives_it() {
    let site = Site::new(1);
    schedule(&site, "0 0 29 2 *");
    site.store.merge("rollingschedules/patch", &json!({"spec": {"historyLimit": 1}})).unwrap();
    site.cli("start --from-schedule other").ends(1, &["other"]);
    let runs = || {
        Vec::from_iter(
            site.store.list("rollingoperations").unwrap().iter().map(|it| it["metadata"]["name"].clone()),
        )
    };
    site.cli("start --from-schedule patch").ends(0, &["Succeeded"]);
    assert_eq!(runs(), [comes_to(&site, "Succeeded")["lastRun"].take()]);
    site.cli("start --from-schedule patch").ends(0, &[]);
    wait_until("the first to be pruned", || runs().len() == 1);
    site.assert_actions(&[&[ROLLED, ROLLED].concat()]);

    site.remove("rollingschedules/patch");
    assert_eq!(runs().len(), 1);
}

#[test]
fn plan_and_the_controller_refuse_the_same_schedules() {
    let site = Site::new(1);
    for (times, words) in [("0 0 30 2 *", "never comes"), ("0 3 1 * MON", "weekday"), ("3 am", "3 am")] {
        schedule(&site, times);
        let stored = site.cli("get rsched patch -o yaml").ends(0, &[]).out;
        feed(offline(&["plan", "-f", "-"]), stored).ends(1, &[words]);
        wait_until(words, || {
            let ready = &site.store.read("rollingschedules/patch").unwrap()["status"]["conditions"][0];
            ready["reason"] == "InvalidSpec" && text(&ready["message"]).contains(words)
        });
    }
}

fn planned(window: &str, times: &str, zone: &str) -> Ran {
    let fleet = json!({
        "nodes": {}, "checks": [{"name": "up", "tcp": {"port": 22}}], "windows": [{"start": window, "duration": "2h"}],
    });
    let procedure = json!({"restart": [{"name": "a", "command": {"argv": ["true"]}}]});
    let schedule = format!(
        "apiVersion: rollgate.io/v1alpha1\nkind: RollingSchedule\nmetadata: {{name: a}}\n\
         spec:\n  schedule: '{times}'\n  timeZone: {zone}\n  template: {{hosts: ['*']}}"
    );
    let files =
        [schedule, manifest("HostFleet", "default", fleet), manifest("Procedure", "default", procedure)];
    feed(offline(&["plan", "-f", "-"]), files.join("\n---\n"))
}

#[test]
fn plan_warns_of_times_that_miss_every_window() {
    for (window, times, zone, misses) in [
        ("0 2 * * SUN", "0 2 * * SAT", "UTC", true),
        ("0 2 * * SUN", "0 4 * * SUN", "UTC", true),
        ("0 2 * * SUN", "0 2 * * SUN", "Asia/Tokyo", true),
        ("0 2 * * SUN", "0 2 * * SUN", "UTC", false),
        ("0 2 * * SUN", "59 3 1 * *", "UTC", false),
        ("0 2 1 1 *", "* * * * *", "UTC", false),
    ] {
        let said = planned(window, times, zone).ends(0, &[]).err;
        assert_eq!(said.contains("are closed at these times"), misses, "{times} in {window}: {said}");
    }
}

#[test]
fn a_wrong_time_zone_is_shown_on_its_own_line() {
    planned("0 2 * * *", "0 2 * * *", "Europe/Berln").ends(1, &["6 |   timeZone: Europe/Berln"]);
}
