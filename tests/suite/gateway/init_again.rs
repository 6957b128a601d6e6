//! A later `pg-policy init` adds what is new, and gives back nothing that was taken away.

use super::init::init;
use crate::harness::*;

const WRITES: &[&str] = &["--allow-writes"];
const ALL: &str = "DELETE INSERT SELECT UPDATE";

fn run(db: &Db, arguments: &[&str]) -> String {
    stdout_of(&mut init(&db.url("postgres"), arguments))
}

/// What `role` has been granted on each relation of schema public, by the relation's name.
fn privileges(db: &Db, role: &str) -> Value {
    db.superuser().json(&format!(
        "(SELECT jsonb_object_agg(relname, (
              SELECT coalesce(string_agg(privilege_type, ' ' ORDER BY privilege_type), '')
              FROM aclexplode(relacl) WHERE grantee = '{role}'::regrole))
          FROM pg_class WHERE relnamespace = 'public'::regnamespace)"
    ))
}

#[test]
fn revoked_privileges_stay_revoked_through_renames_toggles_and_a_restore() {
    let db = Db::empty("");
    let (mut dba, role) = (db.superuser(), format!("{}_agent", db.name));
    dba.run(
        "CREATE TABLE open (id serial); CREATE TABLE kept (id serial); CREATE TABLE remade ();
         CREATE TABLE people (name text, email text); CREATE TABLE pay (id int) PARTITION BY LIST (id)",
    );
    assert_says(run(&db, &[]), "may read 5 of the 5 tables in public");
    dba.run(&format!(
        "REVOKE ALL ON pay, people FROM {role}; GRANT SELECT (name) ON people TO {role};
         ALTER TABLE pay RENAME TO salaries"
    ));
    assert_says(run(&db, WRITES), "may read 4 and write 3 of the 5 tables");
    dba.run(&format!(
        "REVOKE DELETE ON kept FROM {role}; REVOKE USAGE ON kept_id_seq FROM {role};
         DROP TABLE remade; CREATE TABLE remade (); CREATE TABLE later ();
         CREATE TABLE part PARTITION OF salaries DEFAULT; CREATE VIEW peek AS TABLE salaries"
    ));
    let expected = json!({
        "open": ALL, "open_id_seq": "USAGE", "remade": ALL, "later": ALL,
        "kept": "INSERT SELECT UPDATE", "kept_id_seq": "",
        "people": "", "salaries": "", "part": "", "peek": "",
    });
    assert_says(run(&db, WRITES), "DELETE on public.kept");
    assert_eq!(privileges(&db, &role), expected);

    dba.run(&format!("GRANT UPDATE (name) ON people TO {role}"));
    assert_says(run(&db, &[]), "may read 5 of the 8 tables");
    let now = privileges(&db, &role);
    assert_eq!([&now["open"], &now["open_id_seq"]], ["SELECT", ""]);
    run(&db, WRITES);
    assert_eq!(privileges(&db, &role), expected);

    for rename in ["", "ALTER TABLE salaries RENAME TO wages"] {
        let copy = db.sibling("");
        db.restore_into(&copy, &[]);
        copy.superuser()
            .run(&format!("CREATE TABLE newest (); {rename}"));
        run(&copy, WRITES);
        let mut expected = expected.clone();
        // With a name gone, nothing tells the new table from the renamed one.
        expected["newest"] = json!(if rename.is_empty() { ALL } else { "" });
        if !rename.is_empty() {
            expected["wages"] = expected
                .as_object_mut()
                .unwrap()
                .remove("salaries")
                .unwrap();
        }
        assert_eq!(privileges(&copy, &role), expected);
    }
}

#[test]
fn a_revoked_table_that_is_made_again_stays_closed_and_a_new_one_is_named() {
    let db = Db::empty("");
    let (mut dba, role) = (db.superuser(), format!("{}_agent", db.name));
    dba.run("CREATE TABLE pay (); CREATE TABLE notes ()");
    assert!(!run(&db, WRITES).contains("newly granted"));
    dba.run(&format!("REVOKE ALL ON pay FROM {role}"));
    run(&db, WRITES);
    dba.run("DROP TABLE pay, notes");
    run(&db, WRITES);
    dba.run("CREATE TABLE pay (); CREATE TABLE notes ()");
    assert_says(run(&db, WRITES), "newly granted: public.notes\n");
    assert_eq!(privileges(&db, &role), json!({"pay": "", "notes": ALL}));

    dba.run(&format!(
        "GRANT SELECT, INSERT, UPDATE, DELETE ON pay TO {role}"
    ));
    run(&db, WRITES);
    dba.run("DROP TABLE pay; CREATE TABLE pay ()");
    assert_says(run(&db, WRITES), "newly granted: public.pay\n");
}

