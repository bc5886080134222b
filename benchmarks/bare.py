"""Send the requests that mentals made again through the SDK alone, as the baseline of cost.py."""

import json
import sys

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
with open(sys.argv[2], "rb") as requests:
    for line in requests:
        stream = client.post(
            "/chat/completions",
            cast_to=object,
            body=json.loads(line),
            stream=True,
            stream_cls=openai.Stream[object],
        )
        list(stream)
