"""Usage: python_gate.py CONNINFO PRINCIPAL

Passes each line of its input to a guarded SQL tool, and prints whether the tool was reached.
"""

import sys

from pg_policy import Client, Gate, PolicyError, guard


@guard(Gate(Client(sys.argv[1]), sys.argv[2]), sql="sql")
def execute(sql: str) -> str:
    return "reached"


for line in sys.stdin:
    try:
        print(execute(line), flush=True)
    except PolicyError as refusal:
        print(type(refusal).__name__, flush=True)
