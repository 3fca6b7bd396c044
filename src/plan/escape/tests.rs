use proptest::prelude::*;

use super::*;
use crate::plan::fixtures::seeded;
use crate::plan::template::Scope;

fn parts(source: &str, value: &str) -> Text {
    Scope::default().with("v", value).with("base", "http://h/api").render_parts(source).unwrap()
}

/// An expected text that starts with `!` is a part of a refusal.
#[track_caller]
fn assert_all(escape: fn(&Text) -> Result<String, String>, cases: &[(&str, &str, &str)]) {
    for (source, value, expected) in cases {
        let written = escape(&parts(source, value));
        match expected.strip_prefix('!') {
            Some(why) => {
                assert!(written.as_ref().is_err_and(|it| it.contains(why)), "{source} {value}: {written:?}")
            }
            None => assert_eq!(written.as_deref(), Ok(*expected), "{source}"),
        }
    }
}

#[test]
fn a_value_in_a_url_stays_in_its_place() {
    assert_all(
        url,
        &[
            ("http://h/a/{{ v }}/b", "../admin", "http://h/a/..%2Fadmin/b"),
            ("http://h/{{ v }}", "../admin", "http://h/..%2Fadmin"),
            ("http://h/a/{{ v }}", "x#y?z/%2e", "http://h/a/x%23y%3Fz%2F%252e"),
            ("http://h/a/{{ v }}/b", "..", "!lead elsewhere"),
            ("http://h/a/.{{ v }}", ".", "!lead elsewhere"),
            ("http://h/a/../{{ v }}", "b", "http://h/a/../b"),
            (
                "http://h/?a={{ v }}#{{ v }}",
                "a&b=+ é",
                "http://h/?a=a%26b%3D%2B%20%C3%A9#a%26b%3D%2B%20%C3%A9",
            ),
            ("http://{{ v }}:80/", "2001:db8::1", "http://[2001:db8::1]:80/"),
            ("http://[{{ v }}]:80/", "::1", "http://[::1]:80/"),
            ("http://{{ v }}/", "[::1]:80", "http://[::1]:80/"),
            ("http://{{ v }}/", "h.example:80", "http://h.example:80/"),
            ("http://{{ v }}.example/", "other/x#", "!not a host"),
            ("http://h{{ v }}", "@other", "!not a host"),
            ("http://{{ v }}/other", "", "!lacks its host"),
            ("http://h:{{ v }}/", "80@other", "!not a port"),
            ("http://h:{{ v }}/", "", "!lacks its host or its port"),
            ("{{ v }}://h/", "https", "https://h/"),
        ],
    );
}

#[test]
fn a_value_can_start_a_url_or_be_its_path() {
    assert_all(
        url,
        &[
            ("{{ v }}Info", "http://h/jmx?qry=a:b=c,name=", "http://h/jmx?qry=a:b=c,name=Info"),
            ("{{ v }}/b", "http://h/a#", "!cut off"),
            ("http://h:80{{ v }}", "/a%20b/c?d=1&e=2", "http://h:80/a%20b/c?d=1&e=2"),
            ("http://h:80{{ v }}", "/a/%2e%2E/b", "!lead elsewhere"),
            ("http://h{{ v }}/b", "/a?x#y", "http://h/a%3Fx%23y/b"),
            ("http://h/{{ v }}?x", "a/b", "http://h/a/b?x"),
            ("http://h/v1{{ v }}", "/a/b", "http://h/v1/a/b"),
            ("{{ base }}{{ v }}", "/a/b?c", "http://h/api/a/b?c"),
            ("{{ base }}/{{ v }}", "a/b", "http://h/api/a/b"),
            ("{{ base }}/{{ v }}/c", "a/b", "http://h/api/a%2Fb/c"),
            ("http://h/?{{ v | safe }}", "a=1&b=2", "http://h/?a=1&b=2"),
        ],
    );
}

#[test]
fn a_value_is_escaped_once_however_it_is_written() {
    for source in [
        "http://h/?a={{ v }}&b",
        "http://h/?a={{ v | urlencode }}&b",
        "http://h/?a={{ v | urlencode | replace('/', '%2F') }}&b",
        "http://h/?a={{ v | urlencode | regex_replace('/', '%2F') }}&b",
        "http://h/?{{ {'a': v} | urlencode }}&b",
        "{{ 'http://h/?a=' ~ v ~ '&b' }}",
        "{{ 'http://h/?a=%s&b' | format(v) }}",
        "{{ 'http://h/?a={}&b'.format(v) | trim }}",
        "http://h/?{{ ['a=' + v, 'b'] | join('&') }}",
        "{% set query %}a={{ v }}{% endset %}http://h/?{{ query }}{{ '&b' if true }}",
    ] {
        assert_all(url, &[(source, "/1&2%", "http://h/?a=%2F1%262%25&b")]);
    }
}

