"""Makes many calls on files in the current folder, and prints what each gives, so that two runs can be compared."""

import ctypes
import errno
import os
import socket
import stat
from collections.abc import Callable

LIBC = ctypes.CDLL(None, use_errno=True)


def opened(path: str, flags: int, mode: int = 0o666, dir_fd: int | None = None) -> object:
    descriptor = os.open(path, flags, mode, dir_fd=dir_fd)
    try:
        wrote = os.write(descriptor, b"x") if flags & (os.O_WRONLY | os.O_RDWR) else os.read(descriptor, 9)
        return wrote, oct(os.fstat(descriptor).st_mode), os.fstat(descriptor).st_size
    finally:
        os.close(descriptor)


def renamed(old: str, new: str, flags: int) -> None:
    if LIBC.renameat2(-100, old.encode(), -100, new.encode(), flags) != 0:
        raise OSError(ctypes.get_errno(), "renameat2")


def dated(path: str, follow: bool) -> float:
    os.utime(path, (1, 2), follow_symlinks=follow)
    return os.stat(path, follow_symlinks=follow).st_mtime


def tagged(path: str) -> bytes:
    os.setxattr(path, "user.a", b"b")
    return os.getxattr(path, "user.a")


def bound(path: str) -> object:
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(path)
        server.listen()
        client.connect(path)
        return oct(os.lstat(path).st_mode)


def fill() -> None:
    for name in ("file", "other", "locked"):
        with open(name, "w") as file:
            file.write("content")
    os.chmod("locked", 0)
    for name in ("empty", "full", "full/inner"):
        os.mkdir(name)
    for name, target in (("link", "file"), ("dangling", "missing"), ("loop", "loop"), ("to-folder", "full")):
        os.symlink(target, name)


def listing() -> list[object]:
    found = [(name, os.lstat(name)) for name in sorted(os.listdir()) if name not in KEPT]
    return [(name, oct(it.st_mode), it.st_size if stat.S_ISREG(it.st_mode) else 0) for name, it in found]


def clear(folder: str = ".") -> None:
    for path in (os.path.join(folder, name) for name in os.listdir(folder) if folder != "." or name not in KEPT):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            os.chmod(path, 0o700)
            clear(path)
            os.rmdir(path)
        else:
            os.unlink(path)


KEPT = set(os.listdir())
HERE = os.open(".", os.O_RDONLY)
NAMES = ["file", "locked", "empty", "full", "link", "dangling", "loop", "to-folder", "new", "new/", "file/", "empty/"]
NAMES += ["file/x", "new/x", "full/../file", "empty/.", "", "n" * 300, f"/proc/self/fd/{HERE}/file", "caf\udce9"]
CALLS: dict[str, Callable[[str], object]] = {
    "read": lambda name: opened(name, os.O_RDONLY, dir_fd=HERE),
    "read, no link": lambda name: opened(name, os.O_RDONLY | os.O_NOFOLLOW),
    "write": lambda name: opened(name, os.O_WRONLY),
    "create": lambda name: opened(name, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o777),
    "append": lambda name: opened(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND),
    "exclusive": lambda name: opened(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    "nameless": lambda name: opened(name, os.O_RDWR | os.O_TMPFILE),
    "mkdir": lambda name: os.mkdir(name, 0o775),
    "mkfifo": os.mkfifo,
    "rmdir": os.rmdir,
    "unlink": os.unlink,
    "symlink": lambda name: os.symlink("file", name),
    "link from": lambda name: os.link(name, "made", follow_symlinks=False),
    "link to": lambda name: os.link("other", name),
    "rename from": lambda name: os.rename(name, "other"),
    "rename to": lambda name: os.rename("other", name),
    "rename a folder": lambda name: os.rename("empty", name),
    "no replace": lambda name: renamed("other", name.replace("\udce9", "e"), 1),
    "exchange": lambda name: renamed("other", name.replace("\udce9", "e"), 2),
    "truncate": lambda name: os.truncate(name, 2),
    "chmod": lambda name: os.chmod(name, 0o751),
    "chown": lambda name: os.chown(name, -1, os.getgid(), follow_symlinks=False),
    "utime": lambda name: dated(name, follow=True),
    "utime of a link": lambda name: dated(name, follow=False),
    "xattr": tagged,
    "bind": lambda name: bound(name or "new"),
}

os.umask(0o027)
for title, call in CALLS.items():
    for name in NAMES:
        fill()
        try:
            result = call(name)
        except OSError as error:
            result = errno.errorcode.get(error.errno or 0)
        print(title, ascii(name[:30]), result, ascii(listing()))
        clear()
