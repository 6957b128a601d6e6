//! `pg-policy audit tail`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use gateway::visible;
use model::Verdict;
use model::audit::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{COLUMNS, Checkpoint};
use crate::commands::database::{AUDITOR, Database, Url};
use crate::commands::period::Period;
use crate::commands::{Output, output};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const DETAILS_CHARACTERS: usize = 80;
const HEADINGS: [&str; 7] = ["SEQ", "TIME", "KIND", "USER", "TOOL", "RESULT", "DETAIL"];

#[derive(Args)]
pub struct Options {
    /// How many rows to start with
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    lines: u32,
    /// Go on to show rows as they come
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,
    /// Only this agent's or person's rows
    #[arg(long, aliases = ["principal", "agent"], value_name = "ID")]
    user: Option<String>,
    /// Only this tool's or action's
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only this session's
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only those that this policy matched
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// Only rows of this kind; may be repeated
    #[arg(
        long,
        value_delimiter = ',',
        ignore_case = true,
        value_parser = ["decision", "tool_call", "outcome", "auth", "access", "admin"]
    )]
    kind: Vec<String>,
    /// Only what the policies answered so, whether or not that was enforced; may be repeated
    #[arg(
        long,
        value_delimiter = ',',
        ignore_case = true,
        value_parser = Verdict::WORDS
    )]
    verdict: Vec<String>,
    #[command(flatten)]
    period: Period,
}

pub async fn run(options: Options, url: &Url, output: Output) -> Result<()> {
    let database = &mut url.connect(&[AUDITOR]).await?;
    let mut printer = Printer {
        output,
        has_heading: false,
    };
    // One writer commits rows in order, so none can appear behind the newest.
    let mut newest = Checkpoint::take(database).await?.seq;
    let seqs = (i64::MIN, newest);
    printer
        .print(database, &options, seqs, Some(options.lines))
        .await?;
    if !options.follow {
        if !printer.has_heading {
            output.note("No rows match.");
        }
        return Ok(());
    }
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let query = "SELECT coalesce(max(seq), 0) FROM pg_policy.audit_logs";
        let latest = database.ask(query, &[]).await?;
        if latest > newest {
            let seqs = (newest, latest);
            printer.print(database, &options, seqs, None).await?;
            newest = latest;
        }
    }
}

struct Printer {
    output: Output,
    has_heading: bool,
}

impl Printer {
    /// The last `most` matching rows after one seq and up to the other, oldest first.
    async fn print(
        &mut self,
        database: &mut Database,
        options: &Options,
        (after, through): (i64, i64),
        most: Option<u32>,
    ) -> Result<()> {
        let query = format!(
            "SELECT row_to_json(newest) FROM (
                 SELECT {COLUMNS} FROM pg_policy.audit_logs
                 WHERE {} AND seq > $3 AND seq <= $4
                   AND ($5::text IS NULL OR user_id = $5) AND ($6::text IS NULL OR tool_name = $6)
                   AND ($7::text IS NULL OR session_id = $7)
                   AND ($8::text IS NULL OR $8 = ANY (matched_policies))
                   AND ($9 = '' OR kind = ANY (string_to_array(lower($9), ',')))
                   AND ($10 = '' OR coalesce(verdict, decision) = ANY (string_to_array(lower($10), ',')))
                 ORDER BY seq DESC LIMIT $11
             ) AS newest ORDER BY seq",
            Period::CONDITION
        );
        let [since, until] = options.period.parameters()?;
        let most = most.map(|most| most.to_string());
        let parameters = [
            since,
            until,
            Some(&after.to_string()),
            Some(&through.to_string()),
            options.user.as_deref().map(str::trim),
            options.tool.as_deref().map(str::trim),
            options.session.as_deref().map(str::trim),
            options.policy.as_deref().map(str::trim),
            Some(&options.kind.join(",")),
            Some(&options.verdict.join(",")),
            most.as_deref(),
        ];
        let mut rows = database.stream(&query, &parameters).await?;
        let mut out = self.output.stream();
        while let Some(row) = rows.next().await? {
            if self.output.is_json {
                writeln!(out, "{}", visible::json(&row))?;
                continue;
            }
            if !std::mem::replace(&mut self.has_heading, true) {
                write_cells(&mut out, HEADINGS.map(String::from))?;
            }
            write_cells(&mut out, serde_json::from_str::<Row>(&row)?.cells())?;
        }
        Ok(out.flush()?)
    }
}

/// The widths are fixed, since the rows to come are not known.
fn write_cells(out: &mut impl Write, cells: [String; 7]) -> io::Result<()> {
    let [seq, time, kind, user, tool, result, detail] = cells.each_ref().map(|c| visible::line(c));
    let line =
        format!("{seq:>7}  {time:20}  {kind:9}  {user:16}  {tool:18}  {result:18}  {detail}");
    writeln!(out, "{}", line.trim_end())
}

model::audit_row! {
    #[derive(Deserialize)]
    pub struct Row<Id = String, Time = String, Verdict = String, Details = Box<RawValue>> {
        seq: i64,
    }
}

#[derive(Default, Deserialize)]
struct Details {
    resource_id: Option<String>,
    #[serde(default)]
    context: Context,
}

#[derive(Default, Deserialize)]
struct Context {
    statement_type: Option<String>,
}

impl Row {
    fn cells(self) -> [String; 7] {
        let result = match (self.decision.as_deref(), self.verdict.as_deref()) {
            (Some("allow"), Some("deny")) => "allow (would deny)",
            (Some("allow"), Some("require_approval")) => "allow (would hold)",
            (decision, _) => self.status.as_deref().or(decision).unwrap_or_default(),
        };
        let (result, detail) = (result.to_owned(), self.detail());
        [
            self.seq.to_string(),
            output::time(&self.created_at),
            self.kind,
            self.user_id.unwrap_or_default(),
            self.tool_name.unwrap_or_default(),
            result,
            detail,
        ]
    }

    /// Says what a decision was about, which policies matched, and why it was not allowed.
    fn detail(&self) -> String {
        let text = self.details.get();
        let mut parts = Vec::new();
        if self.kind == Kind::Decision.as_str() {
            let details: Details = serde_json::from_str(text).unwrap_or_default();
            parts.extend(details.context.statement_type);
            parts.extend(details.resource_id.filter(|id| id != "*"));
        } else if text != "{}" {
            parts.push(output::shortened(text, DETAILS_CHARACTERS));
        }
        if !self.matched_policies.is_empty() {
            parts.push(format!("[{}]", self.matched_policies.join(", ")));
        }
        if self.verdict.as_deref() != Some("allow") {
            parts.push(self.reasons.join("; "));
        }
        parts.join(" ")
    }
}
