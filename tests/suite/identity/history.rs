//! `audit_access_history`: whose rows, which rows, and paging.

use super::*;

fn column(page: &Value, name: &str) -> Vec<Value> {
    let logs = page["logs"].as_array().unwrap();
    logs.iter().map(|row| row[name].clone()).collect()
}

fn log_calls(pep: &mut Conn, token: &Token, count: usize) {
    pep.run(&format!(
        "{} FROM generate_series(1, {count})",
        token.log("search")
    ));
}

#[test]
fn history_has_every_kind_of_row_newest_first() {
    let db =
        Db::with_policies(r#"policy "no_mail" forbid action tool "mail" reason "Mail is off""#);
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "write");
    pep.run(&token.log("search"));
    pep.run(&token.request("export"));
    let decision = pep.evaluate(tool("mail").by("ada").in_session("s1"));

    let page: Value = pep.one(&token.history(""));
    assert_eq!(
        column(&page, "kind")[..4],
        ["decision", "access", "tool_call", "auth"]
    );
    assert_eq!(page["total_count"], column(&page, "kind").len());
    assert_eq!(page["has_more"], false);
    assert_eq!(page["next_cursor"], Value::Null);

    let (shown, stored) = (&page["logs"][0], db.auditor().audit_row(&decision));
    let copied = "seq log_id kind user_id tool_name session_id scope_used input_hash decision \
                  verdict status matched_policies reasons";
    for name in copied.split(' ') {
        assert_eq!(shown.get(name), stored.get(name), "{name}");
    }
    let timestamp = format!("{}::timestamptz", quote(text(&shown["timestamp"])));
    assert_eq!(pep.json(&timestamp), stored["created_at"]);
}

#[test]
fn below_admin_a_caller_sees_only_their_own_rows_unless_visibility_is_all() {
    let db = Db::new();
    let mut pep = db.pep();
    let [ada, bob] = ["ada", "bob"].map(|user| Token::new(&db, user, "write,approve,pep"));
    let root = Token::new(&db, "root", "admin");
    pep.run(&ada.log("search"));
    pep.run(&bob.log("search"));
    pep.run(&bob.log("mail"));
    let users = |token: &Token, filter: &str| {
        let query = token.history(&format!("tool_name => 'search'{filter}"));
        let page: Value = db.pep().one(&query);
        assert_eq!(page["total_count"], column(&page, "user_id").len());
        column(&page, "user_id")
    };

    assert_eq!(users(&ada, ""), ["ada"]);
    assert_eq!(users(&ada, ", user_id => 'ada'"), ["ada"]);
    pep.fails(&ada.history("user_id => 'bob'"), FORBIDDEN);
    assert_eq!(users(&root, ""), ["bob", "ada"]);
    assert_eq!(users(&root, ", user_id => 'bob'"), ["bob"]);
    assert!(users(&root, ", user_id => 'bob'' OR true --'").is_empty());

    db.admin().set("audit_visibility", "all");
    assert_eq!(users(&ada, ""), ["bob", "ada"]);
    assert_eq!(users(&ada, ", user_id => 'bob'"), ["bob"]);
}

#[test]
fn pages_neither_skip_nor_repeat_while_the_log_grows() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "write");
    log_calls(&mut pep, &token, 28);
    let expected: Vec<i64> = db
        .auditor()
        .column("SELECT seq FROM pg_policy.audit_logs WHERE kind = 'tool_call' ORDER BY seq DESC");

    let (mut seen, mut cursor) = (Vec::new(), "NULL".to_owned());
    for more_pages in (0..4).rev() {
        let arguments = format!("tool_name => 'search', row_limit => 7, cursor => {cursor}");
        let page: Value = pep.one(&token.history(&arguments));
        seen.extend(column(&page, "seq"));
        assert_eq!(page["has_more"], more_pages > 0);
        cursor = page["next_cursor"].as_str().map_or("NULL".into(), quote);
        log_calls(&mut pep, &token, 3);
    }
    assert_eq!(seen, expected);
    assert_eq!(cursor, "NULL");
}

#[test]
fn anothers_cursor_shows_none_of_their_rows() {
    let db = Db::new();
    let mut pep = db.pep();
    let [ada, bob] = ["ada", "bob"].map(|user| Token::new(&db, user, "write"));
    log_calls(&mut pep, &bob, 3);
    let cursor = text(&pep.one::<Value>(&bob.history("row_limit => 1"))["next_cursor"]);
    let page = pep.one(&ada.history(&format!("cursor => '{cursor}'")));
    let mut users = column(&page, "user_id");
    users.dedup();
    assert_eq!(users, ["ada"]);
}

#[test]
fn a_page_and_its_count_are_bounded() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "read");
    let thousand_calls = "SELECT pg_policy.evaluate_batch(jsonb_agg(jsonb_build_object(
            'principal_type', 'agent', 'principal_id', 'ada', 'action_type', 'tool', 'action_id', 'search')))
         FROM generate_series(1, 1000)";
    pep.run(thousand_calls);
    let page: Value = pep.one(&token.history("tool_name => 'search'"));
    assert_eq!(column(&page, "seq").len(), 100);
    assert_eq!(page["total_count"], 1000);
    assert_ne!(page["total_count_capped"], true);

    for _ in 0..10 {
        pep.run(thousand_calls);
    }
    let page: Value = pep.one(&token.history("row_limit => 1000"));
    assert_eq!(column(&page, "seq").len(), 1000);
    assert_eq!(page["total_count"], 10_000);
    assert_eq!(page["total_count_capped"], true);
}

#[test]
fn a_bad_limit_or_cursor_is_an_error() {
    let db = Db::new();
    let mut pep = db.pep();
    let token = Token::new(&db, "ada", "read");
    pep.fails(&token.history("row_limit => 1001"), TOO_LARGE);
    for argument in ["row_limit => 0", "row_limit => -1", "cursor => 'page two'"] {
        pep.fails(&token.history(argument), BAD_ARGUMENT);
    }
}
