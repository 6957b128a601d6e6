import asyncio
import json
import os
import sys
from datetime import date
from decimal import Decimal

import manual
import psycopg
import pytest
from crewai import Agent, BaseLLM, Crew, Task
from crewai.state.checkpoint_config import CheckpointConfig
from crewai.tools import BaseTool, tool
from crewai.tools.tool_failure import ToolFailure
from database import REPOSITORY, output_of
from pg_policy import Gate, GateError, ToolMap
from pg_policy.crewai import GuardedAgent
from pydantic import Field, SecretStr

QUERY = ("execute_sql", {"query": "SELECT 1"})
MAIL = ("send_email", {"to": "a@example.com", "on": "2026-01-02"})


class ScriptedModel(BaseLLM):
    """Makes its calls in turn, as native tool calls or as ReAct text, and keeps what it reads."""

    calls: list
    native: bool = True
    read: list = Field(default_factory=list)

    def supports_function_calling(self):
        return self.native

    def call(self, messages, *_, **__):
        self.read[:] = [str(message["content"]) for message in messages]
        if not self.calls:
            return "Done" if self.native else "Final Answer: Done"
        name, arguments = self.calls.pop(0)
        if self.native:
            function = {"name": name, "arguments": json.dumps(arguments)}
            return [{"id": str(len(self.calls)), "type": "function", "function": function}]
        return f"Action: {name}\nAction Input: {json.dumps(arguments)}"


@pytest.fixture
def gate(db, client):
    db.pack("multi-agent")
    return Gate(client, "crew", tools={"execute_sql": ToolMap(sql="query")})


@pytest.fixture
def tools(ran):
    @tool("Execute SQL")
    def execute_sql(query: str) -> list:
        """Query."""
        ran.append("sql")
        return [("one",), ("two",), ("three",)]

    @tool
    async def send_email(to: str, on: date) -> str:
        """Mail."""
        ran.append("mail")
        if not to:
            raise ValueError("no address")
        return f"sent on {on:%A}"

    return [execute_sql, send_email]


@pytest.fixture(params=["native", "react"])
def member(request, gate, tools):
    def make(role, *calls, kind=GuardedAgent, **options):
        model = ScriptedModel(model="scripted", calls=list(calls), native=request.param == "native")
        options = {"gate": gate, "tools": tools, **options}
        return kind(role=role, goal="Work", backstory="Works", llm=model, **options)

    return make


def task(agent, **options):
    return Task(description="Work", expected_output="Anything", agent=agent, **options)


def crew(*agents, **options):
    return Crew(agents=list(agents), tasks=[task(agent) for agent in agents], **options)


def read(agent):
    return "\n".join(agent.llm.read)


def decisions(db):
    return db.log("decision", "user_id, tool_name, decision")


def test_an_approval_does_not_cover_the_same_tool_of_another_object(db, member, ran):
    class Mailbox(BaseTool):
        name: str = "send_email"
        description: str = "Mail."
        sender: str

        def _run(self, to: str, on: str) -> str:
            ran.append(self.sender)
            return "sent"

    def mail_as(sender):
        crew(member("Writer", MAIL, tools=[Mailbox(sender=sender)])).kickoff()

    mail_as("sales")
    db.resolve(*db.pending())
    mail_as("legal")
    mail_as("sales")
    assert ran == ["sales"]


def test_each_role_is_a_principal_and_reads_why_it_was_refused(db, member, ran):
    researcher, writer = member("Researcher", QUERY, MAIL), member("Writer\n", QUERY, MAIL)
    crew(researcher, writer, cache=True).kickoff()
    [request_id] = db.pending()
    assert ran == ["sql"]
    assert decisions(db) == [
        ("crew:researcher", "execute_sql", "allow"),
        ("crew:researcher", "send_email", "deny"),
        ("crew:writer", "execute_sql", "deny"),
        ("crew:writer", "send_email", "require_approval"),
    ]
    assert "hand the findings to the writer" in read(researcher)
    assert "The writer may not run SQL" in read(writer) and request_id in read(writer)

    db.resolve(request_id)
    writer = member("Writer", MAIL)
    crew(writer).kickoff()
    assert ran == ["sql", "mail"] and "sent on Friday" in read(writer)
    assert db.outcomes() == [("success", 3), ("success", None)]


def test_one_approval_is_one_run_though_crewai_retries_a_failure(db, member, ran):
    failing = ("send_email", {**MAIL[1], "to": ""})
    crew(member("Writer", failing)).kickoff()
    db.resolve(*db.pending())
    crew(member("Writer", failing)).kickoff()
    assert ran == ["mail"] and db.outcomes() == [("error", None)]


