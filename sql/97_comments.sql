-- A comment on each function, table and view. "Internal:" marks what users' programs must not rely on.
-- Installing also appends this file to the script that updates to the current version.
--
-- `make reference` lists the other objects in the manual, in this order and under these headings. A heading
-- names the page of docs/reference that explains its objects.

-- Policies: language.md#storing-policies
COMMENT ON TABLE pg_policy.policies IS 'The policies as they now stand, each with its text.';
COMMENT ON TABLE pg_policy.policy_history IS
    'The text that each policy version gave to each policy, with who changed it and when.';
COMMENT ON FUNCTION pg_policy.load_policies IS
    'Replaces all the policies of a named set with those in a document, and returns the policy version.';
COMMENT ON FUNCTION pg_policy.upsert_policy IS 'Creates or replaces one policy, and returns the policy version.';
COMMENT ON FUNCTION pg_policy.drop_policy IS 'Removes one policy. Returns false if there was none.';
COMMENT ON FUNCTION pg_policy.rollback_policies IS
    'Restores every policy as it was at an earlier version, and returns the new version.';
COMMENT ON FUNCTION pg_policy.parse_apl IS 'Checks the syntax of a policy document without storing it.';
COMMENT ON FUNCTION pg_policy.test_policies IS 'Runs the tests in a policy document, and reports each result.';
COMMENT ON FUNCTION pg_policy.guard_renames IS
    'Internal: refuses a command that would take a table, column or function out from under a rule.';

-- Packs: packs.md
COMMENT ON FUNCTION pg_policy.load_pack IS
    'Loads a pack of ready-made policies, with any settings that you change, and returns the policy version.';
COMMENT ON FUNCTION pg_policy.unload_pack IS
    'Removes the policies of a pack. Returns false if the pack was not loaded.';
COMMENT ON FUNCTION pg_policy.list_packs IS
    'Lists the packs that come with pg_policy, with their settings, and says which are loaded.';

-- Settings: settings.md
COMMENT ON TABLE pg_policy.settings IS
    'The settings that set_setting has stored. A setting with no row has its default.';
COMMENT ON TABLE pg_policy.principal_settings IS 'The settings that set_principal_setting has stored.';
COMMENT ON TABLE pg_policy.setting_history IS 'Who changed which setting, for whom, when and why.';
COMMENT ON FUNCTION pg_policy.set_setting IS 'Changes a setting of pg_policy in this database.';
COMMENT ON FUNCTION pg_policy.get_setting IS 'Returns the value of a setting of pg_policy in this database.';
COMMENT ON FUNCTION pg_policy.set_principal_setting IS
    'Gives one principal its own value of enforcement_mode or frozen. A NULL value removes it.';
COMMENT ON FUNCTION pg_policy.set_frozen IS
    'Freezes or unfreezes all agents, or one, for the holder of an approver''s or administrator''s token.';

-- Attributes: facts.md#stored-attributes
COMMENT ON TABLE pg_policy.entities IS 'The attributes that policies read as principal.x, action.x or resource.x.';
COMMENT ON TABLE pg_policy.sessions IS 'The attributes of open sessions, until they expire.';
COMMENT ON FUNCTION pg_policy.upsert_entity IS
    'Stores the attributes of a principal, an action or a resource, for policies to read.';
COMMENT ON FUNCTION pg_policy.drop_entity IS
    'Removes the stored attributes of a principal, an action or a resource. Returns false if there were none.';
COMMENT ON FUNCTION pg_policy.open_session IS
    'Stores attributes that are added to the context of a principal''s calls in one session.';

-- Decisions: decisions.md
COMMENT ON FUNCTION pg_policy.evaluate IS 'Decides whether a principal may take an action, and records the decision.';
COMMENT ON FUNCTION pg_policy.evaluate_batch IS
    'Decides and records an array of requests, and returns the results in order.';
COMMENT ON FUNCTION pg_policy.simulate IS
    'Answers as evaluate would, but writes nothing to the audit log and charges no budget.';
COMMENT ON FUNCTION pg_policy.explain IS
    'Answers as simulate would, and shows why each policy in scope did or did not apply.';
COMMENT ON FUNCTION pg_policy.log_outcome IS 'Records the result of a call that was allowed, such as success or error.';
COMMENT ON FUNCTION pg_policy.log_outcomes IS 'Records the results of several allowed calls at once.';
COMMENT ON FUNCTION pg_policy.callable_tools IS
    'Filters a list of tools, leaving out those that are always denied to an agent.';
