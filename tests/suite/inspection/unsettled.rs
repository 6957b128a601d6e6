//! The memory in which statements await `settle` is shared by the whole server.

use super::*;

const NO_ROOM: SqlState = SqlState::INSUFFICIENT_RESOURCES;
const CALLS: &str = r#"policy "calls" forbid when temporal { count(has context.verb) within interval '1 hour' > 999 }"#;

/// A PEP that may write table `t`.
fn pep_of(db: &Db) -> Conn {
    db.admin().load(&format!("{PERMIT_ALL} {CALLS}"));
    db.superuser()
        .run("CREATE TABLE t (id int); GRANT ALL ON t TO PUBLIC");
    db.pep()
}

fn padded(sql: &str, bytes: usize) -> String {
    format!("'{sql} --' || repeat('x', {bytes})")
}

fn write(principal: &str, bytes: usize) -> String {
    let sql = padded("INSERT INTO t VALUES (1)", bytes);
    format!("SELECT pg_policy.evaluate_sql('{principal}', {sql})")
}

fn remote_read(principal: &str, bytes: usize) -> String {
    let sql = padded("SELECT 1", bytes);
    format!(
        "SELECT pg_policy.evaluate_inspection('{principal}', {sql}, pg_policy.inspect_plan('SELECT 1'))"
    )
}

/// Asks until it is refused, and returns the decisions that it got.
fn fill(pep: &mut Conn, whose_share: &str, call: impl Fn(usize) -> String) -> Vec<Value> {
    let mut allowed = Vec::new();
    for number in 0..40 {
        match pep.client.query_one(&call(number), &[]) {
            Ok(row) => allowed.push(row.get(0)),
            refused => {
                let error = assert_sqlstate("one write too many", refused, NO_ROOM);
                assert!(error.message().contains(whose_share), "{error:?}");
                return allowed;
            }
        }
    }
    panic!("the memory has no bound");
}

#[test]
fn nobody_else_s_statements_push_a_write_out_or_keep_one_from_being_allowed() {
    let db = Db::on_own_cluster(&[]);
    let other_db = db.sibling("").with_extension();
    let (mut pep, mut other_pep) = (pep_of(&db), pep_of(&other_db));
    let mut awaited: Vec<Value> = vec![pep.one(&write("ada", 0)), pep.one(&remote_read("ada", 0))];

    let hogged = fill(&mut other_pep, "principal's share", |_| {
        write("hog", 2 * MIB)
    });
    // The refusal came before any record or charge.
    assert_eq!(other_db.audit_rows("decision"), hogged.len() as i64);
    let charges = other_db.superuser().count("pg_policy.budget_charges");
    assert_eq!(charges, hogged.len() as i64);
    let mut awaited_there: Vec<Value> = vec![other_pep.one(&write("bob", 2 * MIB))];
    awaited_there.extend(fill(&mut other_pep, "database's share", |number| {
        write(&format!("hog {number}"), 2 * MIB)
    }));
    awaited_there.push(other_pep.one(&write("cy", 0)));

    // Reads that are never settled are not refused, and push out only their own.
    for _ in 0..6 {
        assert_eq!(
            pep.one::<Value>(&remote_read("reader", 2 * MIB))["allowed"],
            true
        );
    }
    awaited.push(pep.one(&write("ada", 2 * MIB)));

    for (pep, awaited) in [
        (&mut pep, awaited),
        (&mut other_pep, [hogged, awaited_there].concat()),
    ] {
        for allowed in awaited {
            assert_eq!(pep.settle(&allowed, &json!({}))["decision"], "allow");
        }
    }
    assert_eq!(
        other_pep.one::<Value>(&write("hog", 2 * MIB))["allowed"],
        true
    );
}

#[test]
fn an_uncounted_write_takes_no_room() {
    let (_db, mut agent) = shop_with("");
    let sql = "DELETE FROM orders WHERE id = 1";
    let allowed = agent.evaluate_sql_with(sql, &json!({"uncounted": true}));
    assert_eq!(allowed["allowed"], true);
    agent.fails(&settlement(&allowed, &json!({})), BAD_ARGUMENT);
}
