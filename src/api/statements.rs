//! Inspecting SQL, and deciding on what it would do.

use engine::Json;

use crate::decide::Statement;
use crate::error::{Error, Result};
use crate::inspect::{self, Inspection};
use crate::json::{JsonText, Jsonb, JsonbBuf, Value, canonical, json_text};
use crate::pg::call::export;
use crate::pg::catalog::Function;
use crate::pg::hooks;
use crate::store::declared_functions;
use crate::{audit, enforce, limits};

export!(
    inspect_sql,
    plan_facts_query,
    inspect_plan,
    evaluate_sql,
    evaluate_inspection,
    explain_sql,
    console_explain,
    declare_function
);

fn inspect_sql(sql: &str) -> Result<JsonText> {
    let mut inspection = inspect::inspect(sql)?;
    enforce::hide_estimate_if_bound(sql, &mut inspection)?;
    Ok(JsonText::of(&inspection))
}

fn plan_facts_query() -> Result<&'static str> {
    Ok(inspect::FACTS_QUERY)
}

fn inspect_plan(sql: &str, plan: Option<Jsonb<'_>>, facts: Option<Jsonb<'_>>) -> Result<JsonText> {
    Ok(JsonText::of(&inspect::inspect_plan(sql, plan, facts)?))
}

fn evaluate_sql(
    principal_id: &str,
    sql: &str,
    context: Option<Jsonb<'_>>,
    session_id: Option<&str>,
    action_id: Option<&str>,
) -> Result<JsonbBuf> {
    let inspection = inspect::for_policies(sql)?;
    evaluate(statement(
        principal_id,
        sql,
        inspection,
        context,
        session_id,
        action_id,
    )?)
}

/// For a PEP that has inspected the text on the agent's own connection.
fn evaluate_inspection(
    principal_id: &str,
    sql: &str,
    inspection: Jsonb<'_>,
    context: Option<Jsonb<'_>>,
    session_id: Option<&str>,
    action_id: Option<&str>,
    refusal: Option<&str>,
    parameters: Option<Jsonb<'_>>,
    rehearse: Option<&str>,
) -> Result<JsonbBuf> {
    let mut statement = statement(
        principal_id,
        limits::text("sql", sql, limits::INPUT_BYTES)?,
        read_inspection(inspection)?,
        context,
        session_id,
        action_id,
    )?;
    add_peps_word(&mut statement, refusal, parameters, rehearse)?;
    evaluate(statement)
}

fn add_peps_word(
    statement: &mut Statement,
    refusal: Option<&str>,
    parameters: Option<Jsonb<'_>>,
    rehearse: Option<&str>,
) -> Result<()> {
    statement.refusal = limits::optional_id("refusal", refusal)?.map(str::to_owned);
    if let Some(parameters) = parameters {
        let text = canonical::text("parameters", parameters, 1, limits::INPUT_BYTES)?;
        statement.parameters = serde_json::from_str(&text.0).map_err(|_| {
            Error::bad_argument("parameters is not an array of strings and nulls")
                .hint("Pass each value as the text that the server is sent.")
        })?;
    }
    match rehearse {
        None => {}
        Some("if_held") => statement.let_pep_rehearse(false),
        Some("dry_run") => statement.let_pep_rehearse(true),
        Some(_) => {
            return Err(Error::bad_argument("rehearse is not known")
                .hint("Pass 'if_held' or 'dry_run', or leave it out."));
        }
    }
    Ok(())
}

/// What `evaluate_sql` would answer, or `evaluate_inspection` if there is an inspection.
fn explain_sql(
    principal_id: &str,
    sql: &str,
    context: Option<Jsonb<'_>>,
    session_id: Option<&str>,
    action_id: Option<&str>,
    inspection: Option<Jsonb<'_>>,
    refusal: Option<&str>,
    parameters: Option<Jsonb<'_>>,
    rehearse: Option<&str>,
) -> Result<JsonbBuf> {
    let sql = limits::text("sql", sql, limits::INPUT_BYTES)?;
    let inspection = inspection.map_or_else(|| inspect::for_policies(sql), read_inspection)?;
    let mut statement = statement(
        principal_id,
        sql,
        inspection,
        context,
        session_id,
        action_id,
    )?;
    add_peps_word(&mut statement, refusal, parameters, rehearse)?;
    let context = statement.context.root();
    if matches!(context.member("bound"), Some(Jsonb::Bool(true))) {
        // The call itself would not have the key, and so neither does its approval.
        let others = context.members().filter(|(key, _)| *key != b"bound");
        let others = others
            .filter_map(|(key, value)| Some((str::from_utf8(key).ok()?, Value::Jsonb(value))));
        let others = Value::Object(others.collect()).build();
        statement.context = others;
        statement.foresee_masks()?;
    }
    Ok(statement.explain()?.to_jsonb())
}

