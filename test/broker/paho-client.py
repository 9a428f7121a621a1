"""Watches a job's state, completes the job, and prints each status that it sees."""
import json
import sys

import paho.mqtt.client as mqtt

port, version, job, transport = sys.argv[1:]
# paho 2 wants to be told which callbacks these are.
api = [mqtt.CallbackAPIVersion.VERSION1] if hasattr(mqtt, "CallbackAPIVersion") else []
client = mqtt.Client(*api, protocol={"5": mqtt.MQTTv5, "311": mqtt.MQTTv311}[version], transport=transport)


def on_message(_client, _data, message):
    status = json.loads(message.payload)["status"]
    print(status)
    if status == "completed":
        client.disconnect()
    else:
        client.publish(f"jobwire/jobs/{job}/events", '{"event":"completed"}', qos=2)


client.on_connect = lambda *_: client.subscribe(f"jobwire/jobs/{job}/state", qos=1)
client.on_message = on_message
client.connect("127.0.0.1", int(port))
client.loop_forever()
