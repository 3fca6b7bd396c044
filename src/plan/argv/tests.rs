use super::*;

/// The words are parted by two spaces, and `V` is the value.
fn render(command: &str, value: &str) -> Result<Vec<String>, String> {
    let scope = Scope::default().with("value", value).with("shell", "bash").with("flag", "-c");
    let argv: Vec<_> = command.split("  ").map(|word| word.replace('V', "{{ value }}")).collect();
    render_argv(&argv, &scope)
}

const CODE: &[&str] = &[
    "python3  -c  print('V')",
    "/usr/libexec/platform-python  -Ic  print('V')",
    "sudo  -u  app  /opt/venv/bin/python3.11  -W  ignore  -cprint('V')",
    "site-wrapper  python  -c  print('V')",
    "python3  {{ flag }}  {% for word in [value] %}print('{{ word }}'){% endfor %}",
    "perl  -lane  print 'V'",
    "perl5.36-x86_64-linux-gnu  -pi.bake  -e  1;  -e  s|/old|V|  file",
    "ruby  -r  json  -e  puts 'V'",
    "env  A=1  node  --require  x  --eval=f('V')",
    "nodejs  -pe  'V'",
    "php8.2  -d  a=b  -r  echo 'V';",
    "lua5.1  -e  print('V')",
    "awk  -F  :  -v  a=b  $1 == \"V\"  file",
    "timeout  -s  KILL  5  nice  -n  5  gawk  --assign  a=b  /x/ { print \"V\" }",
    "busybox  sed  -i  s#^root /.*#root V#  file",
    "sed  -n  -e  p  --expr  $a V  file",
    "jq  -r  --arg  a  b  .[\"V\"]",
    "ssh  -p  22  lb1  drain  V",
    "ssh  lb1  drain  --name=V",
    "ssh  -o  ProxyCommand=nc V 22  lb1",
    "/opt/site/as-admin  ssh  lb1  drain V",
    "docker  exec  -i  db  psql  app  -U  app  -Atc  select 'V'",
    "kubectl  -n  db  exec  pod  --  sqlite3  app.db  select 'V'",
    "sqlite3  -cmd  select 'V'  app.db",
    "mysql  -psecret  -NBe  select 'V'",
    "mariadb  --execute=select 'V'",
    "mongosh  --quiet  --eval  f('V')",
    "redis-cli  eval  return 'V'  0",
    "env  -S  echo V",
    "env  -S  python3 -c  V",
    "watch  -n  1  echo  V",
    "flock  -w  5  /run/lock  -c  echo V",
    "su  app  --session-command  echo V",
    "sudo  -iu  app  echo  V",
    "sudo  --user  app  --shell  echo  V",
    "script  -qc  echo V  /dev/null",
    "ksh93  -c  echo V",
    "pwsh  -NoProfile  -Command  echo  V",
    "pwsh  -ExecutionPolicy  Bypass  -c  echo V",
];

#[test]
fn code_takes_a_plain_word_and_nothing_else() {
    for command in CODE {
        for plain in ["web1", "1.2.3-rc1+b4", "/srv/app_2/current", "2001:db8::1", "zürich", ""] {
            let argv = render(command, plain).unwrap_or_else(|why| panic!("{command} with {plain}: {why}"));
            assert!(argv.concat().contains(plain));
        }
        for hostile in
            ["x'; y", "a b", "$(y)", "`y`", "a\ny", "a\"b", "a\\", "a|b", "a&b", "a>b", "*", "#{y}"]
        {
            let why = render(command, hostile).expect_err(command);
            assert!(why.contains("as code") && !why.contains("x'; y"), "{why}");
        }
    }
}

#[test]
fn a_value_outside_the_code_may_be_anything() {
    for command in [
        "sh  -c  echo \"$1\"  sh  V",
        "grep  -c  V",
        "python3  -c  import sys; print(sys.argv[1])  V  -c  V",
        "python3  manage.py  -c  V",
        "python3  -m  tool  -c  V",
        "perl  -e  print @_  --  V",
        "node  app.js  -p  V",
        "awk  -v  name=V  $1 == name  V",
        "awk  -f  program  V",
        "sed  -e  p  V",
        "sed  --quiet  p  V",
        "sed  V  -e  p",
        "jq  --arg  name  V  .[$name]  V",
        "psql  -v  name=V  -d  V  -f  query.sql",
        "mysql  -pV  -e  select 1",
        "ssh  -i  V  lb1  true",
        "sudo  -u  app  grep  -i  V",
        "env  NOTE=V  sort  -S  V",
        "flock  /run/lock  grep  -c  V",
        "watch  -x  echo  V",
        "pwsh  -File  job.ps1  V",
        "kubectl  patch  node  n1  -p  V",
        "sudo  logger  -t  ssh  V",
        "systemctl  kill  ssh  V",
        "/opt/hadoop/bin/tool  label  node  V",
    ] {
        let argv = render(command, "x'; $(e) y").unwrap_or_else(|why| panic!("{command}: {why}"));
        assert!(argv.iter().any(|word| word.ends_with("x'; $(e) y")));
    }
}

#[test]
fn a_plain_mark_is_refused_where_the_language_reads_it() {
    for (command, fine, read, part) in [
        ("sed  s/a/V/", "1.2", "reboot/e", "/"),
        ("sed  -e/^a/s,/b,V,", "/srv", "a,e", ","),
        ("sed  :a;N;$!ba;s/[/]/V/", "web1", "a/e", "/"),
        ("sed  Vd", "1,12", "ereboot", "e"),
        ("awk  /V/ { print }", "web1", "a/b", "/"),
        ("perl  -pe  s/a\\/b/V/", "web1", "a/e", "/"),
        ("perl  -e  print \"V\"", "/srv", "ops@example", "@"),
        ("psql  -c  delete from t where id = V and old", "-1", "1--", "--"),
        ("ssh  V  true", "ops@lb1", "-oProxyCommand=reboot", "="),
    ] {
        assert!(render(command, fine).is_ok(), "{command}");
        let why = render(command, read).expect_err(command);
        assert!(why.contains(&format!("{part:?}")), "{why}");
    }
    assert!(render("psql  -c  select 'V'", "xn--bcher").is_ok());
}

#[test]
fn the_refusal_shows_the_safe_form() {
    let why = render("python3  -c  print('V')", "x'; y").unwrap_err();
    assert!(why.starts_with("argv[2]") && why.contains("sys.argv[1]"), "{why}");
}

#[test]
fn a_template_inside_a_shells_script_is_refused() {
    for command in [
        "sh  -c  echo V",
        "busybox  sh  -c  echo V",
        "sudo  /bin/bash  -euo  pipefail  -c  --  V",
        "env  bash  -lc  {% if true %}x{% endif %}",
        "su  -  hdfs  -c  V",
        "su  --command=V",
        "{{ shell }}  {{ flag }}  V",
    ] {
        assert!(render(command, "web1").unwrap_err().contains("inside a shell's script"), "{command}");
    }
}
