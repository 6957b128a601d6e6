//! Storing, checking and testing policies and packs.

use crate::audit::{self, Kind, Record};
use crate::error::{Error, Result};
use crate::json::{JsonText, Jsonb, json_text};
use crate::limits;
use crate::pg::Rows;
use crate::pg::call::export;
use crate::pg::tree::Renamings;
use crate::pg::trigger::Proceed;
use crate::pg::{ToDatum, process};
use crate::store::packs::{self, Pack};
use crate::store::policies::{self, Revision, Stored};
use crate::store::{function_renames, renames};

export!(
    upsert_policy,
    drop_policy,
    load_policies,
    rollback_policies,
    load_pack,
    unload_pack,
    list_packs,
    parse_apl,
    test_policies,
    guard_renames
);

fn upsert_policy(
    name: &str,
    apl: &str,
    description: Option<&str>,
    priority: Option<i32>,
    enabled: Option<bool>,
) -> Result<i64> {
    let name = limits::id("name", name)?;
    let description = description
        .map(|text| limits::text("description", text, limits::INPUT_BYTES))
        .transpose()?;
    policies::parse_one(apl)?;
    let revision = policies::upsert(Stored {
        name: name.to_owned(),
        set_name: None,
        apl: apl.to_owned(),
        description: description.map(str::to_owned),
        priority: priority.unwrap_or(engine::DEFAULT_PRIORITY),
        enabled: enabled.unwrap_or(true),
    })?;
    record("upsert_policy", name, &revision)?;
    Ok(revision.version)
}

fn drop_policy(name: &str) -> Result<bool> {
    let revision = policies::remove(limits::id("name", name)?)?;
    record("drop_policy", name, &revision)?;
    Ok(!revision.is_empty())
}

fn load_policies(set_name: &str, document: &str) -> Result<i64> {
    if limits::id("set_name", set_name)?.starts_with(packs::SET_PREFIX) {
        return Err(Error::bad_argument(format!(
            "set names that start with {:?} are kept for packs",
            packs::SET_PREFIX
        ))
        .hint("Choose another name, or call load_pack."));
    }
    let revision = replace_set(set_name, document)?;
    record("load_policies", set_name, &revision)?;
    Ok(revision.version)
}

fn rollback_policies(version: i64) -> Result<i64> {
    let revision = policies::restore(version)?;
    record(
        "rollback_policies",
        &format!("version {version}"),
        &revision,
    )?;
    Ok(revision.version)
}

fn load_pack(name: &str, settings: Option<Jsonb<'_>>) -> Result<i64> {
    let pack = Pack::named(limits::id("name", name)?)?;
    let document = pack.with_settings(settings.unwrap_or(Jsonb::EMPTY_OBJECT))?;
    let revision = replace_set(&pack.set_name(), &document)?;
    record("load_pack", pack.name, &revision)?;
    Ok(revision.version)
}

fn unload_pack(name: &str) -> Result<bool> {
    let pack = Pack::named(limits::id("name", name)?)?;
    let revision = policies::replace_set(&pack.set_name(), Vec::new())?;
    record("unload_pack", pack.name, &revision)?;
    Ok(!revision.is_empty())
}

fn list_packs() -> Result<Rows> {
    let row = |pack: &Pack| -> Result<Vec<Box<dyn ToDatum>>> {
        let is_loaded = policies::set_exists(&pack.set_name())?;
        Ok(vec![
            Box::new(pack.name),
            Box::new(pack.description()),
            Box::new(is_loaded),
            Box::new(pack.settings()?),
        ])
    };
    packs::ALL.iter().map(row).collect::<Result<_>>().map(Rows)
}

fn parse_apl(text: &str) -> Result<JsonText> {
    let document = policies::parse(text)?;
    let vetting = engine::Vetting::new(text, &process::check_for_interrupts);
    for policy in &document.policies {
        vetting.check(policy, None)?;
    }
    let policies = document
        .policies
        .iter()
        .map(|policy| json_text!({ name: policy.name, effect: policy.effect.as_str() }));
    Ok(json_text!({
        ok: true,
        policies: policies.collect::<Vec<_>>(),
        tests: document.tests.iter().map(|test| &test.name).collect::<Vec<_>>(),
    }))
}

fn test_policies(document: &str) -> Result<JsonText> {
    let document = policies::parse(document)?;
    let tests = judge::run_tests(&document, &process::check_for_interrupts);
    // An empty file is more likely a failed export than a policy set.
    let is_empty = document.policies.is_empty() && tests.is_empty();
    let passed = tests.iter().filter(|test| test.ok).count();
    Ok(
        json_text!({ ok: passed == tests.len() && !is_empty, passed: passed, failed: tests.len() - passed, tests: tests }),
    )
}

fn guard_renames(command: Renamings) -> Result<Proceed> {
    renames::check(&command.tables)?;
    command
        .functions
        .iter()
        .try_for_each(function_renames::check)?;
    Ok(Proceed)
}

fn replace_set(set_name: &str, document: &str) -> Result<Revision> {
    let stored = (1..)
        .zip(policies::parse(document)?.policies)
        .map(|(number, policy)| Stored {
            apl: policy.text(document),
            name: policy
                .name
                .unwrap_or_else(|| format!("{set_name}#{number}")),
            set_name: Some(set_name.to_owned()),
            description: None,
            priority: engine::DEFAULT_PRIORITY,
            enabled: true,
        });
    policies::replace_set(set_name, stored.collect())
}

fn record(function: &str, name: &str, revision: &Revision) -> Result<()> {
    if revision.is_empty() {
        return Ok(());
    }
    let details = json_text!({
        name: name,
        stored: Record::capped(&revision.stored),
        dropped: Record::capped(&revision.dropped),
    });
    audit::with_transaction(Record {
        policy_version: Some(revision.version),
        ..Record::by_role(Kind::Admin, function, details)
    })
}
