"""A database with the extension and the shop, and the ordinary roles that use it."""

import contextlib
import os
import uuid
from urllib.parse import quote

import psycopg

from .tools import REPOSITORY

TEMPLATE = "shop_template"
ADMIN_ROLE, PEP_ROLE, DATA_ROLE = "shop_admin", "shop_pep", "shop_data"
# The gateway's data role. It has DATA_ROLE's privileges, and is bound.
AGENT_ROLE = "shop_agent"


def connect(name, **options):
    return psycopg.connect(dbname=name, autocommit=True, **options)


def create_template():
    with connect("postgres") as cluster:
        cluster.execute(f"CREATE DATABASE {TEMPLATE}")
        cluster.execute(f"CREATE ROLE {ADMIN_ROLE} LOGIN IN ROLE policy_admin, policy_auditor")
        cluster.execute(f"CREATE ROLE {PEP_ROLE} LOGIN IN ROLE policy_pep")
        cluster.execute(f"CREATE ROLE {DATA_ROLE} LOGIN")
        cluster.execute(f"CREATE ROLE {AGENT_ROLE} LOGIN IN ROLE {DATA_ROLE}")
    with connect(TEMPLATE) as template:
        template.execute((REPOSITORY / "tests/cases/fixture.sql").read_text())
        template.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {DATA_ROLE}")
        template.execute("CREATE EXTENSION pg_policy")
        template.execute("SELECT pg_policy.load_pack('risk')")
        template.execute("SELECT pg_policy.bind_role(%s, %s)", [AGENT_ROLE, AGENT_ROLE])


class Database:
    """Starts with the `risk` pack loaded."""

    def __init__(self, name):
        self.name = name

    def url(self, role):
        host = quote(os.environ["PGHOST"], safe="")
        return f"postgresql://{role}@{host}:{os.environ['PGPORT']}/{self.name}"

    def rows(self, query, *parameters, role=ADMIN_ROLE):
        with connect(self.name, user=role) as connection:
            return connection.execute(query, parameters or None).fetchall()

    def value(self, query, *parameters, role=ADMIN_ROLE):
        [(value,)] = self.rows(query, *parameters, role=role)
        return value

    def new_key(self, user, scope, rate_limit=10_000):
        query = "SELECT pg_policy.create_api_key(%s, %s, %s) ->> 'api_key'"
        return self.value(query, user, [scope], rate_limit)

    def upsert_policy(self, name, text):
        self.rows("SELECT pg_policy.upsert_policy(%s, %s)", name, text)


@contextlib.contextmanager
def new_database():
    name = f"shop_{uuid.uuid4().hex}"
    with connect("postgres") as cluster:
        cluster.execute(f"CREATE DATABASE {name} TEMPLATE {TEMPLATE}")
        try:
            yield Database(name)
        finally:
            cluster.execute(f"DROP DATABASE {name} WITH (FORCE)")
