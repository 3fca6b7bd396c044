//! `exec` and `start` beside a controller, and the manifests that they stand for.

use rollgate_lab::{Host, Key, SSH_PORT, most_out_at_once};

use super::*;

fn typed(site: &Site, line: &str) -> Ran {
    run(site.command(&Vec::from_iter(shlex::split(line).unwrap().iter().map(String::as_str))))
}

#[test]
fn they_make_ordinary_objects_on_a_cluster() {
    let site = Site::on_kubernetes(3);
    site.describe_hosts(json!([{"name": "web[1:2]", "labels": {"role": "front"}}]));
    let around = "--drain 'svc drain' --resume \"svc {{ 'resume' if host.name != 'db' else 'stop' }}\"";
    typed(&site, &format!("exec --fleet default --hosts role=front --batch 2 {around} -- svc restart"))
        .ends(0, &["State: the cluster at https://", "2 of 2 hosts done"]);
    assert_eq!(most_out_at_once(&site.hosts), 2);

    let say = json!({"name": "say", "command": {"argv": ["svc", "mark", "{{ params.word }}"]}});
    site.apply(&[manifest("Procedure", "say", json!({"params": [{"name": "word"}], "restart": [say]}))]);
    typed(&site, "start say --hosts 'web*,!web1'").ends(1, &["word"]);
    typed(&site, "start say --hosts 'db*' --param word=hi").ends(1, &["\"db*\" matches no host"]);
    typed(&site, "start say --hosts 'web*,!web1' --param word=hi").ends(0, &["say-"]);

    // Printed, it is a file that runs, and with `generateName` it does so each time.
    let host = format!("{}@{}:{SSH_PORT}", site.web(3).user(), site.web(3).address());
    let exec = format!(
        "exec --hosts {host} --secret ssh --check-command true --dry-run -o yaml -- 'svc mark a && svc mark b'"
    );
    let printed = typed(&site, &exec).ends(0, &[]).out;
    let (others, operation) = printed.rsplit_once("---\n").unwrap();
    let file = format!("{others}---\n{}", operation.replace("{name: ", "{generateName: "));
    for _ in 0..2 {
        feed(site.command(&["run", "-f", "-"]), &file).ends(0, &["1 of 1 host done"]);
    }
    site.assert_actions(&[ROLLED, &[ROLLED, &["hi"]].concat(), &["hi", "a", "b", "a", "b"]]);
    assert_eq!(site.store.list("rollingoperations").unwrap().len(), 4);

    let lacking = file.replace("secretRef: {name: ssh}, ", "");
    feed(site.command(&["run", "-f", "-"]), &lacking).ends(1, &["no secretRef", "nothing was applied"]);
    site.apply(&[lacking
        .replace("exec-", "other-")
        .replace("{generateName: ", "{name: lacking, generateName: ")]);
    site.operation("lacking").is_blocked("InvalidSpec", &["no secretRef"]);
}

#[test]
fn a_host_that_is_down_is_repaired_when_asked_and_past_tries_leave_the_overview() {
    let site = Site::new(1);
    let host = format!("{}@{}:{SSH_PORT}", site.web(1).user(), site.web(1).address());
    let exec = |check: &str, flags: &str| {
        let line = format!("exec --hosts {host} --secret ssh --check-command '{check}' {flags}");
        typed(&site, &format!("{line} -- 'svc mark mended && touch well'"))
    };
    let shown = || {
        let fleets = site.cli("status -o json").json()["fleets"].take();
        fleets.as_array().unwrap().iter().filter(|it| text(&it["name"]).starts_with("exec-")).count()
    };
    exec("false", "").ends(2, &["--unhealthy-targets first", "rollgate hosts exec-"]);
    site.assert_actions(&[UNTOUCHED]);
    exec("test -e well", "--unhealthy-targets first").ends(0, &["1 of 1 host done"]);
    site.assert_actions(&[&["mended"]]);
    assert_eq!(shown(), 2);

    let rolls = site.store.list("rollingoperations").unwrap();
    let halted = rolls.iter().find(|it| it["status"]["phase"] == "Blocked").unwrap();
    site.cli(&format!("cancel {} --watch", text(&halted["metadata"]["name"]))).ends(2, &["Cancelled"]);
    assert_eq!(shown(), 1);
}

