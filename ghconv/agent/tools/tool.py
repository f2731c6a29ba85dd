"""What makes a function a tool: its signature is the schema, and its docstring the description."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeAlias

import structlog
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import JsonSchemaValue
from pydantic_ai.tools import GenerateToolJsonSchema, ToolDefinition
from pydantic_core import core_schema

from ghconv import metrics
from ghconv.access.gates import Permit
from ghconv.agent.arguments import as_meant
from ghconv.agent.tags import cut
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.errors import Code, DeniedError, GitHubError, PostponedError
from ghconv.engine.policy import MAX_POSTPONEMENTS, next_try
from ghconv.redaction import redact

log = structlog.get_logger()

Occasion: TypeAlias = Literal["a review", "a pull request"]
Function: TypeAlias = Callable[..., Awaitable[str]]

RepoName = Annotated[str | None, Field(description="owner/name. By default, this thread's.")]
Number = Annotated[int | None, Field(description="By default, this thread's.")]


class _Terse(GenerateToolJsonSchema):
    """An optional argument is simply left out. That saves tokens in every call."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return (
            super().default_schema(schema) if schema.get("default") else self.generate_inner(schema["schema"])
        )


@dataclass(frozen=True)
class Tool:
    function: Function
    permit: Permit
    only_in: Occasion | None = None

    @property
    def name(self) -> str:
        return self.permit.tool

    @cached_property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @property
    def lasting(self) -> bool:
        """Whether a call leaves something behind: a write, or a finding."""
        return self.permit.writes or self.only_in == "a review"

    @property
    def paged(self) -> bool:
        return "page" in self._arguments.model_fields

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(
            name=self.name, description=self.description, parameters_json_schema=self.schema, strict=False
        )

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._arguments.model_json_schema(schema_generator=_Terse)
        return {key: value for key, value in schema.items() if key != "title"}

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    async def call(self, turn: Turn, arguments: dict[str, Any]) -> str:
        """A failure is a result too: the model can often do something about it."""
        log.info("tool", tool=self.name)
        metrics.TOOL_CALLS.labels(self.name).inc()
        try:
            await turn.reach.check(self.permit)
            turn.permit = self.permit
            result = await self._validated(turn, as_meant(arguments, self.schema))
        except DeniedError as error:
            result = f"Denied: {error}."
        except GitHubError as error:
            # What is only looked up can be done without. What is written or found must not be lost.
            if error.retryable and self.lasting and turn.stored and turn.stored.attempts < MAX_POSTPONEMENTS:
                raise PostponedError(str(error), next_try(turn.stored.stored_at, now(), error)) from None
            result = (
                f"{error} (retry_after_ms: {error.retry_after_ms})" if error.retry_after_ms else str(error)
            )
        return cut(redact(result, turn.settings.secrets()), 2 * turn.room)

    async def _validated(self, turn: Turn, arguments: object) -> str:
        """Only the arguments are the model's to get wrong. A ValidationError in the function is our fault."""
        try:
            valid = self._arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors(include_input=False)
            )
            return f"{Code.VALIDATION}: {'; '.join(problems)}"
        return await self.function(turn, **dict(valid))


def tool(
    *,
    writes: bool = False,
    admins_only: bool = False,
    members_only: bool = False,
    only_in: Occasion | None = None,
) -> Callable[[Function], Tool]:
    return lambda function: Tool(
        function, Permit(function.__name__, writes, admins_only, members_only), only_in
    )
