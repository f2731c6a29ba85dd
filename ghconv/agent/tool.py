"""What a tool and a toolset are, and how a function becomes a tool."""

import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from pydantic import ConfigDict, ValidationError, create_model
from pydantic.json_schema import JsonSchemaValue
from pydantic_ai.tools import GenerateToolJsonSchema, ToolDefinition
from pydantic_core import core_schema

from ghconv.access.permits import Permit
from ghconv.agent.turn import Turn
from ghconv.domain.operations import Operation
from ghconv.github.arguments import invalid

RepoName: TypeAlias = str | None
"""It is owner/name. The instructions say once that it is the thread's by default, which saves tokens."""
Number: TypeAlias = int | None


@dataclass(frozen=True)
class Classified:
    """A result in which the tool has told members' text from outside text, and marked the turn if need be."""

    text: str
    is_undone: bool = False
    """The call has run, but what it changed was not kept."""


@dataclass(frozen=True)
class Write:
    """A write that a tool asks the gate to make. No tool can make one by itself."""

    operation: Operation
    remark: str = ""
    """What the model is told after the outcome."""
    waits_because: str | None = None
    """A reason of its own for which it needs approval, whatever the guardrails allow."""
    replaces: tuple[str, ...] = ()
    """The ids of approvals that it makes needless."""


Result: TypeAlias = str | Classified | Write
"""The gate takes a plain string for outside text."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    permit: Permit
    description: str
    schema: dict[str, Any]
    """The JSON schema of its arguments."""
    run: Callable[[Turn, dict[str, Any]], Awaitable[Result]]
    records: bool = False
    """Its calls leave something behind in the store, as a finding does."""
    edits: bool = False
    """Its calls change the work tree."""
    is_foreign: bool = False
    """Its description is an MCP server's, which the model's vendor may refuse."""

    @property
    def name(self) -> str:
        return self.permit.tool

    @property
    def lasting(self) -> bool:
        """Whether a call leaves something behind, so that it must not be dropped."""
        return self.permit.writes or self.records or self.edits

    @property
    def paged(self) -> bool:
        return "page" in self.schema.get("properties", ())

    def without(self, argument: str) -> "Tool":
        """Hides an argument that cannot be used here. A description that names it must end with that part."""
        properties = {name: schema for name, schema in self.schema["properties"].items() if name != argument}
        description = self.description.partition(f" `{argument}`")[0]
        return replace(self, schema=self.schema | {"properties": properties}, description=description)

    @cached_property
    def as_text(self) -> str:
        """All that a call sends of it, to be counted."""
        return self.name + self.description + json.dumps(self.schema)

    @cached_property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(
            name=self.name, description=self.description, parameters_json_schema=self.schema, strict=False
        )


Toolset: TypeAlias = Callable[[Turn], Awaitable[Sequence[Tool]]]
"""Is asked at the start of each turn which tools it offers there."""


def tool(
    *,
    visitors_too: bool = False,
    writes: bool = False,
    admins_only: bool = False,
    records: bool = False,
    edits: bool = False,
) -> Callable[[Callable[..., Awaitable[Result]]], Tool]:
    """Makes a tool of a function. Its signature is the schema, and its docstring the description."""

    def build(function: Callable[..., Awaitable[Result]]) -> Tool:
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
        }
        model = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema(schema_generator=_Terse)

        async def run(turn: Turn, arguments: dict[str, Any]) -> Result:
            # Only the arguments are the model's to get wrong. A ValidationError in the function is our fault.
            try:
                valid = model.model_validate(arguments)
            except ValidationError as error:
                problems = error.errors(include_input=False)
                complaints = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in problems)
                raise invalid("; ".join(complaints)) from None
            return await function(turn, **dict(valid))

        return Tool(
            permit=Permit(function.__name__, writes, admins_only, visitors_too),
            description=" ".join((inspect.getdoc(function) or "").split()),
            schema={
                key: value for key, value in schema.items() if key not in ("title", "additionalProperties")
            },
            run=run,
            records=records,
            edits=edits,
        )

    return build


class _Terse(GenerateToolJsonSchema):
    """Lets an optional argument simply be left out, which saves tokens in every call."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default"):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])
