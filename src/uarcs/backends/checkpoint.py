"""Find a model's files, by folder or hub name, and tell one set of weights from another."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from uarcs.core.backend import Identity
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.storage.cache import Cache

_WEIGHTS = "model*.safetensors"
_WANTED = ["*.json", "*.jinja", "*.model", "*.txt", _WEIGHTS]
_BEHAVIOUR = ["config.json", "generation_config.json", "tokenizer_config.json", "chat_template.jinja"]
_SAMPLES, _SAMPLE_BYTES = 256, 1024
_MOST_HASH_BYTES = 2**16
_SETTLED_SECONDS = 2


def find_checkpoint(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = fetch(name, _WANTED, needed=_WEIGHTS, ignored="*/*")
    if not (folder / "config.json").is_file() or not any(folder.glob(_WEIGHTS)):
        raise UarcsError(
            f"{name} has no config.json and {_WEIGHTS}; give --model a model in transformers' format."
        )
    return folder


def identity(folder: Path) -> Identity:
    """Copies of a model share it, and any change to the weights or the vocabulary shows in it."""
    files = [*sorted(folder.glob(_WEIGHTS)), *folder.glob("tokenizer.json")]
    return Identity(_revision(folder), {"weights": digest([*map(_content_hash, files)])})


def _content_hash(file: Path) -> str:
    """Reading gigabytes takes seconds, so the hash is kept until the file is written to."""
    status, cache = file.stat(), Cache("hashes", _MOST_HASH_BYTES)
    name = f"{digest(str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)}.sha256"
    with suppress(OSError):
        if len(kept := (cache.folder / name).read_bytes()) == hashlib.sha256().digest_size:
            return kept.hex()
    with file.open("rb") as content:
        hashed = hashlib.file_digest(content, "sha256").digest()
    # A write within one tick of the file system's clock would leave the times as they are.
    if time.time() - status.st_ctime > _SETTLED_SECONDS:
        cache.save(name, lambda path: path.write_bytes(hashed))
    return hashed.hex()


def _revision(folder: Path) -> str:
    """A fingerprint of the settings and of evenly spaced samples of the weights."""
    fingerprint = hashlib.blake2b(digest_size=12)
    for file in (folder / name for name in _BEHAVIOUR if (folder / name).is_file()):
        fingerprint.update(file.read_bytes())
    for file in sorted(folder.glob(_WEIGHTS)):
        size = file.stat().st_size
        with file.open("rb", buffering=0) as weights:
            for sample in range(_SAMPLES):
                weights.seek(size * sample // _SAMPLES)
                fingerprint.update(weights.read(_SAMPLE_BYTES))
    return fingerprint.hexdigest()


def fetch(name: str, patterns: list[str], needed: str, ignored: str | None = None) -> Path:
    """Files that were fetched before are used without asking the hub."""
    from huggingface_hub import snapshot_download

    def download(offline: bool) -> Path:
        return Path(
            snapshot_download(
                name, allow_patterns=patterns, ignore_patterns=ignored, local_files_only=offline
            )
        )

    with suppress(OSError, ValueError):
        if any((folder := download(offline=True)).glob(needed)):
            return folder
    try:
        return download(offline=False)
    except (OSError, ValueError) as error:
        raise UarcsError(
            f"Model {name!r} is not a folder and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}); check --model, the network and, for a gated model, HF_TOKEN."
        ) from error
