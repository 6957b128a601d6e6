//! This connection's copy of all that decides: the settings, and the policies compiled.

use std::mem::ManuallyDrop;
use std::rc::Rc;

use engine::{PolicySet, PolicyText, PolicyTexts};

use super::settings::Settings;
use super::{layouts, policies};
use crate::error::Result;
use crate::pg::{self, Cached, Table, sql};

/// Fewer policies than this compile in less time than it takes to find their layout.
const WORTH_SHARING: usize = 200;

pub struct Rules {
    pub policies: PolicySet,
    pub version: i64,
    pub settings: Settings,
}

impl Rules {
    pub fn current() -> Result<Rc<Self>> {
        thread_local! {
            // Freeing each policy would only slow the process's exit.
            static CACHE: ManuallyDrop<Cached<Rules>> =
                ManuallyDrop::new(Cached::new(&[Table(c"policies"), Table(c"settings")]));
        }
        CACHE.with(|cache| cache.get(Self::load))
    }

    /// One statement reads it all: old policies under new settings could allow what neither
    /// state of the database does.
    fn load() -> Result<Self> {
        let (mut version, mut settings, mut texts) = (0, Vec::new(), PolicyTexts::default());
        sql::for_each(
            "SELECT 'policy', name, apl, priority::bigint FROM pg_policy.policies WHERE enabled
             UNION ALL SELECT 'setting', key, value, 0 FROM pg_policy.settings
             UNION ALL SELECT 'version', '', '', coalesce(max(version), 0) FROM pg_policy.policy_history",
            &[],
            |row| {
                let (name, text, number) = (row.get::<&str>(1)?, row.get::<&str>(2)?, row.get::<i64>(3)?);
                match row.get(0)? {
                    "policy" => texts.push(PolicyText { name, priority: number as i32, apl: text }),
                    "setting" => settings.push((name.to_owned(), text.to_owned())),
                    _ => version = number,
                }
                Ok(())
            },
        )?;
        Ok(Self {
            policies: open(texts)?,
            version,
            settings: Settings::from_rows(&settings)?,
        })
    }
}

/// Only the first connection to meet these very policies parses them all.
fn open(texts: PolicyTexts) -> Result<PolicySet> {
    if texts.iter().len() < WORTH_SHARING {
        return compile(&texts);
    }
    let fingerprint = texts.fingerprint();
    if let Some(layout) = layouts::find(fingerprint)? {
        return Ok(PolicySet::deferred(texts, layout));
    }
    let policies = compile(&texts)?;
    layouts::share(fingerprint, policies.layout())?;
    Ok(policies)
}

/// A policy that is skipped may be a forbid, so one bad policy stops them all.
fn compile(texts: &PolicyTexts) -> Result<PolicySet> {
    let count = texts.iter().len();
    pg::debug(&format!("pg_policy compiles {count} policies"));
    let parse = |text: PolicyText<'_>| match policies::parse_one(text.apl) {
        Ok(policy) => Ok((text.name.to_owned(), text.priority, policy)),
        Err(error) => Err(error.within(format!("stored policy {:?}", text.name))),
    };
    texts.iter().map(parse).collect()
}
