"""Make an image through an endpoint's `/images/generations`."""

import base64
from contextlib import suppress

import httpx2
import openai

from mentals.base.text import Json
from mentals.config.providers import RemoteModel
from mentals.models.apis.faults import Fault
from mentals.models.apis.openai.client import connect


async def request_image(remote: RemoteModel, prompt: str, names_model: bool) -> bytes | str:
    """Return the image's bytes, which are empty if there is none, or its URL. Raises Fault."""
    body: Json = {"prompt": prompt, "n": 1}
    if names_model:
        body["model"] = remote.model
    # Some servers need `response_format`, and others refuse it, as OpenAI's own models do.
    form = {} if "gpt-image" in body.get("model", "") else {"response_format": "b64_json"}
    try:
        answer = await _post(remote, body | form)
    except Fault as fault:
        if not (form and fault.refuses("response_format")):
            raise
        answer = await _post(remote, body)
    match answer:
        case {"data": [{"b64_json": str(text)}, *_]} if text:
            with suppress(ValueError):
                return base64.b64decode(text)
        case {"data": [{"url": str(url)}, *_]}:
            return url
    return b""


async def _post(remote: RemoteModel, body: Json) -> object:
    client, headers = connect(remote, openai.AsyncOpenAI, httpx2.AsyncClient)
    try:
        async with client:
            return await client.post(
                "/images/generations", cast_to=object, body=body, options={"headers": headers}
            )
    except openai.APIStatusError as error:
        raise Fault(error.body, error.status_code) from None
    except (openai.APIConnectionError, ValueError) as error:
        raise Fault(str(error.__cause__ or error)) from None
