"""The entry point. Whatever goes wrong, a person gets a sentence and not a traceback."""

import gc
import os
import sys

from openher_runtime.errors import SetupError, Unavailable

_USE_WSL = (
    "openher: OpenHer runs on Linux and macOS, and on Windows only inside WSL 2. Run "
    "`wsl --install`, open Ubuntu, and install OpenHer there: "
    "https://learn.microsoft.com/windows/wsl/install"
)


def main() -> None:
    if os.name == "nt":  # before the imports that only Unix has
        sys.exit(_USE_WSL)
    # Our matrices are tiny: threads would only burn time waiting for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collect seldom, for speed, but soon go deep: a crowd's streams outlive a collection or two.
    gc.set_threshold(5_000, 2, 2)
    sys.setswitchinterval(0.001)  # a search thread needs the interpreter back many times
    try:
        from openher_cli.app import app

        app()
    except KeyboardInterrupt:
        sys.exit(130)
    except (SetupError, Unavailable) as error:
        sys.exit(f"openher: {error}")
    except OSError as error:
        sys.exit(f"openher: {error.strerror or error}: {error.filename or ''}".removesuffix(": "))


if __name__ == "__main__":
    main()
