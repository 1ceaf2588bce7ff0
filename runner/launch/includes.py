"""What a source includes, which neither a hash of it nor some drivers' own caches would see."""

import hashlib
import re
import uuid
from collections.abc import Sequence
from pathlib import Path

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+)[">]|\w)', re.MULTILINE)


def included_digest(source: str, options: Sequence[str]) -> str:
    """A hash of every file that may be included. Where a macro names one, no two are alike."""
    if "include" not in source:
        return ""
    pairs = zip(["", *options], options, strict=False)
    named = [x if before == "-I" else x[2:] for before, x in pairs if "-I" in (before, x[:2])]
    folders = [Path(name.strip('" ')) for name in [*named, "."]]
    contents: dict[Path, bytes] = {}
    pending = [(Path(), source)]
    while pending:
        beside, text = pending.pop()
        for match in INCLUDE.finditer(text):
            if not match[1]:
                return uuid.uuid4().hex
            for path in ((folder / match[1]).resolve() for folder in (beside, *folders)):
                if path not in contents and path.is_file():
                    contents[path] = path.read_bytes()
                    pending.append((path.parent, contents[path].decode("utf-8-sig", "replace")))
    return hashlib.sha256(repr(list(contents.values())).encode()).hexdigest() if contents else ""
