-- pg_policy in a few chapters, each of which builds on those before it.
-- `make demo` runs this as a superuser on a throwaway server. It creates roles and
-- damages the audit log on purpose, so keep it away from a database that you care about.

\set ON_ERROR_STOP on
\set QUIET on
\pset pager off
\pset footer off

\ir demo/setup.sql
\ir demo/decisions.sql
\ir demo/identity.sql
\ir demo/approvals.sql
\ir demo/inspection.sql
-- The log does not verify after this one.
\ir demo/tampering.sql
\ir demo/bound_role.sql
