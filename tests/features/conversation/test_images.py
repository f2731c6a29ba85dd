"""Screenshots reach a model that can see, and nothing else is fetched for them."""

import struct

import httpx
import pytest

from ghconv.domain.attachments import Image
from ghconv.domain.clock import now
from ghconv.domain.people import Person, Role
from ghconv.features.conversation.briefing import TurnRequest
from ghconv.features.conversation.images import images_of, size_in_pixels
from ghconv.github.rest.files import is_attachment
from ghconv.practice.loopback import LoopbackServer, Response
from tests.features.conversation.briefings import brief
from tests.support.images import png, shot
from tests.support.models import VENDORS, use
from tests.support.values import ALICE


def sized_png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def downloads(team):
    return [request for request, _ in team.github.log if request.path.startswith("/user-attachments")]


class Shown:
    """Holds what a turn is shown of the images for the last request in a thread."""

    def __init__(self, parts, thread=None, *, tokens=100_000, request=None, heard=frozenset()):
        self.turn = parts.gate(thread=thread).turn
        briefing = brief(parts, thread, request=request, heard=heard, thread_id=self.turn.task.thread_id)
        self.heard = heard | briefing.heard
        found = parts.run(images_of(self.turn, briefing.with_images, tokens, can_see=True))
        self.images = [each.image.content for each in found if each.image]
        self.text = "\n".join(each.text for each in found)


def asked_now():
    return TurnRequest(text="And now?", author=ALICE, role=Role.MEMBER, at=now())


def ask(parts, text):
    parts.say("alice", f"@helper {text}")
    return Shown(parts)


def test_a_review_comments_image_is_shown(parts):
    pull = parts.github.propose(parts.repo, "bob", "Add", {"a.py": "x\n"})
    parts.github.review_comment(parts.github.review(pull, "alice"), f"@helper {shot(parts)}", "a.py", 1, "@@")
    assert Shown(parts, pull).images == [png()]


def test_an_outsiders_image_is_shown_to_a_rule_as_outside_text(parts):
    issue = parts.github.open(parts.repo, "mallory", "It crashes", shot(parts))
    request = TurnRequest(text="Triage it.", author=Person("rule:triage", -3), role=Role.MEMBER, at=now())
    shown = Shown(parts, issue, request=request)
    assert shown.images == [png()]
    assert 'author="mallory" trust="outside">\nImage 1' in shown.text
    assert shown.turn.provenance.outside == "text by mallory"


def test_with_no_room_the_model_is_told_and_nothing_is_fetched(parts):
    parts.say("alice", f"@helper why? {shot(parts)}")
    assert "the model's window has no room for it" in Shown(parts, tokens=100).text
    assert downloads(parts) == []


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"<svg onload='x()'/>", "it is no PNG, JPEG, GIF or WebP"),
        (png() + bytes(3_750_000), "it is over 3.75 MB"),
        (sized_png(1200, 8001), "it is over 8000 pixels"),
    ],
    ids=["type", "size", "pixels"],
)
def test_type_and_size_are_limited(parts, content, why):
    shown = ask(parts, f"{shot(parts, content)} {shot(parts)}")
    assert shown.images == [png()]
    assert why in shown.text


@pytest.mark.parametrize(
    ("kind", "content", "size"),
    [
        ("png", sized_png(9000, 20), (9000, 20)),
        ("png", sized_png(9000, 20)[:20], None),
        ("gif", b"GIF89a\x28\x23\x14\0", (9000, 20)),
        ("jpeg", b"\xff\xd8\xff\xe0\0\4ab\xff\xff\xc2\0\x11\x08\0\x14\x23\x28", (9000, 20)),
        ("jpeg", b"\xff\xd8\xff\xe0\0\4", None),
        ("webp", b"RIFF....WEBPVP8 .......\x9d\x01\x2a\x28\x23\x14\0", (9000, 20)),
        ("webp", b"RIFF....WEBPVP8L..../" + struct.pack("<I", 8999 | 19 << 14), (9000, 20)),
        ("webp", b"RIFF....WEBPVP8X........\x27\x23\0\x13\0\0", (9000, 20)),
    ],
)
def test_the_size_in_each_kind_of_header(kind, content, size):
    assert size_in_pixels(Image(f"image/{kind}", content)) == size


