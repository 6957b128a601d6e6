"""A LangGraph agent whose refund waits for a person, with its checkpoints in the same database.

    PYTHONPATH=clients/python/src scripts/with-server \\
        "$(scripts/install-tool python-frameworks)/bin/python" examples/langgraph_agent.py

The model is scripted, and one login plays each part through SET ROLE.
"""

from typing import Any, Self

import psycopg
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from pg_policy import Client, Gate
from pg_policy.langgraph import PolicyMiddleware


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self


def refund(order: int) -> str:
    """Refund an order."""
    print(f"refunding order {order}")
    return "refunded"


def run_as(role: str, query: str, *parameters: object) -> None:
    with psycopg.connect(options=f"-c role={role}") as connection:
        connection.execute(query, parameters)


def main() -> None:
    run_as("policy_admin", "SELECT pg_policy.load_pack('support')")
    call = {"name": "refund", "args": {"order": 1042}, "id": "1"}
    model = ScriptedModel(responses=[AIMessage("", tool_calls=[call]), AIMessage("It is done.")])
    thread: RunnableConfig = {"configurable": {"thread_id": "ticket-7"}}

    with (
        Client("options='-c role=policy_pep'") as client,
        PostgresSaver.from_conn_string("") as saver,
    ):
        saver.setup()
        policy = PolicyMiddleware(Gate(client, "support-bot"))
        agent = create_agent(model, [refund], middleware=[policy], checkpointer=saver)

        state = agent.invoke({"messages": [{"role": "user", "content": "Refund 1042"}]}, thread)
        hold = state["__interrupt__"][0].value
        print(f"held: {hold['reasons'][0]}")

        state = agent.invoke(Command(resume="approved, honest"), thread)
        print(f"still held without a real approval: {'__interrupt__' in state}")

        run_as("policy_approver", "SELECT pg_policy.resolve_request(%s, true)", hold["request_id"])
        state = agent.invoke(Command(resume=True), thread)
        print(state["messages"][-1].content)


if __name__ == "__main__":
    main()
