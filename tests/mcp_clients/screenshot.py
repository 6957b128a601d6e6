"""Takes the picture of the console that is in the README. Run it with scripts/screenshot."""

import tempfile
from pathlib import Path

from harness.browser import chromium, sign_in
from harness.database import create_template, new_database
from harness.gateway import serving
from harness.requests import hold_statement
from harness.tools import REPOSITORY

create_template()
with (
    tempfile.TemporaryDirectory() as scratch,
    new_database() as database,
    serving(database, Path(scratch, "gateway.log")) as gateway,
    chromium() as browser,
):
    hold_statement(database, "shop-bot", "DELETE FROM orders WHERE id <= 300", acting_for="dana")
    page = browser.new_page(viewport={"width": 1000, "height": 690})
    sign_in(page, gateway, database.new_key("omar", "approve"))
    page.screenshot(path=REPOSITORY / "docs/console.png")
