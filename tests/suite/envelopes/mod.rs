//! Action envelopes through `decide`, and the `risk` pack behind it.

mod budgets;
mod holds;
mod mapping;
mod rules;

use crate::harness::*;

const ALLOWED: &str = "allow reeflex.policy/default_allow";
const READ_ALLOWED: &str = "allow reeflex.policy/read_only_internal";
const UNCLASSIFIED: &str = "require_approval reeflex.policy/unclassified_action";
const SYSTEMIC: &str = "deny reeflex.policy/irreversible_systemic_prod";
const BROAD: &str = "require_approval reeflex.policy/irreversible_broad_prod";
const OVER_DELETIONS: &str = "require_approval reeflex.policy/session_delete_budget";
const OVER_BUDGET: &str = "require_approval reeflex.policy/cumulative_budget";

fn with_risk() -> Db {
    let db = Db::new();
    db.admin().run("SELECT pg_policy.load_pack('risk')");
    db
}

#[derive(Clone)]
struct Envelope(Value);

/// Agent "bot" does something recoverable and internal to one object in production.
fn action(verb: &str) -> Envelope {
    Envelope(json!({
        "agent": {"id": "bot", "session_id": "first"},
        "action": {"namespace": "shop", "verb": verb, "ability": "shop/op"},
        "target": {"kind": "order", "ref": "7", "environment": "production"},
        "axes": {"reversibility": "recoverable", "blast_radius": "single", "externality": "internal"},
    }))
}

fn irreversible(blast_radius: &str) -> Envelope {
    action("update")
        .with("axes.reversibility", "irreversible")
        .with("axes.blast_radius", blast_radius)
}

impl Envelope {
    /// Sets the field at a dotted path.
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path
            .split('.')
            .fold(&mut self.0, |json, key| &mut json[key]) = value.into();
        self
    }

    fn count(self, objects: i64) -> Self {
        self.with("magnitude.count", objects)
    }

    fn call(&self) -> String {
        format!("SELECT pg_policy.decide({})", quote(&self.0))
    }

    #[track_caller]
    fn send(&self, pep: &mut Conn) -> Value {
        pep.one(&self.call())
    }

    /// The decision and the rule, with a space between.
    #[track_caller]
    fn ruling(&self, pep: &mut Conn) -> String {
        let result = self.send(pep);
        format!("{} {}", text(&result["decision"]), text(&result["rule"]))
    }
}

#[track_caller]
fn text(json: &Value) -> &str {
    json.as_str().expect("a string")
}

/// Sends each envelope in a session of its own, so that no budget carries over.
#[track_caller]
fn assert_each_alone(cases: impl IntoIterator<Item = (Envelope, impl AsRef<str>)>) {
    let db = with_risk();
    let mut pep = db.pep();
    for (position, (envelope, expected)) in cases.into_iter().enumerate() {
        let envelope = envelope.with("agent.session_id", position.to_string());
        assert_eq!(
            envelope.ruling(&mut pep),
            expected.as_ref(),
            "{}",
            envelope.0
        );
    }
}
