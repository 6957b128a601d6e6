//! The packs that `init` loads. It loads each only once, since its policies may have been edited
//! or unloaded since.

use anyhow::Result;

use super::installer::Installer;
use crate::commands::warn;

/// True if it has loaded the default pack.
pub(super) async fn load(installer: &mut Installer<'_>, packs: &[String]) -> Result<bool> {
    if packs.is_empty() {
        // It comes with a permit, so it must not be slipped in among somebody's own policies.
        let query = "SELECT to_json(NOT EXISTS (SELECT FROM pg_policy.policy_history))";
        let is_first: bool = installer.ask(query, &[]).await?;
        if is_first {
            installer
                .run("SELECT pg_policy.load_pack('guardrails')")
                .await?;
        }
        return Ok(is_first);
    }
    for pack in packs {
        // Only the extension knows how a pack's name may be spelt, so it is tried and then undone.
        installer.run("SAVEPOINT pack").await?;
        let newest = "SELECT coalesce(max(version), 0) FROM pg_policy.policy_history";
        let before = installer.ask::<i64>(newest, &[]).await?.to_string();
        let load = "SELECT pg_policy.load_pack($1)";
        installer.run_with(load, &[pack]).await?;
        let query =
            "SELECT to_json(EXISTS (SELECT FROM pg_policy.policy_history WHERE version <= $1
            AND set_name IN (SELECT set_name FROM pg_policy.policy_history WHERE version > $1)))";
        if installer.ask(query, &[&before]).await? {
            installer.run("ROLLBACK TO pack").await?;
            warn(&format!(
                "pack {pack:?} was loaded before, and is left as it is now\n\
                 hint: To load it afresh, call pg_policy.load_pack."
            ));
        }
    }
    Ok(false)
}

pub(super) async fn is_loaded(installer: &mut Installer<'_>, pack: &str) -> Result<bool> {
    let query = "SELECT to_json(loaded) FROM pg_policy.list_packs() WHERE name = $1";
    installer.ask(query, &[pack]).await
}
