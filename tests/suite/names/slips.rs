//! A near miss of a real name, or a value that a fact never has, is not stored.

use super::*;

const BAD_POLICY: SqlState = SqlState::SYNTAX_ERROR;
const SLIP: &str = r#"forbid resource table "public.salarys""#;

#[test]
fn a_slip_is_refused_with_what_was_meant() {
    let mut office = Office::new();
    for (clauses, meant) in [
        (r#"resource table "public.salarys""#, r#""public.salaries""#),
        (r#"resource table "Salary""#, r#""public.salaries""#),
        (r#"resource table "*.custmers""#, r#""public.customers""#),
        (r#"resource "pubilc.salaries""#, r#""public.salaries""#),
        (r#"resource table "public.reviews""#, r#""hr.reviews""#),
        (
            r#"resource table "shop.public.salaries""#,
            r#""public.salaries""#,
        ),
        (
            r#"resource table "public.TopEarners""#,
            r#""public.top_earners""#,
        ),
        (r#"resource table "pubic.*""#, r#""public.*""#),
        (r#"resource table "hr""#, r#""hr.*""#),
        (r#"resource schema "pubilc""#, r#""public""#),
        (r#"resource table "customers.email""#, r#"contains "email""#),
        (
            r#"resource column "customers.email""#,
            r#"contains "email""#,
        ),
        (r#"resource tabel "anything""#, "`table`"),
        (r#"resource tbl "public.salaries""#, "`table`"),
        (r#"resource view "*""#, "list their names"),
        (
            r#"when { resource.id == "public.salarys" }"#,
            r#""public.salaries""#,
        ),
        (
            r#"when { resource.columns contains "emial" }"#,
            r#""email""#,
        ),
        (
            r#"resource table "customers" when { "e_mail" in resource.columns }"#,
            r#""email""#,
        ),
        (
            r#"when { context.statement_type == "delete" }"#,
            r#""DELETE""#,
        ),
        (
            r#"when { context["statement_type"] == "delete" }"#,
            r#""DELETE""#,
        ),
        (r#"when { context.verb in ["read", "remove"] }"#, "delete"),
        (r#"action tool "audit_access_history""#, "scope of a key"),
    ] {
        for effect in ["forbid", "require_approval"] {
            let error = office
                .admin
                .fails(&upsert(&format!("{effect} {clauses}")), BAD_POLICY);
            assert!(error.hint().unwrap().contains(meant), "{clauses}: {error}");
        }
    }
}

#[test]
fn a_permits_exception_must_be_spelt_exactly() {
    let mut office = Office::new();
    let permit = |column| format!(r#"permit unless {{ resource.columns contains "{column}" }}"#);
    let error = office.admin.fails(&upsert(&permit("Email")), BAD_POLICY);
    assert!(error.hint().unwrap().contains(r#""email""#), "{error}");
    office.store(&permit("email"));
}

#[test]
fn what_may_be_meant_is_stored() {
    let mut office = Office::new();
    for clauses in [
        r#"resource table "public.orders_2025""#,
        r#"resource table "public.events_two""#,
        r#"resource table ["warehouse.salaries", "invoices", "session"]"#,
        r#"resource table "warehouse.people" when { resource.columns contains "emails" }"#,
        r#"resource table "salaries" when { resource.columns contains "notes" }"#,
        r#"resource table "public.salary" unchecked "public.salary""#,
        r#"resource table ["public.salaries", "public.salary"]"#,
        r#"resource document "public.salarys""#,
        r#"resource "salary""#,
        r#"resource cable "customers""#,
        r#"when { context["verb"] == "GET" }"#,
    ] {
        office.store(&format!("forbid {clauses}"));
    }
}

#[test]
fn every_route_refuses_a_slip_and_a_stored_one_blocks_nothing() {
    let db = Db::new();
    let (mut admin, mut superuser) = (db.admin(), db.superuser());
    let with_slip = admin.load(SLIP);
    superuser.run("CREATE TABLE salaries ()");
    admin.load(&format!("{SLIP} {PERMIT_ALL}"));
    let copy = Db::empty("");
    db.restore_into(&copy, &[]);
    assert_eq!(copy.superuser().count("pg_policy.policies"), 2);

    admin.load(PERMIT_ALL);
    for route in [
        upsert(SLIP),
        format!("SELECT pg_policy.load_policies('test', {})", quote(SLIP)),
        format!("SELECT pg_policy.rollback_policies({with_slip})"),
    ] {
        let error = admin.fails(&route, BAD_POLICY);
        assert!(error.message().contains("public.salarys"), "{error}");
    }
    superuser.run("ALTER SCHEMA public RENAME TO old");
    admin.run(&upsert(SLIP));
}
