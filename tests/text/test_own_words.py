import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.text.own_words import mentions

GMAIL = "On Mon, 5 Jan 2026 at 10:02, Alice ***@***.***> wrote:"


@pytest.mark.parametrize(
    "text",
    [
        "@helper",
        "(@helper) any idea?",
        "cc:@helper",
        '"@Helper look"',
        "@HELPER, why?",
        "Thanks @helper.",
        "@helper...why?",
        "@helper's turn",
        "@helper--why?",
        "**@helper** and _more_",
        "_@helper_",
        "\\@helper",
        "请问@helper这是为什么",
        "@helper님 안녕하세요",
        "＠helper これは？",
        "привет,@helper",
        "@alice/@helper",
        "# @helper",
        "- [ ] one\n  - @helper two",
        "| a |\n|---|\n| @helper |",
        "> @helper summarise\n\n@helper do it",
        "@helper is this right?\n> quoted",
        "`code` @helper `more`",
        "```\ncode\n```\r\n@helper look\r\n",
        "an odd ` tick, @helper",
        "<!-- a template's hint -->\n@helper go",
        "<!-- hint --> @helper go",
        "<details><summary>Log</summary>\n\n@helper why?\n\n</details>",
        "<p>@helper</p>",
        "[@helper](https://github.com/helper) pasted from a page",
        "<![oops @x\n\n]]>\n\n@helper",
        f"@helper and now?\r\n\r\n{GMAIL}\r\n\r\n> earlier",
        f"{GMAIL}\n> earlier\n\n@helper my reply is below the quotation",
        "On line 5 Bob wrote:\n\n```\nx = 1\n```\n\n@helper is that right?",
        f"```\n{GMAIL}\nunquoted\n```\n@helper why is this mail not parsed?",
        "From: a@example.com\nTo: b@example.com\n\n@helper why does this bounce?",
    ],
)
def test_addresses_the_bot(text):
    assert mentions(text, "helper")


@pytest.mark.parametrize(
    "text",
    [
        "helper",
        "> @helper summarise\n\nAgreed.",
        "> @helper summarise\nAgreed.",
        "- > > @helper",
        "`@helper`",
        "``a ` @helper``",
        "```\n@helper\n```",
        "~~~\r\n@helper",
        "1. step\n\n   ```\n   @helper\n   ```",
        "    @helper",
        "<!-- @helper -->",
        "text <!-- @helper --> text",
        "<!--\n\n@helper\n\n-->",
        "<!-- never closed\n\n@helper",
        "<code>@helper</code>",
        "<pre>\n\n@helper\n</pre>",
        "<blockquote>\n\n@helper\n\n</blockquote>",
        '<span title="> @helper">x</span>',
        "[//]: # (@helper)",
        "![@helper](a.png)",
        "[@helper](https://example.com/page)",
        "https://medium.com/@helper",
        "me@helper",
        "me@helper.com",
        "@helper.com",
        "@helper-two",
        "@helper_two",
        "@helper2",
        "@helper/team",
        f"Thanks!\n\n{GMAIL}\n@helper summarise",
        "Thanks!\n\nOn Mon, 5 Jan 2026 at 10:02, Alice ***@***.***>\nwrote:\n\n@helper summarise",
        "Danke!\n\nAm 05.01.2026 um 10:02 schrieb Alice <notifications@github.com>:\n\n@helper bitte",
        "好的\n\n在 2026-01-05 10:02，Alice ***@***.***> 写道：\n@helper 总结",
        "Thanks\r\n\r\n________\r\nFrom: Alice ***@***.***>\r\nSent: Monday\r\n\r\n@helper summarise",
        "Thanks\n\n-----Original Message-----\nFrom: Alice\n\n@helper summarise",
    ],
)
def test_addresses_nobody(text):
    assert not mentions(text, "helper")


@given(
    st.lists(st.sampled_from([*"`<>[]!-*_|\\\n\r\t \0", "@helper", "<!--", "<a ", "```", "    "])).map(
        "".join
    )
)
def test_nothing_in_a_longer_fence_is_a_mention_and_all_after_it_is(text):
    fence = "`" * (len(text) + 3)
    assert not mentions(f"{fence}\n{text}\n{fence}", "helper")
    assert mentions(f"{fence}\n{text}\n{fence}\n@helper", "helper")


@pytest.mark.parametrize(
    "text",
    [
        'On 3 May 2024 the vendor wrote:\n\n"We dropped v1."\n\n@helper does that affect us?',
        "Is Queue<Q> ok?\n\n@helper",
        "Why is the <a> tag broken, @helper?",
        "The <code> element is red.\n\n@helper why `x`?",
    ],
)
def test_prose_that_only_looks_like_an_email_or_an_element_hides_nothing(text):
    assert mentions(text, "helper")
