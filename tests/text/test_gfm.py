from ghconv.text.gfm import image_sources


def test_an_emoji_or_a_tag_with_no_address_is_no_image():
    page = '<img class="emoji" src="smile.png"><img alt="none"><img src="plot.png?a=1&amp;b=2">'
    assert image_sources(page) == ["plot.png?a=1&b=2"]
