"""Start one sandbox, hold it to its time and output limits, and see that it is gone."""

import json
import os
import selectors
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import IO

from uarcs.sandbox.allowance import Allowance
from uarcs.sandbox.bubblewrap import build_command
from uarcs.sandbox.cores import free_cores
from uarcs.sandbox.limits import Limits
from uarcs.sandbox.report import Ending
from uarcs.sandbox.syscalls import compile_filter

_START_SECONDS = 30.0
_RECORDS_BYTES = 2**26


@dataclass
class Transcript:
    """What the harness recorded, what was printed, and the limit or exit status that ended it."""

    records: bytearray = field(default_factory=bytearray)
    output: bytearray = field(default_factory=bytearray)
    exceeded: Ending | None = None
    status: int = 0


def run_harness(harness: str, with_pytest: bool, job: bytes, limits: Limits) -> Transcript:
    with free_cores, ExitStack() as files, ExitStack() as lent:
        job_fd, filter_fd = (_unnamed_file(lent, content) for content in (job, compile_filter()))
        (records, records_fd), (info, info_fd) = _pipe(files, lent), _pipe(files, lent)
        output, output_fd = _pipe(files, lent)
        command = build_command(harness, with_pytest, limits.scratch_bytes, filter_fd, info_fd)
        with subprocess.Popen(
            [*command, str(job_fd), str(records_fd)],
            stdin=subprocess.PIPE,
            stdout=output_fd,
            stderr=output_fd,
            pass_fds=(job_fd, filter_fd, records_fd, info_fd),
            env={},
        ) as process:
            try:
                lent.close()
                assert process.stdin is not None
                process.stdin.close()
                transcript = _watch(process.pid, records, output, limits)
            finally:
                _stop(process, info)
        transcript.status = process.returncode
        return transcript


def _watch(pid: int, records: IO[bytes], output: IO[bytes], limits: Limits) -> Transcript:
    """Bubblewrap holds the output open until the program has gone, so closing it early hides nothing."""
    transcript = Transcript()
    allowance = Allowance(pid, _START_SECONDS)
    with selectors.DefaultSelector() as streams:
        streams.register(records, selectors.EVENT_READ, transcript.records)
        streams.register(output, selectors.EVENT_READ, transcript.output)
        while streams.get_map() and not transcript.exceeded:
            if allowance.is_spent():
                transcript.exceeded = "timeout"
            for stream, _ in streams.select(allowance.interval):
                chunk = os.read(stream.fd, 2**16)
                if not chunk:
                    streams.unregister(stream.fileobj)
                elif stream.fileobj is records and not transcript.records:
                    # The first record says that the interpreter is up; the program's time starts here.
                    allowance = Allowance(pid, limits.seconds)
                stream.data.extend(chunk)
            if len(transcript.output) > limits.output_bytes or len(transcript.records) > _RECORDS_BYTES:
                transcript.exceeded = "output"
    return transcript


def _stop(process: subprocess.Popen[bytes], info: IO[bytes]) -> None:
    """Kills the program, not bubblewrap, which then reaps it: not even a zombie is left."""
    try:
        program = json.loads(info.read())["child-pid"]
    except ValueError:
        process.kill()
        return
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(program, signal.SIGKILL)


def _unnamed_file(lent: ExitStack, content: bytes) -> int:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        descriptor = os.dup(file.fileno())
    lent.callback(os.close, descriptor)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def _pipe(files: ExitStack, lent: ExitStack) -> tuple[IO[bytes], int]:
    reading, writing = os.pipe()
    lent.callback(os.close, writing)
    return files.enter_context(os.fdopen(reading, "rb")), writing
