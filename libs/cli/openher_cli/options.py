"""What the commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from openher_runtime.settings import Settings

OWNER = "me"  # the user whom `up`, `chat` and `import` sign in as

DataDir = Annotated[Path | None, Parameter(help="Where everything is kept.")]


def read_settings(data_dir: Path | None) -> "Settings":
    """Load the settings, name any that go unread, and set up logging as they say."""
    from openher_host.console import notify
    from openher_models.settings import ModelSettings
    from openher_runtime.logs import configure_logs
    from openher_runtime.settings import Settings, load, unread_settings

    settings = load(Settings, data_dir=data_dir)
    for remark in unread_settings(Settings, ModelSettings):
        notify(remark)
    configure_logs(settings.log_level)
    return settings
