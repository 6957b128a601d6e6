"""A crew under the multi-agent pack: both agents have both tools, and the role decides.

    PYTHONPATH=clients/python/src scripts/with-server \\
        "$(scripts/install-tool python-crewai)/bin/python" examples/crewai_crew.py

The model is scripted, and one login plays each part through SET ROLE.
"""

from typing import Any

import psycopg
from crewai import BaseLLM, Crew, Task
from crewai.tools import tool
from pg_policy import Client, Gate, ToolMap
from pg_policy.crewai import GuardedAgent


class ScriptedModel(BaseLLM):
    """Tries each tool in turn, and prints what it is told."""

    turn: int = 0

    def call(self, messages: Any, *_: Any, **__: Any) -> str:
        if self.turn:
            told = "\n".join(m["content"] for m in messages).rpartition("Observation: ")[2]
            print(f"  {told.splitlines()[0]}")
        self.turn += 1
        return [
            'Action: execute_sql\nAction Input: {"query": "SELECT 6 * 7"}',
            'Action: send_email\nAction Input: {"to": "board@example.com"}',
            "Final Answer: done",
        ][self.turn - 1]


@tool
def execute_sql(query: str) -> list[tuple[Any, ...]]:
    """Run a SQL query."""
    with psycopg.connect() as connection:
        connection.read_only = True
        return connection.execute(query).fetchall()


@tool
def send_email(to: str) -> str:
    """Send the findings."""
    return f"sent to {to}"


def main() -> None:
    with psycopg.connect(options="-c role=policy_admin") as admin:
        admin.execute("SELECT pg_policy.load_pack('multi-agent')")

    with Client("options='-c role=policy_pep'") as client:
        gate = Gate(client, "crew", tools={"execute_sql": ToolMap(sql="query")})
        for role in ("Researcher", "Writer"):
            agent = GuardedAgent(
                gate=gate,
                role=role,
                goal="Report on sales",
                backstory="Works for the shop",
                tools=[execute_sql, send_email],
                llm=ScriptedModel(model="scripted"),
            )
            task = Task(description="Report on sales", expected_output="A report", agent=agent)
            print(f"{role}:")
            Crew(agents=[agent], tasks=[task], tracing=False).kickoff()


if __name__ == "__main__":
    main()
