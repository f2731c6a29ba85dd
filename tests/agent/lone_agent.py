"""The real agent on the stand-in model, with plain tools and no thread, webhook or scheduler."""

from dataclasses import dataclass, field
from itertools import count, pairwise

from pydantic_ai.messages import ModelRequest

from ghconv.agent.agent import Agent, Models
from ghconv.agent.assignment import ANY_ANSWER, Assignment, Goal, Journal
from ghconv.agent.budget import Account
from ghconv.agent.meter import Meter, ModelCall, definitions_of
from ghconv.agent.spend import Spend
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, tool
from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.people import Person, Principal, PrincipalKind, Role
from ghconv.practice.model import call
from tests.support.parts import Parts

INSTRUCTIONS = "You are @helper. " + "Answer briefly. " * 600
"""They are about as long as a conversation's instructions and tools."""
RECORDING = Goal(
    is_reached=lambda answer: answer == "Done",
    reminder="Save it, and say Done.",
    at_a_limit="This has reached a limit: {reason}. Save what you have.",
    needs_answer=False,
)
"""The goal of work whose result is what its tools record."""
LOOK, SAVE = call("look"), call("save", text="The first half")


@dataclass(frozen=True)
class Saved(TurnState):
    texts: list[str] = field(default_factory=list)


@tool()
async def look(turn):
    """Look at the issue."""
    return Classified("It stops at step three.")


@tool()
async def read(turn, name: str, lines: int = 350):
    """Read a file, which has about 50 characters to a line, and its name on every line."""
    text = "".join(f"{name}_{line:04} = compute(first, second, third, fourth)\n" for line in range(lines))
    return Classified(turn.fit(text, turn.room))


@tool(records=True)
async def save(turn, text: str):
    """Keep a text."""
    turn.state(Saved).texts.append(text)
    return Classified("Saved.")


class LoneAgent(Parts):
    def __init__(self, github, model, folder, run):
        super().__init__(github, folder, run)
        self.model = model
        self.history = []
        """The transcripts of the turns so far, from which the next one goes on."""
        self.saved = []
        """What the tool `save` has been given."""
        self.models = Models()
        self._keys = count(1)
        self.configure(model="scripted", model_url=model.url)

    def ask(self, text="go", **how):
        return self.run(self.asking(text, **how))

    def asking(
        self,
        text="go",
        *,
        login="alice",
        tools=(look, read, save),
        goal=ANY_ANSWER,
        unfinished=None,
        attachments=(),
    ):
        """Returns a coroutine that runs one turn, and gives its answer."""
        app = self.app
        principal = Principal(PrincipalKind.OPERATOR, Person(login, 1), Role.ADMIN)
        turn = Turn(repos=app.access.repos_for(principal, None), database=app.database, key=self._key())
        turn.keep(Saved(self.saved))
        journal = Journal(history=self.history, unfinished=unfinished)
        question = tag("request", text, author=login, role="member")

        async def toolset(turn):
            return tools

        async def answer():
            assignment = Assignment(
                instructions=INSTRUCTIONS,
                question=question,
                attachments=attachments,
                toolsets=[toolset],
                goal=goal,
                journal=journal,
            )
            answer = await Agent(self.models, app.services.outbox, lambda _: INSTRUCTIONS).answer(
                turn, assignment
            )
            self.history = [*journal.history, answer.transcript]
            return answer

        return answer()

    def call(self, text="go", *, max_output=32_000):
        """Makes one call through the meter. Returns the response, and the cap that its output had."""
        settings = self.app.settings
        account = Account(turn=self._key(), person="alice", repo=None, thread=None)
        meter = Meter(self.models.chosen_by(settings), Spend(self.app.database), account, settings)
        messages, tools = [ModelRequest.user_text_prompt(text)], definitions_of([save])
        request = ModelCall(
            instructions="", tools=tools, preamble="", messages=messages, max_output=max_output
        )
        return self.run(meter.request(request))

    def spent(self):
        (usage,) = self.run(Spend(self.app.database).usage("model", days=2))
        return usage

    def _key(self):
        return f"turn:{next(self._keys)}"


def reads(count, **arguments):
    """Returns a script that reads so many files one by one, and answers early only when it has no tools."""

    def script(prompt):
        if "keep the notes" in prompt.text:
            return "NOTES"
        done = len(results(prompt))
        if prompt.tools and done < count:
            return call("read", name=f"f{done}", **arguments)
        return f"I read {done}."

    return script


def results(prompt):
    """Returns the results of all the tool calls in a prompt, in earlier turns too."""
    return [message["content"] for message in prompt.messages if message["role"] == "tool"]


def cache_misses(prompts):
    """Counts the prompts that do not begin with the one before them."""
    return sum(
        after.messages[: len(before.messages)] != before.messages for before, after in pairwise(prompts)
    )


def change_responses(model, change):
    """Has `change` edit the JSON of each of the model's answers. It is also given that of the request."""
    respond = model.respond

    def changed(request):
        response = respond(request)
        if response.status == 200:
            change(response.json, request.json)
        return response

    model.respond = changed


def at_full_length(model):
    """Makes the model use every output token that it is allowed."""

    def greedy(answer, request):
        answer["usage"]["completion_tokens"] = request.get("max_tokens") or request["max_completion_tokens"]

    change_responses(model, greedy)
