"""The far side of `isolation`: answer calls until the bot goes away."""

import ctypes
import math
import os
import pickle
import resource
import signal
import socket
import struct
import sys

from graph.errors import ToolError

LENGTH = struct.Struct("!Q")
_PR_SET_PDEATHSIG = 1
_MAX_REFUSAL_CHARS = 20_000


def serve(descriptor: int) -> None:
    os.umask(0o077)
    # A core dump would put a thread's data on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with socket.socket(fileno=descriptor).makefile("rwb") as channel:
        while header := channel.read(LENGTH.size):
            seconds, call = pickle.loads(channel.read(*LENGTH.unpack(header)))
            # Unhandled, the alarm ends the process even inside native code and with the bot gone.
            signal.alarm(math.ceil(seconds) + 1)
            reply = _answer(call)
            signal.alarm(0)
            channel.write(LENGTH.pack(len(reply)) + reply)
            channel.flush()
            del call, reply


def _answer(call: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps(("returned", function(*arguments)))
    except ToolError as error:
        return pickle.dumps(("refused", str(error)[:_MAX_REFUSAL_CHARS]))
    except BaseException as error:  # A panic in a Rust library is no `Exception`.
        return pickle.dumps(("failed", f"{type(error).__name__}: {error}"[:500]))
