//! A write through the gateway reads no more of the catalog because there are more tables.

use super::shop::*;
use crate::harness::*;

const TABLES: i64 = 600;

#[test]
#[ignore = "needs PostgreSQL 15"]
fn a_managed_write_finds_what_it_touched_through_indexes() {
    let shop = Shop::new(Placement::Managed);
    shop.define(
        "CREATE TABLE trail (id serial, note text DEFAULT 'é');
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO trail DEFAULT VALUES; RETURN NULL; END';
         CREATE TRIGGER t AFTER DELETE ON customers EXECUTE FUNCTION note()",
    );
    let mut admin = shop.db.admin();
    admin.run("SELECT pg_policy.unload_pack('risk')");
    admin.load(PERMIT_ALL);
    let mut inside = shop.inside();
    let mut rows_read_by = |sql: &str| {
        let mut rows_read = || -> i64 {
            // A backend reports its counts as it ends.
            wait_for_backends(shop.data(), &format!("usename = '{}'", shop.role), 0);
            inside.one(
                "SELECT sum(seq_tup_read + idx_tup_fetch)::bigint FROM pg_stat_sys_tables
                 WHERE relname IN ('pg_class', 'pg_index', 'pg_proc', 'pg_constraint', 'pg_depend',
                                   'pg_inherits', 'pg_trigger', 'pg_attrdef', 'pg_rewrite', 'pg_attribute')",
            )
        };
        let before = rows_read();
        shop.launch(&[]).execute(sql).unwrap();
        rows_read() - before
    };
    let add_tables = |from: i64| {
        shop.define(&format!(
            "DO $$ BEGIN FOR n IN {from}..{from} + {TABLES} - 1 LOOP EXECUTE format(
                 'CREATE TABLE t%1$s (id int DEFAULT 0 PRIMARY KEY);
                  CREATE FUNCTION f%1$s() RETURNS trigger LANGUAGE plpgsql AS ''BEGIN RETURN NEW; END'';
                  CREATE TRIGGER t BEFORE INSERT ON t%1$s EXECUTE FUNCTION f%1$s()', n);
             END LOOP; END $$;
             SELECT pg_stat_force_next_flush()"
        ))
    };
    // A catalog of a few pages is rightly read whole, so both counts are taken with many tables.
    add_tables(0);
    let writes = |id: i64| {
        [
            format!("DELETE FROM customers WHERE id = {id}"),
            "INSERT INTO \"trail\" DEFAULT VALUES".to_owned(),
        ]
    };
    let with_fewer = writes(1).map(|sql| rows_read_by(&sql));
    add_tables(TABLES);
    let with_more = writes(2).map(|sql| rows_read_by(&sql));
    for (fewer, more) in with_fewer.into_iter().zip(with_more) {
        assert!(
            fewer > 0 && more < fewer + TABLES,
            "{fewer} rows, then {more}"
        );
    }
}
