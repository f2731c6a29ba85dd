import pytest

from ghconv.cli.plain import plain_output, plain_text


@pytest.mark.parametrize(
    ("markdown", "plain"),
    [
        pytest.param("# A\n\n**b** *c* ~~d~~ `e*f`\n\n---\n\ng", "A\n\nb c d e*f\n\ng", id="marks"),
        pytest.param("```py\na = b ** c\n```", "  a = b ** c", id="code"),
        pytest.param("> [!NOTE]\n> a\n> b", "a\nb", id="alert"),
        pytest.param("[a](https://b.test) <https://c.test>", "a (https://b.test) https://c.test", id="links"),
        pytest.param("- a\n  - b\n\n3. c", "• a\n  • b\n\n3. c", id="lists"),
        pytest.param("| a | b |\n|---|---|\n| c | d |", "a\tb\nc\td", id="table"),
        pytest.param("Queue<T> and a_b_c", "Queue<T> and a_b_c", id="no Markdown"),
    ],
)
def test_what_a_real_model_may_write_becomes_plain_text(markdown, plain):
    assert plain_text(markdown) == plain


def test_a_commands_output_loses_its_marks_and_keeps_its_code():
    printed = "  ❱ 3 a = *b*\n\n  Call it `mean`.\n  ```suggestion\n  __all__ = 1\n  ```"
    assert plain_output(printed) == "  ❱ 3 a = *b*\n\n  Call it mean.\n  __all__ = 1"
