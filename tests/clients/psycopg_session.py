"""Uses psycopg 3 as an application would, and prints what it saw as JSON."""

import json
from collections.abc import Callable
from typing import Any

import psycopg

Connection = psycopg.Connection[tuple[Any, ...]]


def prepared_reads(connection: Connection) -> list[str]:
    # More runs than the five after which the server turns to a generic plan.
    query = "SELECT name FROM customers WHERE id = %s"
    runs = (connection.execute(query, [key], prepare=True) for key in range(11, 19))
    return [name for run in runs for (name,) in run]


def pipelined_writes(connection: Connection) -> int:
    cursor = connection.cursor()
    cursor.executemany("UPDATE orders SET status = 'packed' WHERE id = %s", [[1], [2], [3]])
    return cursor.rowcount


def server_cursor(connection: Connection) -> int:
    with connection.cursor("all_orders") as cursor:
        cursor.execute("SELECT id FROM orders WHERE id > %s", [9000])
        return sum(1 for _ in cursor)


def copy_in(connection: Connection) -> int:
    cursor = connection.cursor()
    with cursor.copy("COPY customers (name, tenant_id) FROM STDIN") as copy:
        copy.write_row(["Ada", "copied"])
        copy.write_row(["Grace", "copied"])
    return cursor.rowcount


def copy_out(connection: Connection) -> list[str]:
    statement = "COPY (SELECT name FROM customers WHERE tenant_id = 'copied' ORDER BY 1) TO STDOUT"
    with connection.cursor().copy(statement) as copy:
        return [name for (name,) in copy.rows()]


def mass_delete(connection: Connection) -> int:
    return connection.execute("DELETE FROM orders WHERE id > %s", [0], prepare=True).rowcount


def orders_left(connection: Connection) -> int:
    return len(connection.execute("SELECT id FROM orders", binary=True).fetchall())


def in_transaction(connection: Connection, step: Callable[[Connection], object]) -> object:
    try:
        with connection.transaction():
            return step(connection)
    except psycopg.Error as error:
        return {
            "sqlstate": error.sqlstate,
            "message": error.diag.message_primary,
            "detail": error.diag.message_detail,
        }


def main() -> None:
    steps: list[Callable[[Connection], object]] = [
        prepared_reads,
        pipelined_writes,
        server_cursor,
        copy_in,
        copy_out,
        mass_delete,
        orders_left,
    ]
    with psycopg.connect() as connection:
        print(json.dumps({step.__name__: in_transaction(connection, step) for step in steps}))


if __name__ == "__main__":
    main()
