//! The keys that `init` makes, and ending all that its old secrets led to.

use anyhow::Result;
use gateway::json;
use pgclient::Step;

use super::installer::Installer;
use super::logins::Login;
use super::notes::Notes;

/// Each user's keys that look like the work of a run that kept no notes, oldest first.
pub(super) async fn unnoted_keys(installer: &mut Installer<'_>) -> Result<Vec<(String, String)>> {
    let query = "SELECT coalesce(json_agg(json_build_array(user_id, key_id) ORDER BY created_at), '[]')
        FROM pg_policy.api_keys
        WHERE scopes = '{write}' AND context = '{}'
          AND NOT EXISTS (SELECT FROM pg_policy.set_ups WHERE notes -> 'key_ids' ? key_id::text)
          AND NOT EXISTS (
            SELECT FROM pg_policy.audit_logs JOIN pg_roles ON rolname = db_role
            WHERE kind = 'admin' AND tool_name = 'create_api_key' AND details ->> 'key_id' = key_id::text
              AND (NOT rolsuper OR details -> 'rate_limit_rpm' <> '100'))";
    installer.ask(query, &[]).await
}

/// Revokes the noted keys, and returns the one that replaces them.
pub(super) async fn replace_key(
    installer: &mut Installer<'_>,
    notes: &mut Notes,
    principal: &str,
) -> Result<String> {
    let revoke = "SELECT pg_policy.revoke_api_key(key_id) FROM pg_policy.api_keys
        WHERE $1::jsonb ? key_id::text";
    let old = json::text(&notes.key_ids);
    installer.run_with(revoke, &[&old]).await?;
    let create = "SELECT json_build_array(made -> 'key_id', made -> 'api_key')
        FROM pg_policy.create_api_key($1, '{write}') AS made";
    let (key_id, api_key) = installer.ask(create, &[principal]).await?;
    notes.key_ids.push(key_id);
    Ok(api_key)
}

/// Ends the logins' connections, and then the tokens that those could make without a key. The new
/// passwords must be committed first, or a client would just connect again.
pub(super) async fn end_old_access(
    installer: &mut Installer<'_>,
    logins: [&Login; 3],
    principal: &str,
) -> Result<()> {
    let roles = json::text(&logins.map(|login| &login.role));
    let end = "SELECT pg_catalog.pg_terminate_backend(pid, $2) FROM pg_catalog.pg_stat_activity
        WHERE pg_catalog.jsonb_exists($1, usename::text)";
    // Every backend is signalled before any is waited for. One that has left needs no warning.
    for wait_ms in ["0", "5000"] {
        let parameters = [Some(&*roles), Some(wait_ms)];
        installer.0.one(Step::new(end).with(&parameters)).await?;
    }
    super::begin(installer).await?;
    let revoke = "SELECT pg_policy.revoke_token(log_id::text) FROM pg_policy.audit_logs
        WHERE kind = 'auth' AND tool_name = 'issue_token_for' AND decision = 'allow'
          AND details -> 'exp' > to_jsonb(extract(epoch FROM now()))
          AND ($1::jsonb ? db_role OR db_role = 'policy_pep' AND user_id = $2)";
    installer.run_with(revoke, &[&roles, principal]).await?;
    installer.run("COMMIT").await
}
