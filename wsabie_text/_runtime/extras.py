"""Libraries that only an extra installs."""

import importlib
from typing import Any


def needed(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or say how to install it. `purpose` is a phrase such as "reading PDF"."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module.partition(".")[0]}, which the extra "{extra}" installs; '
            f'run pip install "wsabie_text[{extra}]"'
        ) from error
