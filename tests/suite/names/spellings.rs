//! A forbid or a hold covers every spelling of a name, and nothing else grows with it.

use super::*;

#[test]
fn a_forbid_covers_a_table_or_a_column_however_it_is_written() {
    let mut office = Office::new();
    for (clauses, stopped) in [
        (r#"resource table "salaries""#, "TABLE salaries"),
        (r#"resource table "reviews""#, "TABLE hr.reviews"),
        (
            r#"resource table "public.Salaries""#,
            "DELETE FROM salaries",
        ),
        (
            r#"resource table "public.\"Payroll\"""#,
            r#"TABLE "Payroll""#,
        ),
        (r#"resource table "payroll""#, r#"TABLE "Payroll""#),
        (r#"resource "Salar*""#, "TABLE salaries"),
        (r#"resource table "Events""#, "TABLE events_one"),
        (r#"resource schema "HR""#, "TABLE hr.reviews"),
        (r#"resource view "top_earners""#, "TABLE top_earners"),
        (r#"when { resource.id in ["SALARIES"] }"#, "TABLE salaries"),
        (r#"when { resource.id like "HR.*" }"#, "TABLE hr.reviews"),
        (r#"unless { resource.id != "salaries" }"#, "TABLE salaries"),
        (
            r#"when { resource.columns contains "Email" }"#,
            "TABLE customers",
        ),
        (
            r#"when { resource.columns intersects ["\"email\""] }"#,
            "TABLE customers",
        ),
        (
            r#"when { context.functions contains "MD5" }"#,
            "SELECT md5('a')",
        ),
    ] {
        office.store(&format!("forbid {clauses}"));
        assert_eq!(office.decision(stopped), "deny", "{clauses}");
        assert_eq!(
            office.decision("SELECT name FROM customers"),
            "allow",
            "{clauses}"
        );
    }
}

#[test]
fn a_bound_role_is_stopped_by_a_name_without_its_schema() {
    let mut office = Office::new();
    let role = office.db.login("agent", &[]).role;
    office.db.superuser().run(&format!(
        "GRANT ALL ON salaries, customers TO {role}; SELECT pg_policy.bind_role('{role}', 'bot')"
    ));
    office.store(r#"forbid resource table "Salaries""#);
    let mut agent = office.db.login_as(&role);
    agent.fails("DELETE FROM salaries", SqlState::INSUFFICIENT_PRIVILEGE);
    agent.run("DELETE FROM customers");
}

#[test]
fn a_database_stands_for_every_table_in_it() {
    let mut office = Office::new();
    let (role, name) = (
        office.db.login("agent", &[]).role,
        office.db.name.to_uppercase(),
    );
    office.db.superuser().run(&format!(
        "GRANT ALL ON salaries TO {role}; SELECT pg_policy.bind_role('{role}', 'bot')"
    ));
    let mut agent = office.db.login_as(&role);
    for (rule, verdict) in [
        (
            format!(r#"require_approval resource database "{name}""#),
            "require_approval",
        ),
        (r#"forbid resource database "elsewhere""#.into(), "allow"),
        (r#"forbid resource database "*""#.into(), "deny"),
        (format!(r#"forbid resource database "{name}""#), "deny"),
    ] {
        office.store(&rule);
        for sql in [
            "SELECT 1",
            "TABLE hr.reviews",
            "DELETE FROM salaries",
            "TABLE missing",
        ] {
            assert_eq!(office.decision(sql), verdict, "{rule}: {sql}");
        }
    }
    agent.fails("DELETE FROM salaries", SqlState::INSUFFICIENT_PRIVILEGE);
    office.store(r#"forbid resource database "elsewhere""#);
    agent.run("DELETE FROM salaries");
}

#[test]
fn every_pack_stops_a_tool_in_any_spelling() {
    let db = Db::with_policies(PERMIT_ALL);
    let (mut admin, mut pep) = (db.admin(), db.pep());
    let call = |name: &str| tool(name).with(json!({"acting_for": "ann", "amount": 1}));
    let transfers = "createTransfer create-transfer CREATE_TRANSFER bank__createTransfer";
    for (pack, verdict, tools) in [
        ("fintech", "require_approval", transfers),
        ("healthcare", "deny", "ExportPatients ehr.EXPORT"),
        ("support", "require_approval", "issueRefund ExportTickets"),
        (
            "filesystem",
            "require_approval",
            "fs.writeFile fs__edit-file",
        ),
        (
            "github",
            "require_approval",
            "gh.mergePullRequest gh.createPR",
        ),
        ("redis", "deny", "cache.flushAll cache.FLUSHDB"),
    ] {
        admin.run(&format!("SELECT pg_policy.load_pack('{pack}')"));
        for name in tools.split(' ') {
            assert_eq!(pep.decision(call(name)), verdict, "{pack}: {name}");
        }
        assert_eq!(pep.decision(call("searchDocs")), "allow", "{pack}");
        admin.run(&format!("SELECT pg_policy.unload_pack('{pack}')"));
    }
    admin.run("SELECT pg_policy.load_pack('baseline')");
    assert_eq!(pep.allowed_of(3, tool("ExportOrders")), 3);
    assert_eq!(pep.allowed_of(3, tool("export_csv")), 2);
}
