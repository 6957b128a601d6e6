import json

import pytest
from pg_policy.failing_rows import withhold_from_error, withhold_from_result

PRIMARY = 'new row for relation "staff" violates check constraint "staff_age_check"'
ERROR = f"{PRIMARY}\nDETAIL:  Failing row contains (1, 0, 90210)."


@pytest.mark.parametrize(
    "result",
    [
        ERROR,
        {"errors": [ERROR]},
        (False, ERROR),
        [{"type": "text", "text": ERROR}],
        json.dumps([{"error": ERROR}]),
        {"error": ValueError(ERROR)},
        f"(psycopg.errors.CheckViolation) {ERROR}",
        f"{PRIMARY}\nDETAIL:  Fehlgeschlagene Zeile enthält (1, 0, 90210).",
        {"M": PRIMARY, "D": "Failing row contains (1, 0, 90210)."},
        {"M": PRIMARY, "D": "Schlüssel »(pay)=(90210)« existiert bereits."},
    ],
)
def test_a_returned_error_keeps_its_cause_and_loses_its_row(result):
    shown = str(withhold_from_result(result))
    assert "staff_age_check" in shown and "90210" not in shown


@pytest.mark.parametrize(
    "result",
    [
        {"id": 1, "name": "Acme (UK) Ltd"},
        '{"name": "Acme (UK)", "id": 7}',
        "(41,)",
        "1 row(s) updated",
        [(1, "f(x) = 2", None)],
    ],
)
def test_the_result_of_a_write_that_succeeded_stays_whole(result):
    assert withhold_from_result(result) == result


@pytest.mark.parametrize(
    "text",
    [
        f"(psycopg.errors.CheckViolation) {ERROR}",
        f"{PRIMARY}: Fehlgeschlagene Zeile enthält (90210)",
        f"{PRIMARY}: 失败, 行包含\uff0890210\uff09",
    ],
)
def test_a_raised_error_is_cut_in_any_wording(text):
    shown = withhold_from_error(text)
    assert "staff_age_check" in shown and "90210" not in shown
