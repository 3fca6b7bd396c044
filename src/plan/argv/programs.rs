//! The programs that run an argument as code, and how each is told which.

use super::language::Language::{self, *};

#[derive(Clone, Copy)]
pub struct Program {
    /// Without a version: `python` stands for `python3.11` too.
    pub names: &'static str,
    pub language: Language,
    /// The options whose value is code.
    pub code: &'static str,
    /// Those whose value is something else.
    pub valued: &'static str,
    /// Those with two values, of which neither is code.
    pub paired: &'static str,
    /// The letters of those whose value, if any, is in the same word.
    pub glued: &'static str,
    /// `-ab` is `-a -b`. Without this, it is one option, in either case.
    pub has_clusters: bool,
    pub operands: Operands,
    /// The options that make `operands` their opposite: data rather than code, or the reverse.
    pub switches: &'static str,
    /// The options after which the rest is for the code.
    pub last: &'static str,
    /// After this many operands there are no more options.
    pub options_until: usize,
    /// How to pass a value safely.
    pub advice: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    Data,
    /// Unless an option has given the code.
    FirstIsCode,
    Code,
}

const ANY: Program = Program {
    names: "",
    language: Other,
    code: "",
    valued: "",
    paired: "",
    glued: "",
    has_clusters: true,
    operands: Operands::Data,
    switches: "",
    last: "",
    options_until: usize::MAX,
    advice: "pass it in env or as an argument of its own, and let the code read it from there",
};
/// Its first operand is a script, and the options after that are the script's.
const INTERPRETER: Program = Program { options_until: 1, ..ANY };
const SQL: Program = Program {
    language: Sql,
    advice: "use a script that has it in env, and gives it to the client as a bound parameter",
    ..ANY
};
const VIA_SHELL: Program = Program {
    advice: r#"pass it as an argument: [sh, -c, 'COMMAND "$1"', sh, "{{ value }}"], or use a script with env"#,
    ..ANY
};
const REMOTE: Program = Program {
    language: Remote,
    operands: Operands::Code,
    advice: "run the step on that host with runOn, where each argument stays one word",
    ..ANY
};

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    Program {
        names: "python pypy platform-python", code: "-c", valued: "-W -X -m", last: "-c -m",
        advice: r#"pass it as an argument: [python3, -c, "import sys; print(sys.argv[1])", "{{ value }}"]"#,
        ..INTERPRETER
    },
    Program {
        names: "perl", language: Perl, code: "-e -E -M -m", valued: "-I", glued: "iFxCdD",
        advice: r#"pass it as an argument: [perl, -e, "print $ARGV[0]", --, "{{ value }}"], or in env"#,
        ..INTERPRETER
    },
    Program {
        names: "ruby jruby", language: Slashes, code: "-e", valued: "-I -r -C -E", glued: "iFxWK",
        advice: r#"pass it as an argument: [ruby, -e, "puts ARGV[0]", --, "{{ value }}"], or in env"#,
        ..INTERPRETER
    },
    Program {
        names: "node nodejs bun deno", language: Slashes, code: "-e -p -pe --eval --print eval", valued: "-r -C",
        advice: r#"pass it as an argument: [node, -p, "process.argv[1]", --, "{{ value }}"], or in env"#,
        ..INTERPRETER
    },
    Program {
        names: "php", code: "-r -B -R -E --run --process-begin --process-code --process-end", valued: "-c -d -f -z",
        advice: r#"pass it as an argument: [php, -r, "echo $argv[1];", --, "{{ value }}"], or in env"#,
        ..INTERPRETER
    },
    Program { names: "lua luajit rscript r julia groovy scala elixir", code: "-e -E --eval", valued: "-l -r", ..INTERPRETER },
    Program { names: "expect", code: "-c", valued: "-f", ..INTERPRETER },
    Program { names: "erl rabbitmqctl redis-cli valkey-cli", code: "-eval eval EVAL eval_ro EVAL_RO", ..ANY },
    Program { names: "mongo mongosh", language: Slashes, code: "--eval", ..ANY },
    Program { names: "vtysh gdb vi vim ex emacs nix-shell", code: "-c -ex --command --cmd --eval --run", ..ANY },
    Program {
        names: "awk gawk mawk nawk original-awk", language: Slashes, code: "-e --source",
        valued: "-v -F -f -E -i -l -W --assign --field-separator --file --include --load",
        operands: Operands::FirstIsCode, switches: "-f -E --file",
        advice: r#"pass it as a variable: [awk, -v, "name={{ value }}", "$1 == name"], or in env"#,
        ..ANY
    },
    Program {
        names: "sed gsed", language: Sed, code: "-e --expression", valued: "-f -l --file --line-length", glued: "i",
        operands: Operands::FirstIsCode, switches: "-f --file",
        advice: r#"use a file step, or awk with a variable: [awk, -v, "name={{ value }}", ...]"#,
        ..ANY
    },
    Program {
        names: "jq gojq", valued: "-L --indent", paired: "--arg --argjson --slurpfile --rawfile",
        operands: Operands::FirstIsCode, switches: "-f --from-file",
        advice: r#"pass it as a variable: [jq, --arg, name, "{{ value }}", ".[$name]"]"#,
        ..ANY
    },
    Program {
        names: "psql", code: "-c --command", valued: "-d -h -p -U -v -f -o -F -R -P -L -T",
        advice: r#"pass it as a variable, and write :'name' in a file: [psql, -v, "name={{ value }}", -f, FILE]"#,
        ..SQL
    },
    Program { names: "mysql mariadb mysqlsh", code: "-e --execute --init-command", valued: "-u -h -P -D -S", glued: "p", ..SQL },
    Program { names: "cqlsh hive beeline spark-sql trino presto cockroach", code: "-e --execute", valued: "-u -p -n", ..SQL },
    Program { names: "clickhouse clickhouse-client impala-shell sqlcmd", code: "-q -Q --query", valued: "-u -U -P", ..SQL },
    Program { names: "influx", code: "-execute", ..SQL },
    Program { names: "sqlite duckdb", valued: "-separator -nullvalue -init", has_clusters: false, operands: Operands::Code, ..SQL },
    Program { names: "ssh autossh dbclient rsh", code: "-o", valued: "-b -c -E -F -i -J -l -p -S", options_until: 2, ..REMOTE },
    Program { names: "pdsh clush pssh parallel-ssh", valued: "-w -x -l -h", options_until: 1, ..REMOTE },
    Program {
        names: "pwsh powershell", valued: "-executionpolicy -ep -workingdirectory -wd", has_clusters: false,
        operands: Operands::Code, switches: "-f -file",
        advice: r#"pass it to a file: [pwsh, -File, FILE, "{{ value }}"], or in env"#,
        ..INTERPRETER
    },
    Program {
        names: "sudo", valued: "-u -g -C -D -h -p -R -r -t -T -U", switches: "-i -s --login --shell",
        advice: "leave out -i and -s, and sudo passes each argument as it is",
        ..INTERPRETER
    },
    Program {
        names: "env", code: "-S --split-string", valued: "-u -C", switches: "-S --split-string",
        advice: "leave out -S, and give each word as an argument of its own",
        ..INTERPRETER
    },
    Program {
        names: "watch", valued: "-n -q", glued: "d", operands: Operands::Code, switches: "-x --exec",
        advice: "add -x, and watch passes each argument as it is",
        ..INTERPRETER
    },
    Program {
        names: "flock", code: "-c --command", valued: "-w -E", options_until: 2,
        advice: r#"leave out -c: [flock, FILE, COMMAND, "{{ value }}"]"#,
        ..ANY
    },
    Program { names: "su runuser script", code: "-c --command --session-command", valued: "-s -g -G -w", ..VIA_SHELL },
    Program { names: "sg parallel tmux eval", operands: Operands::Code, ..VIA_SHELL },
    // Those of `SHELLS` too, for their names with a version.
    Program { names: "bash rbash zsh ksh pdksh oksh yash posh hush lksh nu xonsh elvish", code: "-c", valued: "-o -O", ..VIA_SHELL },
];

/// Programs that run the command that follows, and how many operands of their own may come first.
#[rustfmt::skip]
pub const WRAPPERS: [(&str, usize); 3] = [
    ("sudo doas env nice ionice nohup setsid stdbuf time busybox toybox xargs nsenter unshare setpriv systemd-run \
      runuser pkexec run sshpass command exec watch strace numactl prlimit chronic", 0),
    ("timeout chroot flock taskset chrt gosu su-exec setuidgid chpst", 1),
    ("ssh find", usize::MAX),
];

/// Programs with commands of their own, of which [`ENTERING`] run another.
pub const ENGINES: &str = "docker docker-compose podman nerdctl crictl ctr kubectl oc k3s lxc incus machinectl ip cephadm \
                           uv poetry pipenv bundle conda";
pub const ENTERING: &str = "exec run debug rsh shell";