#[test]
fn exec_refuses_before_it_touches_anything() {
    for (line, why) in [
        ("--hosts a -- true", "--no-check"),
        ("--hosts a* --no-check -- true", "needs -i or --fleet"),
        ("--hosts , --no-check -- true", "names no host"),
        ("--hosts a --no-check --batch 2 --max-unavailable 1 -- true", "must not exceed maxUnavailable"),
        ("--hosts a --no-check --batch many -- true", "batchSize"),
        ("--hosts a --check localhost/health -- true", "http"),
        ("--hosts a --no-check -- echo {{host.nmae}}", "nmae"),
        ("--hosts a --no-check -- echo>{{host.name}}", "pass it as an argument"),
        ("--hosts ops:hunter2@a --no-check -- true", "[user@]host[:port]"),
    ] {
        let ran = run(offline(&[&["exec", "--dry-run"], &*Vec::from_iter(line.split(' '))].concat()))
            .ends(1, &[why]);
        assert!(!ran.err.contains("hunter2"));
    }
    run(offline(&["exec", "--hosts", "a", "--no-check", "-o", "yaml", "--", "true"]))
        .ends(1, &["with --dry-run"]);
    run(offline(&["exec", "--hosts", "a[1:3]", "--no-check", "--dry-run", "--", "uptime"]))
        .ends(0, &["$ uptime"]);
}

#[test]
fn the_budget_is_the_batch_and_the_fleet_is_one_in_any_order() {
    let printed = |hosts| {
        let line =
            format!("exec --hosts {hosts} --among b[1:96] --batch 50% --no-check --dry-run -o yaml -- true");
        run(offline(&Vec::from_iter(line.split(' ')))).ends(0, &["maxUnavailable: 2\n"]).out
    };
    let (forwards, backwards) = (printed("a[8:11]"), printed("a11,a10,a9,a8"));
    assert_eq!(forwards.rsplit_once("---").unwrap().0, backwards.rsplit_once("---").unwrap().0);
    assert_mentions(&backwards, &["[a11, a10, a9, a8]"]);
}

#[test]
#[ignore = "needs root"]
fn a_host_has_its_own_key_jump_hosts_and_sudo_and_a_step_its_own_user() {
    let (mut site, own) = (Site::new(3), Key::new().unwrap());
    site.hosts.push(Host::builder("web4").authorize(&own).sudoers("ops ALL=(root) ALL").start().unwrap());
    let [near, far, target] = [2, 3, 4].map(|n| site.web(n));
    let hops = format!("{}:{SSH_PORT},{}:{SSH_PORT}", near.address(), far.address());
    site.secret(
        "own",
        json!({"ssh-privatekey": own.private, "known_hosts": target.known_hosts(), "sudo": "sesame\n"}),
    );
    let ssh =
        json!({"secretRef": {"name": "own"}, "sudo": true, "sudoPassword": {"name": "own", "key": "sudo"}});
    site.fleet(json!({"ssh": {"jump": {"address": hops}}, "hosts": [
        {"name": "web1", "address": site.web(1).address(), "ssh": {"jump": {"address": "none"}}},
        {"name": "web4", "address": target.address(), "user": "ops", "ssh": ssh},
    ]}));
    let who = json!({"name": "who", "command": {"argv": ["id", "-un"], "runAs": "{{ 'app' if host.name == 'web4' else 'root' }}"}});
    site.procedure(json!({"drain": [], "restart": [who], "resume": []}));
    site.roll_all().succeeds();
    site.cli("log roll --host web4 --step who").ends(0, &["app\n"]);
    assert!(
        target.folder().join("var/lib/rollgate/journal").exists()
            && !site.everything_stored().contains("sesame")
    );
    site.cli("keyscan").ends(0, &[&near.address().to_string(), &far.address().to_string(), "web4"]);
    assert!([near, far].iter().all(|jump| jump.sshd_log().contains("Accepted")));
}
