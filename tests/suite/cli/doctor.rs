//! `pg-policy doctor` finds each fault, and the fix that it gives works.

use super::run::*;
use crate::harness::*;

const EVERY_RIGHT: &[&str] = &["policy_admin", "policy_auditor", "pg_read_all_stats"];

struct Patient {
    db: Db,
    cli: Cli,
    /// A bound role, which is also the data role.
    agent: String,
}

impl Patient {
    fn new() -> Self {
        Self::of(Db::new())
    }

    fn of(db: Db) -> Self {
        let agent = db.login("agent", &[]).role;
        db.superuser().run(&format!(
            "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE TABLE orders ();
             SELECT pg_policy.bind_role('{agent}', 'bot', '{{\"team\": \"data\"}}')"
        ));
        db.admin().load(r#"policy "p" permit action tool "search""#);
        let cli = Cli::of(&db, &db.login("doctor", EVERY_RIGHT));
        let patient = Self { db, cli, agent };
        patient.wait_for_agent_to_leave();
        patient
    }

    fn wait_for_agent_to_leave(&self) {
        let mut superuser = self.db.superuser();
        let sessions = format!("pg_stat_activity WHERE usename = '{}'", self.agent);
        wait_until("the agent has left", || superuser.count(&sessions) == 0);
    }

    fn examine(&self) -> Value {
        examine(&self.cli, &["--data-url", &self.db.url(&self.agent)])
    }

    /// Makes a fault, sees it found, runs the SQL of its fix, and sees it gone.
    #[track_caller]
    fn cure(&self, fault: &str, check: &str, status: &str, message: &str) {
        self.db.superuser().run(fault);
        let report = self.examine();
        let found = finding(&report, check);
        assert_eq!(found["status"], status, "{fault}: {report:#}");
        assert!(
            found["message"].as_str().unwrap().contains(message),
            "{found}"
        );
        let fix = found["fix"].as_str().unwrap();
        let sql = &fix[fix.find("un: ").unwrap() + 4..=fix.rfind(';').unwrap()];
        self.db.superuser().run(sql);
        self.wait_for_agent_to_leave();
        assert_eq!(self.examine()["ok"], true, "{fix}");
    }
}

/// The report, whose `ok` the exit status must agree with.
#[track_caller]
fn examine(cli: &Cli, options: &[&str]) -> Value {
    let ran = cli.run(&[&["doctor", "--json"], options].concat());
    let report = ran.json();
    ran.exits(i32::from(report["ok"] != true));
    report
}

#[track_caller]
fn finding<'a>(report: &'a Value, check: &str) -> &'a Value {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let found = checks.find(|found| found["check"] == check);
    found.unwrap_or_else(|| panic!("no {check} in {report:#}"))
}

fn checks_that_are(report: &Value, status: &str) -> String {
    let checks = report["checks"].as_array().unwrap().iter();
    // Other tests make roles on the same cluster, of which `set_up` may warn.
    let checks = checks.filter(|found| found["status"] == status && found["check"] != "set_up");
    let names: Vec<_> = checks
        .map(|found| found["check"].as_str().unwrap())
        .collect();
    names.join(" ")
}

#[test]
fn what_a_login_cannot_check_is_skipped_and_never_fine() {
    let patient = Patient::new();
    let (db, report) = (&patient.db, patient.examine());
    assert_eq!(report["ok"], true);
    assert_eq!(checks_that_are(&report, "skipped"), "");
    // Test servers run without fsync.
    assert_eq!(checks_that_are(&report, "warning"), "durability");

    let nobody = Cli::of(db, &db.login("nobody", &[]));
    assert_eq!(
        checks_that_are(&examine(&nobody, &[]), "ok"),
        "version track_counts"
    );
    nobody
        .run(&["doctor"])
        .exits(1)
        .says("PROBLEM  login")
        .says("lacks policy_auditor")
        .says("12 checks skipped");

    let report = examine(&Cli::of(db, &db.admin()), &[]);
    assert_eq!(
        checks_that_are(&report, "skipped"),
        "workers chain data_role"
    );
}

#[test]
fn a_setting_that_was_left_on_is_found() {
    let patient = Patient::new();
    for (key, value, check, status) in [
        ("enforcement_mode", "log_only", "mode", "problem"),
        ("enforcement_mode", "guide", "mode", "problem"),
        ("frozen", "on", "frozen", "problem"),
        ("default_decision", "allow", "policies", "warning"),
        ("audit_commit", "async", "durability", "warning"),
    ] {
        let fault = format!("SELECT pg_policy.set_setting('{key}', '{value}')");
        patient.cure(&fault, check, status, &format!("{key} is {value}"));
    }
    for (key, value, check) in [
        ("enforcement_mode", "log_only", "mode"),
        ("frozen", "on", "frozen"),
    ] {
        let fault = format!("SELECT pg_policy.set_principal_setting('o''bot', '{key}', '{value}')");
        patient.cure(
            &fault,
            check,
            "warning",
            &format!("{key} is {value} for principal"),
        );
    }
    patient.db.admin().run("SELECT pg_policy.drop_policy('p')");
    assert_eq!(finding(&patient.examine(), "policies")["status"], "warning");
    patient
        .db
        .admin()
        .run("SELECT pg_policy.load_pack('guardrails')");
    assert_eq!(finding(&patient.examine(), "policies")["status"], "warning");
}

