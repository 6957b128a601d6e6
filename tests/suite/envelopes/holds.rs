//! A held envelope's way to running once, and each way in which a claimed approval fails.

use super::*;

const APPROVED: &str = "allow reeflex.policy/irreversible_broad_prod";

fn risky() -> Envelope {
    irreversible("broad").with("params.status", "closed")
}

#[track_caller]
fn hold(pep: &mut Conn) -> String {
    text(&risky().send(pep)["hold_id"]).to_owned()
}

fn approved_hold(db: &Db) -> String {
    let id = hold(&mut db.pep());
    db.approver().approve(&id);
    id
}

impl Envelope {
    fn claiming(self, hold_id: impl Into<Value>) -> Self {
        self.with(
            "approval",
            json!({"present": true, "hold_id": hold_id.into()}),
        )
    }

    #[track_caller]
    fn assert_refused(&self, pep: &mut Conn, why: &str) {
        let result = self.send(pep);
        assert_eq!(
            ["decision", "rule", "reason"].map(|key| text(&result[key])),
            [
                "deny",
                "reeflex.core/hold_validation",
                &format!("reeflex_hold_{why}")
            ],
            "{}",
            self.0
        );
    }
}

#[test]
fn asking_again_returns_the_same_hold() {
    let db = with_risk();
    let mut pep = db.pep();
    let (first, again) = (risky().send(&mut pep), risky().send(&mut pep));
    assert_eq!(first["hold_id"], again["hold_id"]);
    assert_ne!(first["decision_id"], again["decision_id"]);
    let waiting = format!(
        "pg_policy.pending_requests WHERE request_id = {} AND expires_at = {}",
        quote(text(&first["hold_id"])),
        quote(text(&again["expires_ts"]))
    );
    assert_eq!(db.approver().count(&waiting), 1);
}

#[test]
fn an_approval_is_used_once_whether_or_not_it_is_claimed() {
    let db = with_risk();
    let mut pep = db.pep();
    let first = approved_hold(&db);
    assert_eq!(risky().claiming(&*first).ruling(&mut pep), APPROVED);
    risky()
        .claiming(&*first)
        .assert_refused(&mut pep, "consumed");

    let second = approved_hold(&db);
    assert_ne!(second, first);
    // A spent hold is no key to a fresh approval of the same action.
    risky().claiming(first).assert_refused(&mut pep, "consumed");
    assert_eq!(risky().ruling(&mut pep), APPROVED);
    risky()
        .claiming(second)
        .assert_refused(&mut pep, "consumed");
    assert_eq!(risky().ruling(&mut pep), BROAD);
}

#[test]
fn of_concurrent_retries_exactly_one_runs() {
    let db = with_risk();
    let retry = risky().claiming(approved_hold(&db));
    let mut rulings = race(5, || db.pep(), |pep| retry.ruling(pep));
    rulings.sort();
    assert_eq!(rulings[0], APPROVED);
    assert_eq!(rulings[1..], ["deny reeflex.core/hold_validation"; 4]);
}

#[test]
fn a_retry_may_differ_in_what_is_not_the_action() {
    let db = with_risk();
    let retry = risky()
        .claiming(approved_hold(&db))
        .with("agent.session_id", "later")
        .with(
            "meta",
            json!({"nonce": "2", "timestamp": "2030-01-01T00:00:00Z"}),
        )
        .with("trajectory_ref", "t");
    assert_eq!(retry.ruling(&mut db.pep()), APPROVED);
}

#[test]
fn an_approval_covers_no_other_action_or_actor_and_survives_the_attempt() {
    let db = with_risk();
    let mut pep = db.pep();
    let retry = risky().claiming(approved_hold(&db));
    for (path, value, why) in [
        ("params.status", json!("open"), "envelope_mismatch"),
        ("params.amount", json!(1), "envelope_mismatch"),
        ("magnitude.count", json!(2), "envelope_mismatch"),
        ("target.ref", json!("8"), "envelope_mismatch"),
        ("target.environment", json!("dev"), "envelope_mismatch"),
        ("action.namespace", json!("bank"), "envelope_mismatch"),
        ("action.ability", json!("shop/other"), "envelope_mismatch"),
        ("axes.externality", json!("outbound"), "envelope_mismatch"),
        ("agent.id", json!("other"), "actor_mismatch"),
    ] {
        retry
            .clone()
            .with(path, value)
            .assert_refused(&mut pep, why);
    }
    let for_another_person = retry.clone().with("agent.on_behalf_of", "eve");
    assert_eq!(
        for_another_person.ruling(&mut pep),
        "deny reeflex.core/hold_validation"
    );
    assert_eq!(retry.ruling(&mut pep), APPROVED);
}

#[test]
fn a_claim_of_no_such_hold_is_refused_even_for_a_harmless_action() {
    let db = with_risk();
    let mut pep = db.pep();
    let tool_request = pep.ask_for_tool(&db.token_for("bot", "write"), "shop/op");
    db.approver().approve(&tool_request);
    let unused = "00000000-0000-7000-8000-000000000000";
    for id in [
        json!(null),
        json!(""),
        json!("x"),
        json!(7),
        json!(unused),
        json!(tool_request),
    ] {
        action("read")
            .claiming(id)
            .assert_refused(&mut pep, "not_found");
    }
    assert_eq!(db.audit_rows("decision"), 6);
}

#[test]
fn a_pending_or_rejected_hold_approves_nothing() {
    let db = with_risk();
    let mut pep = db.pep();
    let id = hold(&mut pep);
    risky()
        .claiming(&*id)
        .assert_refused(&mut pep, "not_approved");
    db.approver().run(&resolution(&id, false));
    risky().claiming(id).assert_refused(&mut pep, "rejected");
    assert_eq!(risky().send(&mut pep)["decision"], "deny");
}

#[test]
fn an_approval_expires() {
    let db = with_risk();
    db.admin().set("hold_lifetime", "3 seconds");
    let (mut pep, mut approver) = (db.pep(), db.approver());
    let id = hold(&mut pep);
    approver.approve(&id);
    approver.wait_until_expired(&id);
    risky().claiming(id).assert_refused(&mut pep, "expired");
}

#[test]
fn a_later_forbid_wins_over_a_valid_claim() {
    let db = with_risk();
    let retry = risky().claiming(approved_hold(&db));
    db.admin()
        .load(r#"policy "closed" forbid action tool "shop/*""#);
    assert_eq!(retry.ruling(&mut db.pep()), "deny reeflex.policy/closed");
}