COMMENT ON FUNCTION pg_policy.best_cases IS
    'Returns the most lenient verdict that an agent could get for each kind of call.';
COMMENT ON FUNCTION pg_policy.search IS
    'Lists the principals, actions or resources for which a request would be allowed.';
COMMENT ON FUNCTION pg_policy.evaluate_unlocked IS
    'Internal: as evaluate_batch, but leaves out the principals that an open transaction has locked.';

-- SQL inspection: inspection.md
COMMENT ON TABLE pg_policy.declared_functions IS
    'The functions that declare_function has marked as having effects or none.';
COMMENT ON FUNCTION pg_policy.inspect_sql IS 'Describes what a SQL text would read and change, without running it.';
COMMENT ON FUNCTION pg_policy.evaluate_sql IS
    'Inspects a SQL text, decides whether an agent may run it, and records the decision.';
COMMENT ON FUNCTION pg_policy.evaluate_inspection IS
    'Decides on a SQL text that inspect_sql or inspect_plan has described, and records the decision.';
COMMENT ON FUNCTION pg_policy.explain_sql IS
    'Shows how each operation of a SQL text would be decided, and records nothing.';
COMMENT ON FUNCTION pg_policy.settle IS
    'Decides an allowed write again, on the rows that it really changed. Call it before you commit.';
COMMENT ON FUNCTION pg_policy.settle_failure IS
    'Records that an allowed call never ran or was rolled back, and refunds its charges.';
COMMENT ON FUNCTION pg_policy.stop_rehearsal IS
    'Decides a write on its estimate, because the trial run that was to count its rows was stopped.';
COMMENT ON FUNCTION pg_policy.declare_function IS
    'Tells SQL inspection whether a function is read-only. NULL removes the declaration.';
COMMENT ON FUNCTION pg_policy.plan_facts_query IS
    'Returns a query to run in a database without the extension. Its result is the facts for inspect_plan.';
COMMENT ON FUNCTION pg_policy.inspect_plan IS
    'Describes a SQL text from the plan that it has in a database without the extension.';

-- Envelopes: envelopes.md
COMMENT ON FUNCTION pg_policy.decide IS
    'Decides on an action that is described by its impact, as a Reeflex envelope, and records the decision.';

-- Bound roles: bound-roles.md
COMMENT ON TABLE pg_policy.bindings IS 'The bound roles, each with its principal, attributes and fixed settings.';
COMMENT ON FUNCTION pg_policy.bind_role IS
    'Binds a login role to an agent, so that the server checks each of its statements against the policies.';
COMMENT ON FUNCTION pg_policy.unbind_role IS
    'Stops checking the statements of a bound role. Returns false if the role was not bound.';
COMMENT ON FUNCTION pg_policy.binding_obstacle IS
    'Says why a role cannot be bound, and how to fix that. Returns NULL if it can be bound.';
COMMENT ON FUNCTION pg_policy.act_as IS 'Runs the rest of a bound role''s transaction as the principal of a token.';
COMMENT ON FUNCTION pg_policy.run_as_one IS
    'Runs a list of a bound role''s statements under one decision, and keeps them as one change.';
COMMENT ON FUNCTION pg_policy.last_decision IS
    'Returns the decision on this connection''s latest statement, allowed or not.';
COMMENT ON FUNCTION pg_policy.current_principal IS
    'Returns the principal in force, or NULL for a role that is not governed.';
COMMENT ON FUNCTION pg_policy.current_context IS
    'Returns one key of the context in force, as text. Row security policies can trust it.';
COMMENT ON TABLE pg_policy.set_ups IS 'Internal: holds the notes of pg-policy init on what it has granted.';
COMMENT ON FUNCTION pg_policy.record_set_up IS 'Internal: stores the notes of pg-policy init on what it has granted.';
COMMENT ON FUNCTION pg_policy.preload_for_binding IS
    'Internal: makes the sessions of a newly bound role load the library.';
COMMENT ON FUNCTION pg_policy.load_hooks IS
    'Internal: loads the library, so that it can refuse to be dropped while a role is bound.';
COMMENT ON TABLE pg_policy.pseudonym_keys IS 'Internal: the secret that pseudonyms are made with.';
COMMENT ON FUNCTION pg_policy.mask IS 'Internal: stands for a masked column in a plan.';
COMMENT ON FUNCTION pg_policy.mask_in_write IS 'Internal: stands for a masked column that a write reads.';
COMMENT ON FUNCTION pg_policy.unless_masked IS 'Internal: keeps the real value where an UPDATE sends back its mask.';

