"""pydantic-ai adapts every tool's schema to the vendor in every call, though the result never changes."""

from dataclasses import replace

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition


def adapt_each_tool_once(model: Model) -> None:
    """Makes the model remember its adapted tools. The hook is set on it, since its class is the vendor's."""
    adapt = model.customize_request_parameters
    known: dict[str, tuple[ToolDefinition, ToolDefinition]] = {}

    def adapted(tool: ToolDefinition) -> ToolDefinition:
        original, result = known.get(tool.name, (None, tool))
        if original is not tool:
            (result,) = adapt(ModelRequestParameters(function_tools=[tool])).function_tools
            known[tool.name] = tool, result
        return result

    def customize(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        the_rest = adapt(replace(model_request_parameters, function_tools=[]))
        return replace(the_rest, function_tools=[*map(adapted, model_request_parameters.function_tools)])

    model.customize_request_parameters = customize  # type: ignore[method-assign]
