"""Builds the screenshots that tests put into comments."""


def png(mark="one"):
    return b"\x89PNG\r\n\x1a\n" + f"pixels-{mark}".encode()


def shot(project, content=None):
    """Uploads an image, and returns the Markdown that shows it."""
    return f"![Image]({project.github.upload(content or png())})"
