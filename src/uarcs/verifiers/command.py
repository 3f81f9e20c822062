"""A shell command's exit status as a verifier."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uarcs.core.errors import UarcsError
from uarcs.core.node import Node
from uarcs.sandbox.allowance import Allowance
from uarcs.sandbox.cores import a_free_core
from uarcs.search.verifier import Score, SearchView, Verifier

_FEEDBACK_BYTES = 1500
_CANNOT_RUN = (126, 127)


@dataclass
class Command(Verifier):
    """The candidate is written to a file, whose name replaces `{}` or else is added at the end.

    The command runs with the user's own rights. Status 0 is a pass.
    Waiting for a core does not use up `seconds`.
    """

    command: str
    seconds: float = 60
    suffix: str = ".py"
    exact = True

    async def score(self, context: SearchView, nodes: Sequence[Node]) -> list[Score]:
        return [
            await self.run(
                context.pool.answer_of(node)
                if context.settings.kind in ("code", "json")
                else context.tree.text_of(node)
            )
            for node in nodes
        ]

    async def run(self, candidate: str | None, problem: str | None = None) -> Score:
        """`problem` goes into a second file, which the variable UARCS_PROBLEM names."""
        if candidate is None:
            return Score(0.0, feedback="The reply holds no complete code or value.")
        async with a_free_core():
            return await self._run(candidate, problem)

    async def _run(self, candidate: str, problem: str | None) -> Score:
        script = self.command.replace("{}", '"$1"') if "{}" in self.command else f'{self.command} "$1"'
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
            file = Path(folder, f"candidate{self.suffix}")
            file.write_text(candidate.rstrip("\n") + "\n", "utf-8")
            environment = dict(os.environ)
            if problem is not None:
                Path(folder, "problem.json").write_text(problem, "utf-8")
                environment["UARCS_PROBLEM"] = str(Path(folder, "problem.json"))
            process = await asyncio.create_subprocess_exec(
                "sh",
                "-c",
                script,
                "sh",
                file,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                env=environment,
            )
            try:
                allowance = Allowance(process.pid, self.seconds)
                while (status := process.returncode) is None:
                    if allowance.is_spent():
                        return Score(0.0, feedback=f"It ran for more than {self.seconds:g} seconds.")
                    with suppress(TimeoutError):
                        await asyncio.wait_for(process.wait(), allowance.interval)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            output.seek(max(output.seek(0, os.SEEK_END) - _FEEDBACK_BYTES, 0))
            # The folder's name is random, and would make every revision's prompt a new one.
            said = output.read().decode(errors="replace").replace(folder + os.sep, "").strip()
        if status in _CANNOT_RUN:
            raise UarcsError(
                f"The command could not be run ({' '.join(said.split())}); correct --verifier or --grader."
            )
        return Score(float(status == 0), passed=status == 0, feedback=said if status else "")
