//! `plan` against the real API server on every bound in the CRDs, at it and just past it. The cases are generated.

use std::collections::BTreeSet;

use rollgate_lab::Folder;

use super::super::*;

struct Case {
    /// As in `spec.restart[0].name`.
    field: String,
    value: Value,
    is_past: bool,
}

/// The least that a schema asks for. Different numbers give different names.
fn sample(schema: &Value, number: usize) -> Value {
    let required = items(&schema["required"]).iter().map(text);
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => required.map(|name| (name, sample(&schema["properties"][name], number))).collect(),
        Some("array") => json!([sample(&schema["items"], number)]),
        Some("string") => json!(format!("a{number}")),
        Some("boolean") => json!(true),
        _ => json!(1),
    }
}

fn of_size(schema: &Value, keyword: &str, size: i64) -> Value {
    let numbers = 0..usize::try_from(size).unwrap_or_default();
    match &keyword[3..] {
        // Two bytes each, since it is characters that count.
        "Length" => json!("é".repeat(numbers.len())),
        "Items" => numbers.map(|number| sample(&schema["items"], number)).collect(),
        "Properties" => numbers.map(|number| (format!("a{number}"), "a")).collect(),
        _ => json!(size),
    }
}

/// A field that recurs, as those of a step do in every phase, is tried once.
fn cases(schema: &Value, field: &str, seen: &mut BTreeSet<String>) -> Vec<Case> {
    let mut found = Vec::new();
    if !seen.insert(format!("{} {schema}", field.rsplit('.').next().unwrap())) {
        return found;
    }
    let mut add = |value, is_past| found.push(Case { field: field.into(), value, is_past });
    for keyword in [
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
        "minimum",
        "maximum",
    ] {
        if let Some(bound) = schema[keyword].as_f64().map(|bound| bound as i64) {
            add(of_size(schema, keyword, bound), false);
            add(
                of_size(schema, keyword, if keyword.starts_with("min") { bound - 1 } else { bound + 1 }),
                true,
            );
        }
    }
    if schema["enum"].is_array() || schema["pattern"].is_string() || schema["format"] == "date-time" {
        add(json!("?"), true);
    }
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let wrap = |case: Case| Case { value: with(sample(schema, 0), json!({name: case.value})), ..case };
        found.extend(cases(inner, &format!("{field}.{name}"), seen).into_iter().map(wrap));
    }
    if let Some(inner) = schema.get("items") {
        let wrap = |case: Case| Case { value: json!([case.value]), ..case };
        found.extend(cases(inner, &format!("{field}[0]"), seen).into_iter().map(wrap));
    }
    if let Some(inner) = schema.get("additionalProperties") {
        let wrap = |case: Case| Case { value: json!({"a": case.value}), ..case };
        found.extend(cases(inner, &format!("{field}.a"), seen).into_iter().map(wrap));
    }
    found
}

#[test]
fn plan_and_the_api_server_draw_every_bound_in_the_same_place() {
    let (folder, mut all, mut seen) = (Folder::new("bounds").unwrap(), Vec::new(), BTreeSet::new());
    let crds = run(offline(&["crds", "-o", "json"])).json();
    for crd in items(&crds["items"]).iter().filter(|crd| crd["spec"]["names"]["kind"] != "OperationRecord") {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        for case in cases(schema, "spec", &mut seen) {
            let name = format!("case-{:04}", all.len());
            let object = manifest(text(&crd["spec"]["names"]["kind"]), &name, case.value);
            folder.write(&format!("{name}.json"), &object).unwrap();
            all.push((format!("{name}.json"), case.field, case.is_past));
        }
    }
    assert!(all.len() > 300);
    let path = folder.path().to_str().unwrap();
    let plan = run(offline(&["plan", "-o", "json", "-f", path])).json();
    let kubectl = cluster().new_namespace().unwrap();
    let refusals = kubectl.run(&["create", "--dry-run=server", "-f", path]).unwrap_err().to_string();

    let mut disagreements = Vec::new();
    for (file, field, is_past) in all {
        // A value at its bound may well break another rule of the same field.
        let (of_plan, of_server): (&[&str], &[&str]) = match is_past {
            true => (&[""], &[": "]),
            false => (
                &["must have at", "must be at", "must not be empty"],
                &[": Too ", " in body should be", " in body should have"],
            ),
        };
        let errors = items(&plan["errors"])
            .iter()
            .filter(|it| text(&it["file"]).ends_with(&file) && it["field"] == *field);
        let by_plan = errors
            .map(|it| text(&it["message"]))
            .any(|said| of_plan.iter().any(|start| said.starts_with(start)));
        let refusal = refusals.lines().find(|line| line.contains(&file)).unwrap_or_default();
        let by_server = of_server.iter().any(|words| refusal.contains(&format!("{field}{words}")));
        if (by_plan, by_server) != (is_past, is_past) {
            disagreements.push(format!("{field}, past {is_past}: plan {by_plan}, server {refusal:.400}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
