//! `pg-policy freeze` and `pg-policy thaw`.

use super::run::*;
use crate::harness::*;

#[test]
fn each_freeze_stops_writes_until_it_is_lifted_itself() {
    let db = Db::with_policies(PERMIT_ALL);
    let (cli, mut pep) = (Cli::of(&db, &db.admin()), db.pep());
    assert_eq!(pep.decision(tool("mail")), "allow");
    let auditor = Cli::of(&db, &db.auditor());
    auditor.run(&["freeze"]).exits(1).says("policy_admin");

    cli.run(&["freeze", "bot", "--reason", "Zoë's call"])
        .exits(0)
        .says("allowed: principal bot.");
    assert_eq!(pep.decision(tool("mail")), "deny");
    assert_eq!(pep.decision(tool("mail").by("other")), "allow");
    let why = "pg_policy.setting_history WHERE reason = 'Zoë''s call'";
    assert_eq!(db.admin().count(why), 1);

    let both = json!({"frozen": true, "frozen_principals": ["bot"]});
    assert_eq!(cli.json(&["freeze"]), both);
    cli.run(&["thaw", "bot"])
        .says("allowed: the whole database.");
    assert_eq!(pep.decision(tool("mail")), "deny");
    cli.run(&["thaw"]).says("Nothing is frozen");
    assert_eq!(pep.decision(tool("mail")), "allow");

    cli.run(&["freeze", "bto"])
        .exits(1)
        .says("check its spelling");
}
