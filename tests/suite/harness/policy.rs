//! Shorthand for the extension's most used functions.

use serde_json::{Value, json};

use super::connection::{Conn, quote};
use super::database::Db;

pub const PERMIT_ALL: &str = r#"policy "all" permit action tool "*""#;

/// A call whose arguments do not matter.
pub const EVALUATE: &str = "SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'search')";

/// The arguments of a decision.
#[derive(Clone)]
pub struct Request {
    principal: String,
    tool: String,
    resource: (String, String),
    context: Value,
    session: Option<String>,
}

/// Agent "bot" calls a tool, on no resource in particular.
pub fn tool(name: &str) -> Request {
    Request {
        principal: "bot".into(),
        tool: name.into(),
        resource: ("*".into(), "*".into()),
        context: json!({}),
        session: None,
    }
}

impl Request {
    pub fn by(mut self, agent: &str) -> Self {
        self.principal = agent.into();
        self
    }

    pub fn on(mut self, resource_type: &str, resource_id: &str) -> Self {
        self.resource = (resource_type.into(), resource_id.into());
        self
    }

    pub fn with(mut self, context: Value) -> Self {
        self.context = context;
        self
    }

    pub fn in_session(mut self, session: &str) -> Self {
        self.session = Some(session.into());
        self
    }

    /// This request as an item of `evaluate_batch`.
    pub fn batch_item(&self) -> Value {
        json!({
            "principal_type": "agent", "principal_id": self.principal,
            "action_type": "tool", "action_id": self.tool,
            "resource_type": self.resource.0, "resource_id": self.resource.1,
            "context": self.context, "session_id": self.session,
        })
    }

    /// A SELECT that passes this request to `function`.
    pub fn call(&self, function: &str) -> String {
        format!(
            "SELECT pg_policy.{function}('agent', {}, 'tool', {}, {}, {}, {}, {})",
            quote(&self.principal),
            quote(&self.tool),
            quote(&self.resource.0),
            quote(&self.resource.1),
            quote(&self.context),
            self.session.as_ref().map_or("NULL".into(), quote),
        )
    }
}

impl Conn {
    #[track_caller]
    pub fn evaluate(&mut self, request: Request) -> Value {
        self.one(&request.call("evaluate"))
    }

    #[track_caller]
    pub fn simulate(&mut self, request: Request) -> Value {
        self.one(&request.call("simulate"))
    }

    /// The `decision` of `evaluate`.
    #[track_caller]
    pub fn decision(&mut self, request: Request) -> Value {
        self.evaluate(request)["decision"].take()
    }

    #[track_caller]
    pub fn evaluate_batch(&mut self, requests: &[Request]) -> Vec<Value> {
        let items = quote(Value::from_iter(requests.iter().map(Request::batch_item)));
        self.column(&format!(
            "SELECT jsonb_array_elements(pg_policy.evaluate_batch({items}))"
        ))
    }

    /// Makes the same call `times` times, and counts those allowed.
    #[track_caller]
    pub fn allowed_of(&mut self, times: usize, request: Request) -> usize {
        let decisions = (0..times).map(|_| self.decision(request.clone()));
        decisions.filter(|decision| decision == "allow").count()
    }

    /// Replaces the set named "test", and returns the policy version.
    #[track_caller]
    pub fn load(&mut self, document: &str) -> i64 {
        let document = quote(document);
        self.one(&format!(
            "SELECT pg_policy.load_policies('test', {document})"
        ))
    }

    #[track_caller]
    pub fn set(&mut self, key: &str, value: &str) {
        self.run(&format!("SELECT pg_policy.set_setting('{key}', '{value}')"));
    }

    /// The audit row of a result that has a `log_id`, or null.
    #[track_caller]
    pub fn audit_row(&mut self, result: &Value) -> Value {
        let id = result["log_id"].as_str().expect("the result has a log_id");
        self.json(&format!(
            "(SELECT a FROM pg_policy.audit_logs a WHERE log_id = '{id}')"
        ))
    }
}

impl Db {
    /// A database on the shared cluster with these policies loaded.
    pub fn with_policies(document: &str) -> Self {
        let db = Self::new();
        db.admin().load(document);
        db
    }

    /// How many audit rows there are of one `kind`.
    pub fn audit_rows(&self, kind: &str) -> i64 {
        let rows = format!("pg_policy.audit_logs WHERE kind = '{kind}'");
        self.auditor().count(&rows)
    }

    /// The chain verifies, and `seq` has no gap and `log_id` no repeat.
    #[track_caller]
    pub fn assert_audit_intact(&self) {
        let mut auditor = self.auditor();
        auditor.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let report = auditor.json("pg_policy.verify_audit()");
        assert_eq!(report["ok"], true, "{report}");
        let dense =
            "SELECT max(seq) - min(seq) + 1 = count(*) AND count(DISTINCT log_id) = count(*)
                     FROM pg_policy.audit_logs";
        assert!(auditor.one::<bool>(dense), "a gap or a repeat in the log");
    }

    /// The process id of this database's audit writer, if one is running.
    pub fn writer(&self) -> Option<i32> {
        self.outside().one(&format!(
            "SELECT max(pid) FROM pg_stat_activity
             WHERE backend_type = 'pg_policy audit writer' AND datname = '{}'",
            self.name
        ))
    }
}
