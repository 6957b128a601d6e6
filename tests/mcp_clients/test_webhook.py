"""The webhook's signature, checked by the Standard Webhooks library."""

import base64
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness.processes import PATIENCE
from harness.requests import hold_refund
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received = (body, dict(self.headers))
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.timeout = PATIENCE
        yield server


@pytest.fixture
def config(receiver):
    return f'webhook_url = "http://127.0.0.1:{receiver.server_port}"\nwebhook_secret = "{SECRET}"'


def test_a_standard_receiver_accepts_the_signature(receiver, gateway, database):
    hold = hold_refund(database)
    receiver.handle_request()
    event = Webhook(SECRET).verify(*receiver.received)
    assert event["data"]["url"] == f"{gateway.url}/ui/requests/{hold}"
