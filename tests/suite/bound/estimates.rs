//! A bound role may inspect SQL and read the catalog without a policy, but learns no more by it.

use super::*;

#[test]
fn inspection_shows_an_estimate_only_to_a_role_that_may_explain() {
    let shop = Shop::without_policies();
    let inspect = format!("pg_policy.inspect_sql('{ONE_ROW}')");
    let hidden = shop.agent().json(&inspect);
    assert_eq!(
        (&hidden["rows"], &hidden["blast_radius"]),
        (&Value::Null, &json!("broad"))
    );
    shop.db.admin().load(PERMIT_ALL);
    assert_eq!(shop.agent().json(&inspect)["rows"], 1);
}

#[test]
fn inspection_excuses_nothing_else() {
    let mut shop = Shop::without_policies();
    let before = shop.rows();
    assert_all_denied(
        &mut shop.agent(),
        &[
            "SELECT pg_policy.inspect_sql(email) FROM customers",
            "SELECT pg_policy.inspect_sql('SELECT 1'), purge_orders(1)",
            "SELECT pg_policy.inspect_sql(customer_spend(1)::text)",
            "SELECT pg_policy.inspect_sql(set_config('app.tenant_id', 'x', false))",
            "SELECT pg_policy.inspect_sql('DELETE FROM orders WHERE total > customer_spend(1)')",
            "WITH gone AS (DELETE FROM orders) SELECT pg_policy.inspect_sql('SELECT 1')",
        ],
    );
    assert_eq!(shop.rows(), before);
}

#[test]
fn a_peps_catalog_queries_need_no_policy() {
    assert_all_run(
        &mut Shop::without_policies().agent(),
        &[
            "SELECT n.nspname, c.relname, pg_stat_get_xact_tuples_inserted(c.oid),
                    pg_stat_get_xact_tuples_updated(c.oid), pg_stat_get_xact_tuples_deleted(c.oid)
             FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
             JOIN pg_namespace n ON n.oid = c.relnamespace
             WHERE l.pid = pg_backend_pid() AND current_setting('track_counts')::bool",
            "SELECT obj_description(attrelid, 'pg_class'), col_description(attrelid, attnum),
                    pg_get_expr(adbin, adrelid), has_column_privilege(attrelid, attnum, 'SELECT')
             FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
             WHERE attrelid = to_regclass('orders')",
            "SELECT pg_get_indexdef(indexrelid) FROM pg_index UNION SELECT pg_get_constraintdef(oid) FROM pg_constraint",
            "SELECT rolsuper, pg_has_role(oid, 'MEMBER'), (SELECT count(*) FROM pg_extension) FROM pg_roles",
            "SELECT to_regprocedure('pg_policy.inspect_sql(text)') IS NOT NULL",
            "SELECT has_table_privilege('orders', 'SELECT')",
            "SELECT format_type(id, NULL) FROM unnest('{23,25}'::oid[]) AS id",
        ],
    );
}
