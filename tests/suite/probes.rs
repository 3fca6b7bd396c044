//! The kinds of probe, and which checks apply when.

use std::io::Write;
use std::net::TcpListener;

use rollgate_lab::{Address, SERVICE_PORT, SSH_PORT};

use crate::fixture::*;

fn check(site: &Site, probe: Value) {
    site.fleet(json!({"checks": [with(json!({"name": "the-check", "attempts": 1}), probe)]}));
}

/// The probe must keep the roll from starting after `spoil`, and let it through once the host is mended.
fn assert_probe_tells(probe: Value, spoil: impl FnOnce(&rollgate_lab::Host)) {
    let site = Site::new(1);
    check(&site, probe);
    spoil(site.web(1));
    let roll = site.roll_all();
    let halt = roll.halts("BudgetExceeded");
    assert_mentions(text(&halt["message"]), &["the-check"]);
    site.assert_untouched();

    site.web(1).repair();
    site.web(1).start_service();
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_actions(&[ROLLED]);
}

#[test]
fn tcp_passes_when_it_connects() {
    assert_probe_tells(json!({"tcp": {"port": SERVICE_PORT}}), |host| host.crash_service());
}

#[test]
fn tcp_with_expect_reads_the_reply() {
    let tcp = json!({"port": SERVICE_PORT, "send": "GET /status HTTP/1.0\r\n\r\n"});
    assert_probe_tells(json!({"tcp": tcp, "expect": "'\"healthy\":true' in body"}), |host| host.sicken());
}

#[test]
fn http_with_expect_reads_the_json() {
    let probe = json!({"http": {"url": url("/status")}, "expect": "status == 200 and json.healthy"});
    assert_probe_tells(probe, |host| host.sicken());
}

#[test]
fn http_takes_the_first_of_its_urls_that_passes() {
    assert_probe_tells(json!({"http": {"urls": [url("/absent"), url("/health")]}}), |host| host.sicken());
}

#[test]
fn command_passes_on_exit_code_zero() {
    assert_probe_tells(json!({"command": {"argv": ["svc", "check"]}}), |host| host.sicken());
}

#[test]
fn command_with_expect_reads_the_output_whatever_the_exit_code() {
    let probe = json!({"command": {"argv": ["sh", "-c", "svc check; exit 3"]}, "expect": "exitCode == 3 and json.healthy"});
    assert_probe_tells(probe, |host| host.sicken());
}

#[test]
fn an_expression_that_cannot_be_judged_never_passes() {
    let site = Site::new(1);
    for (n, expect) in ["not json.missing", "json.pid", "body > 5"].into_iter().enumerate() {
        check(&site, json!({"http": {"url": url("/status")}, "expect": expect}));
        site.roll(&format!("roll-{n}"), json!({"hosts": ["*"]})).halts("BudgetExceeded");
    }
    site.assert_untouched();
}

#[test]
fn an_endless_reply_is_an_error() {
    let address = Address::any().unwrap();
    let server = TcpListener::bind(address.port(SERVICE_PORT)).unwrap();
    let flood = std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        // A reply that comes before the request would be refused for that alone.
        client.peek(&mut [0]).unwrap();
        client.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
        (0..).take_while(|_| client.write_all(&[b'x'; 1 << 20]).is_ok()).count()
    });
    let site = Site::new(1);
    check(&site, json!({"http": {"url": format!("http://{}", address.port(SERVICE_PORT))}, "timeout": "1m"}));
    site.roll_all().halts("BudgetExceeded");
    let mebibytes = flood.join().unwrap();
    assert!((4..64).contains(&mebibytes), "the controller took {mebibytes} MiB");
    site.assert_untouched();
}

#[test]
fn a_check_marked_after_resume_is_left_out_of_wait_ready() {
    let site = Site::new(1);
    site.fleet(json!({"checks": [
        {"name": "health", "http": {"url": url("/health")}},
        {"name": "serving", "afterResume": true, "http": {"url": url("/serving")}},
    ]}));
    site.roll_all().succeeds();
    let log = site.web(1).log();
    let serving: Vec<_> = log.0.iter().filter(|entry| entry.detail.starts_with("/serving")).collect();
    assert!(serving.iter().all(|probe| probe.detail == "/serving 200"), "asked while drained");
    assert!(serving.iter().any(|probe| probe.at > log.at("resume")));
}

#[test]
fn a_check_applies_only_to_the_hosts_that_it_selects() {
    let site = Site::new(2);
    site.fleet(json!({
        "hosts": ([site.host_entries(), vec![json!({"name": "web2", "labels": {"role": "edge"}})]].concat()),
        "checks": [
            {"name": "health", "http": {"url": url("/health")}},
            {"name": "edge", "selector": {"matchLabels": {"role": "edge"}}, "http": {"url": url("/status")}},
        ],
    }));
    site.roll_all().succeeds();
    let asked = |n| site.web(n).log().0.iter().any(|entry| entry.detail.starts_with("/status"));
    assert_eq!([asked(1), asked(2)], [false, true]);
}

#[test]
fn a_reply_is_judged_without_its_final_line_break() {
    let says = |well: &str, ill: &str| {
        let script = r#"if svc check >/dev/null; then printf "$1"; else printf "$2"; fi"#;
        json!({"argv": ["sh", "-c", script, "sh", well, ill]})
    };
    let expect = "stdout != 'down' and stdout is not search('FAILED$')";
    for ill in ["down\\n", "disk FAILED\\r\\n"] {
        assert_probe_tells(json!({"command": says("up\\n", ill), "expect": expect}), |host| host.sicken());
    }

    let site = Site::new(1);
    let up = json!({"name": "up", "script": {"run": "echo up", "expect": "stdout == 'up'"}});
    site.procedure(json!({"restart": [up, {"name": "tell", "command": {"argv": ["svc", "mark", "{{ steps.up.stdout }}!"]}}]}));
    site.roll_all().succeeds();
    assert_eq!(site.web(1).log().count("up!"), 1);
}

#[test]
fn a_timeout_bounds_the_login_and_the_verdict_names_the_host_its_error_and_the_way_out() {
    let address = Address::any().unwrap();
    let _accepts_and_says_nothing = TcpListener::bind(address.port(SSH_PORT)).unwrap();
    let site = Site::new(1);
    site.fleet(json!({"hosts": [{"name": "web1", "address": address.ip()}]}));
    check(&site, json!({"command": {"argv": ["true"]}, "timeout": "1s", "attempts": 2}));
    let roll = site.roll_all();
    let halt =
        roll.exceeds_budget(&["web1 fails check \"the-check\"", "no answer within 1s", "unhealthyTargets"]);
    assert!(!text(&halt["message"]).contains("2 hosts"), "{halt}");
    let time = |value: &Value| text(value).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    // Signing in takes 15 s to give up on it, and so would each attempt without its timeout.
    assert!((time(&halt["since"]) - time(&roll.status()["startedAt"])).num_seconds() < 30);
}