def test_the_model_is_told_of_each_old_image_that_it_no_longer_sees(parts):
    for number in range(8):
        parts.say("alice", f"@helper {shot(parts, png(number))}")
    shown = Shown(parts)
    assert shown.images == [png(number) for number in (7, 6, 5, 4, 3)]
    assert shown.text.count("that you cannot see") == 3


def test_their_count_is_limited_and_the_requests_go_first(parts):
    parts.issue.body = " ".join(shot(parts, png(number)) for number in range(40))
    shown = ask(parts, shot(parts))
    assert shown.images == [png(), *map(png, range(4))]
    assert len(downloads(parts)) == 5
    assert "There are 36 more images" in shown.text


def test_badges_do_not_take_a_screenshots_place(parts):
    parts.issue.body = " ".join(f"![ci]({parts.github.api_url}/badge{n}.svg)" for n in range(7)) + shot(parts)
    assert ask(parts, "why?").images == [png()]


@pytest.mark.parametrize("way", ["directly", "by a redirect"])
def test_no_other_host_is_asked(parts, way):
    asked = []

    class Elsewhere(LoopbackServer):
        def respond(self, request):
            asked.append(request)
            return Response(200, content=png())

    with Elsewhere() as elsewhere:
        address = f"{elsewhere.origin}/user-attachments/assets/1"
        parts.github.interfere("GET /user-attachments", Response(302, headers={"Location": address}))
        shown = ask(parts, f"![a]({address})" if way == "directly" else shot(parts))
    assert asked == []
    assert "it was not uploaded to GitHub" in shown.text


@pytest.mark.parametrize(("times", "images"), [(1, [png("there")]), (99, [])])
def test_a_redirect_within_github_is_followed_but_not_for_ever(parts, times, images):
    onward = Response(302, headers={"Location": parts.github.upload(png("there")) + "?jwt=9999999999"})
    parts.github.interfere("GET /user-attachments", onward, times=times)
    assert ask(parts, shot(parts)).images == images


def test_an_image_that_cannot_be_had_is_no_error_and_one_in_code_is_not_fetched(parts):
    parts.github.interfere("GET /user-attachments", Response(503))
    assert "it could not be fetched" in ask(parts, f"{shot(parts)} `{shot(parts)}`").text
    assert len(downloads(parts)) == 1


