"""A user's file as a program, with the compiler's messages in the user's own terms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from runner.core.errors import BadInput
from runner.core.kernel import Builder, Parameter
from runner.core.problem import Array
from runner.launch.file.macros import in_c
from runner.launch.file.text import KernelText, Piece

_LOG_LINES = 40
_QUESTION = "matmul_runner_question"


class BuildError(BadInput):
    """The message has the compiler's log."""


class Source(KernelText):
    def build(
        self, builder: Builder, defines: Mapping[str, Any], appendix: str = ""
    ) -> tuple[cl.Program, dict[str, list[Parameter]]]:
        # Drivers split their options at spaces, and only some know of quotes.
        spaced = [x.partition("=") for x in self.flags("-D") if re.search(r"\s", x)]
        lines = [f"#define {name} {value}" for name, _, value in spaced]
        # A header that only the driver finds would otherwise win in silence.
        lines += ['#pragma clang diagnostic error "-Wmacro-redefined"'] * bool(
            defines and self.outline.includes
        )
        lines += [f"#define {name} {in_c(value)}" for name, value in defines.items()]
        pieces = [Piece("kernel.defines", 1, "\n".join(lines)), *self.pieces(defines)]
        # These tell the compiler's cache, and whoever watches files through it, of the headers.
        named = "".join(f'\n#include "{x.absolute()}"' for x in dict.fromkeys(self.headers))
        text = "".join(f'#line {x.line} "{_in_quotes(x.file)}"\n{x.text}\n' for x in pieces)
        text += f"\n#if 0{named}\n#endif\n" * bool(named)
        try:
            return builder.build_described(text + appendix, list(self._passed_on()))
        except cl.Error as failure:
            raise self._refusal(str(failure), pieces) from None

    def answers(self, builder: Builder, defines: Mapping[str, Any], code: str, count: int) -> Array:
        """The `count` numbers that `code`, run after the user's file, writes to `found`."""
        appendix = f"\nkernel void {_QUESTION}(global long *found) {{\n{code}\n}}\n"
        program, found = self.build(builder, defines, appendix)[0], np.zeros(count, np.int64)
        flags, context = cl.mem_flags, builder.device.context
        buffer = cl.Buffer(context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=found)
        queue = cl.CommandQueue(context, builder.device.handle)
        cl.Kernel(program, _QUESTION)(queue, (1,), (1,), buffer)
        cl.enqueue_copy(queue, found, buffer)
        return found

    def _passed_on(self) -> Iterator[str]:
        """The options, less what the text has taken over."""
        words = iter(self.options)
        for word in words:
            word += next(words, "") if word in ("-D", "-I") else ""
            if not re.search(r"\s", word):
                yield word
            elif word[:2] == "-I" and self.outline.includes:
                yield from ("-I", f'"{word[2:]}"')
            elif word[:2] not in ("-D", "-I"):
                yield f'"{word}"'

    def _refusal(self, message: str, pieces: Sequence[Piece]) -> BadInput:
        places = [
            f"{x.file}:{x.line + i}" for x in pieces for i in range(-1, x.text.count("\n") + 1)
        ]

        def place(match: re.Match[str]) -> str:
            return places[min(int(match[1]), len(places)) - 1]

        message = re.sub(r"<kernel>:(\d+)", place, message)  # NVIDIA's log ignores #line
        log = re.split(r"Build on <.*>:\n", message)[-1].rpartition("\n(options:")[0] or message
        lines = [x for x in log.splitlines() if x.strip() and not x.startswith("Compilation ")]
        remedy = "mend it, or check kernel.defines, kernel.include and kernel.options"
        if "macro redefined" in log:
            remedy = "put its own #define between #ifndef and #endif"
        shown = lines[:_LOG_LINES] + ["..."] * (len(lines) > _LOG_LINES)
        return BuildError("\n".join([f"{self.path} does not build: {remedy}", *shown]))


def _in_quotes(name: str) -> str:
    return re.sub(r'["\\\n]', "_", name).encode(errors="replace").decode()