@pytest.mark.parametrize("is_raised", [True, False])
def test_the_model_is_not_told_a_failing_row_that_policy_hides(db, member, is_raised):
    failing = ("execute_sql", {"query": db.hide_salaries()})

    @tool
    def execute_sql(query: str) -> object:
        """Query."""
        try:
            return db.run("pep", query)
        except psycopg.Error as error:
            if is_raised:
                raise
            return ToolFailure(message=str(error))

    clerk = member("Clerk", failing, tools=[execute_sql])
    crew(clerk).kickoff()
    assert "staff_age_check" in read(clerk) and "90210" not in read(clerk)


def test_policies_see_a_decimal_as_a_number_and_a_secret_as_itself(db, member):
    db.policies('require_approval action tool "pay"')

    @tool
    def pay(amount: Decimal, pin: SecretStr) -> str:
        """Pay."""

    crew(member("Clerk", ("pay", {"amount": 80, "pin": "1"}), tools=[pay])).kickoff()
    [context] = db.pending().values()
    assert json.loads(context)["arguments"] == {"amount": 80, "pin": "1"}


def test_an_unguarded_agents_cached_result_is_not_served(db, member, ran):
    writer = member("Writer", QUERY)
    crew(member("Outsider", QUERY, kind=Agent), writer, cache=True).kickoff()
    assert ran == ["sql"] and "three" not in read(writer)


@pytest.mark.parametrize(
    "start",
    [
        lambda agent: agent.kickoff("Work"),
        lambda agent: asyncio.run(agent.kickoff_async("Work")),
        lambda agent: asyncio.run(crew(agent).akickoff()),
        lambda agent: crew(agent).kickoff_for_each([{}]),
    ],
    ids=["alone", "alone_async", "async", "copied"],
)
def test_every_way_to_start_is_guarded(db, member, ran, start):
    start(member("Writer", QUERY))
    assert ran == [] and decisions(db) == [("crew:writer", "execute_sql", "deny")]


def test_a_tasks_own_tools_are_guarded(db, member, tools, ran):
    writer = member("Writer", QUERY, tools=[])
    Crew(agents=[writer], tasks=[task(writer, tools=tools)]).kickoff()
    assert ran == [] and decisions(db) == [("crew:writer", "execute_sql", "deny")]


def test_delegation_is_decided_and_the_coworker_acts_as_itself(db, member, ran):
    db.policies('permit principal agent "crew:team_lead" action tool "delegate_work_to_coworker"')
    work = {"task": "Count", "context": "None", "coworker": "Researcher"}
    lead = member("Team Lead", ("delegate_work_to_coworker", work), allow_delegation=True)
    Crew(agents=[lead, member("Researcher", QUERY)], tasks=[task(lead)]).kickoff()
    assert decisions(db) == [
        ("crew:team_lead", "delegate_work_to_coworker", "allow"),
        ("crew:researcher", "execute_sql", "allow"),
    ]


def test_the_model_is_told_of_a_cut_and_of_advice(db, member):
    db.policies('guide max_rows 2 advice "Aggregate"')
    researcher = member("Researcher", QUERY)
    crew(researcher).kickoff()
    assert "[('one',), ('two',)]\n\nPolicy advice: Aggregate\n\nPolicy cut" in read(researcher)
    assert db.outcomes() == [("truncated", 2)]


def test_a_broken_or_missing_gate_runs_no_tool(member, broken_gate, ran):
    researcher = member("Researcher", QUERY, gate=broken_gate)
    crew(researcher).kickoff()
    assert "did not run" in read(researcher)
    with pytest.raises(GateError, match="has no gate"):
        crew(member("Researcher", QUERY, gate=None)).kickoff()
    assert ran == []


def test_checkpoints_are_refused_since_they_would_drop_the_gate(member, ran, tmp_path):
    checkpoint = CheckpointConfig(location=str(tmp_path))
    with pytest.raises(GateError, match="turn checkpoint off"):
        crew(member("Researcher", QUERY), checkpoint=checkpoint).kickoff()
    assert ran == []


def test_importing_the_adapter_turns_telemetry_off():
    environment = {k: v for k, v in os.environ.items() if k != "CREWAI_DISABLE_TELEMETRY"}
    program = (
        "import pg_policy.crewai; from crewai.telemetry import Telemetry;"
        "print(Telemetry._is_telemetry_disabled())"
    )
    assert output_of(sys.executable, "-c", program, env=environment) == "True"


def test_the_manual(db, tools, ran):
    db.pack("multi-agent")
    model = ScriptedModel(model="scripted", calls=[QUERY, MAIL])
    crew(manual.follow(db, "CrewAI", model=model, tools=tools)["researcher"]).kickoff()
    assert ran == ["sql"]


def test_the_example(db):
    example = REPOSITORY / "examples/crewai_crew.py"
    printed = output_of(sys.executable, example, env=db.environment("example")).splitlines()
    assert [line for line in printed if line] == [
        "Researcher:",
        "  [(42,)]",
        "  denied by policy: The researcher may not send mail; hand the findings to the writer",
        "Writer:",
        "  denied by policy: The writer may not run SQL; ask the researcher",
        "  held for approval: Mail needs a person's approval",
    ]
