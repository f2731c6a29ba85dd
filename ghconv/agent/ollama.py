"""Asks Ollama for the window that it gave a model. Its OpenAI-compatible API neither tells nor sets that."""

from pydantic import BaseModel
from pydantic_ai.models import Model


class _Loaded(BaseModel):
    name: str
    context_length: int | None = None


class _Running(BaseModel):
    models: list[_Loaded]


async def loaded_window(model: Model) -> int | None:
    """Returns None for any other server, and for a model that is not loaded. A call loads it."""
    from openai import OpenAIError
    from pydantic_ai.models.openai import OpenAIChatModel

    root, _, last = (model.base_url or "").rstrip("/").rpartition("/")
    if not isinstance(model, OpenAIChatModel) or last != "v1":
        return None
    try:
        client = model.client.with_options(max_retries=0, timeout=10)
        running = _Running.model_validate(await client.get(f"{root}/api/ps", cast_to=object))
    except (OpenAIError, ValueError):
        return None
    names = (model.model_name.lower(), f"{model.model_name.lower()}:latest")
    return next((loaded.context_length for loaded in running.models if loaded.name.lower() in names), None)
