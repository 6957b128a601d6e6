//! This connection's copy of all that decides: the settings, and the policies compiled.

use std::rc::Rc;

use engine::PolicySet;

use super::policies;
use super::settings::Settings;
use crate::error::Result;
use crate::pg::{Cached, Table, sql};

pub struct Rules {
    pub policies: PolicySet,
    pub version: i64,
    pub settings: Settings,
}

impl Rules {
    pub fn current() -> Result<Rc<Self>> {
        thread_local! {
            static CACHE: Cached<Rules> = Cached::new(&[Table(c"policies"), Table(c"settings")]);
        }
        CACHE.with(|cache| cache.get(Self::load))
    }

    /// One statement reads it all: old policies under new settings could allow what neither
    /// state of the database does.
    fn load() -> Result<Self> {
        let (mut version, mut settings, mut parsed) = (0, Vec::new(), Vec::new());
        sql::for_each(
            "SELECT 'policy', name, apl, priority::bigint FROM pg_policy.policies WHERE enabled
             UNION ALL SELECT 'setting', key, value, 0 FROM pg_policy.settings
             UNION ALL SELECT 'version', '', '', coalesce(max(version), 0) FROM pg_policy.policy_history",
            &[],
            |row| {
                let (name, text, number) = (row.get::<String>(1)?, row.get::<&str>(2)?, row.get::<i64>(3)?);
                match row.get(0)? {
                    "policy" => {
                        // A policy that is skipped may be a forbid, so one bad policy stops them all.
                        let policy = policies::parse_one(text).map_err(|error| error.within(format!("stored policy {name:?}")))?;
                        parsed.push((name, number as i32, policy));
                    }
                    "setting" => settings.push((name, text.to_owned())),
                    _ => version = number,
                }
                Ok(())
            },
        )?;
        Ok(Self {
            policies: PolicySet::new(parsed),
            version,
            settings: Settings::from_rows(&settings)?,
        })
    }
}
