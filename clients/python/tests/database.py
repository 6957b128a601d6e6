"""A database of a test's own, with an ordinary login for each part."""

import os
import subprocess
import time
import uuid
from pathlib import Path

import psycopg

REPOSITORY = Path(__file__).parents[3]

LOGINS = {
    "pep": "policy_pep",
    "admin": "policy_admin",
    "approver": "policy_approver",
    "auditor": "policy_auditor",
    "example": "policy_pep, policy_admin, policy_approver",
}

HOLD_LARGE_REFUNDS = """
    permit
    require_approval action tool "refund" when { context.arguments.amount > 50 } reason "Too large"
    forbid action tool "wipe" reason "No wiping" prefer_tool "archive"
"""


class Database:
    def __init__(self, host):
        self.host = host
        self.name = f"t{uuid.uuid4().hex[:12]}"
        self._on_server(f"CREATE DATABASE {self.name}")
        with psycopg.connect(self.conninfo()) as superuser:
            superuser.execute("CREATE EXTENSION pg_policy")
            for login, roles in LOGINS.items():
                superuser.execute(f"CREATE ROLE {self.name}_{login} LOGIN IN ROLE {roles}")
                superuser.execute(f"GRANT CREATE ON SCHEMA public TO {self.name}_{login}")

    def drop(self):
        self._on_server(f"DROP DATABASE {self.name} WITH (FORCE)")

    def user(self, login):
        return f"{self.name}_{login}" if login else "postgres"

    def conninfo(self, login=None):
        return f"host={self.host} dbname={self.name} user={self.user(login)}"

    def environment(self, login):
        return {**os.environ, "PGDATABASE": self.name, "PGUSER": self.user(login)}

    def run(self, login, query, *parameters):
        with psycopg.connect(self.conninfo(login)) as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def policies(self, lines):
        """One policy a line."""
        lines = enumerate(lines.strip().splitlines())
        document = "\n".join(f'policy "p{number}" {line}' for number, line in lines)
        self.run("admin", "SELECT pg_policy.load_policies('test', %s)", document)

    def pack(self, name):
        self.run("admin", "SELECT pg_policy.load_pack(%s)", name)

    def hide_salaries(self):
        """Returns a write whose error quotes a salary, 90210, that policy forbids reading."""
        self.run("pep", "CREATE TABLE staff (id int PRIMARY KEY, age int CHECK (age > 0), pay int)")
        self.run("pep", "INSERT INTO staff VALUES (1, 40, 90210)")
        self.policies("""
            permit
            forbid resource table "public.staff" when { resource.columns contains "pay" }
        """)
        return "UPDATE staff SET age = 0 WHERE id = 1"

    def pending(self):
        """Each pending hold's context as text, by request id."""
        query = "SELECT request_id::text, arguments::text FROM pg_policy.pending_requests"
        return dict(self.run("approver", query))

    def resolve(self, request_id, approve=True, note=None):
        query = "SELECT pg_policy.resolve_request(%s, %s, %s)"
        self.run("approver", query, request_id, approve, note)

    def log(self, kind, columns):
        query = f"SELECT {columns} FROM pg_policy.audit_logs WHERE kind = %s ORDER BY seq"
        return self.run("auditor", query, kind)

    def outcomes(self):
        return self.log("outcome", "status, (details ->> 'rows')::int")

    def _on_server(self, command):
        with psycopg.connect(host=self.host, dbname="postgres", autocommit=True) as connection:
            connection.execute(command)


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
