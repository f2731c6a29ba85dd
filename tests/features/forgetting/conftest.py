from tests.support.listener import echo, listener

__all__ = ["echo", "listener"]  # These fixtures are shared with another folder.
