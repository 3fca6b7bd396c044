//! What a command is given, and what comes back.

use std::fs;
use std::time::Duration;

use futures::future::join;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::local::{Local, RUNNER_TOOLS};
use super::stage::{files, group_lives, of_every_process, until};
use crate::host::contract::{Epoch, Fixture, finished, has_started, launch};
use crate::host::runner::Request;
use crate::host::transport::*;

const AMPLE: Duration = Duration::from_secs(60);

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

pub fn with_env(program: Program, env: &[(&str, &str)]) -> Launch {
    let env = env.iter().map(|(name, value)| (name.to_string(), Sensitive(value.to_string()))).collect();
    Launch { env, ..launch(program) }
}

pub fn output(answer: Answer) -> Output {
    let Answer::Finished(output) = answer else { panic!("it did not finish: {answer:?}") };
    output
}

async fn probe(host: &Local, script: &str, timeout: Duration) -> Result<Output, HostError> {
    host.exec(&host.machine(), &strings(&["sh", "-c", script]), timeout).await
}

pub async fn any_text_arrives_unchanged(host: &Local) {
    let piece =
        r#"['"\\$`;&|<>(){}*?~#!%= \n\t\r-]|\$\(: >ran\)|'; : >ran; '|[\x01-\x7f]|[\u{80}-\u{ff}]|\PC"#;
    let word = proptest::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat());
    let mut random = TestRunner::deterministic();
    let print = strings(&["sh", "-c", r#"printf '%s\0' "${VALUE-unset}" "$@""#, "sh"]);
    for case in 0..16 {
        let words = proptest::collection::vec(&word, 24).new_tree(&mut random).unwrap().current();
        let (argv, all) = ([&print[..], &words].concat(), words.join("\0") + "\0");
        let step = with_env(Program::Argv(argv.clone()), &[("VALUE", &words.concat())]);
        let printed = format!("{}\0{all}", words.concat());
        assert_eq!(host.run(&case.to_string(), step).await, finished(0, &printed));
        assert_eq!(host.exec(&host.machine(), &argv, AMPLE).await.unwrap().stdout, format!("unset\0{all}"));
    }
    assert!(!host.path("ran").exists());
}

pub async fn a_program_name_is_never_shell_code(host: &Local) {
    for (case, name) in ["eval", "-x", "-a", "--", "a=b", ".", "become", "exit", "$(exit)"].iter().enumerate()
    {
        let argv = strings(&[name, "sh", "-c", ": >ran"]);
        let step = output(host.run(&format!("missing-{case}"), launch(Program::Argv(argv.clone()))).await);
        let probe = host.exec(&host.machine(), &argv, AMPLE).await.unwrap();
        assert!(step.exit_code >= 126 && step.exit_code == probe.exit_code, "{step:?} {probe:?}");
        assert!(step.stderr.contains(name), "{step:?}");
        if *name != "." {
            host.install(name, "printf '%s' \"$1\"");
            let found = host.run(&format!("found-{case}"), launch(Program::Argv(argv))).await;
            assert_eq!(found, finished(0, "sh"));
        }
    }
    assert!(!host.path("ran").exists());
}

pub async fn the_environment_is_the_steps_alone(host: &Local) {
    let env =
        [("PATH", "/nowhere"), ("IFS", "/.a"), ("HOME", ""), ("entry", "x"), ("marker", "y"), ("TMOUT", "1")];
    let script = Program::Script(r#"printf %s "$PATH|$HOME|$entry|$marker|${rollgate_script-}|$#""#.into());
    assert_eq!(host.run("key", with_env(script, &env)).await, finished(0, "/nowhere||x|y||0"));
}

pub async fn a_step_inherits_nothing_from_the_runner(host: &Local) {
    let run =
        async |key, argv: &[&str]| output(host.run(key, launch(Program::Argv(strings(argv)))).await).stdout;
    assert_eq!(run("umask", &["sh", "-c", "umask"]).await, "0027\n");
    assert_eq!(run("stdin", &["readlink", "/proc/self/fd/0"]).await, "/dev/null\n");
    let variables = run("variables", &["env"]).await;
    let mut names = variables.lines().filter_map(|line| line.split('=').next());
    assert!(names.all(|name| ["PATH", "PWD", "OLDPWD", "SHLVL", "_"].contains(&name)), "{variables}");

    for argv in [&["ls", "/proc/self/fd"][..], &["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]] {
        let without_runner = tokio::process::Command::new(argv[0]).args(&argv[1..]).output().await.unwrap();
        assert_eq!(run(argv[0], argv).await, String::from_utf8(without_runner.stdout).unwrap());
    }
}

pub async fn a_secret_is_in_no_file_and_no_arguments(host: &Local) {
    let secret = format!("marked-{}", std::process::id());
    // Catches the short-lived processes, which a look at the process list would miss.
    for tool in RUNNER_TOOLS {
        host.intercept(tool, "echo \"$*\" >>arguments");
    }
    let Program::Script(wait) = host.blocks("key") else { unreachable!() };
    let script = format!("echo \"$TOKEN\"; echo \"$TOKEN\" >&2; {wait}; exit ${{#TOKEN}}");
    let step = Launch { keep_output: false, ..with_env(Program::Script(script), &[("TOKEN", &secret)]) };
    let on_disk =
        || files(&host.stage.state_dir()).iter().any(|f| fs::read_to_string(f).unwrap().contains(&secret));
    let look = async {
        has_started(host, "key").await;
        assert!(of_every_process("environ").concat().contains(&secret));
        assert!(!of_every_process("cmdline").concat().contains(&secret));
        assert!(!on_disk());
        host.release("key");
    };
    assert_eq!(join(host.run("key", step), look).await.0, finished(secret.len() as i32, ""));
    assert!(!on_disk());
    let arguments = host.stage.read("arguments");
    assert!(arguments.contains("step.key") && !arguments.contains(&secret), "{arguments}");
}

pub async fn output_is_binary_safe_and_bounded(host: &Local) {
    let run = async |key, script: &str| {
        let step = launch(Program::Script(script.into()));
        let first = host.run(key, step.clone()).await;
        assert_eq!(host.run(key, step).await, first);
        output(first)
    };
    let binary = run("binary", r"printf '\n\0a\377\r\n\n'; printf 'b\0' >&2").await;
    assert_eq!((&*binary.stdout, &*binary.stderr), ("\n\0a\u{fffd}\r\n\n", "b\0"));

    let fits = run("fits", &format!("printf %{MAX_STEP_OUTPUT}s end; printf %99999s end >&2")).await;
    assert_eq!([fits.stdout.len(), fits.stderr.len()], [MAX_STEP_OUTPUT; 2]);
    assert!(!fits.truncated);
    let over = run("over", &format!("printf x%{MAX_STEP_OUTPUT}s end")).await;
    assert_eq!((over.stdout, over.truncated), (fits.stdout, true));
}

pub async fn a_probe_answers_without_a_journal(host: &Local) {
    let answer = probe(host, r"cat; printf 'a\0\n'; printf b >&2; exit 7", AMPLE).await;
    let expected = Output { exit_code: 7, stdout: "a\0\n".into(), stderr: "b".into(), truncated: false };
    assert_eq!(answer, Ok(expected));
    assert_eq!(probe(host, "kill -KILL $$", AMPLE).await, Ok(Output { exit_code: 137, ..Output::default() }));
    assert!(!host.stage.state_dir().exists());
}

pub async fn a_probe_is_killed_when_it_is_late_or_too_long(host: &Local) {
    let stubborn = "trap '' TERM; echo $PPID >group; sleep 100 & wait";
    let late = probe(host, stubborn, Duration::from_secs(1)).await;
    assert_eq!(late, Err(HostError::Unreachable("the command did not end within 1s".into())));
    until("the probe to end", || !group_lives(&host.stage.read("group"))).await;

    let print = |bytes| format!("printf %{bytes}s .");
    assert_eq!(probe(host, &print(MAX_REPLY), AMPLE).await.unwrap().stdout.len(), MAX_REPLY);
    let long = probe(host, &print(MAX_REPLY + 1), AMPLE).await;
    assert_eq!(long, Err(HostError::Unreachable("the command printed more than 4 MiB".into())));
}

#[test]
fn a_request_that_no_host_could_run_is_refused() {
    let machine = Local::new("sh").machine();
    let good = StepRequest { key: "k".into(), epoch: 1, journal_id: "j".into(), boot_id: None, launch: None };
    let starting = |launch| StepRequest { launch: Some(launch), ..good.clone() };
    let setting = |name, value| starting(with_env(Program::Script(String::new()), &[(name, value)]));
    for (request, complaint) in [
        (StepRequest { key: "../k".into(), ..good.clone() }, "is not a step key"),
        (StepRequest { key: "k".repeat(201), ..good.clone() }, "is not a step key"),
        (StepRequest { epoch: 1 << 63, ..good.clone() }, "more than a shell can count"),
        (StepRequest { journal_id: String::new(), ..good.clone() }, "cannot be empty"),
        (starting(launch(Program::Argv(Vec::new()))), "names no program"),
        (starting(launch(Program::Argv(strings(&["a", "b\0"])))), "an argument contains a NUL"),
        (starting(launch(Program::Script("#".repeat(200_000)))), "the script is longer than 127 KiB"),
        (setting("A;b", "hush"), "is not a variable name"),
        (setting("OPTIND", "hush"), "belongs to the host's shell"),
        (setting("A", "hush\0"), "the variable A contains a NUL"),
    ] {
        let error = Request::step(&machine, &request).err().unwrap();
        assert!(error.contains(complaint) && !error.contains("hush"), "{error}");
    }
    let relative = Machine { state_dir: Some("state".into()), ..machine };
    assert!(Request::open(&relative, &Default::default(), 1).err().unwrap().contains("not an absolute path"));
}

#[tokio::test]
async fn keys_that_look_like_paths_or_options_are_ordinary() {
    let host = Local::new("sh");
    let epoch = Epoch::open(&host, 0).await;
    for key in [".", "..", "-rf", &"k".repeat(200)] {
        assert_eq!(epoch.send(&epoch.starting(key, host.exits("any", 0))).await, finished(0, "any"));
    }
    assert_eq!(host.runs("any"), 4);
}
