"""Amazon Bedrock serves the Messages API with its own addresses and the user's AWS credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mentals.base.errors import UsageError
from mentals.base.extras import require_extra
from mentals.config.built_in_providers import BEDROCK, endpoint_setting
from mentals.config.providers import RemoteModel
from mentals.models.apis.faults import Fault

_REGION_IN_HOST = re.compile(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.")


def bedrock_client(remote: RemoteModel, options: dict[str, Any]) -> Any:
    """Return the SDK's client. Raises UsageError."""
    from anthropic import AsyncAnthropicBedrock

    require_extra("bedrock", "Amazon Bedrock")
    named = _REGION_IN_HOST.search(remote.url)
    if not (region := named[1] if named else endpoint_setting(BEDROCK)):
        raise UsageError("the region of Amazon Bedrock is not known", "set AWS_REGION")
    return AsyncAnthropicBedrock(api_key=remote.key, aws_region=region, **options)


@contextmanager
def bedrock_faults(remote: RemoteModel) -> Iterator[None]:
    """Raise Fault if, within this block, a request cannot be signed or its reply unpacked."""
    if not remote.is_bedrock:
        yield
        return
    from botocore.eventstream import ParserError
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ParserError:
        remedy = f"check the endpoint, or set stream = false under [providers.{BEDROCK}]"
        raise Fault("the reply is not one of Bedrock's streams", remedy=remedy) from None
    except (BotoCoreError, ClientError, RuntimeError) as error:  # the last is for finding none
        remedy = "set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws sso login`"
        raise Fault(f"the request cannot be signed: {error}", remedy=remedy) from None
