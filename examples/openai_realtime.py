"""Realtime: the model asks for a call, and the agent's event loop has no branch for it.

pip install "openai[realtime]"
python examples/openai_realtime.py
"""

import json
import threading

from openai import OpenAI
from websockets.sync.server import serve

import callproof
from callproof.testing import Recorder


def scripted_model(socket):
    call = {"type": "function_call", "call_id": "c1", "name": "book_table", "arguments": "{}"}
    for message in socket:
        if json.loads(message)["type"] == "response.create":
            socket.send(json.dumps({"type": "response.created", "response": {"id": "r1"}}))
            response = {"id": "r1", "status": "completed", "output": [call]}
            socket.send(json.dumps({"type": "response.done", "response": response}))


with serve(scripted_model, "127.0.0.1", 0) as server, Recorder() as evidence:
    threading.Thread(target=server.serve_forever).start()
    url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"

    client = callproof.wrap(OpenAI(api_key="unused", websocket_base_url=url))

    with client.realtime.connect(model="gpt-realtime") as connection:
        tools = [{"type": "function", "name": "book_table"}]
        connection.session.update(session={"type": "realtime", "tools": tools})
        with callproof.conversation("call-1").turn("A table for two, please."):
            connection.response.create()
            for event in connection:
                if event.type == "response.done":
                    break

for anomaly in evidence.anomalies:
    print(f"{anomaly['kind']}/{anomaly['reason']}: {anomaly['summary']}")
