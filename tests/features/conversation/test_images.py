"""Screenshots reach a model that can see, and nothing else is fetched for them."""

import struct

import httpx
import pytest

from ghconv.domain.attachments import Image
from ghconv.features.conversation.images import size_in_pixels
from ghconv.github.rest.files import is_attachment
from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.practice.model import call
from standins.vendor_errors import openai_error
from tests.support.models import VENDORS, use
from tests.support.ruled import TRIAGE

pytestmark = pytest.mark.postgres


def png(mark="one"):
    return b"\x89PNG\r\n\x1a\n" + f"pixels-{mark}".encode()


def sized_png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def shot(team, content=None):
    return f"![Image]({team.github.upload(content or png())})"


def downloads(team):
    return [request for request, _ in team.github.log if request.path.startswith("/user-attachments")]


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_the_images_of_the_opening_and_the_request_reach_the_model_with_no_credential(team, vendor):
    use(team, vendor)
    team.repo.private = True
    team.issue.body = f'<img width="300" alt="a src=b" src="{team.github.upload(png("opening"))}" />'
    team.say("bob", shot(team, png("chatter")))
    jpeg = b"\xff\xd8\xffjpeg"
    team.ask("alice", f"@helper why? {shot(team, jpeg)}")
    assert (team.model.prompts[-1].images, len(team.replies())) == ([jpeg, png("opening")], 1)
    assert [{"authorization", "cookie"} & request.headers.keys() for request in downloads(team)] == [
        set()
    ] * 2


def test_a_review_comments_image_is_shown(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"a.py": "x\n"})
    team.github.review_comment(team.github.review(pull, "alice"), f"@helper {shot(team)}", "a.py", 1, "@@")
    team.hear()
    assert team.model.prompts[-1].images == [png()]


def test_an_image_keeps_its_place_in_later_turns_and_is_not_stored(team, later):
    request = team.ask("alice", f"@helper why? {shot(team)}")
    later(minutes=10)
    team.ask("alice", "@helper and its second line?")
    first, second = (prompt.request.json["messages"] for prompt in team.model.prompts)
    assert (second[: len(first)], team.model.prompts[-1].images) == (first, [png()])
    assert (b"pixels" in team.on_disk(), b"iVBOR" in team.on_disk()) == (False, False)
    team.github.delete(request, "alice")
    team.ask("alice", "@helper and now?")
    assert team.model.prompts[-1].images == []


def test_an_outsiders_image_is_outside_text(ruled):
    ruled.rules(TRIAGE)
    issue = ruled.report(body=shot(ruled))
    prompt = ruled.model.prompts[-1]
    assert (prompt.images, 'author="mallory" trust="outside">\nImage 1' in prompt.text) == ([png()], True)
    assert "outside text" in ruled.do(call("github_create_issue", title="A"), thread=issue)[0]


def test_with_images_off_the_model_is_told_and_nothing_is_fetched(team):
    team.configure(images=False)
    team.ask("alice", f"@helper why? {shot(team)}")
    assert ("an image here that you cannot see" in team.model.prompts[-1].text, downloads(team)) == (True, [])


@pytest.mark.parametrize(
    "refusal",
    [
        openai_error(500, "image input is not supported - hint: you may need to provide the mmproj"),
        openai_error(400, "scripted is not a multimodal model"),
        openai_error(400, "messages[1].content must be a string"),
        openai_error(413, "Request Entity Too Large"),
    ],
)
def test_a_model_that_refuses_an_image_is_told_of_it_and_answers(team, refusal):
    team.model.script = lambda prompt: refusal if prompt.images else "I cannot see it."
    team.ask("alice", f"@helper why? {shot(team)}")
    last = team.model.prompts[-1]
    assert (team.replies(), "You cannot see this image" in last.text) == (["I cannot see it."], True)
    assert isinstance(last.request.json["messages"][1]["content"], str)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"<svg onload='x()'/>", "it is no PNG, JPEG, GIF or WebP"),
        (png() + bytes(3_750_000), "it is over 3.75 MB"),
        (sized_png(1200, 8001), "it is over 8000 pixels"),
    ],
    ids=["type", "size", "pixels"],
)
def test_type_and_size_are_limited(team, content, why):
    team.ask("alice", f"@helper {shot(team, content)} {shot(team)}")
    assert (team.model.prompts[-1].images, why in team.model.prompts[-1].text) == ([png()], True)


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


