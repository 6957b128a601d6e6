//! A request for approval, and how it reads.

use anyhow::Result;
use gateway::{json, visible};
use model::Impact;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::commands::{Output, output};

pub const QUERY: &str = include_str!("request.sql");
const PREVIEW_CHARACTERS: usize = 60;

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
    parameters: Option<Box<RawValue>>,
    arguments: Option<Box<RawValue>>,
    impact: Option<Box<RawValue>>,
    row_ceiling: Option<u64>,
}

impl Request {
    pub const HEADINGS: [&str; 6] = ["request id", "status", "user", "rows", "left", "asks for"];

    pub fn cells(&self) -> [String; 6] {
        let impact = self.impact();
        let about = if impact.measured == Some(true) {
            ""
        } else {
            "~"
        };
        [
            self.request_id.clone(),
            self.status.clone(),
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
        // Line ends stay in sight, since they end a comment.
        let lines: Vec<_> = text.lines().map(str::trim_ascii).collect();
        output::shortened(&lines.join(" ⏎ ").replace('\t', " "), PREVIEW_CHARACTERS)
    }

    pub fn user(&self) -> &str {
        &self.user_id
    }

    pub fn show(&self, output: Output) -> Result<()> {
        output.fields(&self.fields())?;
        if let Some(statement) = &self.statement {
            output.text(&format!("\nStatement\n{}", quoted(statement)))?;
        }
        if let Some(parameters) = &self.parameters {
            let values: Vec<Box<RawValue>> = serde_json::from_str(parameters.get())?;
            let lines = (1..)
                .zip(values)
                .map(|(n, value)| format!("${n} = {value}\n"));
            output.text(&format!(
                "\nParameters\n{}",
                quoted(&lines.collect::<String>())
            ))?;
        }
        let arguments = self.arguments();
        if !arguments.is_empty() {
            let heading = match (self.kind.as_str(), &self.statement) {
                ("definition", _) => "New definition",
                (_, Some(_)) => "Context",
                (_, None) => "Arguments",
            };
            let line = |(key, value)| format!("{}: {value}\n", json::text(key));
            let lines: String = arguments.iter().map(line).collect();
            output.text(&format!("\n{heading}\n{}", quoted(&lines)))?;
        }
        if self.kind != "tool" && self.status != "pending" {
            output.note("\nWhat was asked for is kept only while a request is pending.");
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
            ("Status", self.status.clone()),
            ("From", format!("{} {}", self.principal_type, self.user_id)),
            ("Acting for", acting_for.unwrap_or_default()),
            ("Asks for", asks_for),
            ("Resource", resource.unwrap_or_default()),
            ("Reason", self.reason.clone()),
        ];
        fields.extend(self.impact_fields(&impact));
        fields.extend([
            ("Asked", output::time(&self.created_at)),
            match self.time_left() {
                Some(left) => ("Time left", format!("{left}, until {expires}")),
                None if self.status == "expired" => ("Expired", expires),
                None => ("", String::new()),
            },
            ("Answered", answered.unwrap_or_default()),
            ("Note", self.note.clone().unwrap_or_default()),
        ]);
        fields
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
            Some(rows) if impact.measured == Some(true) => format!("{rows}, measured"),
            Some(rows) => format!("{rows}, estimated"),
            None => "not known".into(),
        };
        let mut fields = vec![
            ("Does", operations.collect::<Vec<_>>().join(", ")),
            ("Rows", rows),
        ];
        let by_table = impact.rows_by_table.iter().flatten();
        fields.extend(by_table.map(|(table, rows)| match rows {
            Some(rows) => ("", format!("{rows} in {table}")),
            None => ("", format!("an unknown number in {table}")),
        }));
        let ceiling = match self.row_ceiling {
            Some(rows) => format!("an approval covers up to {}", output::count(rows, "row")),
            None => "none: an approval covers any number of rows".into(),
        };
        fields.push(("Ceiling", ceiling));
        fields
    }

    fn impact(&self) -> Impact {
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

/// Puts the text behind a margin, so that none of its lines can pass for one of ours.
fn quoted(text: &str) -> String {
    let text = visible::lines(text);
    let lines: Vec<_> = text.lines().map(|line| format!("  | {line}")).collect();
    lines.join("\n")
}
