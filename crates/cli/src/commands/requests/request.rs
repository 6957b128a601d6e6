//! A request for approval, and how it reads.

use anyhow::Result;
use gateway::changes::{Run, Runs};
use gateway::json;
use model::{Impact, Quorum, ShownVote, Stop};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::commands::{Output, output};

pub const QUERY: &str = include_str!("request.sql");

#[derive(Deserialize, Serialize)]
pub struct Request {
    request_id: String,
    kind: String,
    status: String,
    principal_type: String,
    user_id: String,
    action_type: String,
    tool_name: String,
    resource_type: String,
    resource_id: String,
    reason: String,
    created_at: String,
    expires_at: String,
    seconds_left: u64,
    resolved_by: Option<String>,
    resolved_at: Option<String>,
    note: Option<String>,
    statement: Option<String>,
    parameters: Option<Vec<Box<RawValue>>>,
    arguments: Option<Box<RawValue>>,
    impact: Option<Box<RawValue>>,
    row_ceiling: Option<u64>,
    approvers: Quorum,
    /// A list has them only while the request is pending.
    votes: Option<Vec<ShownVote>>,
    votes_needed: u64,
    /// Only `show_request` has this, and only for a standing approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_used: Option<u64>,
}

/// What `show_request` adds.
#[derive(Deserialize)]
pub struct Details {
    request: Kept,
    runs: Runs,
}

/// The text is kept for a while after the answer.
#[derive(Deserialize)]
struct Kept {
    votes: Vec<ShownVote>,
    rows_used: Option<u64>,
    statement: Option<String>,
    parameters: Option<Vec<Box<RawValue>>>,
    arguments: Option<Box<RawValue>>,
}

impl Request {
    pub const HEADINGS: [&str; 6] = ["request id", "status", "user", "rows", "left", "asks for"];

    pub fn cells(&self) -> [String; 6] {
        let impact = self.impact();
        let about = if impact.is_counted() { "" } else { "~" };
        [
            self.request_id.clone(),
            self.shown_status(),
            self.user_id.clone(),
            (impact.rows).map_or_else(String::new, |rows| format!("{about}{rows}")),
            self.time_left().unwrap_or_default(),
            self.preview(),
        ]
    }

    /// The start of what is asked for, on one line.
    pub fn preview(&self) -> String {
        let tool = &self.tool_name;
        let text = match (self.kind.as_str(), &self.statement, &self.arguments) {
            ("tool", ..) => format!("the use of {tool}"),
            ("definition", ..) => format!("a new definition of {tool}"),
            (_, Some(statement), _) => statement.clone(),
            (_, None, Some(arguments)) => format!("{tool} {arguments}"),
            (_, None, None) => tool.clone(),
        };
        output::preview(&text)
    }

    pub fn user(&self) -> &str {
        &self.user_id
    }

    /// Takes its text from `details`, and returns the rest.
    pub fn complete(&mut self, details: Details) -> Runs {
        let kept = details.request;
        (self.statement, self.parameters) = (kept.statement, kept.parameters);
        (self.arguments, self.rows_used) = (kept.arguments, kept.rows_used);
        self.votes = Some(kept.votes);
        details.runs
    }

    pub fn show(&self, runs: &Runs, output: Output) -> Result<()> {
        output.fields(&[self.fields(), self.run_fields(runs)].concat())?;
        output.statement(self.statement.as_deref(), self.parameters.as_deref())?;
        let arguments = self.arguments();
        if !arguments.is_empty() {
            let heading = match (self.kind.as_str(), &self.statement) {
                ("definition", _) => "New definition",
                (_, Some(_)) => "Context",
                (_, None) => "Arguments",
            };
            let line = |(key, value)| format!("{}: {value}\n", json::text(key));
            let lines: String = arguments.iter().map(line).collect();
            output.quote(heading, &lines)?;
        }
        if self.kind != "tool" && self.statement.is_none() && self.arguments.is_none() {
            output.note("\nWhat was asked for is no longer kept.");
        }
        Ok(())
    }

