"""What the worker is measured against. Each is a program: `PEER BROKERS TOPIC_PREFIX GROUP`.

All read the five input topics and decode every event. All but the decode loop keep a small record
for each call id, and write it to the topic `GROUP-joined` once it has both a complete request and
an end, in whichever order they come. They import nothing of Callproof.
"""
