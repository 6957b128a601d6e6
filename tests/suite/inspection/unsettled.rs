//! The memory in which statements await `settle` is shared by the whole server.

use super::*;

/// A PEP that may write table `t`.
fn pep_of(db: &Db) -> Conn {
    db.admin().load(PERMIT_ALL);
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

#[test]
fn a_principal_that_never_settles_pushes_out_only_its_own_writes() {
    let db = Db::on_own_cluster(&[]);
    let other_db = db.sibling("").with_extension();
    let (mut pep, mut other_pep) = (pep_of(&db), pep_of(&other_db));
    let mut awaited: Vec<Value> = vec![pep.one(&write("ada", 0)), pep.one(&remote_read("ada", 0))];
    let mut awaited_there: Vec<Value> = vec![other_pep.one(&write("bob", 2 * MIB))];

    let hogged: Vec<Value> = (0..20)
        .map(|_| other_pep.one(&write("hog", 2 * MIB)))
        .collect();
    assert_eq!(
        other_pep.settle(&hogged[19], &json!({}))["decision"],
        "allow"
    );
    other_pep.fails(&settlement(&hogged[8], &json!({})), BAD_ARGUMENT);
    for number in 0..8 {
        other_pep.run(&write(&format!("hog {number}"), 2 * MIB));
    }
    awaited_there.extend([hogged[0].clone(), other_pep.one(&write("cy", 0))]);
    awaited.push(pep.one(&write("ada", 2 * MIB)));
    for _ in 0..6 {
        pep.run(&remote_read("reader", 2 * MIB));
    }

    for (pep, awaited) in [(&mut pep, awaited), (&mut other_pep, awaited_there)] {
        for allowed in awaited {
            assert_eq!(pep.settle(&allowed, &json!({}))["decision"], "allow");
        }
    }
}

#[test]
fn an_uncounted_write_takes_no_room() {
    let (_db, mut agent) = shop_with("");
    let sql = "DELETE FROM orders WHERE id = 1";
    let allowed = agent.evaluate_sql_with(sql, &json!({"uncounted": true}));
    assert_eq!(allowed["allowed"], true);
    agent.fails(&settlement(&allowed, &json!({})), BAD_ARGUMENT);
}
