"""Holds awkward paths, and the globs that select among them."""

import unicodedata

NFD = unicodedata.normalize("NFD", "résumé/café.txt")
PATHS = ["src/a.js", "src/ui/b.jsx", "src/ui/c.ts", "lib/d.js", "app/[id]/page.tsx", "{{name}}/setup.py", NFD]
GLOBS = {
    "src/**/*.{js,jsx}": ["src/a.js", "src/ui/b.jsx"],
    "{src,lib}/*.js": ["src/a.js", "lib/d.js"],
    "**/*.{ts,j{s,sx}}": ["src/a.js", "src/ui/b.jsx", "src/ui/c.ts", "lib/d.js"],
    "*.{jsx, ts}": ["src/ui/b.jsx", "src/ui/c.ts"],
    "*.@(jsx|ts)": ["src/ui/b.jsx", "src/ui/c.ts"],
    "src/**/?.[jt]s": ["src/a.js", "src/ui/c.ts"],
    "lib/*.{js}": ["lib/d.js"],
    "src/**/*.js?(x)": ["src/a.js", "src/ui/b.jsx"],
    "src/ui/*.(jsx|ts)": ["src/ui/b.jsx", "src/ui/c.ts"],
    "*/ui": ["src/ui/b.jsx", "src/ui/c.ts"],
    "{lib,src/ui}": ["lib/d.js", "src/ui/b.jsx", "src/ui/c.ts"],
    "app/[id]/*.{ts,tsx}": ["app/[id]/page.tsx"],
    "{{name}}/*.py": ["{{name}}/setup.py"],
    "**/café.*": [NFD],
    "!{src,app,*.md,*.txt}": ["lib/d.js", "{{name}}/setup.py"],
}