#[test]
fn views_that_skip_row_security_are_left_closed_until_somebody_grants_them() {
    let db = Db::empty("");
    let (mut dba, role) = (db.superuser(), format!("{}_agent", db.name));
    let (owner, other) = (db.login("owner", &[]).role, db.login("other", &[]).role);
    dba.run(&format!(
        "CREATE TABLE open (); CREATE VIEW of_open AS TABLE open;
         CREATE TABLE secured (); ALTER TABLE secured ENABLE ROW LEVEL SECURITY, OWNER TO {owner};
         CREATE TABLE forced ();
         ALTER TABLE forced ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO {owner};
         CREATE VIEW superusers AS TABLE forced;
         CREATE VIEW owners AS TABLE secured; ALTER VIEW owners OWNER TO {owner};
         CREATE VIEW of_forced AS TABLE forced; ALTER VIEW of_forced OWNER TO {owner};
         CREATE VIEW others AS TABLE secured; ALTER VIEW others OWNER TO {other};
         CREATE VIEW on_top AS TABLE owners; ALTER VIEW on_top OWNER TO {other};
         CREATE TABLE child () INHERITS (secured);
         CREATE VIEW of_child AS TABLE child; ALTER VIEW of_child OWNER TO {other};
         CREATE MATERIALIZED VIEW stored AS TABLE others WITH NO DATA"
    ));
    let mut expected = json!({
        "open": ALL, "of_open": ALL, "secured": ALL, "forced": ALL, "of_forced": ALL, "others": ALL,
        "superusers": "", "owners": "", "on_top": "", "stored": "", "child": ALL, "of_child": "",
    });
    let closed =
        "meant: public.of_child; public.on_top; public.owners; public.stored; public.superusers\n";
    assert_says(run(&db, WRITES), closed);
    assert_eq!(privileges(&db, &role), expected);

    dba.run(&format!("GRANT SELECT ON superusers TO {role}"));
    expected["superusers"] = json!("SELECT");
    if dba.one::<bool>("SELECT current_setting('server_version_num')::int >= 150000") {
        dba.run("ALTER VIEW owners SET (security_barrier = off, security_invoker = on)");
        (expected["owners"], expected["on_top"]) = (json!(ALL), json!(ALL));
    }
    assert_says(
        run(&db, WRITES),
        "REVOKE unless that is meant: public.superusers\n",
    );
    assert_eq!(privileges(&db, &role), expected);
}

#[test]
fn what_else_was_taken_away_stays_away_and_is_said() {
    let db = Db::empty("");
    let (mut dba, name) = (db.superuser(), &db.name);
    dba.run("CREATE SCHEMA sales; CREATE TABLE sales.leads (); CREATE TABLE notes ()");
    let arguments = [
        "--schema", "sales", "--schema", "public", "--pack", "Baseline",
    ];
    assert_says(run(&db, &arguments), "packs loaded: baseline");
    dba.run(&format!(
        "REVOKE USAGE ON SCHEMA sales FROM {name}_agent; GRANT DELETE ON notes TO PUBLIC;
         REVOKE CONNECT ON DATABASE {name} FROM PUBLIC, {name}_gateway;
         REVOKE policy_pep FROM {name}_stdio;
         SELECT pg_policy.unload_pack('baseline');
         SELECT pg_policy.revoke_api_key(key_id) FROM pg_policy.api_keys"
    ));
    let output = init(&db.url("postgres"), &arguments).output().unwrap();
    for words in [
        "may read 1 and write 1 of the 2 tables",
        "USAGE on sales",
        "_gateway  cannot connect",
        "not a member of policy_pep",
        "packs loaded: none",
        "the key has been revoked",
    ] {
        assert_says(String::from_utf8_lossy(&output.stdout), words);
    }
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert_says(warnings, "can still write public.notes");
    assert_eq!(dba.count("pg_policy.api_keys"), 1);
}

/// The roles, grants and key as version 0.1's `init --principal janitor --allow-writes` made them.
fn set_up_without_notes() -> Db {
    let db = Db::new();
    let name = &db.name;
    db.superuser().run(&format!(
        "CREATE TABLE notes (); CREATE TABLE salaries ();
         CREATE ROLE {name}_gateway LOGIN IN ROLE policy_pep; CREATE ROLE {name}_agent LOGIN;
         COMMENT ON ROLE {name}_gateway IS 'Made by pg-policy init for database {name}';
         COMMENT ON ROLE {name}_agent IS 'Made by pg-policy init for database {name}';
         GRANT USAGE ON SCHEMA public TO {name}_agent;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {name}_agent;
         SELECT pg_policy.create_api_key('janitor', '{{write}}')"
    ));
    db
}

#[test]
fn a_set_up_without_notes_is_taken_over_as_it_stands() {
    let db = set_up_without_notes();
    let (mut dba, role) = (db.superuser(), format!("{}_agent", db.name));
    dba.run(&format!(
        "REVOKE ALL ON salaries FROM {role}; CREATE TABLE later ()"
    ));
    db.api_key_for("janitor", "write");

    assert_says(run(&db, &[]), &format!("{}_agent_agent", db.name));
    run(
        &db,
        &["--principal", "janitor", "--allow-writes", "--new-secrets"],
    );
    let expected = json!({"notes": ALL, "later": "", "salaries": ""});
    assert_eq!(privileges(&db, &role), expected);
    let bound =
        format!("SELECT principal_id FROM pg_policy.bindings WHERE role = '{role}'::regrole");
    assert_eq!(dba.one::<String>(&bound), "janitor");
    let revoked: Vec<bool> = dba.column(
        "SELECT revoked_at IS NOT NULL FROM pg_policy.api_keys WHERE user_id = 'janitor' ORDER BY created_at",
    );
    assert_eq!(revoked, [true, false, false]);
}

#[test]
fn without_notes_a_table_that_nobody_was_ever_granted_is_new() {
    let db = set_up_without_notes();
    let role = format!("{}_agent", db.name);
    db.superuser().run(&format!(
        "REVOKE ALL ON salaries FROM {role}; CREATE TABLE later ()"
    ));
    let copy = db.sibling("");
    db.restore_into(&copy, &[]);
    let arguments = ["--principal", "janitor", "--allow-writes"];
    run(&db, &arguments);
    let expected = json!({"notes": ALL, "later": ALL, "salaries": ""});
    assert_eq!(privileges(&db, &role), expected);

    // A restored table no longer shows that something was once granted on it.
    let name = db.name.clone();
    drop(db);
    copy.outside()
        .run(&format!("ALTER DATABASE {} RENAME TO {name}", copy.name));
    let copy = Db {
        cluster: copy.cluster.clone(),
        name,
    };
    run(&copy, &arguments);
    assert_eq!(privileges(&copy, &role)["salaries"], "");
}
