//! A role is governed wherever its privileges can be used, or else it cannot be bound.

use super::*;

const UNGOVERNABLE: &str = "this role is bound, but cannot be governed";

#[track_caller]
fn assert_cannot_bind(db: &Db, role: &str, cause: &str) {
    let error = db.admin().fails(&plain_binding(role), BAD_ARGUMENT);
    assert!(error.message().contains(cause), "{role}: {error}");
    assert!(error.hint().is_some());
}

#[test]
fn a_role_that_could_free_itself_cannot_be_bound() {
    let db = Db::on_own_cluster(&[]);
    let mut ways = vec![
        ("ALTER ROLE @ SUPERUSER", "superuser"),
        ("ALTER ROLE @ REPLICATION", "replicate"),
        ("ALTER ROLE @ CREATEROLE", "create roles"),
        ("GRANT policy_admin TO @", "a say"),
        ("GRANT policy_approver TO @", "a say"),
        ("GRANT policy_pep TO @", "a say"),
        ("GRANT pg_execute_server_program TO @", "programs"),
        ("GRANT pg_read_server_files TO @", "files"),
        ("GRANT pg_write_server_files TO @", "files"),
        ("GRANT EXECUTE ON FUNCTION lo_export TO @", "files"),
        (
            "ALTER ROLE @ BYPASSRLS; GRANT pg_read_all_data TO @",
            "signing keys",
        ),
    ];
    if server_major() >= 15 {
        let grant = "GRANT SET ON PARAMETER session_preload_libraries TO @";
        ways.push((grant, "session_preload_libraries"));
    }
    if server_major() >= 16 {
        ways.push(("GRANT pg_create_subscription TO @", "subscription"));
    }
    for (number, (grant, cause)) in ways.into_iter().enumerate() {
        let (own, near) = (format!("own{number}"), format!("near{number}"));
        db.superuser().run(&format!(
            "CREATE ROLE {own} LOGIN; CREATE ROLE {near} LOGIN NOINHERIT IN ROLE {own}; {}",
            grant.replace('@', &own)
        ));
        assert_cannot_bind(&db, &own, cause);
        assert_cannot_bind(&db, &near, cause);
    }
    assert_eq!(db.admin().count("pg_policy.bindings"), 0);
}

#[test]
fn a_way_out_that_is_granted_later_stops_the_role_until_it_is_taken_back() {
    let shop = Shop::with("");
    let (mut agent, mut superuser, role) = (shop.agent(), shop.db.superuser(), &shop.role);
    agent.run("TABLE notes");
    for (grant, revoke) in [
        ("ALTER ROLE @ CREATEROLE", "ALTER ROLE @ NOCREATEROLE"),
        (
            "GRANT pg_execute_server_program TO @",
            "REVOKE pg_execute_server_program FROM @",
        ),
    ] {
        superuser.run(&grant.replace('@', role));
        for sql in [
            "TABLE notes",
            "CREATE ROLE helper",
            "COPY notes TO PROGRAM 'true'",
        ] {
            refusal(&mut agent, sql, UNGOVERNABLE);
        }
        superuser.run(&revoke.replace('@', role));
        agent.run("TABLE notes");
    }
}

#[test]
fn a_role_whose_members_would_go_free_cannot_be_bound() {
    let db = Db::new();
    let group = format!("{}_group", db.name);
    db.superuser().run(&format!("CREATE ROLE {group}"));
    assert_cannot_bind(&db, &group, "cannot log in");

    let login = db.login("agent", &[]).role;
    let member = db.login("member", &[&login]).role;
    assert_cannot_bind(&db, &login, &member);
    db.admin().run(&plain_binding(&member));
    db.admin().run(&plain_binding(&login));
}

#[test]
fn a_preloaded_server_governs_a_groups_members_and_open_connections() {
    let mut shop = Shop::unbound(Db::on_own_cluster(&["shared_preload_libraries=pg_policy"]));
    let db = &shop.db;
    db.superuser()
        .run("CREATE ROLE agents; CREATE ROLE others; GRANT ALL ON orders, notes TO agents");
    db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    let mut open = [
        db.login("early", &["agents"]),
        db.login("late", &[]),
        shop.agent(),
    ];
    open.iter_mut().for_each(|login| login.run("SELECT 1"));
    for role in ["agents", "others", &shop.role] {
        db.admin().run(&plain_binding(role));
    }
    open[1].run("SELECT 1");
    db.superuser()
        .run(&format!("GRANT agents TO {}", open[1].role));
    for login in &mut open {
        refusal(login, ONE_ROW, DENIED);
        login.run("TABLE notes");
    }

    db.superuser()
        .run(&format!("GRANT others TO {}", open[0].role));
    refusal(&mut open[0], "TABLE notes", UNGOVERNABLE);
    open[0].run("SET ROLE agents; TABLE notes");
    refusal(&mut db.login("joiner", &[&shop.role]), ONE_ROW, DENIED);
    assert_eq!(shop.owner.count("orders"), 10_000);
}

#[test]
#[ignore = "needs the extension pg_cron"]
fn a_pg_cron_job_in_a_background_worker_is_governed_or_the_role_cannot_be_bound() {
    let settings = [
        "shared_preload_libraries=pg_cron",
        "cron.use_background_workers=on",
    ];
    let shop = Shop::unbound(Db::on_own_cluster(&settings));
    let (db, role) = (&shop.db, &shop.role);
    assert_cannot_bind(db, role, "pg_cron");

    let mut superuser = db.superuser();
    superuser.run("ALTER SYSTEM SET shared_preload_libraries = pg_cron, pg_policy");
    superuser.run(&format!(
        "ALTER SYSTEM SET cron.database_name = '{}'",
        db.name
    ));
    db.cluster.restart(Shutdown::Clean);
    db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    db.admin().run(&plain_binding(role));
    db.superuser().run(&format!(
        "CREATE EXTENSION pg_cron;
         SELECT cron.schedule_in_database('purge', '@reboot', '{ONE_ROW}', current_database(), '{role}')"
    ));
    db.cluster.restart(Shutdown::Clean);
    let mut superuser = db.superuser();
    wait_until("the job is refused", || {
        superuser.count("cron.job_run_details WHERE return_message LIKE '%denied by policy%'") > 0
    });
    assert_eq!(superuser.count("orders"), 10_000);
}
