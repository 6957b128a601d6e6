"""Guard an agent's tool with psycopg 3: identify, ask, wait for a person, run, report.

To run it on a throwaway server:

    scripts/install-packages psycopg
    scripts/with-server /usr/bin/python3 examples/refund_agent.py

A superuser plays each part through SET ROLE; in production each has a login of its own.
"""

from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

Connection = psycopg.Connection[tuple[Any, ...]]


def connect(role: str) -> Connection:
    connection = psycopg.connect(autocommit=True)
    connection.execute(sql.SQL("SET ROLE {}").format(sql.Identifier(role)))
    return connection


def call(connection: Connection, function: str, *arguments: object) -> Any:
    """Call one of the extension's functions; a jsonb result arrives as a dict."""
    query = sql.SQL("SELECT pg_policy.{}({})").format(
        sql.Identifier(function), sql.SQL(", ").join(sql.Placeholder() * len(arguments))
    )
    [(result,)] = connection.execute(query, arguments).fetchall()
    return result


def new_token(admin: Connection, pep: Connection, user: str, scope: str) -> str:
    api_key = call(admin, "create_api_key", user, [scope])["api_key"]
    return str(call(pep, "issue_token", api_key)["access_token"])


def refund(pep: Connection, agent_token: str, approver_token: str, order: int) -> None:
    # The principal comes from the token, never from what the model says.
    agent = call(pep, "verify_token", agent_token)["user_id"]
    request = ("agent", agent, "tool", "refund", "order", str(order), Jsonb({"amount": 80}))

    result = call(pep, "evaluate", *request)
    if result["decision"] == "require_approval":
        # A real runner would pause here, and show the request to a person.
        answer = call(pep, "resolve_request", result["request_id"], True, None, approver_token)
        print(f"order {order}: {answer['status']} by {answer['resolved_by']}")
        result = call(pep, "evaluate", *request)

    if result["allowed"]:
        print(f"order {order}: refunded")
        call(pep, "log_outcome", result["log_id"], "success")
    else:
        print(f"order {order}: refused: {'; '.join(result['reasons'])}")


def main() -> None:
    with connect("policy_admin") as admin, connect("policy_pep") as pep:
        call(admin, "load_pack", "support")
        agent_token = new_token(admin, pep, "support-bot", "write")
        approver_token = new_token(admin, pep, "omar", "approve")
        for order in range(1, 5):
            refund(pep, agent_token, approver_token, order)


if __name__ == "__main__":
    main()
