"""What a team can be in the middle of when it upgrades.

A story is a generator. It has an earlier release bring threads of its own into some state, and yields. All
stories share one store, which the current code then opens to do what is due. After that, each story goes on
to check what people see.
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.upgrade", f"{__name__}.conversations", f"{__name__}.features")
