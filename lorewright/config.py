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
from lorewright.errors import Invalid


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOREWRIGHT_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("lorewright", appauthor=False))
    token: SecretStr | None = None
    secret_key: SecretStr | None = None
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False, pattern=r"^rediss?://")
    url: str | None = Field(None, pattern=r"^https?://")
    flower_url: str | None = Field(None, pattern=r"^https?://")
    lease_seconds: float = Field(30, ge=0.5)
    backoff_seconds: float = Field(2, gt=0)
    worker_threads: int = Field(128, ge=1)
    history_days: float = Field(30, gt=0)
    embeddings: Literal["local", "off"] = "local"
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    cors_origins: str = "*"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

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
