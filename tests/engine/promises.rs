//! The docs' way into the code.

use std::path::Path;

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect(path)
}

fn table_under(page: &str, heading: &str) -> Vec<String> {
    let section = read(page).split_once(heading).unwrap().1.split("\n## ").next().unwrap().to_owned();
    section.lines().filter(|line| line.starts_with('|')).skip(2).map(String::from).collect()
}

fn quoted(row: &str) -> Vec<&str> {
    row.split('`').skip(1).step_by(2).collect()
}

#[test]
fn each_promise_is_kept_by_functions_that_say_so() {
    let rows = table_under("docs/safety.md", "## Where they are kept");
    assert_eq!(rows.len(), 9);
    for (number, row) in (1..).zip(rows) {
        for [file, function] in quoted(row.split('|').nth(2).unwrap()).as_chunks().0 {
            let source = read(&format!("src/{file}"));
            let (above, _) = source
                .split_once(&format!("fn {function}("))
                .or(source.split_once(&format!("fn {function}<")))
                .expect(function);
            let mut comment = above.lines().rev().take_while(|line| !line.is_empty());
            assert!(comment.any(|line| line.contains(&format!("Promise {number},"))), "{file}: {function}");
        }
    }
}

#[test]
fn the_files_listed_for_an_action_and_a_probe_exist() {
    let rows = table_under("docs/architecture.md", "## Adding an action or a probe");
    assert_eq!(rows.len(), 6);
    rows.iter()
        .flat_map(|row| quoted(row))
        .filter(|it| it.ends_with(".rs"))
        .for_each(|file| drop(read(file)));
}