@pytest.mark.parametrize(
    ("api_url", "address", "is_fetched"),
    [
        ("https://api.github.com", "https://private-user-images.githubusercontent.com/1/2-a.png?jwt=x", True),
        ("https://api.github.com", "https://github.com/user-attachments/assets/1-a", True),
        ("https://api.github.com", "https://github.com/acme/widgets/assets/1/2-a", True),
        ("https://api.github.com", "https://github-production-user-asset-6210df.s3.amazonaws.com/1", True),
        ("https://api.github.com", "https://github-production-user-asset-evil.s3.amazonaws.com/1", False),
        ("https://api.github.com", "https://camo.githubusercontent.com/1/2", False),
        ("https://api.github.com", "https://raw.githubusercontent.com/mallory/x/main/a.png", False),
        ("https://api.github.com", "https://github.com/mallory/x/raw/main/a.png", False),
        ("https://api.github.com", "https://github.com/user-attachments/%2e%2e/mallory/x/raw/a.png", False),
        ("https://api.github.com", "http://user-images.githubusercontent.com/1.png", False),
        ("https://api.github.com", "https://user-images.githubusercontent.com.evil.test/1.png", False),
        ("https://api.github.com", "https://user-images.githubusercontent.com@evil.test/1.png", False),
        ("https://api.github.com", "https://user-images.githubusercontent.com:8443/1.png", False),
        ("https://git.acme.test/api/v3", "https://media.git.acme.test/user/1/files/a", True),
        ("https://git.acme.test/api/v3", "https://git.acme.test/storage/user/1/files/a", True),
        ("https://git.acme.test/api/v3", "https://pages.git.acme.test/a.png", False),
        ("https://git.acme.test/api/v3", "https://user-images.githubusercontent.com/1.png", False),
    ],
)
def test_which_addresses_are_githubs_own(api_url, address, is_fetched):
    assert is_attachment(httpx.URL(address), api_url, is_redirect=False) == is_fetched


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_the_images_of_the_opening_and_the_request_reach_the_model_with_no_credential(team, vendor):
    use(team, vendor)
    team.repo.private = True
    team.issue.body = f'<img width="300" alt="a src=b" src="{team.github.upload(png("opening"))}" />'
    team.say("bob", shot(team, png("chatter")))
    jpeg = b"\xff\xd8\xffjpeg"
    team.ask("alice", f"@helper why? {shot(team, jpeg)}")
    assert team.model.prompts[-1].images == [jpeg, png("opening")]
    assert len(team.replies()) == 1
    assert [{"authorization", "cookie"} & sent.headers.keys() for sent in downloads(team)] == [set(), set()]


@pytest.mark.postgres
def test_an_image_keeps_its_place_in_later_turns_and_is_not_stored(team, later):
    request = team.ask("alice", f"@helper why? {shot(team)}")
    later(minutes=10)
    team.ask("alice", "@helper and its second line?")
    first, second = (prompt.request.json["messages"] for prompt in team.model.prompts)
    assert second[: len(first)] == first
    assert team.model.prompts[-1].images == [png()]
    assert b"pixels" not in team.on_disk()
    assert b"iVBOR" not in team.on_disk()
    team.github.delete(request, "alice")
    team.ask("alice", "@helper and now?")
    assert team.model.prompts[-1].images == []


def test_with_images_off_the_model_is_told_and_nothing_is_fetched(team):
    team.configure(images=False)
    team.ask("alice", f"@helper why? {shot(team)}")
    assert "an image here that you cannot see" in team.model.prompts[-1].text
    assert downloads(team) == []


@pytest.mark.postgres
def test_an_image_in_a_reply_that_needs_no_mention_is_shown_in_later_turns(worker):
    github = worker.github
    pull = github.propose(worker.repo, "bob", "Add", {"a.py": "x\n"})
    first = github.review_comment(github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@")
    worker.hear()
    github.review_comment(github.review(pull, "alice"), shot(worker), "a.py", 1, "@@", reply_to=first)
    worker.hear()
    worker.later(seconds=2)
    assert Shown(worker, pull, request=asked_now()).images == [png()]


@pytest.mark.parametrize("before", ["@helper why?", "why?"], ids=["to a request", "with the mention"])
def test_an_image_that_an_edit_adds_is_shown_from_then_on(parts, before):
    request = parts.say("alice", before)
    shown = Shown(parts, request=asked_now())
    parts.github.edit(request, "alice", f"@helper why? {shot(parts)}")
    for _ in range(2):
        shown = Shown(parts, request=asked_now(), heard=shown.heard)
        assert shown.images == [png()]


def test_they_count_in_the_budget_before_the_call(team):
    team.configure(budget={"daily_tokens": 20_000}, max_output_tokens=500)
    team.ask("alice", "@helper " + " ".join(shot(team, png(number)) for number in range(5)))
    assert team.model.prompts == []
    assert "budget" in team.replies()[0]
    team.ask("alice", "@helper hello", team.github.open(team.repo, "alice", "No images"))
    assert len(team.model.prompts) == 1