#[test]
fn an_issuer_without_options_or_keys_is_found() {
    let patient = Patient::new();
    let key =
        r#"{"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}"#;
    let bare = format!(r#"SELECT pg_policy.add_issuer('idp', 'agents', '{{"keys": [{key}]}}')"#);
    patient.cure(&bare, "issuers", "warning", "shares its user ids");
    assert_eq!(finding(&patient.examine(), "issuers")["status"], "ok");

    let options = r#"options => '{"refreshed_by": "policy_pep"}'"#;
    let keyless = format!("SELECT pg_policy.add_issuer('new', 'agents', {options})");
    patient.db.admin().run(&keyless);
    assert_eq!(
        finding(&patient.examine(), "issuers")["message"],
        r#"issuer "new" has no keys yet"#
    );
}

#[test]
fn what_undoes_a_set_up_is_found() {
    let patient = Patient::of(Db::on_own_cluster(&[]));
    let (db, pep) = (&patient.db, patient.db.pep().role);
    assert_eq!(finding(&patient.examine(), "set_up")["status"], "ok");
    for (setting, through) in [
        ("log_statement = 'all'", "log_parameter_max_length"),
        ("log_parameter_max_length_on_error = -1", "_on_error"),
        ("pgaudit.log_parameter = on", "pgaudit"),
    ] {
        let fault = format!("ALTER ROLE {pep} SET {setting}");
        patient.cure(&fault, "set_up", "problem", through);
    }
    let backup = "CREATE ROLE backup LOGIN IN ROLE pg_read_all_data";
    patient.cure(backup, "set_up", "warning", "pg_dump");
    let unbind = format!("SELECT pg_policy.unbind_role('{}')", patient.agent);
    patient.cure(&unbind, "data_role", "problem", "is not bound");

    let init = ["init", "--url", &db.url("postgres")];
    let (name, init) = (&db.name, || stdout_of(pg_policy().args(init)));
    // The patient's own role has the name that init wants.
    db.superuser()
        .run(&format!("ALTER ROLE {} RENAME TO by_hand", patient.agent));
    init();
    for (fault, message) in [
        (
            format!("SELECT pg_policy.unbind_role('{name}_agent')"),
            "is not bound",
        ),
        (
            format!("SELECT pg_policy.lift_login_limit('{name}_stdio')"),
            "is not limited",
        ),
        (
            format!("ALTER ROLE {name}_stdio RESET ALL"),
            "is not limited",
        ),
    ] {
        db.superuser().run(&fault);
        patient.cli.run(&["doctor"]).exits(1).says(message);
        init();
        assert_eq!(finding(&patient.examine(), "set_up")["status"], "ok");
    }
}

#[test]
fn an_unloaded_hook_is_found() {
    let patient = Patient::new();
    let (role, name) = (&patient.agent, &patient.db.name);
    let setting = "session_preload_libraries";
    for (fault, place) in [
        (
            format!("IN DATABASE {name} SET {setting} = plpgsql"),
            "here",
        ),
        (format!("RESET {setting}"), "in other databases"),
        (format!("IN DATABASE {name} RESET ALL"), "for this database"),
        (
            format!("IN DATABASE postgres SET {setting} = plpgsql"),
            "\"postgres\"",
        ),
    ] {
        patient.cure(
            &format!("ALTER ROLE {role} {fault}"),
            "hooks",
            "problem",
            place,
        );
    }
    let mut agent = patient.db.login_as(role);
    agent.fails("SELECT 1", SqlState::INSUFFICIENT_PRIVILEGE);
    let attributes = "(SELECT attributes FROM pg_policy.bindings)";
    assert_eq!(patient.db.admin().json(attributes), json!({"team": "data"}));
}

#[test]
fn a_standbys_connection_from_before_its_binding_is_found() {
    let patient = Patient::of(Db::on_own_cluster(&[]));
    let role = patient.db.login("late", &[]).role;
    let standby = patient.db.standby();
    let cli = Cli::of(&standby, &standby.superuser());
    assert_eq!(finding(&examine(&cli, &[]), "connections")["status"], "ok");

    let _free = standby.login_as(&role);
    let bind = format!("SELECT pg_policy.bind_role('{role}', 'other')");
    patient.db.admin().run(&bind);
    wait_until("the standby has the binding", || {
        standby.superuser().count("pg_policy.bindings") == 2
    });
    let report = examine(&cli, &[]);
    assert_eq!(finding(&report, "connections")["status"], "problem");
}

#[test]
fn an_over_privileged_role_is_found() {
    let patient = Patient::new();
    let role = &patient.agent;
    let group = patient.db.login("group", &[]).role;
    for (fault, status, message) in [
        (
            format!("GRANT policy_pep TO {role}"),
            "problem",
            "policy_pep",
        ),
        (
            format!("GRANT postgres TO {role}"),
            "problem",
            "superuser, through role postgres",
        ),
        (
            format!("GRANT pg_read_server_files TO {role}"),
            "problem",
            "pg_read_server_files",
        ),
        (
            format!("ALTER ROLE {role} BYPASSRLS"),
            "problem",
            "BYPASSRLS",
        ),
        (
            format!("GRANT {group} TO {role}; ALTER ROLE {group} CREATEROLE"),
            "problem",
            "CREATEROLE, through",
        ),
        (
            format!("GRANT pg_read_all_data TO {role}"),
            "warning",
            "pg_read_all_data",
        ),
        (
            "GRANT CREATE ON SCHEMA public TO PUBLIC".into(),
            "warning",
            "create objects",
        ),
        (
            format!("GRANT ALL ON orders TO {role}"),
            "warning",
            "triggers",
        ),
    ] {
        patient.cure(&fault, "bound_roles", status, message);
    }
    assert_eq!(finding(&patient.examine(), "data_role")["status"], "ok");
    patient
        .db
        .superuser()
        .run(&format!("ALTER TABLE orders OWNER TO {role}"));
    assert_eq!(
        checks_that_are(&patient.examine(), "problem"),
        "bound_roles data_role"
    );

    for (login, message) in [
        ("postgres", "is a superuser"),
        ("no_such_role", "cannot connect"),
    ] {
        let doctor = patient
            .cli
            .run(&["doctor", "--data-url", &patient.db.url(login)]);
        doctor.exits(1).says(message);
    }
}

#[test]
fn a_grant_that_skips_row_security_on_a_managed_host_is_found() {
    let (patient, remote) = (Patient::new(), Db::empty(""));
    let role = remote.login("reader", &[]).role;
    remote.superuser().run(&format!(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE TABLE notes (tenant text) PARTITION BY LIST (tenant);
         CREATE TABLE middle PARTITION OF notes DEFAULT PARTITION BY LIST (tenant);
         CREATE TABLE leaf PARTITION OF middle DEFAULT;
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}"
    ));
    let examine = || examine(&patient.cli, &["--data-url", &remote.url(&role)]);
    assert_eq!(examine()["ok"], true);

    (remote.superuser()).run("ALTER TABLE notes ENABLE ROW LEVEL SECURITY");
    let report = examine();
    assert_eq!(checks_that_are(&report, "problem"), "data_role");
    let fix = finding(&report, "data_role")["fix"].as_str().unwrap();
    remote.superuser().run(fix.strip_prefix("Run: ").unwrap());
    assert_eq!(examine()["ok"], true, "{fix}");
}

