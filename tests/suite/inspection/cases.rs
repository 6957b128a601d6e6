//! Reads the labelled statements in `tests/cases`.

use super::*;

pub struct Case {
    pub sql: String,
    pub statement_type: String,
    pub read_only: bool,
}

pub fn agent_statements(major: i32) -> Vec<Case> {
    let parse = |line| {
        let case: Value = serde_json::from_str(line).expect(line);
        let text = |key| case[key].as_str().expect(line).to_owned();
        Case {
            sql: text("sql"),
            statement_type: text("statement_type"),
            read_only: case["read_only"] == true,
        }
    };
    let file = case_file("statements.jsonl");
    let cases = file.lines().map(parse);
    cases
        .filter(|case| major >= 15 || case.statement_type != "MERGE")
        .collect()
}

pub fn kinds(major: i32) -> Vec<Case> {
    let mut cases = Vec::new();
    for section in case_file("kinds.sql").split("\n-- = ").skip(1) {
        let (heading, body) = section.split_once('\n').expect(section);
        let (label, since) = heading.split_once(" since ").unwrap_or((heading, "14"));
        if major < since.parse().expect(heading) {
            continue;
        }
        let texts = body
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("--"));
        cases.extend(texts.map(|sql| Case {
            sql: sql.to_owned(),
            statement_type: label.trim_end_matches(" read-only").to_owned(),
            read_only: label.ends_with(" read-only"),
        }));
    }
    cases
}
