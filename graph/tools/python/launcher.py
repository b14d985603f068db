"""A script that confines its own process for good, and then runs the code on its standard input.

Landlock limits the files that the process can open, and seccomp the system calls that it can make.
If either cannot be applied, the exception ends the process before any of the code is read.
What the code prints goes to standard output, and what went wrong to standard error.
"""

import ctypes
import errno
import mimetypes
import os
import resource
import runpy
import signal
import site
import sys
import sysconfig
import termios
from pathlib import Path

assert sys.platform == "linux"

import pyseccomp as seccomp  # type: ignore[import-untyped]  # noqa: E402
from py_landlock import AccessFs, Landlock  # noqa: E402

_SYSTEM_FILES = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /etc/ld.so.cache /etc/localtime /dev/urandom
    /usr/share/zoneinfo /usr/share/fonts /usr/local/share/fonts
"""
# There is no `socket`, `fork`, `execve`, `kill`, `chmod` or `link` here.
_SYSTEM_CALLS = """
    read write readv writev pread64 pwrite64 close close_range lseek stat lstat fstat newfstatat statx
    access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir fchdir rmdir unlink unlinkat
    rename renameat renameat2 symlink symlinkat ftruncate fsync fdatasync sendfile dup dup2 dup3 pipe pipe2
    flock mmap munmap mremap mprotect madvise brk futex rseq set_robust_list rt_sigaction rt_sigprocmask
    rt_sigreturn sigaltstack getpid gettid getuid geteuid getgid getegid uname sysinfo getrandom getrusage
    times sched_getaffinity sched_yield clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait getsockname recvfrom
    exit exit_group restart_syscall
"""
_PR_SET_PDEATHSIG = 1
_CLONE_THREAD = 0x10000
_AF_UNIX = _SOCK_STREAM = 1
_F_DUPFD_CLOEXEC = 1030


def limit_resources(seconds: int, memory_bytes: int, file_bytes: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.umask(0o077)
    for kind, limit in (
        (resource.RLIMIT_AS, memory_bytes),
        (resource.RLIMIT_FSIZE, file_bytes),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
        # The bot keeps the time. This is for a bot that died before the signal above was asked for.
        (resource.RLIMIT_CPU, seconds * (os.cpu_count() or 1) + 5),
    ):
        resource.setrlimit(kind, (limit, limit))


def limit_files(folder: Path) -> None:
    # Not `sys.path`: in a checkout, that includes the folder with the `.env` file.
    python = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *site.getsitepackages()]
    rules = Landlock(strict=False).allow_read_write(folder).add_path_rule(folder, access=AccessFs.REFER)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    for path in map(Path, [*python, *_SYSTEM_FILES.split(), *mimetypes.knownfiles]):
        if path.is_dir():
            rules.allow_read(path)
        elif path.exists():
            rules.add_path_rule(path, access=AccessFs.READ_FILE)
    rules.apply()


def limit_system_calls() -> None:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow(name: str, *arguments: tuple[int, ...]) -> None:
        rules.add_rule(seccomp.ALLOW, name, *(seccomp.Arg(*argument) for argument in arguments))

    for name in _SYSTEM_CALLS.split():
        allow(name)
    # Before Linux 6.2, Landlock lets a file be emptied by opening it with O_TRUNC but not for writing.
    allow("openat", (2, seccomp.MASKED_EQ, os.O_TRUNC, 0))
    for mode in (os.O_WRONLY, os.O_RDWR):
        allow("openat", (2, seccomp.MASKED_EQ, os.O_ACCMODE, mode))
    # The bot must be able to measure and remove every folder.
    allow("mkdir", (1, seccomp.MASKED_EQ, 0o700, 0o700))
    allow("mkdirat", (2, seccomp.MASKED_EQ, 0o700, 0o700))
    allow("umask", (0, seccomp.MASKED_EQ, 0o700, 0))
    # Threads only. A filter cannot see the flags of `clone3`, and this answer makes libc use `clone`.
    allow("clone", (0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    allow("prlimit64", (0, seccomp.EQ, 0), (2, seccomp.EQ, 0))
    # asyncio wakes itself through a connected pair, which cannot reach any other address.
    allow("socketpair", (0, seccomp.EQ, _AF_UNIX), (1, seccomp.MASKED_EQ, 0xF, _SOCK_STREAM))
    allow("sendto", (4, seccomp.EQ, 0))
    # Duplicating, flags and the locks that SQLite takes, but nothing that sends a signal to a process.
    for command in (*range(8), _F_DUPFD_CLOEXEC):
        allow("fcntl", (1, seccomp.EQ, command))
    for request in (termios.TCGETS, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX):
        allow("ioctl", (1, seccomp.EQ, request))
    # `shutil.copy` and `tarfile` set modes and times. Landlock does not guard those, so they do nothing.
    for name in ("chmod", "fchmod", "fchmodat", "utimensat", "listxattr", "llistxattr"):
        rules.add_rule(seccomp.ERRNO(0), name)
    rules.load()


def main() -> None:
    folder, *limits = sys.argv[1:]
    guest = runpy.run_path(str(Path(__file__).with_name("guest.py")))
    limit_resources(*map(int, limits))
    limit_files(Path(folder))
    limit_system_calls()

    errors = os.fdopen(os.dup(2), "w", errors="replace")
    os.dup2(1, 2)
    try:
        for pending in guest["execute"](sys.stdin.read()):
            import asyncio

            asyncio.run(pending)
    except BaseException as error:
        if problem := guest["explain"](error):
            print(problem, file=errors, flush=True)
            sys.exit(1)


if __name__ == "__main__":
    main()
