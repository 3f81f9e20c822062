"""The seccomp filter: which system calls a sandboxed program may make."""

import ctypes
import errno
import tempfile
from functools import cache

from uarcs.core.errors import UarcsError

# Actions, as in seccomp.h.
_ALLOW = 0x7FFF0000
_KILL_PROCESS = 0x80000000
_FAIL = 0x00050000 | errno.EPERM

# RLIMIT_NPROC does not bind root, and a second process would get a second memory allowance.
_SPAWNING = "clone clone3 fork vfork"

# Left out on purpose: sockets that connect, memory that RLIMIT_AS does not count (memfd, System V),
# namespaces, mounts, key rings, and prctl, which could undo --die-with-parent.
_HARMLESS = """
    read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 fcntl ioctl flock
    open openat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents getdents64 getcwd chdir fchdir umask fsync fdatasync sendfile
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 symlink symlinkat truncate ftruncate
    chmod fchmod fchmodat utimensat
    brk mmap mremap munmap mprotect madvise msync
    pipe pipe2 socketpair getsockname sendto recvfrom
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer getitimer pause
    clock_gettime clock_getres gettimeofday time times nanosleep clock_nanosleep
    getpid getppid gettid getuid geteuid getgid getegid getrusage getrlimit setrlimit prlimit64
    uname sysinfo getrandom sched_getaffinity sched_yield futex
    execve arch_prctl set_tid_address set_robust_list rseq exit exit_group
"""


@cache
def compile_filter() -> bytes:
    """A BPF program for this processor, in the form that bubblewrap loads."""
    try:
        seccomp = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise UarcsError(
            "Running model-written code needs libseccomp; install it (apt install libseccomp2)."
        ) from None
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(_FAIL)))
    try:
        for action, names in ((_KILL_PROCESS, _SPAWNING), (_ALLOW, _HARMLESS)):
            for name in names.split():
                number = seccomp.seccomp_syscall_resolve_name(name.encode())
                _check(seccomp.seccomp_rule_add_array(rules, ctypes.c_uint32(action), number, 0, None))
        with tempfile.TemporaryFile() as file:
            _check(seccomp.seccomp_export_bpf(rules, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        seccomp.seccomp_release(rules)


def _check(status: int) -> None:
    if status < 0:
        raise UarcsError(f"libseccomp could not build the sandbox's filter ({status}); install 2.5 or later.")
