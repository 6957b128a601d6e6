"""The gateway's two ways to run: as an HTTP server, and launched by a client."""

import contextlib
import json
import os
import urllib.request

from .database import AGENT_ROLE, PEP_ROLE
from .processes import listening


def gateway_command(mode, database, *options):
    urls = ["--policy-url", database.url(PEP_ROLE), "--data-url", database.url(AGENT_ROLE)]
    return [os.environ["GATEWAY"], mode, *urls, "--allow-writes", *map(str, options)]


class Gateway:
    def __init__(self, url):
        self.url = url

    def request(self, path, key, body=None):
        """A GET, or with a body a POST, that must succeed."""
        request = urllib.request.Request(
            self.url + path,
            None if body is None else json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {key}",
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
            },
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def resolve(self, hold_id, key, decision):
        body = {"decision": decision, "reason": "Checked with the owner"}
        return self.request(f"/v1/holds/{hold_id}/resolve", key, body)


@contextlib.contextmanager
def serving(database, log, *options):
    command = gateway_command("serve", database, "--listen", "127.0.0.1:0", *options)
    with listening(command, log) as url:
        yield Gateway(url)