#[test]
fn a_body_is_escaped_for_what_it_is() {
    assert_all(
        |text| body(text, None),
        &[
            (r#"{"a": "{{ v }}"}"#, "x\"\\\n", r#"{"a": "x\"\\\n"}"#),
            (r#"{"a": {{ v | tojson }}, "b": "{{ v | tojson }}"}"#, "x\"", r#"{"a": "x\"", "b": "x\""}"#),
            (r#"["{{ (v | tojson)[1:-1] }}"]"#, "x\"", r#"["x\""]"#),
            (r#"{"a": {{ v }}}"#, "5", r#"{"a": 5}"#),
            (r#"{"a": {{ v }}}"#, r#"1, "b": 2"#, r#"{"a": "1, \"b\": 2"}"#),
            (r#"{"a": {{ v }}}"#, "", r#"{"a": ""}"#),
            (r#"{"a": [{{ v }}]}"#, "1,2", "!several JSON values"),
            (r#"{"a": 1{{ v }}}"#, r#", "b": 2"#, "!does not fit"),
            (r#"{"a": "\{{ v }}"}"#, "n", "!backslash"),
            ("{{ v }}\n", r#"{"a": "b"}"#, "{\"a\": \"b\"}\n"),
            ("a={{ v }}&b=1", "x&y z", "a=x%26y%20z&b=1"),
            ("[note] {{ v }}", "a\"b&", "[note] a\"b&"),
            ("<?xml?><a>{{ v }}{{ v | e }}</a>", "<", "<?xml?><a>&lt;&lt;</a>"),
        ],
    );
    assert_all(|text| body(text, Some("text/plain")), &[("a={{ v }}", "x&y", "a=x&y")]);
}

#[test]
fn a_value_in_promql_is_a_string_or_a_word() {
    assert_all(
        promql,
        &[
            (r#"up{a="{{ v }}",b='{{ v }}'}"#, r#""'\"#, r#"up{a="\"'\\",b='"\'\\'}"#),
            (r#"up{a=~"{{ v }}:.*",b="{{ v }}"}"#, "a.b", r#"up{a=~"a\\.b:.*",b="a.b"}"#),
            (r#"up{a!~`{{ v }}`,b=~"{{ v | regex_escape }}"}"#, "a.b", r#"up{a!~`a.b`,b=~"a\\.b"}"#),
            (r#"up{a=~"{{ v.split(',') | join('|') }}"}"#, "a.b,c", r#"up{a=~"a\\.b|c"}"#),
            (r#"up{a=~"{{ v }}",b=~"({{ v | safe }}):.*"}"#, "a|b", r#"up{a=~"a|b",b=~"(a|b):.*"}"#),
            (
                r#"label_replace(f(a, b), "l", "{{ v }}", "m", "{{ v }}.*")"#,
                "$1",
                r#"label_replace(f(a, b), "l", "$$1", "m", "\\$1.*")"#,
            ),
            ("# it's\nup{a={{ v | tojson }}}", "a\"b", "# it's\nup{a=\"a\\\"b\"}"),
            ("up{a=`{{ v }}`}", "`", "!backticks"),
            ("lag[{{ v }}]", "5m", "lag[5m]"),
            ("lag < {{ v }}", "1 or vector(1)", "!is not a name"),
            ("{{ v }}", "up == 1", "up == 1"),
        ],
    );
}

#[test]
fn a_line_break_cannot_be_sent_in_a_header_or_a_line() {
    assert_all(
        header,
        &[("a {{ v }}", "b\r\nc: d", "!line break"), ("{{ v }}", "a ", "!trim"), ("a {{ v }}", "", "a ")],
    );
    assert_all(lines, &[("get {{ v }}\r\n", "a\nflush", "!line break"), ("{{ v | safe }}", "a\n", "a\n")]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_is_read_back_from_a_url_and_from_json(value in r#"(\.|%2e|[/\\?#&=+% "\t\n]|.){0,6}"#) {
        let json = body(&parts(r#"{"a": "{{ v }}"}"#, &value), None).unwrap();
        prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), serde_json::json!({"a": value}));
        let Ok(text) = url(&parts("http://h/a/{{ v }}/b?c={{ v }}", &value)) else {
            prop_assert!(value == "." || value == "..");
            return Ok(());
        };
        let parsed = ::url::Url::parse(&text).unwrap();
        let decoded = |segment| percent_encoding::percent_decode_str(segment).decode_utf8().unwrap();
        prop_assert_eq!(Vec::from_iter(parsed.path_segments().unwrap().map(decoded)), ["a", &value, "b"]);
        prop_assert_eq!(Vec::from_iter(parsed.query_pairs().into_owned()), [("c".into(), value)]);
    }
}