-- Approvals: approvals.md
COMMENT ON VIEW pg_policy.pending_requests IS 'The requests that await an approver, with the input of each held call.';
COMMENT ON TABLE pg_policy.access_requests IS
    'The held calls, tool requests and changed tool definitions, with how each was resolved.';
COMMENT ON TABLE pg_policy.request_votes IS 'Each answer that a person has given to a request.';
COMMENT ON TABLE pg_policy.request_closures IS 'The approvals that ended early, because they were used or revoked.';
COMMENT ON TABLE pg_policy.held_texts IS
    'The statements and arguments of held calls. Approvers read them through pending_requests.';
COMMENT ON FUNCTION pg_policy.show_request IS
    'Returns one request with its text, the rules that held it, and related runs of the same call.';
COMMENT ON FUNCTION pg_policy.resolve_request IS
    'Votes to approve or deny a pending request. An approval can be for one run or for a period.';
COMMENT ON FUNCTION pg_policy.revoke_grant IS 'Withdraws an approved tool request, or a standing or unused approval.';
COMMENT ON FUNCTION pg_policy.list_requests IS 'Returns a page of requests to the holder of an approver''s token.';
COMMENT ON FUNCTION pg_policy.request_status IS
    'Returns the status of a request to the agent that made it, given the agent''s token.';
COMMENT ON FUNCTION pg_policy.request_tally IS 'Internal: counts the votes on a request for the view pending_requests.';
COMMENT ON FUNCTION pg_policy.held_input IS 'Internal: reads the input of a held call for the view pending_requests.';
COMMENT ON FUNCTION pg_policy.resolve_by_update IS
    'Internal: turns an UPDATE of access_requests into a vote on a request.';

-- Tool pins: approvals.md#tool-pins
COMMENT ON TABLE pg_policy.tool_pins IS 'The tool pins: the hash of the accepted definition of each proxied tool.';
COMMENT ON FUNCTION pg_policy.pin_tools IS
    'Accepts the definitions of tools that are new, and asks for approval of those that have changed.';
COMMENT ON FUNCTION pg_policy.unpin_tools IS
    'Forgets the accepted definition of one tool, or of all a server''s tools, and returns how many.';

-- Changes and undo: changes.md
COMMENT ON FUNCTION pg_policy.list_changes IS 'Lists the writes of bound roles, newest first.';
COMMENT ON FUNCTION pg_policy.show_change IS
    'Returns the rows of a change, or of a held write, as they were before and after.';
COMMENT ON FUNCTION pg_policy.undo IS 'Reverses one change, unless that would overwrite later work.';
COMMENT ON FUNCTION pg_policy.undo_since IS
    'Reverses all of an agent''s changes since a time. If one cannot be reversed, none is.';
COMMENT ON FUNCTION pg_policy.undo_own IS
    'Lets a bound role reverse a change of its own, if the policies permit the action undo.';
COMMENT ON FUNCTION pg_policy.erase_changes IS
    'Erases the values of one row from every kept change, and returns how many copies it erased.';
COMMENT ON TABLE pg_policy.changes IS 'Internal: who changed which tables, and when. Read it with list_changes.';
COMMENT ON TABLE pg_policy.change_parts IS 'Internal: the statements and rows of changes and rehearsals.';

-- Budgets: operations.md#budgets
COMMENT ON FUNCTION pg_policy.list_spending IS 'Lists what a principal has spent against each budget.';
COMMENT ON FUNCTION pg_policy.reset_spending IS
    'Clears what a principal has spent against one policy''s budgets, or all, and records the reset.';
COMMENT ON TABLE pg_policy.budget_charges IS 'Internal: holds each charge against a budget until it expires.';

-- The audit log: audit-log.md
COMMENT ON TABLE pg_policy.audit_logs IS
    'The append-only, hash-chained log of decisions, outcomes and administrative changes.';
COMMENT ON TABLE pg_policy.audit_purges IS 'The last row that each purge removed. The hash chain continues from it.';
COMMENT ON FUNCTION pg_policy.verify_audit IS 'Checks the hash chain of the audit log, and names the first bad row.';
COMMENT ON FUNCTION pg_policy.verify_recent_audit IS 'Checks the hash chain of the newest audit rows.';
COMMENT ON FUNCTION pg_policy.audit_checkpoint IS
    'Returns the end of the hash chain, to be kept elsewhere and given to verify_audit later.';
