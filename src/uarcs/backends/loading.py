"""Start a local backend from a model's name. Nothing heavy is imported until the model has been found."""

import os
from typing import TYPE_CHECKING, Literal

from uarcs.backends import checkpoint
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.core.libraries import require

if TYPE_CHECKING:
    from uarcs.backends.local import LocalBackend


def load_local(
    name: str, precision: Literal["auto", "float"] = "auto", cache_bytes: int | None = None
) -> LocalBackend:
    require("A local model", "torch", "transformers", "numba", extra="local", otherwise="give --base-url")
    folder = checkpoint.find_checkpoint(name)

    limit_spinning()
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from uarcs.backends.local import LocalBackend
    from uarcs.engine.dispatch import make_runner
    from uarcs.engine.engine import Engine

    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model, loading = AutoModelForCausalLM.from_pretrained(
            folder, dtype="auto", trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:
        # transformers has no one type for a damaged file, an unknown model or a missing library.
        fix = "install what it needs, or give" if isinstance(error, ImportError) else "give"
        raise UarcsError(
            f"{name} cannot be loaded ({_first_line(error)}); {fix} --model an unquantised "
            "causal language model."
        ) from error
    if loading["missing_keys"]:
        missing = min(loading["missing_keys"])
        raise UarcsError(f"{name} has no weights for {missing}; give --model a whole causal language model.")
    parameters, identity = model.num_parameters(), checkpoint.identity(folder)
    try:
        engine = Engine(lambda: make_runner(model, precision, cache_bytes, digest(identity)))
        engine.warm_up()
    except UarcsError:
        raise
    except Exception as error:
        raise UarcsError(
            f"The local engine cannot run {name} ({_first_line(error)}); serve it, and give --base-url."
        ) from error
    return LocalBackend(engine, tokenizer, name, identity, parameters)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def limit_spinning() -> None:
    """By default a waiting OpenMP thread spins for milliseconds, and one other busy program then slows
    decoding tenfold. The setting is read once, when torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")
