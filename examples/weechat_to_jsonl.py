"""Turns WeeChat's log of one IRC channel into messages in JSON Lines. docs/json-lines.md describes the format.

Usage: python3 weechat_to_jsonl.py CHANNEL TIME_ZONE < irc.libera.#harbour.weechatlog > harbour.jsonl
"""

import json
import sys
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

channel, zone, in_second = sys.argv[1], ZoneInfo(sys.argv[2]), Counter()
for line in sys.stdin.buffer:
    if line.count(b"\t") < 2 or not line.endswith(b"\n"):
        continue  # This is a note such as "Beginning of log", or a line that WeeChat is still writing.
    stamp, nick, text = line.decode(errors="replace").rstrip("\r\n").split("\t", 2)
    if nick.strip() not in ("-->", "<--", "--", "=!=", ""):  # These mark joins, parts, notices and errors.
        in_second[stamp] += 1  # IRC has no ids. The time and a count stay the same when the log grows.
        author = text.partition(" ")[0] if nick.strip() == "*" else nick.lstrip("~&@%+")  # A star marks an action.
        time = datetime.fromisoformat(stamp).replace(tzinfo=zone).isoformat()
        message_id = f"{stamp} {in_second[stamp]}"
        print(json.dumps({"id": message_id, "channel": channel, "author": author, "time": time, "text": text}))
