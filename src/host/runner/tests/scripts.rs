//! Scripts that name their interpreter.

use super::commands::{output, with_env};
use super::local::{Local, installed};
use super::stage::files;
use crate::host::Program;
use crate::host::contract::{finished, launch};

pub async fn a_script_runs_under_the_interpreter_that_it_names(host: &Local) {
    host.add_tools(&["bash", "perl"]);
    let [bash, env] = ["bash", "env"].map(|program| installed(program).display().to_string());
    let array = "a=(no yes)\nprintf %s \"${a[1]}\"\n";
    for (case, (script, code)) in [
        (format!("#!{bash}\n{array}"), 0),
        (format!("#! {env}  bash \n{array}"), 0),
        (format!("\n\n  #!{bash}\n{array}"), 0),
        (format!("\u{feff}#!{bash}\n{array}").replace('\n', "\r\n"), 0),
        (format!("#!{bash} -e -o pipefail\n{array}false | true\nprintf more"), 1),
        (format!("#!{env} -S bash -e\n{array}false\nprintf more"), 1),
        (format!("#!{env} perl\nprint 'yes'; exit 3 + @ARGV"), 3),
        ("\u{feff}printf yes\r\nexit 4\r\n".into(), 4),
        ("#!\nprintf yes".into(), 0),
    ]
    .into_iter()
    .enumerate()
    {
        let answer = host.run(&case.to_string(), launch(Program::Script(script.clone()))).await;
        assert_eq!(answer, finished(code, "yes"), "{script}");
    }
    let missing = output(host.run("missing", launch(Program::Script("#!/no/ruby\n: >ran".into()))).await);
    assert!(missing.exit_code == 127 && missing.stderr.contains("/no/ruby"), "{missing:?}");
    assert!(!host.path("ran").exists());
}

pub async fn an_interpreter_gets_the_environment_no_input_and_a_file_that_goes(host: &Local) {
    let bash = installed("bash");
    let script = format!(
        "#!{}\n[[ -f $0 && ! -x $0 ]] && ! grep -q \"$TOKEN\" \"$0\" /proc/$$/cmdline && readlink /proc/$$/fd/0\n\
         echo ${{#TOKEN}} $#",
        bash.display()
    );
    let step = with_env(Program::Script(script), &[("TOKEN", "hush")]);
    assert_eq!(host.run("key", step).await, finished(0, "/dev/null\n4 0\n"));
    let left = files(&host.stage.state_dir());
    assert!(left.iter().all(|file| !std::fs::read_to_string(file).unwrap().contains("TOKEN")), "{left:?}");
}
