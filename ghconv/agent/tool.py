"""What a tool and a toolset are, and how a function becomes a tool."""

import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema
from sqlalchemy import Connection

from ghconv.access.permits import Permit
from ghconv.access.provenance import FROM_MEMBERS, Provenance
from ghconv.agent.turn import Turn
from ghconv.domain.operations import Operation
from ghconv.github.arguments import invalid

RepoName: TypeAlias = str | None
"""A repository, as owner/name. The instructions say once that it defaults to the thread's, to save tokens."""
Number: TypeAlias = int | None
Ref: TypeAlias = str | None
LineNumber: TypeAlias = Annotated[int | None, Field(ge=1)]
Page: TypeAlias = Annotated[int, Field(ge=1)]
Skip: TypeAlias = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Declaration:
    """Holds all that the model is sent of one tool."""

    name: str
    description: str
    schema: dict[str, Any]

    @cached_property
    def as_text(self) -> str:
        return self.name + self.description + json.dumps(self.schema)


@dataclass(frozen=True)
class Classified:
    """A result in which the tool has told members' text from outside text."""

    text: str
    provenance: Provenance = FROM_MEMBERS
    """What the text brings into the session, beyond what `turn.readable` and `turn.classify` record."""
    has_failed: bool = False
    """Says that the call has not done what it was for, so the gate refuses later writes in its response."""
    is_as_asked: bool = False
    """Says that the text only confirms the call, so the turn may end before the model has read it."""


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
    along_with: Callable[[Connection], None] | None = None
    """Stores what goes with it, in the same transaction. It is not called if the gate refuses the write."""
    before_waiting: Callable[[], Awaitable[None]] | None = None
    """Raises if the write is sure to fail, so that nobody approves it in vain. One that is sent finds out."""
    has_failed: bool = False
    """Says that what was to vouch for it has failed, so the gate refuses later writes in its response."""
    has_news: bool = False
    """Says that the model must read the remark before it answers."""


Result: TypeAlias = str | Classified | Write
"""What a tool returns. The gate takes a plain string for outside text."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Something that the model can call. `@tool` makes one of a function."""

    permit: Permit
    description: str
    build_schema: Callable[[], dict[str, Any]]
    """Returns the JSON schema of the arguments. That takes time, which most commands need not spend."""
    run: Callable[[Turn, dict[str, Any]], Awaitable[Result]]
    records: bool = False
    """Says that its calls leave something behind in the store."""
    edits: bool = False
    """Says that its calls change something on which a later write builds."""
    needed_because: str | None = None
    """What would go wrong without it. A guardrail that limits it is then refused, for this reason."""
    provenance: Provenance = FROM_MEMBERS
    """The provenance of its description and schema, which the gate records when it offers the tool."""
    on_left_out: Callable[[str], None] | None = None
    """Makes the tool optional. It is called with the reason if the model cannot take the tool."""
    is_only_named: bool = False
    """Says that the model is sent only its name, those of its arguments, and `hint`. See `catalogue.py`."""
    hint: str = ""
    advice: Callable[[Turn], Awaitable[str]] | None = None
    """Returns what the model must now know to call it well, if anything. That is added to any result."""

    @property
    def name(self) -> str:
        return self.permit.tool

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.build_schema()

    @property
    def lasting(self) -> bool:
        """Says whether a call leaves something behind, so that it must not be dropped."""
        return self.permit.writes or self.records or self.edits

    @property
    def paged(self) -> bool:
        """Says whether its results come in numbered pages, whose size must then stay the same."""
        return "page" in self.schema.get("properties", ())

    def only_named(self, hint: str = "") -> "Tool":
        """Leaves the description out until the model wants it. `hint` is what it must know even before."""
        return replace(self, is_only_named=True, hint=hint)

    def without(self, argument: str) -> "Tool":
        """Hides an argument that cannot be used here. A description that names it must end with that part."""

        def build_schema() -> dict[str, Any]:
            properties = {name: each for name, each in self.schema["properties"].items() if name != argument}
            return self.schema | {"properties": properties}

        description = self.description.partition(f" `{argument}`")[0]
        return replace(self, build_schema=build_schema, description=description)

    @cached_property
    def declaration(self) -> Declaration:
        """Returns the tool as it is sent in full."""
        return Declaration(self.name, self.description, self.schema)


Toolset: TypeAlias = Callable[[Turn], Awaitable[Sequence[Tool]]]
"""A function that is asked at the start of each turn which tools it offers there."""


def tool(
    *,
    visitors_too: bool = False,
    writes: bool = False,
    admins_only: bool = False,
    records: bool = False,
    edits: bool = False,
    needed_because: str | None = None,
    advice: Callable[[Turn], Awaitable[str]] | None = None,
) -> Callable[[Callable[..., Awaitable[Result]]], Tool]:
    """Makes a tool of a function. Its signature is the schema, and its docstring the description.

    By default a tool is for members, and only reads. The options are:

    - `visitors_too`: people who may ask but are not members get it too.
    - `writes`: it may return a `Write`.
    - `admins_only`: only admins get it, and only an admin can approve its write.
    - `records`: its calls leave something in the store, so they must not be dropped.
    - `edits`: its calls change the work tree.
    - `needed_because`: what goes wrong without it. No guardrail may then take it away.
    - `advice`: it is asked after each call of any tool what the model must know before it calls this one.
    """

    def build(function: Callable[..., Awaitable[Result]]) -> Tool:
        @cache
        def model() -> type[BaseModel]:
            return _model_of_arguments(function)

        async def run(turn: Turn, arguments: dict[str, Any]) -> Result:
            # Only the arguments are the model's to get wrong. A ValidationError in the function is our fault.
            try:
                valid = model().model_validate(arguments)
            except ValidationError as error:
                problems = error.errors(include_input=False)
                complaints = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in problems)
                raise invalid("; ".join(complaints)) from None
            return await function(turn, **dict(valid))

        return Tool(
            permit=Permit(function.__name__, writes, admins_only, visitors_too),
            description=" ".join((inspect.getdoc(function) or "").split()),
            build_schema=lambda: _schema_of(model()),
            run=run,
            records=records,
            edits=edits,
            needed_because=needed_because,
            advice=advice,
        )

    return build


def _model_of_arguments(function: Callable[..., object]) -> type[BaseModel]:
    _, *parameters = inspect.signature(function).parameters.values()
    fields: dict[str, Any] = {
        p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
    }
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_TerseSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "additionalProperties")}


class _TerseSchema(GenerateJsonSchema):
    """Leaves out titles, nulls, empty defaults and lower bounds, which saves tokens in every call."""

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {key: value for key, value in super().int_schema(schema).items() if key != "minimum"}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default"):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])
