//! `pg-policy replay`.

mod summary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use engine::Verdict;
use gateway::{json, visible};
use replay::{Finding, Row};
use serde_json::json;

use self::summary::Summary;
use super::document::{self, Source};
use super::traffic::{Assumptions, NamedPolicy, Selection, Traffic};
use super::{Output, Status, is_closed_pipe};

#[derive(Args)]
pub struct Options {
    /// The candidate policies; - is standard input
    file: PathBuf,
    /// Let FILE replace this set and keep the other stored policies, as apply would
    /// [default: FILE is all the policies]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// The verdict for a call that no policy matches [default: the setting as it is now]
    #[arg(long, value_name = "VERDICT", ignore_case = true, value_parser = ["deny", "allow"])]
    default_decision: Option<String>,
    /// Take stored attributes as they are now, even where they have changed since
    #[arg(long)]
    current_attributes: bool,
    /// Fail if a verdict would change or is unknown, or if there are no calls to replay
    #[arg(long)]
    check: bool,
}

pub async fn run(options: Options, output: Output) -> Result<Status> {
    let source = Source::read(&options.file)?;
    let set = options
        .set
        .clone()
        .or_else(|| document::set_name(&options.file).ok());
    let mut policies = candidates(&source, &set.clone().unwrap_or_default())?;
    let mut traffic = Traffic::open(options.selection).await?;
    let mut others = traffic.stored_policies().await?;
    others.retain(|(own, _)| own.is_none() || *own != set);
    let is_candidate = |name: &String| policies.iter().any(|policy| policy.0 == *name);
    let (namesakes, others): (Vec<_>, Vec<_>) = others
        .into_iter()
        .map(|(_, policy)| policy)
        .partition(|policy| is_candidate(&policy.0));
    let left_out = if options.set.is_some() {
        0
    } else {
        others.len()
    };
    if options.set.is_some() {
        if let Some((name, ..)) = namesakes.first() {
            bail!(
                "a policy named {name:?} already exists outside that set\nhint: See its set with pg-policy policies list."
            );
        }
        policies.extend(others);
    }
    let setting = "SELECT to_json(pg_policy.get_setting('default_decision'))";
    let default_decision = match options.default_decision {
        Some(verdict) => verdict.to_ascii_lowercase(),
        None => traffic.database.ask(setting, &[]).await?,
    };
    let assumptions = Assumptions {
        allows_by_default: default_decision == "allow",
        has_current_attributes: options.current_attributes,
    };

    let (mut summary, mut out) = (Summary::default(), output.stream());
    let each = |row: &Row, finding: Option<Finding>| {
        let Some(finding) = finding else {
            return Ok(());
        };
        if output.is_json && finding.now != Some(finding.was) {
            writeln!(out, "{}", visible::json(&change(row, &finding)))?;
        }
        summary.add(row, finding);
        Ok(())
    };
    let replayed = traffic.replay(policies, assumptions, each).await;
    match replayed.and_then(|()| Ok(out.flush()?)) {
        // Only a change is written, so the check has failed whatever the rest holds.
        Err(error) if options.check && is_closed_pipe(&error) => return Ok(Status::Failed),
        other => other?,
    }
    ensure!(
        !(options.check && summary.is_empty()),
        "the log has no decisions to replay, so nothing was checked\n\
         hint: Check --since, --until and --principal."
    );
    if !output.is_json {
        summary.show(&default_decision, output)?;
    }
    if left_out > 0 {
        output.note(&format!(
            "\nThis left out the database's other policies ({left_out}). To keep them, as apply would, pass --set {}.",
            visible::line(set.as_deref().unwrap_or("NAME"))
        ));
    }
    Ok(Status::fine_if(!options.check || summary.is_unchanged()))
}

/// The document's policies, named as `load_policies` would name them.
fn candidates(source: &Source, set: &str) -> Result<Vec<NamedPolicy>> {
    let policies = source.parse()?.policies;
    ensure!(!policies.is_empty(), "{} has no policies", source.name);
    let named = policies.into_iter().zip(1..).map(|(policy, number)| {
        let name = policy
            .name
            .clone()
            .unwrap_or_else(|| format!("{set}#{number}"));
        (name, engine::DEFAULT_PRIORITY, policy)
    });
    Ok(named.collect())
}

fn change(row: &Row, finding: &Finding) -> String {
    let entity = |entity: engine::Entity<'_>| json!({ "type": entity.kind, "id": entity.id });
    json::text(&json!({
        "seq": row.seq,
        "log_id": row.log_id,
        "created_at": row.created_at,
        "principal": entity(row.principal()),
        "action": entity(row.action()),
        "resource": entity(row.resource()),
        "statement_type": row.statement_type(),
        "second_look": row.is_second_look(),
        "was": finding.was.as_str(),
        "now": verdict_name(finding.now),
        "policies": finding.policies,
        "needs": finding.needs.iter().map(ToString::to_string).collect::<Vec<_>>(),
    }))
}

fn verdict_name(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("unknown", Verdict::as_str)
}
