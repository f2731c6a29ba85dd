"""Whether a model answers, and can call a tool."""

import asyncio
import uuid

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from ghconv.agent.metering import Metered
from ghconv.agent.models import build_model, model_error
from ghconv.domain.errors import GhconvError
from ghconv.domain.people import OPERATOR
from ghconv.domain.spend import Account
from ghconv.settings import Settings
from ghconv.store import Store

_TOOL = ToolDefinition(name="report_ready", description="Report that you are ready.")


async def calls_a_tool(settings: Settings, store: Store) -> bool:
    account = Account(turn=f"probe:{uuid.uuid4()}", person=OPERATOR.login, repo=None, thread=None)
    model = Metered(build_model(settings), store.spend, account, settings, str(_TOOL))
    try:
        async with asyncio.timeout(120):
            response = await model_request(
                model,
                [ModelRequest.user_text_prompt(f"Call the tool {_TOOL.name} now.")],
                model_settings={"max_retries": 0},
                model_request_parameters=ModelRequestParameters(function_tools=[_TOOL]),
            )
    except GhconvError:
        raise
    except Exception as error:
        raise model_error(error) from error
    return any(call.tool_name == _TOOL.name for call in response.tool_calls)
