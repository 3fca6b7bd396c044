use super::Scope;

const REPLY: &str =
    r#"{"n": 73915, "f": 73915.5, "t": "s73915", "re": "(73915", "s73915": [73915], "m": {"s73915": 1}}"#;

#[test]
fn no_error_shows_a_value_of_a_private_reply() {
    let open = Scope::default().with_reply("body", REPLY);
    let private = Scope::default().and(&open.clone().private_if(true));
    for source in [
        "json.n",
        "json.n > 'a'",
        "json.f == 'a'",
        "json.t | int > 1",
        "json.t | bool",
        "json.n + json.t",
        "json.n is search('a')",
        "'a' is search(json.t ~ json.re) or json.t",
        "json.t | b64decode",
        "[1] | map(json.t)",
        "[1] | sort(**json.m)",
        "json.absent | mandatory(json.t)",
        "'%d' | format(json.t)",
        "json[json.t] | select('gt', 'a')",
        "json.t is version(json.n, '<')",
        "[json.n, json.t] | sort",
    ] {
        let (shown, hidden) = (open.holds(source).unwrap_err(), private.holds(source).unwrap_err());
        assert!(shown.contains("73915") || source.contains("json.re"), "{source}: {shown}");
        assert!(!hidden.contains("73915"), "{source}: {hidden}");
    }
    assert_eq!(private.holds("json.n > 'a'").unwrap_err(), "a number cannot be compared with a text");
    assert_eq!(private.holds("json.m[json.re]").unwrap_err(), "json.m[json.re] is undefined");
}
