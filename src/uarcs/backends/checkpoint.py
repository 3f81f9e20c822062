"""Find a model's files, by folder or hub name, and tell one set of weights from another."""

import hashlib
from contextlib import suppress
from pathlib import Path

from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest

_WEIGHTS = "model*.safetensors"
_WANTED = ["*.json", "*.jinja", "*.model", "*.txt", _WEIGHTS]
_BEHAVIOUR = ["config.json", "generation_config.json", "tokenizer_config.json", "chat_template.jinja"]
_SAMPLES, _SAMPLE_BYTES = 256, 1024


def find_checkpoint(name: str) -> Path:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = fetch(name, _WANTED, needed=_WEIGHTS, ignored="*/*")
    if not (folder / "config.json").is_file() or not any(folder.glob(_WEIGHTS)):
        raise UarcsError(
            f"{name} has no config.json and {_WEIGHTS}; give --model a model in transformers' format."
        )
    return folder


def revision(folder: Path) -> str:
    """A fingerprint of the settings and of evenly spaced samples of the weights. Copies share it."""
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


def weights_key(folder: Path) -> str:
    """Changes whenever a file of weights is written to, however slightly."""
    files = sorted(folder.glob(_WEIGHTS))
    return digest(revision(folder), [(str(file.resolve()), file.stat().st_mtime_ns) for file in files])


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
