//! The `prometheus` probe, against a real Prometheus that scrapes the hosts.

use rollgate_lab::{Prometheus, wait_until};

use crate::fixture::*;

fn query(name: &str, prometheus: &Prometheus, query: &str) -> Value {
    json!({"name": name, "attempts": 1, "prometheus": {"url": prometheus.url(), "query": query}})
}

#[test]
fn a_query_is_a_check_on_each_host_and_a_gate_on_all() {
    let site = Site::new(2);
    let prometheus = Prometheus::scraping(&site.hosts).unwrap();
    let check = query("scraped", &prometheus, r#"service_healthy{host="{{ host.name }}"}"#);
    site.fleet(json!({"checks": [check]}));
    site.web(2).sicken();
    prometheus.wait_for("count(service_healthy)", "2");
    let roll = site.roll("roll", json!({"hosts": ["web1"]}));
    let halt = roll.exceeds_budget(&[r#": web2 fails check "scraped"; next"#]);

    // With room in the budget, only the gate objects: one of its two series is 0.
    site.fleet(
        json!({"gates": [with(query("all-well", &prometheus, "service_healthy"), json!({"within": "0s"}))]}),
    );
    roll.set(json!({"maxUnavailable": 2}));
    roll.decide(&halt, "Retry");
    let halt = roll.halts("GateFailed");
    assert_mentions(text(&halt["message"]), &["all-well", "values"]);
    site.assert_untouched();

    site.web(2).repair();
    prometheus.wait_for("sum(service_healthy)", "2");
    roll.set(json!({"maxUnavailable": 1}));
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_actions(&[ROLLED, UNTOUCHED]);
}

#[test]
fn only_a_clear_answer_passes() {
    let site = Site::new(1);
    let prometheus = Prometheus::scraping(&[]).unwrap();
    let gate = |promql, expect: Option<&str>| {
        let gate = with(query("metric", &prometheus, promql), json!({"within": "0s", "expect": expect}));
        site.fleet(json!({"gates": [gate]}));
    };
    let refusals = [
        ("no_such_metric", None, "no series"),
        ("vector(0) / 0", None, "not a number"),
        ("sum(", None, "parse error"),
        ("up[1m]", None, "instant vector"),
        ("vector(12)", Some("series[0].value < 10"), "expect is false"),
        ("no_such_metric", Some("series[0].value < 10"), "error"),
    ];
    for (n, (promql, expect, why)) in refusals.into_iter().enumerate() {
        gate(promql, expect);
        let halt = site.roll(&format!("roll-{n}"), json!({"hosts": ["*"]})).halts("GateFailed");
        assert_mentions(text(&halt["message"]), &[why]);
    }
    site.assert_untouched();

    let lag = r#"label_replace(vector(1 + -1), "shard", "a&b", "", "")"#;
    gate(lag, Some("series[0].value == 0 and series[0].labels.shard == 'a&b'"));
    site.roll_all().succeeds();
    site.assert_actions(&[ROLLED]);
}

/// Scrapes are far enough apart for a whole turn to fit between two.
fn seldom_scraped(hosts: usize) -> (Site, Prometheus) {
    let site = Site::new(hosts);
    let prometheus = Prometheus::scraping_every("4s", &site.hosts).unwrap();
    prometheus.wait_for("sum(count_over_time(service_healthy[1m])%3Ebool%201)", &hosts.to_string());
    (site, prometheus)
}

#[test]
fn no_sample_from_before_a_restart_makes_a_host_ready() {
    let (site, prometheus) = seldom_scraped(2);
    site.procedure(json!({"readyTimeout": "10s"}));
    let checks = [
        ("web1", "service_healthy{host='web1'}"),
        ("web2", "max_over_time(service_healthy{host='web2'}[5m])"),
    ]
    .map(|(host, promql)| with(query(host, &prometheus, promql), json!({"selector": role(host)})));
    site.describe_hosts(json!(["web1", "web2"].map(|host| json!({"name": host, "labels": {"role": host}}))));
    site.fleet(json!({"checks": checks}));
    site.hosts.iter().for_each(|host| host.sicken_at("restart"));
    let roll = site.roll("roll", in_batches_of(2));
    roll.halts("ReadyTimeout");
    wait_until("both halts", || items(&roll.status()["halts"]).len() == 2);
    site.assert_actions(&[&["drain", "restart"], &["drain", "restart"]]);
}

#[test]
fn a_gate_and_a_postcheck_wait_for_the_next_scrape_however_short_their_time() {
    let (site, prometheus) = seldom_scraped(2);
    let serving = query("serving", &prometheus, "up{host='{{ host.name }}'}");
    let gate = query("all-well", &prometheus, "min(service_healthy)");
    site.procedure(json!({"postcheckTimeout": "100ms"}));
    let health = json!({"name": "health", "http": {"url": url("/health")}});
    site.fleet(json!({"checks": [health, with(serving, json!({"afterResume": true}))]}));
    site.roll("first", json!({"hosts": ["web1"]})).succeeds();

    // The restart of web1 harms web2, which only the gate can see.
    let alive = json!({"name": "alive", "http": {"url": url("/status")}});
    site.fleet(json!({"checks": [alive], "gates": [with(gate, json!({"within": "0s"}))]}));
    site.web(1).pause_at("restart");
    let roll = site.roll_all();
    wait_until("the restart", || site.web(1).log().count("restart") == 2);
    site.web(2).sicken();
    site.web(1).let_go("restart");
    assert_mentions(text(&roll.halts("GateFailed")["message"]), &["values 0"]);
    assert_eq!(site.web(2).log().actions(), UNTOUCHED);
}

#[test]
fn a_partial_reply_is_an_error_and_headers_are_sent() {
    let site = Site::new(1);
    let whole = json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "1"]}]}});
    let server = Bulletin::new(Value::Null);
    let ask = |more| {
        let probe = with(json!({"url": server.url(), "query": "vector(1)"}), more);
        site.fleet(json!({"vars": {"tenant": "shop"}, "gates": [{"name": "g", "within": "0s", "attempts": 1, "prometheus": probe}]}));
    };
    ask(json!({}));
    for (n, (more, why)) in [
        (json!({"warnings": ["partial response"]}), "warning: partial response"),
        (json!({"isPartial": true}), "it is partial"),
        (json!({"status": "error"}), "error: status 200"),
    ]
    .into_iter()
    .enumerate()
    {
        server.post(with(whole.clone(), more));
        let halt = site.roll(&format!("roll-{n}"), json!({"hosts": ["*"]})).halts("GateFailed");
        assert_mentions(text(&halt["message"]), &[why]);
    }
    site.assert_untouched();

    ask(json!({"headers": {"X-Scope-OrgID": "{{ vars.tenant }}"}}));
    server.post(with(whole, json!({"warnings": ["PromQL info: metric might not be a counter"]})));
    site.roll_all().succeeds();
    assert_mentions(&server.requests().pop().unwrap(), &["x-scope-orgid: shop", "cache-control: no-cache"]);
}
