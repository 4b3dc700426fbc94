"""Write a file so that a kill or a full disk leaves the old one whole."""

from pathlib import Path


def write_file(path: Path, content: str | bytes) -> None:
    """Write a file in one step, so that it is never half written. Its folder is made if need be."""
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_name(f".{path.name}.part")
    try:
        partial_file.write_bytes(content)
        partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)
