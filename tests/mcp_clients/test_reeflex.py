"""reeflex-mcp, a proxy made for another decision service, obeys the gateway's /v1/decide."""

import json
import re

import pytest
from harness.sdks import HANDSHAKE, Sdk, connected
from harness.tools import PROGRAMS, tool

NAMES = [f"note{number}" for number in range(30)]


@pytest.fixture
def notes(tmp_path):
    directory = tmp_path / "notes"
    directory.mkdir()
    for name in NAMES:
        (directory / name).write_text(f"the text of {name}")
    return directory


@pytest.fixture
def reeflex(database, gateway, notes, tmp_path):
    python = tool("mcp-python-1")
    upstream = {
        "name": "notes",
        "command": [python, str(PROGRAMS / "notes_server.py"), str(notes)],
        "target": {"system": "notes", "environment": "production"},
    }
    # JSON is YAML.
    config = {"mode": "enforce", "upstreams": [upstream]}
    (tmp_path / "reeflex-mcp.yaml").write_text(json.dumps(config))
    environment = {
        "REEFLEX_CORE_URL": gateway.url,
        "REEFLEX_CORE_TOKEN": database.new_key("reeflex", "pep"),
        # At start it reads the settings of every MCP client that it finds there.
        "HOME": str(tmp_path),
    }
    launch = {"command": [python, "-m", "reeflex_mcp"], "env": environment, "cwd": str(tmp_path)}
    with connected(Sdk("python", 1, HANDSHAKE), **launch) as client:
        yield client


def text(result, is_error):
    assert result.get("isError", False) == is_error, result
    return result["content"][0]["text"]


def hold_of_deleting(reeflex, names):
    message = text(reeflex.call("notes__delete_notes", names=names), is_error=True)
    assert "held for approval" in message
    return re.search(r"hold_id=(\S+)", message)[1]


def test_a_read_is_allowed_and_recorded(reeflex, database):
    result = reeflex.call("notes__read_note", name="note1")
    assert text(result, is_error=False) == "the text of note1"
    query = "SELECT decision FROM pg_policy.audit_logs WHERE log_id = %s"
    assert database.value(query, result["_meta"]["decision_id"]) == "allow"


def test_a_systemic_change_is_denied(reeflex, notes):
    message = text(reeflex.call("notes__factory_reset"), is_error=True)
    assert "denied" in message and "reeflex.policy/irreversible_systemic_prod" in message
    assert notes.exists()


def test_a_broad_delete_is_held_and_resumes_once(reeflex, notes, gateway, approver_key):
    hold_id = hold_of_deleting(reeflex, NAMES)
    assert hold_of_deleting(reeflex, NAMES) == hold_id
    assert hold_id in json.dumps(gateway.request("/v1/holds", approver_key))
    assert len(list(notes.iterdir())) == len(NAMES)

    gateway.resolve(hold_id, approver_key, "approve")
    assert text(reeflex.call("notes__delete_notes", names=NAMES), is_error=False) == "deleted 30"
    assert not list(notes.iterdir())
    assert hold_of_deleting(reeflex, NAMES) != hold_id


def test_a_rejected_hold_is_denied(reeflex, notes, gateway, approver_key):
    gateway.resolve(hold_of_deleting(reeflex, NAMES), approver_key, "reject")
    message = text(reeflex.call("notes__delete_notes", names=NAMES), is_error=True)
    assert "reeflex_hold_rejected" in message
    assert len(list(notes.iterdir())) == len(NAMES)
