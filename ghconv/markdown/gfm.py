"""GitHub's own Markdown parser.

cmarkgfm's one-call form frees neither the tree nor the page, which costs up to 45 MB for each comment. Its
Python side offers no way to free them, so that goes through ctypes.
"""

import ctypes
from contextlib import ExitStack
from typing import Any

from cmarkgfm import _cmark, cmark

from ghconv.markdown.tables import without_sparse_tables

_OPTIONS = (
    cmark.Options.CMARK_OPT_UNSAFE  # HTML is kept.
    | cmark.Options.CMARK_OPT_FOOTNOTES
    | cmark.Options.CMARK_OPT_GITHUB_PRE_LANG
)

_library = ctypes.CDLL(_cmark.__file__)
_Free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_free_tree = _Free(("cmark_node_free", _library))
# Its calloc, realloc and free. The C library's free would crash where another allocator is preloaded.
_free_page = (_Free * 3).in_dll(_library, "CMARK_DEFAULT_MEM_ALLOCATOR")[2]
cmark.core_extensions_ensure_registered()
_EXTENSIONS = [
    *map(cmark.find_syntax_extension, ("table", "autolink", "tagfilter", "strikethrough", "tasklist"))
]


def to_html(text: str) -> str:
    with ExitStack() as stack:
        parser = cmark.parser_new(_OPTIONS)
        stack.callback(cmark.parser_free, parser)
        for extension in _EXTENSIONS:
            cmark.parser_attach_syntax_extension(parser, extension)
        cmark.parser_feed(parser, without_sparse_tables(text))
        tree = cmark.parser_finish(parser)
        stack.callback(_free_tree, _address(tree))
        page = _cmark.lib.cmark_render_html(tree, _OPTIONS, cmark.parser_get_syntax_extensions(parser))
        stack.callback(_free_page, _address(page))
        return str(_cmark.ffi.string(page), "utf-8")


def _address(pointer: Any) -> int:
    return int(_cmark.ffi.cast("uintptr_t", pointer))
