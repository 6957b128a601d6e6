//! `pg-policy doctor` lists the names that match nothing.

use super::run::*;
use crate::harness::*;

#[test]
fn doctor_lists_an_absent_name_and_fails_on_one_that_has_become_a_slip() {
    let db = Db::with_policies(r#"forbid resource table ["public.invoices", "Salaries"]"#);
    db.superuser().run("CREATE TABLE salaries ()");
    let cli = Cli::of(&db, &db.login("doctor", &["policy_admin"]));
    let finding = |options: &[&str]| {
        let report = cli.run(&[&["doctor", "--json"], options].concat()).json();
        let checks = report["checks"].as_array().unwrap().iter();
        let found: Vec<_> = checks.filter(|check| check["check"] == "names").collect();
        assert_eq!(found.len(), 1, "{report:#}");
        found[0].clone()
    };
    let absent = finding(&[]);
    assert_eq!(absent["status"], "warning");
    assert!(
        absent["message"]
            .as_str()
            .unwrap()
            .contains("public.invoices")
    );

    db.superuser().run("CREATE TABLE invoice ()");
    assert_eq!(finding(&[])["status"], "problem");

    let remote = Db::empty("");
    remote.superuser().run("CREATE TABLE invoices ()");
    let url = remote.url(&remote.login("reader", &[]).role);
    assert_eq!(finding(&["--data-url", &url])["status"], "ok");
}

#[test]
fn doctor_lists_the_names_that_may_be_slips_and_none_of_the_packs() {
    let db = Db::with_policies(
        r#"forbid principal agent "leader" action tool "delete" resource database "warehouse""#,
    );
    db.admin().run(
        "SELECT pg_policy.create_api_key('reader', '{read}');
         SELECT pg_policy.load_pack(name) FROM pg_policy.list_packs()",
    );
    let listed = |role| {
        let cli = Cli::of(&db, &db.login(role, &[role]));
        let report = cli.run(&["doctor", "--json"]).json();
        let checks = report["checks"].as_array().unwrap().iter();
        let found = checks.filter(|check| check["check"] == "names");
        let name = |check: &Value| {
            assert_eq!(check["status"], "warning", "{check}");
            let mut quoted = check["message"].as_str().unwrap().rsplit('"');
            quoted.nth(1).unwrap().to_owned()
        };
        found.map(name).collect::<Vec<_>>()
    };
    assert_eq!(listed("policy_admin"), ["delete", "leader", "warehouse"]);
    assert_eq!(listed("policy_auditor"), ["delete", "warehouse"]);
}