COMMENT ON FUNCTION pg_policy.purge_audit IS 'Deletes the audit rows from before a time, and returns how many.';
COMMENT ON FUNCTION pg_policy.read_text IS
    'Returns the SQL text, without its constants, of the read that an audit row records.';
COMMENT ON TABLE pg_policy.audit_outbox IS
    'Internal: holds records made inside a transaction until the audit writer chains them.';
COMMENT ON TABLE pg_policy.read_texts IS
    'Internal: the text of reads, once for each fingerprint and without constants.';

-- Reports: reports.md
COMMENT ON VIEW pg_policy.final_decisions IS
    'The audit log, in which each decision shows the result of the latest check of its call.';
COMMENT ON FUNCTION pg_policy.activity IS 'Returns a page of the audit log, newest first.';
COMMENT ON FUNCTION pg_policy.verdicts_over_time IS 'Counts the verdicts in each step of a period.';
COMMENT ON FUNCTION pg_policy.shadow_report IS 'Lists what enforce mode would have stopped, by rule and agent.';
COMMENT ON FUNCTION pg_policy.decision_report IS 'Returns one audit row with its policies, requests and outcomes.';
COMMENT ON FUNCTION pg_policy.policies_at IS 'Returns the named policies as they stood at a version.';
COMMENT ON FUNCTION pg_policy.audit_range IS
    'Returns the first and last audit row that a report on a period or an agent would read.';

-- Keys and tokens: identity.md
COMMENT ON TABLE pg_policy.api_keys IS 'The API keys, each with its hash, user, scopes and rate limit.';
COMMENT ON TABLE pg_policy.signing_keys IS 'The secrets that sign and verify tokens.';
COMMENT ON TABLE pg_policy.login_limits IS 'The logins that may ask for decisions about only one principal.';
COMMENT ON FUNCTION pg_policy.create_api_key IS 'Creates an API key for a user. The key is returned only this once.';
COMMENT ON FUNCTION pg_policy.set_rate_limit IS 'Changes how many calls an API key may make in a minute.';
COMMENT ON FUNCTION pg_policy.revoke_api_key IS 'Revokes an API key and all its tokens.';
COMMENT ON FUNCTION pg_policy.hash_key IS
    'Returns the SHA-256 hash of a text in hex, which is how an API key is stored.';
COMMENT ON FUNCTION pg_policy.issue_token IS 'Exchanges an API key for a short-lived token.';
COMMENT ON FUNCTION pg_policy.issue_token_for IS
    'Issues a token for an agent that the caller launched and that has no key.';
COMMENT ON FUNCTION pg_policy.verify_token IS 'Returns the claims of a valid token, or raises an error.';
COMMENT ON FUNCTION pg_policy.admit IS 'Verifies a token, counts calls against its rate limit, and requires a scope.';
COMMENT ON FUNCTION pg_policy.revoke_token IS 'Revokes one token, given its jti claim.';
COMMENT ON FUNCTION pg_policy.add_signing_key IS 'Adds a secret for signing tokens, and returns its id.';
COMMENT ON FUNCTION pg_policy.list_signing_keys IS 'Lists the signing keys, without their secrets.';
COMMENT ON FUNCTION pg_policy.retire_signing_key IS 'Removes a signing key. Every token that it signed stops working.';
COMMENT ON FUNCTION pg_policy.limit_login IS 'Limits a member of policy_pep to calls for one principal.';
COMMENT ON FUNCTION pg_policy.lift_login_limit IS
    'Removes the limit that limit_login set. Returns false if there was none.';
COMMENT ON TABLE pg_policy.revoked_tokens IS 'Internal: holds the id of each token that was revoked.';
COMMENT ON FUNCTION pg_policy.mark_limited_login IS
    'Internal: marks a limited login, so that other databases know of the limit.';

-- The four tools: identity.md#the-four-tools
COMMENT ON FUNCTION pg_policy.validate_permissions IS
    'Says whether a token has a scope and, if a tool is named, whether the policies allow it.';
COMMENT ON FUNCTION pg_policy.log_tool_call IS 'Records a tool call by the holder of a token.';
COMMENT ON FUNCTION pg_policy.request_tool_access IS 'Asks an approver to let the holder of a token use a tool.';
COMMENT ON FUNCTION pg_policy.audit_access_history IS 'Returns a page of the audit history that a token may read.';

