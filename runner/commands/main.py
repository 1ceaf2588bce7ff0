"""The entry point: finds the command, and turns failures into one line and an exit code."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from runner.core.errors import BadInput

_COMMANDS = ("devices",)  # each is a module here; anything else is a run


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    command = words.pop(0) if words and words[0] in _COMMANDS else "run"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code: int = importlib.import_module(f"runner.commands.{command}").main(words)
    except BadInput as refusal:
        print("error:", " ".join(str(refusal).split("\n")), file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"error: {error}: check the path and the free space", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted: the jobs that had ended are on disk", file=sys.stderr)
        return 130
    return code
