//! On whose behalf a bound role's statements run: its binding's principal, or after `act_as` the
//! token's, until the transaction ends.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use token::Scope;

use super::governed::Subject;
use super::{admission, last_decision, scope};
use crate::decide::Statement;
use crate::error::{Error, Result};
use crate::identity::{ACT_AS, Caller};
use crate::json::{JsonText, Jsonb, JsonbBuf, Value};
use crate::pg::hooks;
use crate::store::bindings::{self, Binding, Standing};

/// A tool of the gateway's, each of whose calls is one statement in a transaction of its own.
/// Naming one can only make a call stricter, since whoever holds a token may name any.
#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Query,
    Explain,
    Execute,
}

impl Tool {
    pub fn named(name: &str) -> Result<Self> {
        let all = [Self::Query, Self::Explain, Self::Execute];
        all.into_iter()
            .find(|tool| tool.name() == name)
            .ok_or_else(|| {
                Error::bad_argument("tool is not one of the gateway's").hint(format!(
                    "Leave it out, or pass one of {}.",
                    all.map(Self::name).join(", ")
                ))
            })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Query => "postgresql_query",
            Self::Explain => "postgresql_explain",
            Self::Execute => "postgresql_execute",
        }
    }
}

struct Actor {
    caller: Caller,
    context: JsonbBuf,
    tool: Option<Tool>,
}

thread_local! {
    static ACTOR: RefCell<Option<Rc<Actor>>> = const { RefCell::new(None) };
    /// The transaction has put a statement to the policies.
    static HAS_DECIDED: Cell<bool> = const { Cell::new(false) };
}

pub fn act_as(token: &str, tool: Option<Tool>) -> Result<()> {
    // First, so that not even a failed call leaves the token for later statements to read.
    hooks::erase_from_client_text(token);
    if admission::governing()?.is_none() {
        return Err(Error::refused("act_as needs a bound role")
            .hint("Have an administrator bind this login with bind_role."));
    }
    if !scope::is_outside_statements() || !hooks::is_sending_to_client() {
        return Err(Error::refused("act_as cannot be called inside a statement")
            .hint("Send it by itself, as SELECT pg_policy.act_as($1)."));
    }
    if current().is_some() || HAS_DECIDED.get() {
        return Err(Error::wrong_state(
            "act_as works once in a transaction, before its other statements",
        )
        .hint("Begin a new transaction for each caller."));
    }
    // On a pooled connection, the last decision was another caller's.
    last_decision::forget();
    let scope = if tool == Some(Tool::Execute) {
        Scope::Write
    } else {
        Scope::Read
    };
    let caller = Caller::admit(token, scope, ACT_AS)?;
    let context = context_of(&caller, tool);
    // A text that has not even been decided must not reach the server's log.
    hooks::keep_errors_from_log(tool.is_some());
    ACTOR.set(Some(Rc::new(Actor {
        caller,
        context,
        tool,
    })));
    Ok(())
}

fn context_of(caller: &Caller, tool: Option<Tool>) -> JsonbBuf {
    let own: JsonbBuf = caller
        .context
        .clone()
        .unwrap_or_else(|| JsonText("{}".into()))
        .into();
    let Some(tool) = tool else { return own };
    let members = own.root().members().filter(|(key, _)| *key != b"tool");
    let members =
        members.filter_map(|(key, value)| Some((str::from_utf8(key).ok()?, Value::Jsonb(value))));
    Value::Object(members.chain([("tool", tool.name().into())]).collect()).build()
}

fn current() -> Option<Rc<Actor>> {
    ACTOR.with_borrow(Clone::clone)
}

/// Whether this transaction is a call of a tool.
pub fn is_tool_call() -> bool {
    current().is_some_and(|actor| actor.tool.is_some())
}

/// Whether the next statement is the agent's own, which is decided whatever its kind.
pub fn awaits_tool_statement() -> bool {
    !HAS_DECIDED.get() && is_tool_call()
}

/// The statement as its principal's. Unless it needs no policy, it counts against the token's rate
/// limit, of which `act_as` has paid for the first.
pub fn statement(binding: &Binding, subject: Subject) -> Result<Statement> {
    hooks::keep_errors_from_log(false);
    let needs_no_policy = subject.needs_no_policy && !is_tool_call();
    if !needs_no_policy
        && HAS_DECIDED.replace(true)
        && let Some(actor) = current()
    {
        actor.caller.count(1, ACT_AS)?;
    }
    let mut statement = unrecorded_statement(binding, subject);
    statement.needs_no_policy = needs_no_policy;
    Ok(statement)
}

/// Likewise for one that is only simulated, and so counts for nothing.
pub fn unrecorded_statement(binding: &Binding, subject: Subject) -> Statement {
    let actor = current();
    let (principal_id, session_id, context) = match &actor {
        Some(actor) => (
            &actor.caller.user_id,
            actor.caller.session_id.as_deref(),
            &actor.context,
        ),
        None => (&binding.principal_id, None, &binding.attributes),
    };
    let mut statement = Statement::new(
        principal_id,
        session_id,
        context.clone(),
        subject.text,
        subject.inspection,
    );
    (statement.parameters, statement.is_bound) = (subject.parameters, true);
    if let Some(actor) = actor {
        actor.restrict(&mut statement);
    }
    statement
}

impl Actor {
    fn restrict(&self, statement: &mut Statement) {
        let read_only = match self.tool {
            Some(Tool::Query | Tool::Explain) => Some(
                "this tool is read-only, and the statement could change data, settings or locks",
            ),
            _ if self.caller.scopes.includes(Scope::Write) => None,
            _ => Some(
                "the token may only read, and the statement could change data, settings or locks",
            ),
        };
        statement.refusal_of_writes = read_only.map(str::to_owned);
        if self.tool.is_some() {
            statement
                .refusal
                .clone_from(&statement.inspection.transient);
        }
        if self.tool == Some(Tool::Explain) && statement.inspection.statement_type == "EXPLAIN" {
            statement.action_id = "explain_query".into();
        }
    }
}

/// Reads the principal and the context in force; `None` for a role that is not governed.
pub fn in_force<T>(read: impl FnOnce(&str, Jsonb<'_>) -> T) -> Result<Option<T>> {
    // A procedure that commits goes on as the principal that it began as.
    if let Some(running) = scope::running() {
        return Ok(Some(
            running.read(|it| read(&it.principal_id, it.context.root())),
        ));
    }
    Ok(match (current(), bindings::of_session()?) {
        (Some(actor), _) => Some(read(&actor.caller.user_id, actor.context.root())),
        (None, Standing::Bound { binding, .. }) => {
            Some(read(&binding.principal_id, binding.attributes.root()))
        }
        (None, _) => None,
    })
}

pub fn end_transaction() {
    HAS_DECIDED.set(false);
    // `exit` destroys thread-locals.
    let _ = ACTOR.try_with(RefCell::take);
}