-- Sign-in: sign-in.md
COMMENT ON TABLE pg_policy.issuers IS 'The identity providers whose tokens are accepted.';
COMMENT ON FUNCTION pg_policy.add_issuer IS
    'Accepts the tokens of an identity provider, given its audience, public keys and options.';
COMMENT ON FUNCTION pg_policy.drop_issuer IS 'Stops accepting the tokens of an identity provider.';
COMMENT ON FUNCTION pg_policy.list_issuers IS
    'Lists the identity providers, with what a gateway needs to sign people in.';
COMMENT ON FUNCTION pg_policy.refresh_issuer_keys IS
    'Replaces an identity provider''s public keys, if its options let this role do so. Returns false if they are unchanged.';
COMMENT ON FUNCTION pg_policy.sign_in IS 'Exchanges a person''s ID token for a token that can use the console.';
COMMENT ON FUNCTION pg_policy.sign_out IS 'Revokes the token that it is given.';

-- The console: console.md
COMMENT ON FUNCTION pg_policy.console_explain IS
    'Shows an approver how a bound role''s statement would be decided, and records nothing.';
COMMENT ON FUNCTION pg_policy.console_status IS 'Internal: gives the console the mode and the pending requests.';
COMMENT ON FUNCTION pg_policy.console_request IS
    'Internal: gives the console one request, with the rules that held it.';
COMMENT ON FUNCTION pg_policy.console_inbox IS
    'Internal: lists the pending requests that a person asks the console for.';
COMMENT ON FUNCTION pg_policy.console_progress IS 'Internal: gives the console the votes on some requests.';
COMMENT ON FUNCTION pg_policy.console_deny IS 'Internal: denies several requests for the console.';
COMMENT ON FUNCTION pg_policy.console_approvals IS 'Internal: gives the console the approvals that are in force.';
COMMENT ON FUNCTION pg_policy.console_switches IS
    'Internal: gives the console the modes and freezes, with their history.';
COMMENT ON FUNCTION pg_policy.console_set_mode IS 'Internal: gives one principal its own mode for the console.';
COMMENT ON FUNCTION pg_policy.console_revoke IS 'Internal: withdraws an approval for the console.';
COMMENT ON FUNCTION pg_policy.console_report IS 'Internal: runs a report for the console.';
COMMENT ON FUNCTION pg_policy.console_changes IS 'Internal: lists changes for the console.';
COMMENT ON FUNCTION pg_policy.console_rows IS
    'Internal: gives the console a page of the rows of a change or a rehearsal.';
COMMENT ON FUNCTION pg_policy.console_undo IS
    'Internal: does the dry run of an undo for the console or, given its result, the undo.';
COMMENT ON FUNCTION pg_policy.console_undo_since IS
    'Internal: as console_undo, for all of an agent''s changes since a time.';
COMMENT ON FUNCTION pg_policy.metrics_summary IS
    'Internal: gives the gateway''s metrics the pending requests, and the principals with switches of their own.';

-- Chat: chat.md
COMMENT ON TABLE pg_policy.slack_users IS 'The person that each Slack user votes as.';
COMMENT ON FUNCTION pg_policy.set_slack_secret IS 'Stores the Slack app''s signing secret. NULL removes it.';
COMMENT ON FUNCTION pg_policy.map_slack_user IS 'Lets a Slack user vote on requests as the named person.';
COMMENT ON FUNCTION pg_policy.unmap_slack_user IS 'Stops a Slack user from voting on requests.';
COMMENT ON TABLE pg_policy.slack_secrets IS 'Internal: the secret with which Slack signs a click.';
COMMENT ON FUNCTION pg_policy.pending_notices IS
    'Internal: lists the pending requests that the gateway''s webhook announces.';
COMMENT ON FUNCTION pg_policy.chat_notice IS
    'Internal: gives the gateway what a chat may be told of a pending request.';
COMMENT ON FUNCTION pg_policy.slack_vote IS 'Internal: checks Slack''s signature on a click, and casts its vote.';

-- What protects the tables.
COMMENT ON FUNCTION pg_policy.guard_publications IS
    'Internal: refuses a publication that would send out the secrets of pg_policy.';
COMMENT ON FUNCTION pg_policy.guard IS 'Internal: refuses direct changes to the tables of pg_policy.';
COMMENT ON FUNCTION pg_policy.invalidate_caches IS 'Internal: tells every session that a cached table has changed.';