    fn fields(&self) -> Vec<(&str, String)> {
        let impact = self.impact();
        let acting_for = self.arguments().remove("acting_for");
        let acting_for = acting_for
            .map(|json| serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()));
        let asks_for = match self.kind.as_str() {
            "hold" => format!("one call of {} {}", self.action_type, self.tool_name),
            _ => self.preview(),
        };
        let resource = (self.resource_type != "*" || self.resource_id != "*")
            .then(|| format!("{} {}", self.resource_type, self.resource_id));
        let expires = output::time(&self.expires_at);
        let answered = self.resolved_at.as_ref().zip(self.resolved_by.as_ref());
        let answered = answered.map(|(time, name)| format!("{} by {name}", output::time(time)));

        let mut fields = vec![
            ("Request", self.request_id.clone()),
            ("Status", self.shown_status()),
            (
                "From",
                format!("{} ({})", self.user_id, self.principal_type),
            ),
            ("Acting for", acting_for.unwrap_or_default()),
            ("Asks for", asks_for),
            ("Resource", resource.unwrap_or_default()),
            ("Reason", self.reason.clone()),
        ];
        fields.extend(self.impact_fields(&impact));
        fields.extend(self.vote_fields());
        fields.extend([
            ("Asked", output::time(&self.created_at)),
            match self.time_left() {
                Some(left) => ("Time left", format!("{left}, until {expires}")),
                None if self.status == "expired" => ("Expired", expires),
                None => ("", String::new()),
            },
            ("Answered", answered.unwrap_or_default()),
        ]);
        fields.extend(labelled(
            "Note",
            self.note
                .iter()
                .flat_map(|it| it.lines())
                .map(str::to_owned),
        ));
        fields
    }

    fn shown_status(&self) -> String {
        match self.status == "pending" && !self.approvers.is_any_one() {
            true => format!("pending, needs {}", self.votes_needed),
            false => self.status.clone(),
        }
    }

    /// Most requests take any one approver, and say nothing of it.
    pub fn vote_fields(&self) -> Vec<(&str, String)> {
        if self.approvers.is_any_one() {
            return Vec::new();
        }
        let rules = self.approvers.0.iter();
        let rules = rules.map(|it| format!("{}, for {}", it.approvers, it.policy));
        let votes = self.votes.iter().flatten().map(|vote| {
            let verb = if vote.approve { "approved" } else { "denied" };
            let parts = [
                Some(format!(
                    "{} {verb} at {}",
                    vote.voter,
                    output::time(&vote.voted_at)
                )),
                vote.max_rows.map(|rows| format!("--max-rows {rows}")),
                vote.lasts_seconds
                    .map(|seconds| format!("--lasts {seconds}s")),
                vote.note.as_ref().map(json::text),
                (!vote.counts).then(|| "no longer counts".to_owned()),
            ];
            Vec::from_iter(parts.into_iter().flatten()).join(", ")
        });
        labelled("Needs", rules)
            .chain(labelled("Votes", votes))
            .collect()
    }

    fn impact_fields(&self, impact: &Impact) -> Vec<(&str, String)> {
        if impact.operations.is_empty() {
            return Vec::new();
        }
        let operations = impact.operations.iter().map(|operation| {
            let relation = operation.relation.as_deref().unwrap_or_default();
            (format!("{} {relation}", operation.statement_type).trim_end()).to_owned()
        });
        let rows = match impact.rows {
            Some(rows) if impact.is_counted() => format!("{rows}, measured"),
            Some(rows) => format!("{rows}, estimated"),
            None => "not known".into(),
        };
        let mut fields = vec![("Does", operations.collect::<Vec<_>>().join(", "))];
        if impact.ddl.is_none() || impact.counts_rows(self.row_ceiling) {
            fields.push(("Rows", rows));
        }
        let at_least = impact.rows_at_least;
        fields.extend(at_least.map(|rows| ("", format!("at least {rows}"))));
        let so_far = impact.stopped.map_or("", |_| " before it was stopped");
        fields.extend(impact.tables().into_iter().map(|table| {
            let rows = (table.rows).map_or("an unknown number".into(), |rows| rows.to_string());
            (
                "",
                format!("{rows} {} {}{so_far}", table.verb, table.relation),
            )
        }));
        for (heading, lines) in impact.ddl.iter().flat_map(|ddl| ddl.summary(usize::MAX)) {
            fields.extend(labelled(heading, lines));
        }
        let stop = |stop: Stop| format!("{}, so its rows cannot be shown", stop.reason());
        fields.extend(impact.stopped.map(|it| ("Rehearsal", stop(it))));
        fields.extend(impact.undoing().map(|undoing| ("Undo", undoing)));
        if impact.reads_held {
            fields.push(("Reads", "what it reads needs approval too".into()));
        }
        if let Some(earlier) = &impact.replaces {
            let more = match impact.differs {
                Some(rows @ 1..) => output::count(rows, "row"),
                _ => "all that it does".into(),
            };
            let text = format!("{earlier}, whose approval did not cover {more}");
            fields.push(("Replaces", text));
        }
        let coverage = impact.coverage(self.row_ceiling, output::count);
        fields.push(("Approval", coverage));
        let used = self.rows_used.map(|rows| output::count(rows, "row"));
        fields.extend(used.map(|rows| ("Used", rows)));
        fields
    }

    pub fn standing_fields(&self) -> [(&str, String); 2] {
        let coverage = self.impact().coverage(self.row_ceiling, output::count);
        [
            ("Approval", coverage),
            ("Until", output::time(&self.expires_at)),
        ]
    }

    fn run_fields(&self, runs: &Runs) -> Vec<(&str, String)> {
        let describe = |run: &Run| {
            let kind = if run.is_change { "change" } else { "decision" };
            let status = (run.status.as_ref()).map(|it| format!(" ({})", it.replace('_', " ")));
            let time = output::time(&run.at.to_rfc3339());
            format!(
                "{time}, as {kind} {}{}",
                run.log_id,
                status.unwrap_or_default()
            )
        };
        let repeats = runs.repeats.as_ref().filter(|_| self.status == "pending");
        let again = |run| format!("a request that has just run, at {}", describe(run));
        let replaced = |id| format!("as {id}, because the run did more than was approved");
        let fields = [
            ("Repeats", repeats.map(again)),
            ("Used", runs.used_by.as_ref().map(describe)),
            ("Held again", runs.replaced_by.as_ref().map(replaced)),
        ];
        Vec::from(fields.map(|(label, text)| (label, text.unwrap_or_default())))
    }

    pub fn impact(&self) -> Impact {
        let text = self.impact.as_deref().map_or("{}", RawValue::get);
        serde_json::from_str(text).unwrap_or_default()
    }

    /// The arguments stay text, so that no number passes through a double.
    fn arguments(&self) -> json::Object {
        let Some(arguments) = &self.arguments else {
            return json::Object::new();
        };
        serde_json::from_str(arguments.get())
            .unwrap_or_else(|_| [("value".to_owned(), arguments.clone())].into())
    }

    fn time_left(&self) -> Option<String> {
        let is_live = ["pending", "approved"].contains(&self.status.as_str());
        is_live.then(|| match self.seconds_left {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m", seconds / 60),
            seconds @ ..86400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
            seconds => format!("{}d{}h", seconds / 86400, seconds / 3600 % 24),
        })
    }
}

/// Several lines under one label.
fn labelled(
    label: &str,
    lines: impl IntoIterator<Item = String>,
) -> impl Iterator<Item = (&str, String)> {
    [label].into_iter().chain(std::iter::repeat("")).zip(lines)
}
