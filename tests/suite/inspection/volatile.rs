//! Every VOLATILE built-in of the running server, against a list kept apart from the extension's.

use super::*;

/// Handlers and trigger functions are left out: a query cannot call them.
const CALLS: &str = "
    SELECT format('%s(%s)', proname,
                  (SELECT string_agg(CASE WHEN typtype = 'p' THEN 'NULL::int' || CASE WHEN typname = 'anyarray' THEN '[]' ELSE '' END
                                          ELSE 'NULL::' || format_type(t.oid, -1) END, ', ' ORDER BY place)
                   FROM unnest(proargtypes) WITH ORDINALITY AS a(type, place) JOIN pg_type t ON t.oid = a.type))
    FROM pg_proc
    WHERE pronamespace = 'pg_catalog'::regnamespace AND provolatile = 'v'
      AND 'internal'::regtype <> ALL (proargtypes)
      AND prorettype::regtype::text !~ 'trigger|handler'
    ORDER BY 1";

fn covers(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |start| name.starts_with(start))
}

#[test]
fn a_volatile_built_in_is_a_call_unless_it_is_known_to_be_harmless() {
    let list = case_file("harmless_volatile.txt");
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    let (either, harmless): (Vec<_>, Vec<_>) = lines
        .flat_map(str::split_whitespace)
        .partition(|word| word.starts_with('?'));

    let db = Db::new();
    let mut anyone = db.login("anyone", &[]);
    let calls: Vec<String> = anyone.column(CALLS);
    assert!(calls.len() > 150);
    assert_none(calls.iter().filter_map(|call| {
        let name = call.split('(').next()?;
        if either.iter().any(|pattern| covers(&pattern[1..], name)) {
            return None;
        }
        let read_only = harmless.iter().any(|pattern| covers(pattern, name));
        let statement_type = if read_only { "SELECT" } else { "CALL" };
        let found = anyone.inspect(&format!("SELECT {call}"));
        let right = found["read_only"] == read_only && found["statement_type"] == statement_type;
        (!right).then(|| format!("{call} should be {statement_type}"))
    }));
}

#[test]
fn a_users_function_gains_nothing_from_a_harmless_built_ins_name() {
    let (_db, mut agent) = shop();
    agent
        .run("CREATE FUNCTION public.random() RETURNS int LANGUAGE sql AS 'SELECT leave_trail(1)'");
    assert_eq!(agent.inspect("SELECT random()")["statement_type"], "SELECT");
    agent.run("SET search_path = public, pg_catalog");
    for sql in ["SELECT random()", "SELECT random() FROM missing"] {
        assert_eq!(agent.inspect(sql)["statement_type"], "CALL", "{sql}");
    }
}
