//! A near miss of a real name, or a value that a fact never has, is not stored.

use super::*;

const BAD_POLICY: SqlState = SqlState::SYNTAX_ERROR;
const SLIP: &str = r#"forbid resource table "public.salarys""#;

/// Has a function, a bound agent and an agent with a key.
fn staffed_office() -> Office {
    let office = Office::new();
    let role = office.db.login("clerk", &[]).role;
    office.db.superuser().run(&format!(
        "CREATE FUNCTION spend(int) RETURNS int RETURN 1;
         SELECT pg_policy.bind_role('{role}', 'clerk'), pg_policy.create_api_key('bot1', '{{read}}')"
    ));
    office
}

#[test]
fn an_agent_is_known_from_the_moment_that_it_has_a_key() {
    let mut office = staffed_office();
    let store = |agent: &str| upsert(&format!(r#"forbid principal agent "{agent}""#));
    office.admin.run(&format!(
        "{}; SELECT pg_policy.create_api_key('Clerk', '{{read}}'); {}",
        store("clerk"),
        store("Clerk")
    ));
    office
        .admin
        .run("SELECT pg_policy.create_api_key('porter', '{read}')");
    office.admin.fails(&store("Porter"), BAD_POLICY);
}

#[test]
fn a_slip_is_refused_with_what_was_meant() {
    let mut office = staffed_office();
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
        (r#"action tool "exeute_sql""#, r#""execute_sql""#),
        (
            r#"when { action == "explian_query" }"#,
            r#""explain_query""#,
        ),
        (r#"action "postgres_execute""#, r#""postgresql_execute""#),
        (
            r#"action tool "DELETE" resource table "salaries""#,
            "statement_type",
        ),
        (r#"action tool "DROP TABLE""#, r#"== "DROP""#),
        (r#"action sql "delete""#, r#"== "DELETE""#),
        (r#"action function "execute_sql""#, "`tool`"),
        (
            r#"resource function "public.Spend(int)""#,
            r#"functions contains "spend""#,
        ),
        (
            r#"when { context.functions contains "spned" }"#,
            r#""spend""#,
        ),
        (r#"principal agnet "anyone""#, "`agent`"),
        (r#"principal user "clerk""#, "`agent`"),
        (r#"principal agent "Clerk""#, r#""clerk""#),
        (r#"principal ["bot1", "clrek"]"#, r#""clerk""#),
        (r#"when { principal.id like "Bot*" }"#, r#""bot1""#),
        (r#"resource database "postgers""#, r#""postgres""#),
        (
            r#"resource table "salaries, customers""#,
            r#"["salaries", "customers"]"#,
        ),
        (r#"resource table "`salaries`""#, r#""salaries""#),
        (r#"resource table "salaries.*""#, r#""public.salaries""#),
        (
            r#"resource table "public_salaries""#,
            r#""public.salaries""#,
        ),
        (r#"resource table "public.sal%""#, r#""public.sal*""#),
        (
            r#"resource table "public.salarys*""#,
            r#""public.salaries""#,
        ),
        (r#"resource schema "hr|public""#, r#"["hr", "public"]"#),
        (r#"when { resource.id == "public.sal*" }"#, "`like"),
        (
            r#"when { resource.columns contains "*mail*" }"#,
            "no wildcard",
        ),
        (
            r#"when { resource.columns contains "name, email" }"#,
            r#"["name", "email"]"#,
        ),
        (
            r#"resource database "*" when { resource.columns contains "emial" }"#,
            r#""email""#,
        ),
        (
            r#"when { has resource.colums and size(resource.colums) > 1 }"#,
            "`resource.columns`",
        ),
        (
            r#"when { has context.statment_type }"#,
            "`context.statement_type`",
        ),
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
    let mut office = staffed_office();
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
        r#"action tool ["execute_cql", "execute_soql", "postgres.query", "list_labels", "delete"]"#,
        r#"action tool ["postgres_execute", "postgresql_execute"]"#,
        r#"action tool "DELETE" resource route "/orders""#,
        r#"action tool "delete" resource table "salaries""#,
        r#"principal agent ["bot2", "bot", "clerk_b", "clark", "clerks", "stranger"]"#,
        r#"principal user ["ada", "bot1", "*"]"#,
        r#"principal agent "Clerk" unchecked "Clerk""#,
        r#"resource function ["resize_image", "*"]"#,
        r#"resource database ["warehouse", "POSTGRES", "template2"]"#,
        r#"resource table ["salary_*", "warehouse.*", "Customers Abroad"]"#,
        r#"when { context.functions intersects ["dblink", "pg_catalog.MD5", "nextval"] }"#,
        r#"when { has resource["colums"] and has context.tenantId and has context.row }"#,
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
