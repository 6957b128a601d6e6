//! A command that would take data out from under a rule fails, and any other runs.

use super::*;

const UNPROTECTED: SqlState = SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
const MORE: &str = "
    CREATE MATERIALIZED VIEW totals AS SELECT 1 AS total;
    CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
    CREATE FOREIGN TABLE remote (id int) SERVER nowhere;
    CREATE TYPE person AS (ssn text); CREATE TABLE people OF person;
    CREATE TABLE clients () INHERITS (customers);
    CREATE EXTENSION pg_buffercache";

fn column(table: &str, column: &str) -> String {
    format!(r#"forbid resource table "{table}" when {{ resource.columns contains "{column}" }}"#)
}

fn table(name: &str) -> String {
    format!(r#"forbid resource table "{name}""#)
}

#[test]
fn a_command_that_would_end_a_rule_fails() {
    let mut office = Office::new();
    office.db.superuser().run(MORE);
    office
        .admin
        .run(r#"SELECT pg_policy.upsert_entity('table', 'hr.reviews', '{"pii": true}')"#);
    let budget =
        r#"forbid when temporal { count(resource.id == "salaries") within interval '1h' > 5 }"#;
    for (rule, command) in [
        (table("salaries"), "ALTER TABLE salaries RENAME TO pay"),
        (table("salaries"), "ALTER INDEX salaries RENAME TO pay"),
        (
            table("public.salaries"),
            "ALTER TABLE salaries SET SCHEMA hr",
        ),
        (
            table("public.salaries_id_seq"),
            "ALTER TABLE salaries SET SCHEMA hr",
        ),
        (
            table("salaries_id_seq"),
            "ALTER SEQUENCE salaries_id_seq RENAME TO s",
        ),
        (table("top_earners"), "ALTER VIEW top_earners RENAME TO v"),
        (
            table("totals"),
            "ALTER MATERIALIZED VIEW totals RENAME TO v",
        ),
        (table("remote"), "ALTER FOREIGN TABLE remote RENAME TO v"),
        (table("hr.*"), "ALTER SCHEMA hr RENAME TO staff"),
        (
            table("public.pg_buffercache"),
            "ALTER EXTENSION pg_buffercache SET SCHEMA hr",
        ),
        (
            table("events"),
            "ALTER TABLE events DETACH PARTITION events_one",
        ),
        (
            table("events"),
            "ALTER TABLE events DETACH PARTITION events_one CONCURRENTLY",
        ),
        (
            table("customers"),
            "ALTER TABLE clients ADD x int, NO INHERIT customers",
        ),
        (
            column("customers", "Email"),
            "ALTER TABLE customers RENAME email TO mail",
        ),
        (
            column("clients", "email"),
            "ALTER TABLE customers RENAME email TO mail",
        ),
        (
            column("events", "secret"),
            "ALTER TABLE events DETACH PARTITION events_one",
        ),
        (
            column("people", "ssn"),
            "ALTER TYPE person RENAME ATTRIBUTE ssn TO s CASCADE",
        ),
        (
            column("top_earners", "id"),
            "ALTER VIEW top_earners RENAME id TO n",
        ),
        (
            r#"require_approval resource schema "hr""#.into(),
            "ALTER TABLE hr.reviews SET SCHEMA public",
        ),
        (
            r#"forbid when { resource.id == "salaries" and context.a }"#.into(),
            "ALTER TABLE salaries RENAME TO pay",
        ),
        (
            "forbid when { has resource.pii }".into(),
            "ALTER TABLE hr.reviews RENAME TO r",
        ),
        (
            r#"permit unless { resource.columns contains "email" }"#.into(),
            "ALTER TABLE customers RENAME email TO mail",
        ),
        (budget.into(), "ALTER TABLE salaries RENAME TO pay"),
    ] {
        office.store(&rule);
        // This session has not loaded the library, and runs no ordinary trigger.
        let mut superuser = office.db.superuser();
        superuser.run("SET session_replication_role = replica");
        let error = superuser.fails(command, UNPROTECTED);
        assert!(
            error.hint().unwrap().contains(r#"policy "rule""#),
            "{error}"
        );
    }
    assert_eq!(
        office
            .db
            .superuser()
            .count("pg_inherits WHERE inhdetachpending"),
        0
    );
}

#[test]
fn a_command_that_leaves_a_rule_whole_runs() {
    let mut office = Office::new();
    let mut superuser = office.db.superuser();
    for (rule, command) in [
        (table("salaries"), "ALTER TABLE salaries SET SCHEMA hr"),
        (
            table("salaries"),
            r#"ALTER TABLE salaries RENAME TO "Salaries""#,
        ),
        (
            table("salaries"),
            "ALTER TABLE salaries RENAME amount TO gross",
        ),
        (table("salaries"), "ALTER TABLE customers RENAME TO clients"),
        (
            table("salaries"),
            "ALTER TABLE IF EXISTS gone.salaries RENAME TO pay",
        ),
        (table("salaries"), "ALTER TABLE salaries ADD note text"),
        (table("public.*"), "ALTER TABLE salaries RENAME TO pay"),
        (table("reviews"), "ALTER SCHEMA hr RENAME TO staff"),
        (table("events"), "ALTER TABLE events_one RENAME TO first"),
        (
            table("events*"),
            "ALTER TABLE events DETACH PARTITION events_one",
        ),
        (
            column("customers", "email"),
            "ALTER TABLE customers RENAME name TO n",
        ),
        (
            column("public.*", "email"),
            "ALTER TABLE salaries SET SCHEMA hr",
        ),
        (
            column("*", "email"),
            "ALTER TABLE customers RENAME TO clients",
        ),
        (
            r#"permit resource table "public.salaries""#.into(),
            "ALTER TABLE salaries RENAME TO pay",
        ),
        (
            table("salaries"),
            "DROP EXTENSION pg_policy; ALTER TABLE salaries RENAME TO pay",
        ),
    ] {
        office.store(&rule);
        superuser.run(&format!("BEGIN; {command}; ROLLBACK"));
    }
}

#[test]
fn a_function_keeps_a_name_that_its_rule_covers() {
    let mut office = Office::new();
    let mut superuser = office.db.superuser();
    superuser.run(
        "CREATE FUNCTION hr.purge(int) RETURNS int LANGUAGE sql RETURN 1;
         CREATE PROCEDURE hr.wipe() LANGUAGE sql AS '';
         CREATE AGGREGATE hr.total(int) (sfunc = int4pl, stype = int);
         CREATE EXTENSION pg_buffercache",
    );
    let rule = |names: &str| format!("forbid when {{ context.functions intersects [{names}] }}");
    for (names, command, is_lost) in [
        (r#""purge""#, "FUNCTION hr.purge RENAME TO tidy", true),
        (
            r#""HR.Purge""#,
            "ROUTINE hr.purge(int) SET SCHEMA public",
            true,
        ),
        (r#""hr.purge""#, "SCHEMA hr RENAME TO staff", true),
        (r#""wipe""#, "PROCEDURE hr.wipe RENAME TO tidy", true),
        (r#""total""#, "AGGREGATE hr.total(int) RENAME TO tidy", true),
        (
            r#""public.pg_buffercache_pages""#,
            "EXTENSION pg_buffercache SET SCHEMA hr",
            true,
        ),
        (r#""purge""#, "FUNCTION hr.purge SET SCHEMA public", false),
        (r#""purge""#, "SCHEMA hr RENAME TO staff", false),
        (r#""purge""#, "PROCEDURE hr.wipe RENAME TO tidy", false),
        (r#""purge""#, "FUNCTION hr.purge STABLE", false),
        (
            r#""purge", "tidy""#,
            "FUNCTION hr.purge RENAME TO tidy",
            false,
        ),
    ] {
        office.store(&rule(names));
        match is_lost {
            true => _ = superuser.fails(&format!("ALTER {command}"), UNPROTECTED),
            false => superuser.run(&format!("BEGIN; ALTER {command}; ROLLBACK")),
        }
    }
    let missing = "ALTER FUNCTION hr.gone() RENAME TO tidy";
    superuser.fails(missing, SqlState::UNDEFINED_FUNCTION);
}

#[test]
fn the_hints_way_forward_keeps_the_data_protected() {
    let mut office = Office::new();
    office.store(
        r#"forbid resource table ["public.customers", "public.customer"]
           when { resource.columns contains "email" or resource.columns contains "emails" }"#,
    );
    let owner = office.db.login("owner", &[]).role;
    office.db.superuser().run(&format!(
        "ALTER TABLE customers OWNER TO {owner}; GRANT CREATE ON SCHEMA public TO {owner}"
    ));
    let mut owner = office.db.login_as(&owner);
    owner.fails("ALTER TABLE customers RENAME TO clients", UNPROTECTED);
    owner.run(
        "ALTER TABLE customers RENAME TO customer; ALTER TABLE customer RENAME email TO emails",
    );
    assert_eq!(office.decision("SELECT emails FROM customer"), "deny");

    // Another rule that is as strict does as well.
    office.admin.load(&table("clients"));
    owner.run("ALTER TABLE customer RENAME TO clients");
}