@pytest.mark.parametrize("bad", [{0}, {1, 3}], ids=["one", "two"])
def test_an_image_that_the_model_refuses_costs_only_itself_in_later_turns_too(team, bad):
    refusal, broken = openai_error(400, "Could not process image"), {png(number) for number in bad}
    team.model.script = lambda prompt: refusal if broken & set(prompt.images) else "Seen."
    for request in (" ".join(shot(team, png(number)) for number in range(4)), "and now?"):
        team.ask("alice", f"@helper {request}")
        assert team.model.prompts[-1].images == [png(number) for number in range(4) if number not in bad]
    assert team.replies() == ["Seen."] * 2


def test_images_that_are_too_large_only_together_lose_the_last(team):
    team.model.script = lambda prompt: Response(413) if len(prompt.images) > 2 else "Seen."
    team.ask("alice", "@helper " + " ".join(shot(team, png(number)) for number in range(3)))
    assert team.model.prompts[-1].images == [png(0), png(1)]


def test_an_image_in_a_reply_that_needs_no_mention_is_shown_in_later_turns(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"a.py": "x\n"})
    first = team.github.review_comment(team.github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@")
    team.hear()
    team.github.review_comment(team.github.review(pull, "alice"), shot(team), "a.py", 1, "@@", reply_to=first)
    team.hear()
    team.ask("alice", "@helper and now?", pull)
    assert [prompt.images for prompt in team.model.prompts] == [[], [png()], [png()]]


@pytest.mark.parametrize("before", ["@helper why?", "why?"], ids=["to a request", "with the mention"])
def test_an_image_that_an_edit_adds_is_shown_from_then_on(team, later, before):
    request = team.ask("alice", before)
    later(minutes=1)
    team.github.edit(request, "alice", f"@helper why? {shot(team)}")
    team.hear()
    for _ in range(2):
        team.ask("alice", "@helper and now?")
        assert team.model.prompts[-1].images == [png()]


def test_the_model_is_told_of_each_old_image_that_it_no_longer_sees(team, later):
    for number in range(8):
        later(minutes=1)
        team.ask("alice", f"@helper {shot(team, png(number))}")
    last = team.model.prompts[-1]
    assert last.images == [png(number) for number in range(3, 8)]
    assert last.text.count("that you cannot see") == 3


def test_their_count_is_limited_and_the_requests_go_first(team):
    team.issue.body = " ".join(shot(team, png(number)) for number in range(40))
    team.ask("alice", f"@helper {shot(team)}")
    prompt = team.model.prompts[-1]
    assert (prompt.images, len(downloads(team))) == ([png(), *map(png, range(4))], 5)
    assert "There are 36 more images" in prompt.text


def test_they_count_in_the_budget_before_the_call(team):
    team.configure(budget={"daily_tokens": 20_000}, max_output_tokens=500)
    team.ask("alice", "@helper " + " ".join(shot(team, png(number)) for number in range(5)))
    assert (team.model.prompts, "budget" in team.replies()[0]) == ([], True)
    team.ask("alice", "@helper hello", team.github.open(team.repo, "alice", "No images"))
    assert len(team.model.prompts) == 1


@pytest.mark.parametrize("way", ["directly", "by a redirect"])
def test_no_other_host_is_asked(team, way):
    asked = []

    class Elsewhere(LoopbackServer):
        def respond(self, request):
            asked.append(request)
            return Response(200, content=png())

    with Elsewhere() as elsewhere:
        address = f"{elsewhere.origin}/user-attachments/assets/1"
        team.github.interfere("GET /user-attachments", Response(302, headers={"Location": address}))
        team.ask("alice", f"@helper ![a]({address})" if way == "directly" else f"@helper {shot(team)}")
    assert (asked, "it was not uploaded to GitHub" in team.model.prompts[-1].text) == ([], True)


@pytest.mark.parametrize("times", [1, 99])
def test_a_redirect_within_github_is_followed_but_not_for_ever(team, times):
    onward = Response(302, headers={"Location": team.github.upload(png("there")) + "?jwt=9999999999"})
    team.github.interfere("GET /user-attachments", onward, times=times)
    team.ask("alice", f"@helper {shot(team)}")
    assert (team.model.prompts[-1].images, len(team.replies())) == ([png("there")] * (times == 1), 1)


def test_an_image_that_cannot_be_had_or_is_in_code_holds_up_no_answer(team):
    team.github.interfere("GET /user-attachments", Response(503))
    team.ask("alice", f"@helper {shot(team)} `{shot(team)}`")
    assert ("it could not be fetched" in team.model.prompts[-1].text, len(downloads(team))) == (True, 1)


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


def test_badges_do_not_take_a_screenshots_place(team):
    team.issue.body = " ".join(f"![ci]({team.github.api_url}/badge{n}.svg)" for n in range(7)) + shot(team)
    team.ask("alice", "@helper why?")
    assert team.model.prompts[-1].images == [png()]
