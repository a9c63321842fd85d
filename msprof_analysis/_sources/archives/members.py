"""The members of a zip or a tar, alike. Neither library's own extraction is used."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..._base.problems import FileError

CUT = "cut short or damaged"
_LARGEST_READ = 16 * 2**20
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_ZIP_ENTRY = b"PK\x01\x02"
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    HARD_LINK = auto()
    OTHER = auto()
    """A symbolic link, a device or a pipe."""


class Member(NamedTuple):
    name: str
    kind: Kind
    size: int
    modified: float
    open: Callable[[], Any]
    """Valid until the next member is asked for."""
    target: str = ""


def members(archive: Path, file: IO[bytes], admit: Callable[[int], None]) -> Iterator[Member]:
    """Yields them by what the file holds, whatever it is called. `admit` gets each size first."""
    head = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    if not head:
        raise FileError(archive, "an empty file")
    is_tar = head[257:262] == b"ustar"  # It begins with a name, which may look like another format's mark.
    if head.startswith(b"PK") and not is_tar:
        return _of_zip(archive, file, admit)
    opener = next((own for mark, own in _DECOMPRESSORS.items() if head.startswith(mark)), None)
    return _of_tar(archive, _Stream(opener(file) if opener and not is_tar else file), admit)


def _of_zip(archive: Path, file: IO[bytes], admit: Callable[[int], None]) -> Iterator[Member]:
    if not zipfile.is_zipfile(file):
        raise FileError(archive, f"{CUT} (the list of members at its end is missing)")
    with zipfile.ZipFile(file) as opened:
        for info in opened.infolist():
            admit(info.file_size)  # The library reads no more than this.
            if info.flag_bits & _ENCRYPTED:
                raise FileError(archive, "encrypted; unpack it with its password, and give the folder")
            if _ZIP_ENTRY in info.comment + info.extra:  # A wrong length hides the entries after it.
                raise FileError(archive, f"{CUT} (its list of members is garbled)")
        for info in opened.infolist():
            opened.open(info).close()  # This checks its name, also if it is then left out.
            name = _zip_name(info).replace("\\", "/")  # As Windows PowerShell writes them.
            is_plain = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFIFO)  # Piped in.
            kind = Kind.FOLDER if name.endswith("/") else Kind.FILE if is_plain else Kind.OTHER
            modified = time.mktime((*info.date_time, 0, 0, -1))
            yield Member(name, kind, info.file_size, modified, partial(opened.open, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Without the flag, a name is in the encoding of the machine that wrote it."""
    for encoding in () if info.flag_bits & _UTF8_NAME else ("utf-8", "gbk"):
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode(encoding)
    return info.filename


class _Stream(io.RawIOBase):
    """What tarfile reads from. It would take a header of any size into memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.last_read = file, b""

    def read(self, size: int = -1, /) -> bytes:
        if not 0 <= size <= _LARGEST_READ:
            raise ValueError(f"a header of {size:,} bytes")
        self.last_read = self._file.read(size)
        return self.last_read

    def seek(self, offset: int, whence: int = 0, /) -> int:
        if offset < self.tell() - 1:  # A negative size would make it go round for ever.
            raise ValueError("a header points backwards")
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


def _of_tar(archive: Path, stream: _Stream, admit: Callable[[int], None]) -> Iterator[Member]:
    try:
        opened = tarfile.TarFile(fileobj=stream)
    except tarfile.ReadError as error:
        raise FileError(archive, f"no zip or tar archive, or {CUT} ({error})") from error
    for info in opened:
        admit(abs(info.size))
        kinds = {Kind.FILE: info.isreg(), Kind.FOLDER: info.isdir(), Kind.HARD_LINK: info.islnk()}
        kind = next((kind for kind, is_it in kinds.items() if is_it), Kind.OTHER)
        yield Member(info.name, kind, info.size, info.mtime, partial(opened.extractfile, info), info.linkname)
    # tarfile takes a cut or damaged header for the end, and stops before the compression's checksum.
    if stream.last_read != bytes(tarfile.BLOCKSIZE):
        raise FileError(archive, f"{CUT} (it lacks the mark of its end)")
    if stream.read(_LARGEST_READ).strip(b"\0") or stream.read(1):
        raise FileError(archive, "damaged, or several archives joined (data follows the mark of its end)")