/// What a bound login's statement would be answered, for a person who may read the console.
fn console_explain(
    token: Option<&str>,
    principal_id: &str,
    sql: &str,
    context: Option<Jsonb<'_>>,
    session_id: Option<&str>,
    tool: Option<&str>,
) -> Result<JsonbBuf> {
    hooks::erase_from_client_text(token.unwrap_or_default());
    super::console::approver(token, "console_explain")?;
    let caller = enforce::SupposedCaller {
        principal_id,
        session_id,
        context: context_of(context)?,
        tool,
    };
    Ok(enforce::explain(&caller, sql)?.to_jsonb())
}

fn context_of(given: Option<Jsonb<'_>>) -> Result<JsonbBuf> {
    Ok(match given {
        None | Some(Jsonb::Null) => JsonbBuf::empty_object(),
        Some(context) => canonical::object("context", context)?.into(),
    })
}

fn read_inspection(inspection: Jsonb<'_>) -> Result<Inspection> {
    let text = canonical::text(
        "inspection",
        inspection,
        limits::NESTING,
        4 * limits::INPUT_BYTES,
    )?;
    let inspection = serde_json::from_str(&text.0)
        .ok()
        .filter(Inspection::is_plausible)
        .ok_or_else(|| {
            Error::bad_argument("inspection is not a result of inspect_sql")
                .hint("Pass that result as it is.")
        })?;
    Ok(inspection)
}

fn statement(
    principal_id: &str,
    sql: &str,
    mut inspection: Inspection,
    context: Option<Jsonb<'_>>,
    session_id: Option<&str>,
    action_id: Option<&str>,
) -> Result<Statement> {
    let context = context_of(context)?;
    // With this key a caller says that it will not settle. A mistyped value errs on the safe side.
    let will_settle = matches!(
        context.root().member("uncounted"),
        None | Some(Jsonb::Null | Jsonb::Bool(false))
    );
    if !will_settle {
        inspection.discard_estimate();
    }
    let mut statement = Statement::new(
        principal_id,
        session_id,
        context,
        sql.to_owned(),
        inspection,
    );
    statement.is_settled_by_pep = will_settle;
    if let Some(action_id) = action_id {
        action_id.clone_into(&mut statement.action_id);
    }
    Ok(statement)
}

fn evaluate(mut statement: Statement) -> Result<JsonbBuf> {
    let is_unwatched_write = !statement.is_settled_by_pep && !statement.inspection.read_only;
    let hides_failing_rows = is_unwatched_write && !statement.may_read_failing_rows()?;
    let mut decision = statement.evaluate()?;
    if decision.allowed && hides_failing_rows {
        decision.add("hide_failing_rows", &true);
    }
    if statement.progress.is_dry_run && !(decision.allowed && statement.may_run_dry()?) {
        enforce::describe_dry_run(&mut decision, &statement, None)?;
    } else if let Some(limits) = statement.limits_for_pep(&decision)? {
        decision.add("rehearse", &limits);
    }
    decision.add("inspection", &statement.inspection);
    Ok(decision.to_jsonb())
}

fn declare_function(function: Function, read_only: Option<bool>) -> Result<()> {
    if !function.exists() {
        return Err(Error::bad_argument("there is no such function")
            .hint("Name it with its argument types, as in 'f(bigint)'."));
    }
    let signature = function.signature();
    declared_functions::set(&signature, read_only);
    audit::administration(
        "declare_function",
        json_text!({ function: signature, read_only: read_only }),
    )
}
