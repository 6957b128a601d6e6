"""Answers the lines that harness/sdks.py sends, for either version of the Python SDK."""

import asyncio
import json
import sys


def on_the_wire(result):
    return result.model_dump(mode="json", by_alias=True, exclude_unset=True)


class Heard:
    """The server's notifications."""

    def __init__(self):
        self.progress, self.changed = [], False

    async def on_progress(self, progress, total, message):
        self.progress.append([progress, message])

    async def on_message(self, message):
        method = getattr(getattr(message, "root", message), "method", None)
        self.changed |= method == "notifications/tools/list_changed"


heard = Heard()


async def answer_requests(sdk, protocol):
    print(json.dumps({"protocol": protocol}), flush=True)
    started = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        request, answer = json.loads(line), {}
        try:
            match request.pop("do"):
                case "list":
                    answer = on_the_wire(await sdk.list())
                case "call":
                    answer = on_the_wire(await sdk.call(**request))
                case "start":
                    heard.progress = []
                    call = sdk.call(**request, progress_callback=heard.on_progress)
                    started = asyncio.create_task(call)
                case "watch":
                    heard.changed = False
                    await sdk.subscribe()
                case "heard":
                    answer = vars(heard)
                case "cancel":
                    await sdk.cancel(started)
                    await asyncio.wait([started])
        except Exception as error:  # noqa: BLE001 - the test is the judge of whatever was raised
            answer = {"raised": repr(error)}
        print(json.dumps(answer), flush=True)
