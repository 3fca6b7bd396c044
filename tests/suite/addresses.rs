//! Hosts and numbers, written as people write them elsewhere.

use rollgate_lab::SSH_PORT;

use crate::fixture::*;

#[test]
fn a_user_and_a_port_in_a_name_or_an_address_are_used_to_log_in() {
    let site = Site::new(3);
    let login = |n: usize| format!("{}@{}:{SSH_PORT}", site.web(n).user(), site.web(n).address());
    let third = site.web(3);
    site.fleet(json!({
        "hosts": [
            {"name": login(1)},
            {"name": "wéb2", "address": format!("ssh://{} ", login(2))},
            {"name": "web3", "address": third.address(), "port": SSH_PORT.to_string(), "user": third.user()},
        ],
        "ssh": {"user": "nobody", "port": 1},
    }));
    site.procedure(json!({"readyTimeout": "1d"}));
    site.roll(
        "roll",
        json!({"hosts": [login(1), "wéb2", "web3"], "batchSize": "2", "maxUnavailable": "67 %"}),
    )
    .succeeds();
    site.assert_actions(&[ROLLED; 3]);
}