#[test]
fn a_broken_chain_a_wrong_version_and_uncounted_writes_are_found() {
    let patient = Patient::new();
    let db = &patient.db;
    let checkpoint = patient.cli.ok(&["audit", "checkpoint"]);
    tamper(db, "DELETE FROM pg_policy.audit_logs WHERE seq = 2");
    let report = examine(&patient.cli, &["--checkpoint", &checkpoint]);
    assert_eq!(checks_that_are(&report, "problem"), "chain");

    tamper(db, "UPDATE pg_policy.audit_logs SET user_id = 'other'");
    db.superuser().run(&format!(
        "UPDATE pg_extension SET extversion = '0.0.9' WHERE extname = 'pg_policy';
         ALTER ROLE {} SET track_counts = off",
        patient.agent
    ));
    assert_eq!(
        checks_that_are(&patient.examine(), "problem"),
        "version chain track_counts"
    );
    patient
        .cli
        .run(&["doctor"])
        .says("at seq 1,")
        .says("ALTER EXTENSION pg_policy UPDATE");

    let bare = Db::empty("");
    let report = examine(&Cli::of(&bare, &bare.login("nobody", &[])), &[]);
    assert_eq!(checks_that_are(&report, "problem"), "version");
}

#[test]
fn a_server_with_no_slot_for_the_writer_is_found() {
    // The logical replication launcher takes the only one.
    let db = Db::on_own_cluster(&["max_worker_processes=1"]);
    let cli = Cli::of(
        &db,
        &db.login("monitor", &["pg_read_all_stats", "policy_approver"]),
    );
    let report = examine(&cli, &[]);
    assert_eq!(checks_that_are(&report, "problem"), "workers");
    cli.run(&["doctor"])
        .says("1 of 1 worker slots")
        .says("Raise max_worker_processes");
}
