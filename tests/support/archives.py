"""Packs files into each kind of archive, as common writers do."""
import gzip
import io
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Files = Mapping[str, bytes]


def files_of(folder: Path, below: str = "") -> dict[str, bytes]:
    return {f"{below}{path.relative_to(folder)}": path.read_bytes()
            for path in sorted(folder.rglob("*")) if path.is_file()}


class _Pipe(io.BytesIO):
    """A zip that is written to this has its sizes after the data, in descriptors."""

    def seek(self, *arguments: Any) -> int:
        raise OSError("not seekable")


def zip_of(files: Files, method: int = zipfile.ZIP_DEFLATED, *, streamed: bool = False, zip64: bool = False,
           comment: bytes = b"") -> bytes:
    file = _Pipe() if streamed else io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = comment
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return file.getvalue()


def tar_entry(name: str, kind: bytes, target: str = "") -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, target
    return entry


def tar_of(files: Files, *others: tarfile.TarInfo, dialect: int = tarfile.GNU_FORMAT) -> bytes:
    """`others` have no data, and come last."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=dialect) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for entry in others:
            archive.addfile(entry)
    return file.getvalue()


def sparse_tar_of(name: str, stored: bytes, extents: str, size: int) -> bytes:
    """`extents` is "START,SIZE,..."."""
    entry = tarfile.TarInfo(name)
    entry.size = len(stored)
    entry.pax_headers = {"GNU.sparse.size": str(size), "GNU.sparse.map": extents}
    return entry.tobuf(tarfile.PAX_FORMAT) + stored + bytes(-len(stored) % 512 + 1024)


def gzip_of(data: bytes, member_size: int = 1 << 62, level: int = 1) -> bytes:
    return b"".join(gzip.compress(data[at:at + member_size], level, mtime=0)
                    for at in range(0, len(data), member_size))


def bgzip_of(data: bytes) -> bytes:
    """Members with an extra field that gives their size, and an empty one last."""
    members = (gzip.compress(data[at:at + 5000], mtime=0) for at in (*range(0, len(data), 5000), len(data)))
    return b"".join(b"\x1f\x8b\x08\x04" + member[4:10] + b"\6\0BC\2\0"
                    + (len(member) + 7).to_bytes(2, "little") + member[10:] for member in members)


PACKERS: dict[str, Callable[[Files], bytes]] = {
    "zip": zip_of,
    "zip-stored": lambda files: zip_of(files, zipfile.ZIP_STORED, comment=b"PK\5\6" + bytes(40)),
    "zip-streamed": lambda files: zip_of(files, streamed=True),
    "zip64-streamed": lambda files: zip_of(files, zipfile.ZIP_STORED, streamed=True, zip64=True),
    "tar": tar_of,
    "tar-pax": lambda files: tar_of(files, dialect=tarfile.PAX_FORMAT),
    "tar-ustar": lambda files: tar_of(files, dialect=tarfile.USTAR_FORMAT),
    "tar.gz": lambda files: gzip_of(tar_of(files)),
    "tar.gz-in-parts": lambda files: gzip_of(tar_of(files), 3000) + bytes(100),
    "tar.gz-blocked": lambda files: bgzip_of(tar_of(files)),
}


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
