"""Allocation-heavy Python: `steady` keeps nothing, and `leaking` keeps a little of each round."""

import json
import sys

kept = []
for step in range(int(sys.argv[2])):
    records = [{"id": i, "name": f"sample {i}", "values": [i * 0.5] * 20, "raw": bytes(600 + i)} for i in range(2000)]
    text = json.dumps([{key: record[key] for key in ("id", "name")} for record in records])
    parsed = sorted(json.loads(text), key=lambda record: record["name"])
    if sys.argv[1] == "leaking":
        kept.append(parsed)
