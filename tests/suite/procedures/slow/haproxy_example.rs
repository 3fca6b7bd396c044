//! `examples/haproxy`, on real nginx behind real HAProxy, while clients keep asking.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rollgate_lab::{FullHost, http_get, wait_until};

use super::super::*;

const CONFIG: &str = "/etc/nginx/nginx.conf";
const OLD_CONFIG: &str = "pid /run/nginx.pid; events {} http { server { return 200 old; } }";
const AS_SET_UP: &[&str] = &["boot", "start"];
const LOST: &str = "lost";

/// Clients of the balancer, who count each answer and never try again.
struct Clients {
    answers: Arc<Mutex<BTreeMap<String, usize>>>,
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Clients {
    fn of(balancer: &FullHost) -> Self {
        let server = (balancer.address(), 80).into();
        let mut clients = Self { answers: Arc::default(), stop: Arc::default(), threads: Vec::new() };
        for _ in 0..4 {
            let (answers, stop) = (Arc::clone(&clients.answers), Arc::clone(&clients.stop));
            clients.threads.push(thread::spawn(move || {
                while !stop.load(Ordering::Relaxed) {
                    let answer = http_get(server, "/").filter(|(status, _)| *status == 200);
                    let answer = answer.map_or(LOST.to_owned(), |(_, body)| body.trim().to_owned());
                    *answers.lock().unwrap().entry(answer).or_default() += 1;
                    thread::sleep(Duration::from_millis(10));
                }
            }));
        }
        clients.wait_for("old");
        clients
    }

    #[track_caller]
    fn wait_for(&self, answer: &str) {
        wait_until(&format!("the answer {answer:?}"), || self.answers.lock().unwrap().contains_key(answer));
    }

    #[track_caller]
    fn assert_saw_only(&self, expected: &[&str]) {
        expected.iter().for_each(|answer| self.wait_for(answer));
        let answers = self.answers.lock().unwrap().clone();
        println!("{answers:?}");
        assert_eq!(answers.keys().collect::<Vec<_>>(), expected);
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn site() -> Site<FullHost> {
    let site = Site::full(&["web1", "web2", "web3", "lb1"]);
    for host in &site.hosts[..3] {
        host.write(CONFIG, OLD_CONFIG).unwrap();
        host.run("systemctl start nginx").unwrap();
    }
    site.hosts[3].write("/etc/haproxy/haproxy.cfg", &site.example("haproxy/haproxy.cfg")).unwrap();
    site.hosts[3].run("systemctl start haproxy").unwrap();
    site.apply_examples(&["haproxy/fleet.yaml", "haproxy/procedure.yaml", "haproxy/config.yaml"]);
    site
}

fn spoil_config(site: &Site<FullHost>, health: &str) {
    let config = site.example("haproxy/config.yaml");
    assert!(config.contains("return 200;"));
    site.apply(&[config.replace("return 200;", health)]);
}

#[track_caller]
fn assert_old_config_everywhere(site: &Site<FullHost>) {
    for host in &site.hosts[..3] {
        assert_eq!(host.run(&format!("cat {CONFIG}")).unwrap(), OLD_CONFIG, "on {}", host.name());
    }
}

#[test]
#[ignore = "needs root"]
fn a_rollout_loses_no_request_and_a_second_restarts_nothing() {
    let site = site();
    let clients = Clients::of(&site.hosts[3]);
    site.apply_examples(&["haproxy/operation.yaml"]);
    site.operation("nginx-config-1").succeeds();
    let again = site.roll("again", with(all(), json!({"fleet": "nginx", "procedure": "configure-nginx"})));
    assert_counts(&again.succeeds()["progress"], json!({"total": 3, "unchanged": 3}));
    let restarted = &["boot", "start", "stop", "start"];
    site.assert_actions(&[restarted, restarted, restarted, AS_SET_UP]);
    clients.assert_saw_only(&["Hello from web1", "Hello from web2", "Hello from web3", "old"]);

    // These clients would have noticed a server that went without a drain.
    site.web(1).run("systemctl stop nginx").unwrap();
    clients.wait_for(LOST);
}

#[test]
#[ignore = "needs root"]
fn an_invalid_file_is_never_installed_and_a_bad_one_is_rolled_back_on_the_first_host() {
    let site = site();
    let clients = Clients::of(&site.hosts[3]);
    site.store.merge("procedures/configure-nginx", &json!({"spec": {"readyTimeout": "8s"}})).unwrap();
    spoil_config(&site, "retrun 200;");
    site.apply_examples(&["haproxy/operation.yaml"]);
    let roll = site.operation("nginx-config-1");
    let halt = halts_saying(&roll, "StepFailed", &["unknown directive \"retrun\""]);
    assert_mentions(&last_message(&roll), &["validate refused"]);
    assert_old_config_everywhere(&site);
    site.assert_actions(&[AS_SET_UP; 4]);

    spoil_config(&site, "return 500;");
    roll.answer(&halt, json!({"action": "Retry", "refreshPlan": true}));
    assert_eq!(roll.halts("RolledBack")["host"], "web1");
    assert_old_config_everywhere(&site);
    site.assert_actions(&[
        &["boot", "start", "stop", "start", "stop", "start"],
        AS_SET_UP,
        AS_SET_UP,
        AS_SET_UP,
    ]);
    assert_counts(&roll.status()["recap"], json!({"rescued": 1}));
    clients.assert_saw_only(&["old"]);
    let (_, metrics) = http_get((site.hosts[3].address(), 8405).into(), "/metrics").unwrap();
    assert_mentions(&metrics, &[r#"haproxy_server_status{proxy="web",server="web1",state="UP"} 1"#]);
}

#[test]
#[ignore = "needs root"]
fn a_folder_of_sites_is_rolled_back_when_it_does_not_serve_and_then_rolled_out() {
    let site = site();
    for host in &site.hosts[..3] {
        host.write(CONFIG, "pid /run/nginx.pid; events {} http { include conf.d/*.conf; }").unwrap();
        host.write("/etc/nginx/conf.d/old.conf", "server { return 200 old; }").unwrap();
        host.run("systemctl reload nginx").unwrap();
    }
    let (clients, copy) = (Clients::of(&site.hosts[3]), rollgate_lab::Folder::new("sites").unwrap());
    let apply = |name: &str, health: &str| {
        let manifests = site.example("nginx-sites/sites.yaml").replace("nginx-sites-1", name);
        std::fs::create_dir_all(copy.join("conf.d")).unwrap();
        let config = site.example("nginx-sites/conf.d/site.conf").replace("return 200;", health);
        copy.write("conf.d/site.conf", &config).unwrap();
        let mut command = std::process::Command::new(rollgate());
        command.args(["apply", "-n", site.store.namespace(), "-f"]);
        site.store.point(command.arg(copy.write("sites.yaml", &manifests.replace("30s", "6s")).unwrap()));
        rollgate_lab::output_of(&mut command).unwrap();
        site.operation(name)
    };
    let bad = apply("bad", "return 500;");
    assert_eq!(bad.halts("RolledBack")["host"], "web1");
    assert_eq!(site.web(1).run("ls /etc/nginx/conf.d").unwrap(), "old.conf\n");
    clients.assert_saw_only(&["old"]);
    cancel(&bad);

    apply("good", "return 200;").succeeds();
    assert_eq!(site.web(1).run("ls /etc/nginx/conf.d").unwrap(), "site.conf\n");
    clients.assert_saw_only(&["Hello from web1", "Hello from web2", "Hello from web3", "old"]);
}
