//! A call or a statement in, its decision and trace out. Nothing is run, recorded or spent.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};
use model::Operation;
use pgclient::error::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio_util::sync::CancellationToken;

use super::card;
use super::frame;
use super::session::{Person, SignedIn};
use super::text;
use crate::data::{Purpose, Request, Statement};
use crate::gateway::Gateway;
use crate::http::response::status_of;
use crate::json;
use crate::mcp::BuiltIn;
use crate::policy::Caller;

const MOST_TRACES: usize = 500;
/// Past this many, the policies that do not apply are folded away.
const OPEN_TRACES: usize = 5;
/// In the place of a tool, for an agent that has a connection of its own.
const NO_TOOL: &str = "none";

#[derive(Deserialize)]
struct Answer {
    decision: String,
    verdict: String,
    mode: String,
    reasons: Vec<String>,
    #[serde(default)]
    masked: Vec<model::MaskedColumn>,
    obligations: Vec<Box<serde_json::value::RawValue>>,
    policy_version: i64,
    trace: Vec<Trace>,
    inspection: Option<Facts>,
    /// The request that the call has opened before.
    request_id: Option<String>,
    approval: Option<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    request_id: String,
}

#[derive(Deserialize)]
struct Facts {
    operations: Vec<Operation>,
    read_only: bool,
    rows: Option<u64>,
    verb: String,
    reversibility: String,
    blast_radius: String,
    /// The text is never shown: planning runs stable functions, whose errors can quote any table's rows.
    warning: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Trace {
    policy: String,
    effect: String,
    applies: bool,
    clauses: Vec<Clause>,
    statement_type: Option<String>,
    resource: Option<String>,
}

#[derive(Deserialize)]
struct Clause {
    clause: String,
    result: String,
    because: Option<String>,
}

pub async fn show(Extension(person): SignedIn) -> Response {
    let empty = html! { .card.empty { p.quiet { "The decision and its trace appear here." } } };
    page(&person, empty)
}

pub async fn explain(Extension(person): SignedIn) -> (StatusCode, Response) {
    match ask(&person).await {
        Ok(answer) => (StatusCode::OK, page(&person, answer.render())),
        Err(error) => (status_of(&error), page(&person, frame::alert(&error))),
    }
}

fn is_call(person: &Person) -> bool {
    person.fields.get("what") == Some("call")
}

async fn ask(person: &Person) -> Result<Answer> {
    let (fields, gateway) = (&person.fields, &person.app.gateway);
    let required = |name| {
        fields
            .get(name)
            .ok_or_else(|| Error::bad_argument(format!("{name} is missing")))
    };
    let (principal, session) = (required("principal")?, fields.get("session"));
    let context = fields.get("context").unwrap_or("{}");
    let members = serde_json::from_str::<json::Object>(context).map_err(|cause| {
        Error::bad_argument(format!(
            "context is not a JSON object (line {}, column {})",
            cause.line(),
            cause.column()
        ))
    })?;
    json::check_storable(context)?;
    let admit = "SELECT pg_policy.admit($1, 'approve')";
    person.ask::<IgnoredAny>(admit, &[]).await?;
    if is_call(person) {
        let call = [
            fields.get("principal_type").or(Some("agent")),
            Some(principal),
            Some(required("tool")?),
            fields.get("resource_type"),
            fields.get("resource"),
            Some(context),
            session,
        ];
        let explain = "SELECT pg_policy.explain($1, $2, 'tool', $3, $4, $5, $6, $7)";
        return gateway.policy.ask(explain, &call).await;
    }
    required("sql")?;
    let statement = Statement::new(&fields.lines("sql"), Vec::new())?;
    json::check_storable(&json::text(&statement.sql))?;
    ask_about_sql(
        person,
        &Caller::supposed(principal, members, session),
        &statement,
    )
    .await
}

async fn ask_about_sql(person: &Person, caller: &Caller, statement: &Statement) -> Result<Answer> {
    let gateway = &person.app.gateway;
    let Some(data) = &gateway.data else {
        let context = json::text(&caller.context);
        let parameters = [
            Some(caller.user_id.as_str()),
            Some(statement.sql.as_str()),
            Some(context.as_str()),
            caller.session_id.as_deref(),
        ];
        // The statement may be a bound role's, which can be masked.
        let explain = r#"SELECT pg_policy.explain_sql($1, $2, $3::jsonb || '{"bound": true}', $4)"#;
        return gateway.policy.ask(explain, &parameters).await;
    };
    let name = person.fields.get("tool");
    if name == Some(NO_TOOL) && data.has_extension() {
        let reply = data.explain_as_bound(&person.token, caller, &statement.sql, None);
        return reply.await?.json();
    }
    let tool = (sql_tools(gateway).into_iter())
        .find(|tool| name.is_none_or(|name| name == tool.name()))
        .ok_or_else(|| Error::bad_argument("tool is not one that this gateway offers for SQL"))?;
    let cancel = CancellationToken::new();
    let request = Request {
        credential: &person.token,
        scope: tool.scope(),
        tool: tool.name(),
        action: tool.action().unwrap_or_default(),
        purpose: tool.purpose(),
        statement,
        max_rows: None,
        is_dry_run: false,
        cancel: &cancel,
    };
    data.explain(&request, caller).await
}

/// Those that take one statement. The first is the default, so it is the one that refuses least.
fn sql_tools(gateway: &Gateway) -> Vec<BuiltIn> {
    let mut tools = Vec::from_iter(BuiltIn::offered(gateway));
    tools.retain(|tool| tool.purpose() != Purpose::Call);
    tools.sort_by_key(|tool| tool.purpose() != Purpose::Execute);
    tools
}

fn tool_choice(person: &Person) -> Markup {
    let (gateway, chosen) = (&person.app.gateway, person.fields.get("tool"));
    html! {
        @if let Some(data) = &gateway.data {
            label {
                "Sent to"
                select name="tool" {
                    @for tool in sql_tools(gateway) { option selected[chosen == Some(tool.name())] { (tool.name()) } }
                    @if data.has_extension() { option value=(NO_TOOL) selected[chosen == Some(NO_TOOL)] { "Postgres, as a bound role" } }
                }
            }
        }
    }
}

fn page(person: &Person, result: Markup) -> Response {
    let (fields, is_call) = (&person.fields, is_call(person));
    let input = |name, label, example, is_required: bool| {
        html! {
            label { (label) input name=(name) value=[fields.get(name)] placeholder=(example) required[is_required] autocapitalize="off"; }
        }
    };
    // A browser drops the first line end of a text area.
    let area = |name, label, example, rows: u8| {
        html! {
            label { (label) textarea.code name=(name) rows=(rows) placeholder=(example) spellcheck="false" { "\n" (fields.lines(name)) } }
        }
    };
    let content = html! {
        .heading {
            div { h1 { "Playground" } p.quiet { "Ask what would be decided. Nothing is run, recorded or spent." } }
            nav.choice aria-label="What to try" {
                a href="playground" aria-current=[(!is_call).then_some("page")] { "SQL" }
                a href="playground?what=call" aria-current=[is_call.then_some("page")] { "Tool call" }
            }
        }
        .split {
            form.card method="post" action="playground#result" {
                (person.form_field())
                .pair {
                    @if is_call {
                        input type="hidden" name="what" value="call";
                        (input("principal", "Principal", "shop-bot", true))
                        (input("principal_type", "Principal type", "agent", false))
                        (input("resource", "Resource", "*", false))
                        (input("resource_type", "Resource type", "*", false))
                        (input("tool", "Tool", "refund", true))
                    } @else {
                        (input("principal", "Agent", "shop-bot", true))
                    }
                    (input("session", "Session", "None", false))
                }
                @if !is_call { (tool_choice(person)) (area("sql", "SQL", "DELETE FROM orders WHERE id = 1", 6)) }
                (area("context", "Context, as JSON", "{}", 3))
                @if !is_call && person.app.gateway.data.is_none() {
                    p.quiet.small { "This gateway has no " code { "--data-url" } ", so SQL is inspected as its own role, which may not see your tables." }
                }
                button.primary { "Explain" }
            }
            #result { (result) }
        }
    };
    person.page("playground", "Playground", content)
}

impl Answer {
    fn render(mut self) -> Markup {
        self.trace
            .sort_by_key(|trace| (!trace.decides(&self.verdict), !trace.applies));
        let shown = &self.trace[..self.trace.len().min(MOST_TRACES)];
        let (applying, others): (Vec<_>, Vec<_>) = shown.iter().partition(|trace| trace.applies);
        html! {
            section.card {
                header { p.verdict { (text::badge(&self.verdict)) } span.quiet { "Policy version " (self.policy_version) } }
                @for reason in &self.reasons { p { (text::line(reason)) } }
                @if let Some(id) = &self.request_id { p { "This call already has " a href={ "requests/" (id) } { "a request" } "." } }
                @if let Some(approval) = &self.approval { p { "It would use " a href={ "requests/" (approval.request_id) } { "an approval" } "." } }
                @if self.decision != self.verdict { p.quiet { "In mode " code { (self.mode) } " it would be let through." } }
                dl.facts {
                    @if let Some(facts) = &self.inspection { (facts.render()) }
                    @for it in &self.masked { dt { "Masked" } dd { (text::code(&format!("{}.{}", it.table, it.column))) " as " (text::code(&it.mask)) } }
                    @for obligation in &self.obligations { dt { "Obligation" } dd { (text::code(obligation.get())) } }
                }
                @if self.inspection.as_ref().is_some_and(|facts| !facts.read_only) {
                    p.quiet.small { "This goes by the plan. When it runs, it is decided on what it really does, with its triggers and functions." }
                }
            }
            section.card.trace {
                h2 { "Trace" }
                @for trace in &applying { (trace.render(&self.verdict)) }
                @if others.len() > OPEN_TRACES {
                    details.others {
                        summary.quiet { (others.len()) " more that do not apply" }
                        @for trace in &others { (trace.render(&self.verdict)) }
                    }
                } @else {
                    @for trace in &others { (trace.render(&self.verdict)) }
                }
                @if self.trace.is_empty() { p.quiet { "No policy has this in its scope." } }
                @if self.trace.len() > MOST_TRACES { p.quiet { "And " (self.trace.len() - MOST_TRACES) " more." } }
            }
        }
    }
}

impl Facts {
    fn render(&self) -> Markup {
        html! {
            dt { "Touches" } dd { (card::operations(&self.operations)) }
            @if !self.read_only {
                dt { "Rows" }
                dd { @match self.rows { Some(rows) => { (model::grouped(rows)) " " (text::badge("estimated")) } None => "Unknown" } }
            }
            dt { "Risk" } dd { (self.verb) ", " (self.reversibility) ", " (self.blast_radius) }
            @if self.warning.is_some() {
                dt { "Warning" } dd { "The server could not plan it. Check its names and types, and the role's privileges." }
            }
        }
    }
}

impl Trace {
    fn decides(&self, verdict: &str) -> bool {
        let own = match &*self.effect {
            "permit" => "allow",
            "forbid" => "deny",
            other => other,
        };
        self.applies && own == verdict
    }

    fn render(&self, verdict: &str) -> Markup {
        html! {
            details open[self.decides(verdict)] {
                summary {
                    @if self.applies {
                        strong { (text::line(&self.policy)) } " " (text::badge(&self.effect))
                    } @else {
                        (text::line(&self.policy)) span.quiet { " does not apply" }
                    }
                    @if let Some((kind, resource)) = self.statement_type.as_ref().zip(self.resource.as_ref()) {
                        span.quiet.small { " · " (text::line(kind)) " " (text::line(resource)) }
                    }
                }
                @for clause in &self.clauses {
                    .clause {
                        span.truth.(clause.result) { @match &*clause.result { "held" => "met", "failed" => "not met", other => (other) } }
                        div {
                            (text::block(&clause.clause))
                            @if let Some(because) = &clause.because { p.quiet.small { (text::line(because)) } }
                        }
                    }
                }
                @if self.clauses.is_empty() { p.quiet.small { "It has no conditions." } }
            }
        }
    }
}
