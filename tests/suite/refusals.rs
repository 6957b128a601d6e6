//! A call that the enforcement point will not run, whatever the policies say.

use crate::harness::*;

const WHY: &str = "this tool is read-only";
const DELETE: &str = "DELETE FROM notes WHERE id = 1";

fn in_batch(pep: &mut Conn, refusal: Option<&str>) -> Value {
    let batch = json!([{
        "principal_type": "agent", "principal_id": "bot",
        "action_type": "tool", "action_id": "execute_sql", "refusal": refusal,
    }]);
    pep.json(&format!("pg_policy.evaluate_batch({}) -> 0", quote(batch)))
}

fn on_inspection(pep: &mut Conn, refusal: Option<&str>) -> Value {
    let (sql, refusal) = (quote(DELETE), refusal.map_or("NULL".into(), quote));
    pep.json(&format!(
        "pg_policy.evaluate_inspection('bot', {sql}, pg_policy.inspect_sql({sql}), refusal => {refusal})"
    ))
}

/// Runs `test` for each function that takes a refusal.
fn with_each_function(policies: &str, test: impl Fn(&Db, &mut dyn FnMut(Option<&str>) -> Value)) {
    for ask in [in_batch, on_inspection] {
        let db = Db::with_policies(&format!("{PERMIT_ALL} {policies}"));
        db.superuser()
            .run("CREATE TABLE notes (id int PRIMARY KEY); GRANT ALL ON notes TO PUBLIC");
        let mut pep = db.pep();
        test(&db, &mut |refusal| ask(&mut pep, refusal));
    }
}

#[test]
fn it_is_denied_on_the_record_in_every_mode_and_charged_nothing() {
    let once = r#"policy "once" forbid
                  when temporal { count(action == "execute_sql") within interval '1 hour' >= 1 }"#;
    with_each_function(once, |db, ask| {
        for mode in ["log_only", "guide", "enforce"] {
            db.admin().set("enforcement_mode", mode);
            let result = ask(Some(WHY));
            assert_eq!(result["decision"], "deny", "{mode}: {result}");
            assert_eq!(result["reasons"][0], WHY);
            let record = db.auditor().audit_row(&result);
            assert_eq!(record["decision"], "deny");
            assert_eq!(record["reasons"][0], WHY);
        }
        assert_eq!(ask(None)["decision"], "allow");
        assert_eq!(ask(None)["decision"], "deny");
    });
}

#[test]
fn it_opens_no_hold_and_uses_no_approval() {
    with_each_function(r#"policy "ask" require_approval"#, |db, ask| {
        let mut approver = db.approver();
        assert_eq!(ask(Some(WHY))["decision"], "deny");
        assert_eq!(approver.count("pg_policy.access_requests"), 0);

        approver.approve(&request_id(&ask(None)));
        assert_eq!(ask(Some(WHY))["decision"], "deny");
        assert_eq!(ask(None)["decision"], "allow");
    });
}
