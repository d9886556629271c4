"""How this installation is set up, read from `LOREWRIGHT_*` environment variables."""

import secrets
from functools import cached_property  # noqa: TID251 (pydantic knows no other)
from pathlib import Path
from typing import Literal, Self

from filelock import BaseFileLock, FileLock
from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from lorewright import private_files
from lorewright.documented import Documented
from lorewright.errors import Invalid


class Config(BaseSettings, Documented):
    model_config = SettingsConfigDict(env_prefix="LOREWRIGHT_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("lorewright", appauthor=False))
    """The folder for the SQLite database, the token and the secret key, which only their owner can read. The default is
    your user data folder, which `up` prints. Never put it in the checkout, because SillyTavern serves an extension's
    whole folder.
    """
    token: SecretStr | None = None
    """The owner's token, which opens the default workspace, Flower and the metrics. By default it is generated and kept
    in the file `token` in the data folder. In a pairing link, write its `%` as `%25`.
    """
    secret_key: SecretStr | None = None
    """Any long random text, which encrypts providers' keys. By default it is generated and kept in `secret-key`."""
    database_url: str | None = Field(None, repr=False)
    """The default is SQLite in the data folder. `postgresql://user:password@host/name` needs the `postgres` extra,
    which the start script adds.
    """
    broker_url: str | None = Field(None, repr=False, pattern=r"^rediss?://")
    """`redis://host:6379/0`, or `rediss://` for TLS. Give each installation its own Redis database. Without it, the
    broker runs in the process.
    """
    url: str | None = Field(None, pattern=r"^https?://")
    """Where commands find the service. The default is the service that runs on the same data folder."""
    flower_url: str | None = Field(None, pattern=r"^https?://")
    """Where the dashboard's link to Flower leads. The default is the Flower that `up` starts."""
    lease_seconds: float = Field(30, ge=0.5)
    """How long a silent worker keeps a job."""
    backoff_seconds: float = Field(2, gt=0)
    """The first pause after a failed call. It doubles, with jitter, up to 5 minutes."""
    worker_processes: int | None = Field(None, ge=1, le=64)
    """How many processes `lorewright worker` runs. The default is one fewer than there are cores, up to four. On
    SQLite it is one.
    """
    worker_threads: int = Field(256, ge=1)
    """How many jobs one worker process runs at once. Up to half of them may be prepared ahead of their slots."""
    history_days: float = Field(30, gt=0)
    """How long finished jobs are kept whole before they are pruned."""
    embeddings: Literal["local", "off"] = "local"
    """`off` leaves search to keywords, unless a workspace chooses otherwise."""
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """The local embedding model, as a name on the Hugging Face Hub or a folder."""
    cors_origins: str = "*"
    """The origins that a browser may call from, separated by commas. They still need a token."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least important lines that are logged."""
    log_format: Literal["text", "json"] = "text"
    """`json` writes one object on each line."""

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            detail = error.errors()[0]
            raise Invalid("bad_config", f"LOREWRIGHT_{str(detail['loc'][0]).upper()}: {detail['msg']}.") from None

    def data_file(self, name: str) -> Path:
        """The path of a file in the data directory. If the file exists, it is made private."""
        try:
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(
                "bad_data_dir",
                f"Cannot use {self.data_dir} as the data directory: {error.strerror}.",
                "Set LOREWRIGHT_DATA_DIR to a folder that you can write to.",
            ) from None
        private_files.restrict(self.data_dir / name)
        return self.data_dir / name

    @property
    def service_file(self) -> Path:
        """The file in which a running service records its address for other commands."""
        return self.data_file("service.json")

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_file('lorewright.db')}"

    @cached_property
    def owner_token(self) -> str:
        """The token of the default workspace: the configured one, else one generated once and kept."""
        return self.token.get_secret_value() if self.token else self.read_or_create_secret("token")

    def lock(self, name: str) -> BaseFileLock:
        return FileLock(self.data_file(f"{name}.lock"), mode=private_files.MODE)

    def read_secret(self, name: str) -> str:
        """The text of this data file, or nothing if there is no such file."""
        try:
            return self.data_file(name).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            return ""
        except OSError as error:
            hint = "Run Lorewright as the user who owns its data directory."
            raise Invalid("bad_data_dir", f"Cannot read {error.filename}: {error.strerror}.", hint) from None

    def read_or_create_secret(self, name: str) -> str:
        with self.lock(name):
            if not self.read_secret(name):
                private_files.write(self.data_file(name), new_token())
            return self.read_secret(name)


def new_token() -> str:
    return f"lw_{secrets.token_urlsafe(24)}"
